package wiring_test

import (
	"encoding/json"
	"errors"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
	"github.com/trustbundle/installer/trustbundle"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// decodeYAML returns a value that is written as it would be in a manifest.
func decodeYAML[T any](text string) (value T) {
	var tree any
	must(0, yaml.Unmarshal([]byte(text), &tree))
	must(0, json.Unmarshal(must(json.Marshal(tree)), &value))
	return value
}

// apply returns the JSON of a Pod after a request, and what was decided.
func apply(request wiring.Request, podJSON []byte) ([]byte, wiring.Outcome, error) {
	found := versions.Find(must(pod.Decode(podJSON)))
	outcome, err := request.Decide(found, request.Select(found))
	if err != nil || len(outcome.Patch) == 0 {
		return podJSON, outcome, err
	}
	patch := must(jsonpatch.DecodePatch(must(json.Marshal(outcome.Patch))))
	return must(patch.Apply(podJSON)), outcome, nil
}

// wantRoundTrip requires that a second run changes nothing, and that taking the wiring out gives the original.
func wantRoundTrip(t *testing.T, request wiring.Request, original, wired []byte) {
	t.Helper()
	_, again, err := apply(request, wired)
	if err != nil || len(again.Patch) > 0 {
		t.Errorf("a second run gives %s, %v", must(json.Marshal(again.Patch)), err)
	}
	if unwired, _, err := apply(wiring.Request{TakeOut: true}, wired); err != nil || !jsonpatch.Equal(unwired, original) {
		t.Errorf("taking it out gives %s, %v", unwired, err)
	}
}

const zeroPin = "sha256:0000000000000000000000000000000000000000000000000000000000000000"

// nvcfRequest serves llm-worker from our own ConfigMap, as NVCF's agent does.
func nvcfRequest() wiring.Request {
	return wiring.Request{Version: nvcf.V1{}, Settings: wiring.Settings{
		Source:     wiring.Source{Kind: wiring.OwnConfigMap, Name: "cas", Key: "nvcf-ca-bundle.pem"},
		Pins:       []trustbundle.BundleFingerprint{{}},
		Containers: []string{"llm-worker"},
		MountPath:  "/etc/ssl/certs",
	}}
}

func TestNVCFsWholePod(t *testing.T) {
	original := decodeYAML[json.RawMessage](`
spec:
  initContainers:
    - {name: init, image: worker-init, imagePullPolicy: Always}
  containers:
    - {name: utils, image: utils}
    - {name: llm-worker, image: worker, resources: {limits: {cpu: "2", nvidia.com/gpu: 1}}}`)
	want := decodeYAML[map[string]any](`
metadata:
  annotations: {trustbundle.github.io/wiring: v1 llm-worker=s}
spec:
  initContainers:
    - {name: init, image: worker-init, imagePullPolicy: Always}
    - name: nvcf-trust-bundle-install
      image: worker-init
      imagePullPolicy: Always
      command: [/usr/bin/nvcf-trust-bundle-install]
      args: [--system-bundle, /etc/ssl/certs/ca-certificates.crt, --trust-bundle, /nvcf/trust/nvcf-ca-bundle.pem,
             --output-bundle, /merged-certs/ca-certificates.crt, --expected-fingerprint, "` + zeroPin + `"]
      volumeMounts:
        - {name: nvcf-transport-trust-bundle, mountPath: /nvcf/trust, readOnly: true}
        - {name: nvcf-trust-merged-certs, mountPath: /merged-certs}
      resources: {limits: {cpu: "2"}}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      terminationMessagePolicy: FallbackToLogsOnError
  containers:
    - {name: utils, image: utils}
    - name: llm-worker
      image: worker
      resources: {limits: {cpu: "2", nvidia.com/gpu: 1}}
      env: [{name: STARGATE_TLS_CERT_PATH, value: /etc/ssl/certs/ca-certificates.crt}]
      volumeMounts: [{name: nvcf-trust-merged-certs, mountPath: /etc/ssl/certs, readOnly: true}]
  volumes:
    - name: nvcf-transport-trust-bundle
      configMap: {name: cas, items: [{key: nvcf-ca-bundle.pem, path: nvcf-ca-bundle.pem}]}
    - {name: nvcf-trust-merged-certs, emptyDir: {medium: Memory}}`)

	wired, _, err := apply(nvcfRequest(), original)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, decodeYAML[map[string]any](string(wired))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantRoundTrip(t, nvcfRequest(), original, wired)
}

func TestNVCFsVariants(t *testing.T) {
	const worker = `{spec: {containers: [{name: llm-worker}]}}`
	tests := []struct {
		name, pod string
		change    func(*wiring.Settings)

		wantRecord, wantLastArg string
		wantUID                 int64
		wantSidecar             bool
	}{
		{name: "the plain one", pod: worker, wantRecord: "v1 llm-worker=s", wantLastArg: zeroPin, wantUID: 65532},
		{
			name:       "a whole store sets the common clients' variables",
			pod:        worker,
			change:     func(s *wiring.Settings) { s.Store = true },
			wantRecord: "v1 llm-worker=sfcrgnd", wantLastArg: zeroPin, wantUID: 65532,
		},
		{
			name:       "a variable of the container's own is not recorded as ours",
			pod:        `{spec: {containers: [{name: llm-worker, env: [{name: SSL_CERT_FILE, value: /own.pem}]}]}}`,
			change:     func(s *wiring.Settings) { s.Store = true },
			wantRecord: "v1 llm-worker=scrgnd", wantLastArg: zeroPin, wantUID: 65532,
		},
		{
			name:       "only a pull secret that the Pod lacks is recorded",
			pod:        `{spec: {imagePullSecrets: [{name: own}], containers: [{name: llm-worker}]}}`,
			change:     func(s *wiring.Settings) { s.ImagePullSecrets = []string{"ours", "own"} },
			wantRecord: "v1 llm-worker=s pull/ours", wantLastArg: zeroPin, wantUID: 65532,
		},
		{
			name:       "watching makes a sidecar",
			pod:        worker,
			change:     func(s *wiring.Settings) { s.Watch, s.Pins = true, nil },
			wantRecord: "v1 llm-worker=s", wantLastArg: "--watch", wantUID: 65532, wantSidecar: true,
		},
		{
			name:       "the installer takes the Pod's user",
			pod:        `{spec: {securityContext: {runAsUser: 7}, containers: [{name: llm-worker}]}}`,
			wantRecord: "v1 llm-worker=s", wantLastArg: zeroPin, wantUID: 7,
		},
		{
			name:       "but not if that is root",
			pod:        `{spec: {securityContext: {runAsUser: 0}, containers: [{name: llm-worker}]}}`,
			wantRecord: "v1 llm-worker=s", wantLastArg: zeroPin, wantUID: 65532,
		},
		{
			name:       "the Pod's label does not count",
			pod:        `{metadata: {labels: {trustbundle.github.io/inject: disabled}}, spec: {containers: [{name: llm-worker}]}}`,
			wantRecord: "v1 llm-worker=s", wantLastArg: zeroPin, wantUID: 65532,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			request, original := nvcfRequest(), decodeYAML[json.RawMessage](test.pod)
			request.Settings.Image = "installer"
			if test.change != nil {
				test.change(&request.Settings)
			}
			wired, outcome, err := apply(request, original)
			if err != nil {
				t.Fatal(err)
			}
			if outcome.Wiring.Record != test.wantRecord {
				t.Errorf("the record is %q, want %q", outcome.Wiring.Record, test.wantRecord)
			}
			step := outcome.Wiring.Steps[0]
			lastArg, uid := step.Args[len(step.Args)-1], *step.SecurityContext.RunAsUser
			if lastArg != test.wantLastArg || uid != test.wantUID || step.IsSidecar() != test.wantSidecar {
				t.Errorf("the installer is %s", must(json.Marshal(step.Container)))
			}
			wantRoundTrip(t, request, original, wired)
		})
	}
}

func TestWhatStandsInTheWayOfNVCFsWiring(t *testing.T) {
	tests := []struct {
		name, spec string
		want       wiring.ConflictKind
	}{
		{
			name: "a mount at our path",
			spec: `{containers: [{name: llm-worker, volumeMounts: [{name: own, mountPath: /etc/ssl/certs/}]}]}`,
			want: wiring.ConflictMountPath,
		},
		{
			name: "a mount above it",
			spec: `{containers: [{name: llm-worker, volumeMounts: [{name: own, mountPath: /etc/ssl}]}]}`,
			want: wiring.ConflictMountPath,
		},
		{
			name: "a mount inside it",
			spec: `{containers: [{name: llm-worker, volumeMounts: [{name: own, mountPath: /etc/ssl/certs/own.pem}]}]}`,
			want: wiring.ConflictMountPath,
		},
		{
			name: "the worker's variable points elsewhere",
			spec: `{containers: [{name: llm-worker, env: [{name: STARGATE_TLS_CERT_PATH, value: /own.pem}]}]}`,
			want: wiring.ConflictVariable,
		},
		{
			name: "a volume has our name",
			spec: `{containers: [{name: llm-worker}], volumes: [{name: nvcf-trust-merged-certs}]}`,
			want: wiring.ConflictName,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			request := nvcfRequest()
			request.Settings.Image = "installer"
			_, _, err := apply(request, decodeYAML[json.RawMessage]("spec: "+test.spec))
			if conflict := new(wiring.Conflict); !errors.As(err, &conflict) || conflict.Kind != test.want {
				t.Errorf("err = %v, want a conflict of the kind %q", err, test.want)
			}
		})
	}
}

package inject_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestWiring(t *testing.T) {
	pin := ca.Fingerprint().String()
	const installer, worker = "spec initContainers 1 ", "spec containers 1 "
	tests := []struct {
		name string
		cfg  inject.Config
		pod  []byte
		// want has YAML for what the wired Pod has at each path.
		want map[string]string
	}{
		{
			name: "defaults",
			cfg:  inject.Config{Bundle: ca},
			pod:  podWith(`resources: {requests: {cpu: 0.5}, limits: {memory: 1Gi, nvidia.com/gpu: 1}},`, ""),
			want: map[string]string{
				installer: `{name: nvcf-trust-bundle-install, image: "init:1", imagePullPolicy: Always,
					command: [/usr/bin/nvcf-trust-bundle-install],
					args: [--system-bundle, /etc/ssl/certs/ca-certificates.crt, --trust-bundle, /nvcf/trust/nvcf-ca-bundle.pem,
						--output-bundle, /merged-certs/ca-certificates.crt, --expected-fingerprint, "` + pin + `"],
					volumeMounts: [{name: nvcf-transport-trust-bundle, mountPath: /nvcf/trust, readOnly: true},
						{name: nvcf-trust-merged-certs, mountPath: /merged-certs}],
					resources: {requests: {cpu: 0.5}, limits: {memory: 1Gi}},
					securityContext: {runAsNonRoot: true, runAsUser: 65532, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,
						capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}},
					terminationMessagePolicy: FallbackToLogsOnError}`,
				"spec volumes": `[{name: nvcf-transport-trust-bundle, configMap: {name: nvcf-transport-trust-bundle,
					items: [{key: nvcf-ca-bundle.pem, path: nvcf-ca-bundle.pem}]}}, {name: nvcf-trust-merged-certs, emptyDir: {medium: Memory}}]`,
				worker + "env":      `[{name: STARGATE_TLS_CERT_PATH, value: /etc/ssl/certs/ca-certificates.crt}]`,
				"spec containers 0": `{name: app, image: app}`,
			},
		},
		{
			name: "another mount path",
			cfg:  inject.Config{Bundle: ca, MountPath: "/nvcf/transport-tls"},
			pod: podWith(
				`env: [{name: PROXY_CA, value: /etc/ssl/certs/p}], volumeMounts: [{name: v, mountPath: /etc/ssl/certs}],`,
				"",
			),
			want: map[string]string{
				worker + "env":          `[{name: PROXY_CA, value: /etc/ssl/certs/p}, {name: STARGATE_TLS_CERT_PATH, value: /nvcf/transport-tls/ca-certificates.crt}]`,
				worker + "volumeMounts": `[{name: v, mountPath: /etc/ssl/certs}, {name: nvcf-trust-merged-certs, mountPath: /nvcf/transport-tls, readOnly: true}]`,
				installer + "args 5":    `/merged-certs/ca-certificates.crt`,
			},
		},
		{
			name: "a similar path is no conflict",
			cfg:  inject.Config{Bundle: ca},
			pod:  podWith(`volumeMounts: [{name: v, mountPath: /etc/ssl/certs2}],`, ""),
			want: map[string]string{worker + "volumeMounts 1 mountPath": "/etc/ssl/certs"},
		},
		{
			name: "a Secret",
			cfg:  inject.Config{Secret: inject.SecretKeyRef{Name: "tls"}, Fingerprint: ca.Fingerprint()},
			pod:  podWith("", ""),
			want: map[string]string{"spec volumes 0 secret": `{secretName: tls, items: [{key: ca.crt, path: nvcf-ca-bundle.pem}]}`},
		},
		{
			name: "the Pod's UID",
			cfg:  inject.Config{Bundle: ca},
			pod:  podWith("", `securityContext: {runAsUser: 1000},`),
			want: map[string]string{installer + "securityContext runAsUser": "1000"},
		},
		{
			name: "a root Pod",
			cfg:  inject.Config{Bundle: ca},
			pod:  podWith("", `securityContext: {runAsUser: 0},`),
			want: map[string]string{installer + "securityContext runAsUser": "65532"},
		},
		{
			name: "no UID",
			cfg:  inject.Config{Bundle: ca, RunAsUser: inject.NoUID},
			pod:  podWith("", ""),
			want: map[string]string{installer + "securityContext runAsUser": "null"},
		},
		{
			name: "no UID, in the admission of a root Pod",
			cfg:  inject.Config{Bundle: ca, Image: "ours", RunAsUser: inject.NoUID, Admission: true},
			pod:  podWith("", `securityContext: {runAsUser: 0},`),
			want: map[string]string{installer + "securityContext runAsUser": "65532"},
		},
		{
			name: "serving an init container",
			cfg:  inject.Config{Bundle: ca, Containers: []string{"init"}},
			pod:  podWith("", ""),
			want: map[string]string{
				"spec initContainers 0 name":      "nvcf-trust-bundle-install",
				installer + "volumeMounts 0 name": "nvcf-trust-merged-certs",
			},
		},
		{
			name: "a store",
			cfg:  inject.Config{Bundle: ca, Image: "ours", Store: true},
			pod:  podWith(`env: [{name: SSL_CERT_FILE, value: /mine}],`, ""),
			want: map[string]string{
				installer + "args 4": "--output-dir", installer + "imagePullPolicy": "null",
				worker + "env": `[{name: SSL_CERT_FILE, value: /mine}, {name: STARGATE_TLS_CERT_PATH, value: &b /etc/ssl/certs/ca-certificates.crt},
					{name: CURL_CA_BUNDLE, value: *b}, {name: REQUESTS_CA_BUNDLE, value: *b}, {name: GIT_SSL_CAINFO, value: *b},
					{name: NODE_EXTRA_CA_CERTS, value: *b}, {name: SSL_CERT_DIR, value: /etc/ssl/certs}]`,
			},
		},
		{
			name: "a sidecar",
			cfg:  inject.Config{Bundle: ca, Image: "ours", Watch: true},
			pod:  podWith("", ""),
			want: map[string]string{
				installer + "restartPolicy":               "Always",
				installer + "args 7":                      "/nvcf/trust/fingerprint",
				installer + "args 8":                      "--watch",
				installer + "resources":                   `{requests: &r {cpu: 100m, memory: 64Mi}, limits: *r}`,
				installer + "startupProbe exec command 1": "--ready",
				"spec volumes 0 configMap items 1":        `{key: fingerprint, path: fingerprint}`,
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wired := must(wire(test.cfg, test.pod))
			for path, want := range test.want {
				if diff := cmp.Diff(valueAt(fromYAML(want), ""), valueAt(wired, path)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", path, diff)
				}
			}
		})
	}
}

func TestAMissingImageIsRecognisable(t *testing.T) {
	for _, inits := range []string{"[]", "[{name: init}]"} {
		_, err := wire(inject.Config{Bundle: ca},
			fromYAML(`{spec: {containers: [{name: llm-worker}], initContainers: `+inits+`}}`))
		if !errors.Is(err, inject.ErrNoImage) {
			t.Errorf("with %s: err = %v", inits, err)
		}
	}
}

func FuzzApply(f *testing.F) {
	cfg := inject.Config{Bundle: ca, Image: "ours", ImagePullSecrets: []string{"a"}, Containers: []string{"init", "llm-worker"}}
	f.Add(podWith("", ""))
	f.Add(must(wire(inject.Config{Bundle: nextCA, Image: "old", Store: true, MountPath: "/tls"}, podWith("", ""))))
	injector := must(inject.New(cfg))
	f.Fuzz(func(t *testing.T, pod []byte) {
		var value any
		if json.Unmarshal(pod, &value) != nil {
			return
		}
		pod = must(json.Marshal(value)) // without repeated keys
		wired, err := injector.Apply(pod)
		if err != nil {
			return
		}
		if again, err := injector.Patch(wired); err != nil || len(again) > 0 {
			t.Errorf("a second run gives %s, %v for %s", must(json.Marshal(again)), err, pod)
		}
	})
}

func TestAVariableThatTheUserRepointedIsTheirs(t *testing.T) {
	tests := []struct {
		name string
		cfg  inject.Config
		// index is that of SSL_CERT_FILE.
		index string
	}{
		{name: "record v1", cfg: inject.Config{Bundle: ca, Image: "ours", Store: true}, index: "1"},
		{name: "record v4", cfg: inject.Config{Bundle: ca, Image: "ours", Additive: true}, index: "0"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wired := must(wire(test.cfg, podWith("", "")))
			repointed := patched(wired, `{"op": "replace", "path": "/spec/containers/1/env/`+test.index+`/value", "value": "/mine"}`)
			unwired := must(wire(inject.Config{Mode: inject.ModeSystem}, repointed))
			want := valueAt(fromYAML(`[{name: SSL_CERT_FILE, value: /mine}]`), "")
			if diff := cmp.Diff(want, valueAt(unwired, "spec containers 1 env")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOnlyOurOwnIsRemoved(t *testing.T) {
	const own = `[{name: STARGATE_TLS_CERT_PATH, value: /etc/ssl/certs/ca-certificates.crt}]`
	wired := must(wire(inject.Config{Bundle: ca}, podWith("env: "+own+",", "")))
	unwired := must(wire(inject.Config{Mode: inject.ModeSystem}, wired))
	if diff := cmp.Diff(valueAt(fromYAML(own), ""), valueAt(unwired, "spec containers 1 env")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	borrowed := strings.Replace(
		string(wired),
		`"image":"app"`,
		`"volumeMounts":[{"name":"nvcf-trust-merged-certs","mountPath":"/c"}]`,
		1,
	)
	if _, err := wire(inject.Config{Mode: inject.ModeSystem}, []byte(borrowed)); err == nil {
		t.Error("removed a volume that the user mounts")
	}
}

func TestApplyKeepsTheFieldsThatItDoesNotKnow(t *testing.T) {
	const unknown = `"future":{"z":18446744073709551617,"a":null,"m":1.10}`
	pod := `{` + unknown + `,"spec":{"containers":[{"name":"llm-worker",` + unknown + `}]}}`
	injector := must(inject.New(inject.Config{Bundle: must(trustbundle.Load("../../testdata/router-ca.pem")), Image: "installer"}))

	wired := string(must(injector.Apply([]byte(pod))))
	if strings.Count(wired, unknown) != 2 || !strings.Contains(wired, "initContainers") {
		t.Errorf("the wired Pod is %s", wired)
	}
}

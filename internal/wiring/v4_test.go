package wiring_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// additiveRequest serves every container from a ConfigMap, with two slots each.
func additiveRequest() wiring.Request {
	return wiring.Request{Version: wiring.V4{}, Settings: wiring.Settings{
		Source:        wiring.Source{Kind: wiring.ConfigMap, Name: "cas", Key: "ca.crt"},
		Pins:          []trustbundle.BundleFingerprint{{}},
		Image:         "installer:4",
		AllContainers: true,
		Slots:         2,
	}}
}

// wireAdditively returns a Pod, which is given as YAML, after additiveRequest with some other settings.
func wireAdditively(t *testing.T, podYAML string, change func(*wiring.Settings)) *pod.Pod {
	t.Helper()
	request := additiveRequest()
	if change != nil {
		change(&request.Settings)
	}
	original := decodeYAML[json.RawMessage](podYAML)
	wired, _, err := apply(request, original)
	if err != nil {
		t.Fatal(err)
	}
	wantRoundTrip(t, request, original, wired)
	return must(pod.Decode(wired))
}

func containerOf(t *testing.T, p *pod.Pod, name string) pod.Container {
	t.Helper()
	c, ok := p.Spec.Container(name)
	if !ok {
		t.Fatalf("the Pod has no container %s", name)
	}
	return c
}

func TestWhatAContainerGets(t *testing.T) {
	wired := wireAdditively(t, `spec: {containers: [{name: app, image: app}]}`, nil)
	want := decodeYAML[pod.Container](`
name: app
image: app
env:
  - {name: SSL_CERT_FILE, value: /etc/trustbundle/env/SSL_CERT_FILE}
  - {name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH, value: /etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH}
  - {name: NODE_EXTRA_CA_CERTS, value: /etc/trustbundle/env/NODE_EXTRA_CA_CERTS}
  - {name: DENO_CERT, value: /etc/trustbundle/env/DENO_CERT}
volumeMounts:
  - {name: nvcf-trust-for-app, mountPath: /etc/trustbundle, subPath: etc/trustbundle, readOnly: true}
  - {name: nvcf-trust-for-app, mountPath: /etc/trustbundle/.0, subPath: "0"}
  - {name: nvcf-trust-for-app, mountPath: /etc/trustbundle/.1, subPath: "1"}
`)
	if diff := cmp.Diff(string(must(json.Marshal(want))), string(must(json.Marshal(containerOf(t, wired, "app"))))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSlotsAreReadOnlyWithTheRootFileSystem(t *testing.T) {
	wired := wireAdditively(t, `spec: {containers: [{name: app, image: app, securityContext: {readOnlyRootFilesystem: true}}]}`, nil)
	for _, m := range containerOf(t, wired, "app").VolumeMounts {
		if !m.ReadOnly {
			t.Errorf("%s is writable", m.MountPath)
		}
	}
}

func TestWhatAStepIsTold(t *testing.T) {
	retired := trustbundle.Fingerprint{0xab}
	tests := []struct {
		name   string
		pod    string
		change func(*wiring.Settings)
		// want is the last step's arguments after the pin.
		want string
	}{
		{name: "a plain container", pod: `spec: {containers: [{name: app, image: app}]}`, want: "--slots=2"},
		{
			name: "NVCF's worker", pod: `spec: {containers: [{name: llm-worker, image: app}]}`,
			want: "--slots=2 --with-env=STARGATE_TLS_CERT_PATH",
		},
		{
			name: "a variable of the container's own", pod: `spec: {containers: [{name: app, image: app, env: [{name: DENO_CERT, value: /own}]}]}`,
			want: "--slots=2 --without-env=DENO_CERT",
		},
		{
			name: "a directory and a file that are mounted",
			pod: `
spec:
  volumes: [{name: data, emptyDir: {}}, {name: keys, configMap: {name: c}}]
  containers:
    - name: app
      image: app
      volumeMounts:
        - {name: data, mountPath: /conf.d/}
        - {name: keys, mountPath: /etc/ssl/certs/own, subPath: own}
        - {name: keys, mountPath: /var/run/secrets/token}`,
			want: "--slots=2 --mounted=/conf.d --mounted-file=/etc/ssl/certs/own",
		},
		{
			name: "the Pod's own choices",
			pod: `
metadata:
  annotations:
    trustbundle.github.io/slots: "5"
    trustbundle.github.io/mount-path: /tls
    trustbundle.github.io/with-dir: /opt/a
    trustbundle.github.io/without-dir: /opt/b
    trustbundle.github.io/with-env: REQUESTS_CA_BUNDLE
    trustbundle.github.io/without-env: DENO_CERT
spec: {containers: [{name: app, image: app}]}`,
			want: "--slots=5 --store-at=/tls --with-dir=/opt/a --without-dir=/opt/b --with-env=REQUESTS_CA_BUNDLE --without-env=DENO_CERT",
		},
		{
			name: "a certificate to distrust", pod: `spec: {containers: [{name: app, image: app}]}`,
			change: func(s *wiring.Settings) { s.Distrust = []trustbundle.Fingerprint{retired} },
			want:   "--distrust=" + retired.String() + " --slots=2",
		},
		{
			name: "a source to watch", pod: `spec: {containers: [{name: app, image: app}]}`,
			change: func(s *wiring.Settings) { s.Watch = true },
			want:   "--watch --json --slots=2",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			request := additiveRequest()
			if test.change != nil {
				test.change(&request.Settings)
			}
			wired, _, err := apply(request, decodeYAML[json.RawMessage](test.pod))
			if err != nil {
				t.Fatal(err)
			}
			steps := must(pod.Decode(wired)).Spec.InitContainers
			_, got, _ := strings.Cut(strings.Join(steps[len(steps)-1].Args, " "), zeroPin+" ")
			if got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAStepSeesOnlyTheVariablesThatMeanTheSameThere(t *testing.T) {
	wired := wireAdditively(t, `
spec:
  containers:
    - name: app
      image: app
      env:
        - {name: JDK, value: /opt/jdk}
        - {name: JAVA_HOME, value: $(JDK)}
        - {name: PATH, value: /opt/bin}
        - {name: VIRTUAL_ENV, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PASSWORD, value: secret}`, nil)
	want := []pod.EnvVar{{Name: "PATH", Value: "/opt/bin"}, {Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"}}
	if diff := cmp.Diff(want, containerOf(t, wired, "nvcf-trust-for-app").Env); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// An init container may make the Secret that a later container, and so its step, takes by envFrom.
func TestAStepStandsJustBeforeItsContainer(t *testing.T) {
	wired := wireAdditively(t, `
spec:
  initContainers: [{name: left-out, image: a}, {name: make-secret, image: a}, {name: migrate, image: a}]
  containers: [{name: app, image: a}]`, func(s *wiring.Settings) { s.Exclude = []string{"left-out"} })
	want := []string{
		"left-out", "nvcf-trust-bundle-install", "nvcf-trust-for-make-secret", "make-secret", "nvcf-trust-for-migrate", "migrate", "nvcf-trust-for-app",
	}
	if got := pod.Names(wired.Spec.InitContainers); !slices.Equal(got, want) {
		t.Errorf("the init containers are %q", got)
	}
}

func TestAContainerThatIsNotCompleteIsLeftOut(t *testing.T) {
	for _, container := range []string{`{name: proxy, image: auto}`, `{name: proxy, image: " "}`, `{name: proxy}`, `{image: proxy}`} {
		_, outcome, err := apply(additiveRequest(), decodeYAML[json.RawMessage](`spec: {containers: [{name: app, image: app}, `+container+`]}`))
		if err != nil || !slices.Equal(outcome.Wiring.Additions.Names(), []string{"app"}) {
			t.Errorf("with %s, it serves %q: %v", container, outcome.Wiring.Additions.Names(), err)
		}
		if len(outcome.Warnings) != 1 || outcome.Warnings[0].Code != wiring.WarnNoImage {
			t.Errorf("with %s, it warns %q", container, outcome.Warnings)
		}
	}
}

func TestKubectlPicksTheContainerThatItPickedBefore(t *testing.T) {
	const containers = `spec: {containers: [{name: app, image: a}, {name: logs, image: a}]}`
	for metadata, want := range map[string]string{
		"": "app",
		"metadata: {annotations: {kubectl.kubernetes.io/default-container: logs}}\n": "logs",
	} {
		wired := wireAdditively(t, metadata+containers, nil)
		if got := wired.Meta().Annotations.Get("kubectl.kubernetes.io/default-container"); got != want {
			t.Errorf("it picks %q, want %q", got, want)
		}
	}
}

func TestTheResourcesOfAStep(t *testing.T) {
	watching := func(s *wiring.Settings) { s.Watch = true }
	tests := []struct {
		name   string
		change func(*wiring.Settings)
		// These are the resources of the Pod as a whole, of its container and of that one's step.
		pod, container, want string
	}{
		{name: "BestEffort", container: "{}", want: "{}"},
		{
			name: "Guaranteed", container: "{limits: {cpu: 8, memory: 9Gi}}",
			want: `{requests: {cpu: 900m, memory: 64Mi}, limits: {cpu: 900m, memory: 64Mi}}`,
		},
		{name: "one whole CPU", container: "{limits: {cpu: 1}}", want: "{requests: {cpu: 900m}, limits: {cpu: 900m}}"},
		{name: "only a request", container: "{requests: {cpu: 8}}", want: `{requests: {cpu: 900m}}`},
		{name: "a small request", container: "{requests: {cpu: 5m}, limits: {cpu: 500m}}", want: "{requests: {cpu: 5m}, limits: {cpu: 500m}}"},
		{name: "little memory", container: "{limits: {memory: 16Mi}}", want: "{limits: {memory: 16Mi}}"},
		{name: "too little memory", container: "{limits: {memory: 8Mi}}", want: "{requests: {memory: 16Mi}, limits: {memory: 16Mi}}"},
		{
			name: "too little memory, and a limit for the whole Pod", pod: "{limits: {memory: 12Mi}}",
			container: "{limits: {memory: 12Mi}}", want: "{limits: {memory: 12Mi}}",
		},
		{
			name: "a copy", change: func(s *wiring.Settings) { s.CopyResources = true },
			container: "{requests: {cpu: 8}}", want: "{requests: {cpu: 8}}",
		},
		{name: "a sidecar of a BestEffort Pod", change: watching, container: "{}", want: "{}"},
		{
			name: "a sidecar of a Guaranteed Pod", change: watching, container: "{limits: {cpu: 8, memory: 9Gi}}",
			want: "{requests: {cpu: 250m, memory: 64Mi}, limits: {cpu: 250m, memory: 64Mi}}",
		},
		{
			name: "a sidecar of a Burstable Pod", change: watching, container: "{requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi}}",
			want: "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}",
		},
		{name: "a sidecar in a Pod with a budget", change: watching, pod: "{limits: {cpu: 1}}", container: "{limits: {cpu: 1}}", want: "{}"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wired := wireAdditively(t, `
spec:
  resources: `+test.pod+`
  containers: [{name: app, image: app, resources: `+test.container+`}]`, test.change)
			if got, want := containerOf(t, wired, "nvcf-trust-for-app").Resources, decodeYAML[pod.Resources](test.want); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestARetiredRecordCannotClaimAUsersContainer(t *testing.T) {
	forged := decodeYAML[json.RawMessage](`
metadata:
  annotations:
    trustbundle.github.io/wiring: '{"version": "v2", "installers": ["migrate"]}'
spec: {initContainers: [{name: migrate}], containers: [{name: app}]}`)
	if _, _, err := apply(wiring.Request{TakeOut: true}, forged); err == nil {
		t.Error("taking the wiring out would remove it")
	}
}

package inject_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func additive(c *inject.Config)    { c.Additive = true }
func imageVolume(c *inject.Config) { c.ImageVolume = true }

const workersStep = "nvcf-trust-for-llm-worker"

func containerIn(podJSON []byte, name string) pod.Container {
	c, _ := must(pod.Decode(podJSON)).Spec.Container(name)
	return c
}

// lacking returns the variables and mount paths that llm-worker gets in a plain Pod, and not in this one.
func lacking(cfg inject.Config, podJSON []byte) (missing []string) {
	usual := containerIn(must(wire(cfg, podWith("", ""))), "llm-worker")
	got := containerIn(must(wire(cfg, podJSON)), "llm-worker")
	for _, v := range usual.Env {
		isSame := func(other pod.EnvVar) bool { return other.Name == v.Name && other.Value == v.Value }
		if !slices.ContainsFunc(got.Env, isSame) {
			missing = append(missing, v.Name)
		}
	}
	for _, m := range usual.VolumeMounts {
		if !slices.Contains(got.VolumeMounts, m) {
			missing = append(missing, m.MountPath)
		}
	}
	return missing
}

func TestWhatGivesWayToAContainersOwn(t *testing.T) {
	const bundleVariables = "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO GRPC_DEFAULT_SSL_ROOTS_FILE_PATH PERL_LWP_SSL_CA_FILE "
	const systemDirs = " /etc/ssl/certs /var/lib/ca-certificates"
	tests := []struct {
		name string
		cfg  inject.Config
		pod  []byte
		want string
	}{
		{name: "a data volume", cfg: everyContainer(additive), pod: podMounting("/var/lib"), want: "/var/lib/ca-certificates"},
		{name: "a CA of its own", cfg: everyContainer(additive), pod: podMounting("/etc/ssl/certs/own.pem"), want: "SSL_CERT_DIR" + systemDirs},
		{
			name: "a file where RHEL keeps its roots",
			cfg:  everyContainer(additive),
			pod:  podMounting("/etc/pki/tls/certs/own.pem"),
			want: "SSL_CERT_DIR" + systemDirs,
		},
		{name: "a Java store of its own", cfg: everyContainer(additive), pod: podMounting("/etc/pki/java"), want: "JDK_JAVA_OPTIONS"},
		{
			name: "a bundle of its own", cfg: everyContainer(additive), pod: podMounting("/etc/ssl/cert.pem"),
			want: bundleVariables + "NIX_SSL_CERT_FILE HEX_CACERTS_PATH HTTPLIB2_CA_CERTS",
		},
		{
			name: "a variable that ours would outrank",
			cfg:  everyContainer(additive),
			pod:  podWithVariable("CURL_CA_BUNDLE", "/own"),
			want: "CURL_CA_BUNDLE REQUESTS_CA_BUNDLE",
		},
		{
			name: "a Java store in its options",
			cfg:  everyContainer(additive),
			pod:  podWithVariable("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/own"),
			want: "JDK_JAVA_OPTIONS",
		},
		{name: "other Java options", cfg: everyContainer(additive), pod: podWithVariable("JAVA_TOOL_OPTIONS", "-Xmx1g")},
		{
			name: "a directory that it declines",
			cfg:  everyContainer(additive),
			pod:  annotated("without-dir", "/etc/pki/trust", podWith("", "")),
			want: "/etc/pki/trust",
		},

		{name: "replacing: a data volume", cfg: everyContainer(), pod: podMounting("/var/lib"), want: "/var/lib/ca-certificates"},
		{
			name: "replacing: a file where RHEL keeps its roots",
			cfg:  everyContainer(),
			pod:  podMounting("/etc/pki/tls/certs/own.pem"),
			want: "SSL_CERT_DIR" + systemDirs,
		},
		{
			name: "replacing: a bundle of its own", cfg: everyContainer(), pod: podMounting("/etc/ssl/cert.pem"),
			want: bundleVariables + "MAMBA_SSL_VERIFY NIX_SSL_CERT_FILE HEX_CACERTS_PATH",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := strings.Join(lacking(test.cfg, test.pod), " "); got != test.want {
				t.Errorf("it lacks %q, want %q", got, test.want)
			}
		})
	}
}

func TestAStepIsLikeItsContainerButHasNoPowers(t *testing.T) {
	wired := must(wire(everyContainer(additive), podWith(`imagePullPolicy: Never, workingDir: /srv, envFrom: [{secretRef: {name: s}}],
		env: [{name: PATH, value: /bin}, {name: SECRET, value: s}], volumeMounts: [{name: v, mountPath: /data/}],
		resources: {limits: {nvidia.com/gpu: 1}},
		securityContext: {runAsUser: 7, privileged: true, capabilities: {drop: [ALL], add: [SYS_ADMIN, CHOWN]}},`, "")))
	want := fromYAML(`{name: nvcf-trust-for-llm-worker, image: worker, imagePullPolicy: Never, workingDir: /srv,
		command: [/nvcf/installer/nvcf-trust-bundle-install],
		args: [--add-to, /, --overlay, /nvcf/overlay, --fallback-system-bundle, /nvcf/installer/ca-certificates.crt,
			--receipt, /dev/termination-log, --trust-bundle, /nvcf/installer/trust-bundle.pem,
			--expected-fingerprint, "` + ca.Fingerprint().String() + `", --mounted=/data],
		envFrom: [{secretRef: {name: s}}],
		env: [{name: PATH, value: /bin}, {name: NVIDIA_VISIBLE_DEVICES, value: void}],
		volumeMounts: [{name: nvcf-trust-installer, mountPath: /nvcf/installer, readOnly: true},
			{name: nvcf-trust-for-llm-worker, mountPath: /nvcf/overlay}],
		securityContext: {runAsUser: 7, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,
			capabilities: {drop: [ALL], add: [CHOWN]}},
		terminationMessagePolicy: FallbackToLogsOnError}`)
	if diff := cmp.Diff(valueAt(want, ""), valueAt(wired, "spec initContainers 3")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMirrorsAreWritableExactlyWhenTheRootIs(t *testing.T) {
	for context, wantReadOnly := range map[string]bool{"": false, "securityContext: {readOnlyRootFilesystem: true},": true} {
		for _, m := range containerIn(must(wire(everyContainer(additive), podWith(context, ""))), "llm-worker").VolumeMounts {
			if m.ReadOnly != (wantReadOnly || m.MountPath == "/etc/trustbundle") || m.Name != workersStep {
				t.Errorf("with %q it mounts %+v", context, m)
			}
		}
	}
}

func TestTheResourcesOfAStep(t *testing.T) {
	copying := func(c *inject.Config) { c.CopyResources = true }
	tests := []struct {
		name      string
		cfg       inject.Config
		container string
		step      string
		want      string
	}{
		{name: "BestEffort", cfg: everyContainer(additive), container: "{}", want: "{}"},
		{
			name: "Guaranteed", cfg: everyContainer(additive), container: "{limits: {cpu: 8, memory: 9Gi}}",
			want: "{requests: {cpu: 250m, memory: 64Mi}, limits: {cpu: 250m, memory: 64Mi}}",
		},
		{name: "only a request", cfg: everyContainer(additive), container: "{requests: {cpu: 8}}", want: "{requests: {cpu: 250m}}"},
		{
			name: "a small request", cfg: everyContainer(additive), container: "{requests: {cpu: 5m}, limits: {cpu: 1}}",
			want: "{requests: {cpu: 5m}, limits: {cpu: 1}}",
		},
		{
			name:      "too little memory",
			cfg:       everyContainer(additive),
			container: "{limits: {memory: 8Mi}}",
			want:      "{requests: {memory: 32Mi}, limits: {memory: 32Mi}}",
		},
		{name: "a copy", cfg: everyContainer(additive, copying), container: "{requests: {cpu: 8}}", want: "{requests: {cpu: 8}}"},
		{
			name:      "the replacing wiring with too little memory to keep an image's roots",
			cfg:       everyContainer(func(c *inject.Config) { c.KeepImageRoots = true }),
			container: "{limits: {memory: 8Mi}}",
			step:      "nvcf-trust-bundle-install",
			want:      "{requests: {memory: 32Mi}, limits: {memory: 32Mi}}",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.step == "" {
				test.step = workersStep
			}
			got := containerIn(must(wire(test.cfg, podWith("resources: "+test.container+",", ""))), test.step).Resources
			if diff := cmp.Diff(valueAt(fromYAML(test.want), ""), valueAt(must(json.Marshal(got)), "")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheCAsTravelOnceAndEveryStepHasThePin(t *testing.T) {
	for name, cfg := range map[string]inject.Config{"with a copier": everyContainer(additive), "with an image volume": everyContainer(additive, imageVolume)} {
		t.Run(name, func(t *testing.T) {
			wired := must(wire(cfg, podWith("", "")))
			if got := strings.Count(string(wired), "BEGIN CERTIFICATE"); got != 1 {
				t.Errorf("the CA is in the Pod %d times", got)
			}
			for _, c := range must(pod.Decode(wired)).Spec.InitContainers {
				if c.Name != "init" && !slices.Contains(c.Args, ca.Fingerprint().String()) {
					t.Errorf("%s has no pin: %q", c.Name, c.Args)
				}
			}
		})
	}
}

func TestEveryStepReadsAConfigMap(t *testing.T) {
	cfg := everyContainer(additive, func(c *inject.Config) { c.Inline = false })
	wired := must(wire(cfg, podWith("", "")))
	source, _ := must(pod.Decode(wired)).Spec.Volume("nvcf-transport-trust-bundle")
	if source.ConfigMap == nil {
		t.Fatalf("the ConfigMap is no volume of %s", wired)
	}
	step := containerIn(wired, workersStep)
	if want := (pod.Mount{Name: source.Name, MountPath: "/nvcf/trust", ReadOnly: true}); !slices.Contains(step.VolumeMounts, want) {
		t.Errorf("the step mounts %+v", step.VolumeMounts)
	}
	if got, want := step.FlagValues("--trust-bundle"), []string{"/nvcf/trust/nvcf-ca-bundle.pem"}; !slices.Equal(got, want) {
		t.Errorf("the step reads %q, want %q", got, want)
	}
}

func TestLongNamesGiveStepsThatTheAPIServerAccepts(t *testing.T) {
	const longestName = 63
	start, middle := strings.Repeat("a", longestName-1), strings.Repeat("a", longestName/2)
	podOf := func(first, second string) []byte {
		return fromYAML("{spec: {containers: [{name: " + first + ", image: a}, {name: " + second + ", image: a}]}}")
	}

	steps := must(pod.Decode(must(wire(everyContainer(additive), podOf(start+"1", start+"2"))))).Spec.InitContainers[1:]
	if len(steps) != 2 || steps[0].Name == steps[1].Name || len(steps[0].Name) > longestName {
		t.Errorf("the steps are %q", pod.Names(steps))
	}

	_, err := wire(everyContainer(additive), podOf(middle+"1"+middle, middle+"2"+middle))
	if err == nil || !strings.Contains(err.Error(), "their steps would have one name") {
		t.Errorf("for names that differ only in the middle, err = %v", err)
	}
}

func TestAnAdditivePodGrowsLittle(t *testing.T) {
	growth := func(containers string) int {
		plain := fromYAML("{spec: {containers: [" + containers + "]}}")
		return len(must(wire(everyContainer(additive), plain))) - len(plain) - len(ca.PEM())
	}
	one, two := growth("{name: app, image: app}"), growth("{name: app, image: app}, {name: proxy, image: proxy}")
	t.Logf("%d bytes for one container, and %d for a second", one, two-one)
	if one > 4500 || two-one > 3000 {
		t.Error("that is more than 4,500 and 3,000")
	}
}

func TestAdditivePlans(t *testing.T) {
	plain := podWith("", "")
	wired, admitted := must(wire(everyContainer(additive), plain)), must(wire(everyContainer(additive, admission), plain))
	blue := func(c *inject.Config) { c.Profile = "blue" }
	labelled := func(value string) []byte {
		return withMetadata("{labels: {trustbundle.github.io/inject: "+value+"}}", plain)
	}
	tests := []planCase{
		{
			name:       "a Pod that is right already",
			cfg:        everyContainer(additive),
			pod:        wired,
			wantState:  inject.StateCurrent,
			wantServed: everyone(),
		},
		{
			name:      "a new image",
			cfg:       everyContainer(additive),
			pod:       patched(wired, `{"op": "add", "path": "/spec/containers/0/image", "value": "new"}`),
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a step with other CAs",
			cfg:       everyContainer(additive),
			pod:       patched(wired, `{"op": "add", "path": "/spec/initContainers/0/env/0/value", "value": "x"}`),
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a copy without its annotations",
			cfg:       everyContainer(additive, admission),
			pod:       patched(admitted, `{"op": "remove", "path": "/metadata"}`),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "wired-elsewhere"},
		},
		{
			name: "a mount over our own directory", cfg: everyContainer(additive, admission), pod: podMounting("/etc"),
			wantState:    inject.StateUnwired,
			wantServed:   []string{"init", "app"},
			wantSkipped:  skips{"llm-worker": "conflict"},
			wantWarnings: codes{"conflict"},
		},
		{
			name: "a variable of its own", cfg: everyContainer(additive), pod: podWithVariable("DENO_CERT", "/own"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name:      "a variable that names a mirror",
			cfg:       everyContainer(additive),
			pod:       podWithVariable("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a variable that names a mirror that the Pod declines", cfg: everyContainer(additive),
			pod:       annotated("without-dir", "/etc/ssl/certs", podWithVariable("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name:      "a variable that names our bundle",
			cfg:       everyContainer(additive),
			pod:       podWithVariable("AWS_CA_BUNDLE", "/etc/trustbundle/ca-certificates.crt"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "a variable that is kept on purpose",
			cfg:       everyContainer(additive),
			pod:       annotated("without-env", "DENO_CERT", podWithVariable("DENO_CERT", "/own")),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a variable that is no client's", cfg: everyContainer(additive), pod: podWithVariable("LOG_LEVEL", "debug"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "Java options with no store", cfg: everyContainer(additive), pod: podWithVariable("JAVA_TOOL_OPTIONS", "-Xmx1g"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "Java options with a store of their own",
			cfg:       everyContainer(additive),
			pod:       podWithVariable("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/own"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name: "Java options with the system's store", cfg: everyContainer(additive),
			pod:       podWithVariable("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/etc/ssl/certs/java/cacerts"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a choice of the usual mount path", cfg: everyContainer(additive), pod: annotated("mount-path", "/etc/trustbundle", plain),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "a move from a path of its own",
			cfg:       everyContainer(additive),
			pod:       must(wire(everyContainer(func(c *inject.Config) { c.MountPath = "/tls" }), plain)),
			wantState: inject.StateOutdated, wantServed: everyone(), wantWarnings: codes{"wiring-lost"},
		},
		{
			name:       "its profile",
			cfg:        everyContainer(admission, blue),
			pod:        labelled("blue"),
			wantState:  inject.StateUnwired,
			wantServed: everyone(),
		},
		{
			name:        "another profile",
			cfg:         everyContainer(admission, blue),
			pod:         labelled("red"),
			wantState:   inject.StateSkipped,
			wantSkipped: skips{"": "other-profile"},
		},
		{
			name:      "new CAs for a manifest that admission wired",
			cfg:       everyContainer(additive, func(c *inject.Config) { c.Bundle = nextCA }),
			pod:       admitted,
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a profile that two serve",
			cfg:       everyContainer(additive, admission, func(c *inject.Config) { c.Bundle = nextCA }),
			pod:       admitted,
			wantState: inject.StateOutdated, wantServed: everyone(), wantWarnings: codes{"profile-shared"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestSettingsThatDoNotSuitTheWiring(t *testing.T) {
	tests := []struct {
		name        string
		cfg         inject.Config
		wantSetting string
	}{
		{"watching", everyContainer(additive, watching), "Additive"},
		{"an image volume alone", everyContainer(imageVolume), "ImageVolume"},
		{"no image", everyContainer(additive, func(c *inject.Config) { c.Image = "" }), "Additive"},
		{"a relative directory", everyContainer(additive, func(c *inject.Config) { c.WithDirs = []string{"lib"} }), "WithDirs"},
		{"a directory above a mirror", everyContainer(additive, func(c *inject.Config) { c.WithDirs = []string{"/etc/ssl"} }), "WithDirs"},
		{"a misspelt mirror", everyContainer(additive, func(c *inject.Config) { c.WithoutDirs = []string{"/etc/ssl/cert"} }), "WithoutDirs"},
		{"an image's roots", everyContainer(additive, func(c *inject.Config) { c.KeepImageRoots = true }), "KeepImageRoots"},
		{"a mount path", everyContainer(additive, func(c *inject.Config) { c.MountPath = "/tls" }), "installedBundleMountPath"},
		{
			"a variable that the image may set",
			everyContainer(additive, func(c *inject.Config) { c.WithEnv = []string{"JAVA_TOOL_OPTIONS"} }),
			"WithEnv",
		},
		{
			"serving a step",
			inject.Config{Bundle: ca, Image: "ours", Additive: true, Containers: []string{workersStep}},
			"Containers",
		},
		{"one more mirror alone", everyContainer(func(c *inject.Config) { c.WithDirs = []string{"/opt"} }), "WithDirs"},
		{"one mirror fewer alone", everyContainer(func(c *inject.Config) { c.WithoutDirs = []string{"/etc/ssl/certs"} }), "WithoutDirs"},
		{"copied resources alone", everyContainer(func(c *inject.Config) { c.CopyResources = true }), "CopyResources"},
		{"a profile for a manifest", everyContainer(func(c *inject.Config) { c.Profile = "blue" }), "Profile"},
		{"a profile that no label can name", everyContainer(admission, func(c *inject.Config) { c.Profile = "a b" }), "Profile"},
		{"the profile that opts out", everyContainer(admission, func(c *inject.Config) { c.Profile = "disabled" }), "Profile"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var refused *inject.SettingError
			if err := test.cfg.Validate(); !errors.As(err, &refused) || refused.Setting != test.wantSetting {
				t.Errorf("err = %v, want one about %s", err, test.wantSetting)
			}
		})
	}
}

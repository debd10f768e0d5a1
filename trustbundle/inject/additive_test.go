package inject_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func imageVolume(c *inject.Config) { c.ImageVolume = true }

const workersStep = "nvcf-trust-for-llm-worker"

func containerIn(podJSON []byte, name string) pod.Container {
	c, _ := must(pod.Decode(podJSON)).Spec.Container(name)
	return c
}

func TestAStepIsLikeItsContainerButHasNoPowers(t *testing.T) {
	wired := must(wire(everyContainer(), podWith(`imagePullPolicy: Never, workingDir: /srv, envFrom: [{secretRef: {name: s}}],
		env: [{name: PATH, value: /bin}, {name: SECRET, value: s}], volumeMounts: [{name: v, mountPath: /data/}],
		resources: {limits: {nvidia.com/gpu: 1}},
		securityContext: {runAsUser: 7, privileged: true, capabilities: {drop: [ALL], add: [SYS_ADMIN, CHOWN]}},`, "")))
	want := fromYAML(`{name: nvcf-trust-for-llm-worker, image: worker, imagePullPolicy: Never, workingDir: /srv,
		command: [/nvcf/installer/nvcf-trust-bundle-install],
		args: [--add-to, /, --overlay, /nvcf/overlay, --fallback-system-bundle, /nvcf/installer/ca-certificates.crt,
			--receipt, /dev/termination-log, --trust-bundle, /nvcf/installer/trust-bundle.pem,
			--expected-fingerprint, "` + ca.Fingerprint().String() + `", --slots=12, --with-env=STARGATE_TLS_CERT_PATH, --mounted=/data],
		envFrom: [{secretRef: {name: s}}],
		env: [{name: PATH, value: /bin}, {name: NVIDIA_VISIBLE_DEVICES, value: void}],
		volumeMounts: [{name: nvcf-trust-installer, mountPath: /nvcf/installer, readOnly: true},
			{name: nvcf-trust-for-llm-worker, mountPath: /nvcf/overlay}],
		securityContext: {runAsUser: 7, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,
			capabilities: {drop: [ALL], add: [CHOWN]}},
		terminationMessagePolicy: FallbackToLogsOnError}`)
	if diff := cmp.Diff(valueAt(want, ""), valueAt(wired, "spec initContainers 4")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheCAsTravelOnceAndEveryStepHasThePin(t *testing.T) {
	for name, cfg := range map[string]inject.Config{"with a copier": everyContainer(), "with an image volume": everyContainer(imageVolume)} {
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
	cfg := everyContainer(func(c *inject.Config) { c.Inline = false })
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

	steps := must(pod.Decode(must(wire(everyContainer(), podOf(start+"1", start+"2"))))).Spec.InitContainers[1:]
	if len(steps) != 2 || steps[0].Name == steps[1].Name || len(steps[0].Name) > longestName {
		t.Errorf("the steps are %q", pod.Names(steps))
	}

	_, err := wire(everyContainer(), podOf(middle+"1"+middle, middle+"2"+middle))
	if err == nil || !strings.Contains(err.Error(), "their steps would have one name") {
		t.Errorf("for names that differ only in the middle, err = %v", err)
	}
}

func TestAnAdditivePodGrowsLittle(t *testing.T) {
	growth := func(containers string) int {
		plain := fromYAML("{spec: {containers: [" + containers + "]}}")
		return len(must(wire(everyContainer(), plain))) - len(plain) - len(ca.PEM())
	}
	one, two := growth("{name: app, image: app}"), growth("{name: app, image: app}, {name: proxy, image: proxy}")
	t.Logf("%d bytes for one container, and %d for a second", one, two-one)
	if one > 4500 || two-one > 3000 {
		t.Error("that is more than 4,500 and 3,000")
	}
}

func TestAdditivePlans(t *testing.T) {
	plain := podWith("", "")
	wired, admitted := must(wire(everyContainer(), plain)), must(wire(everyContainer(admission), plain))
	blue := func(c *inject.Config) { c.Profile = "blue" }
	labelled := func(value string) []byte {
		return withMetadata("{labels: {trustbundle.github.io/inject: "+value+"}}", plain)
	}
	tests := []planCase{
		{
			name:       "a Pod that is right already",
			cfg:        everyContainer(),
			pod:        wired,
			wantState:  inject.StateCurrent,
			wantServed: everyone(),
		},
		{
			name:      "a new image",
			cfg:       everyContainer(),
			pod:       patched(wired, `{"op": "add", "path": "/spec/containers/0/image", "value": "new"}`),
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a step with other CAs",
			cfg:       everyContainer(),
			pod:       patched(wired, `{"op": "add", "path": "/spec/initContainers/0/env/0/value", "value": "x"}`),
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a copy without its annotations",
			cfg:       everyContainer(admission),
			pod:       patched(admitted, `{"op": "remove", "path": "/metadata"}`),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "wired-elsewhere"},
		},
		{
			name: "a mount over our own directory", cfg: everyContainer(admission), pod: podMounting("/etc"),
			wantState:    inject.StateUnwired,
			wantServed:   []string{"init", "app"},
			wantSkipped:  skips{"llm-worker": "conflict"},
			wantWarnings: codes{"conflict"},
		},
		{
			name: "a variable of its own", cfg: everyContainer(), pod: podWithVariable("DENO_CERT", "/own"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name:      "a variable that names the system's bundle",
			cfg:       everyContainer(),
			pod:       podWithVariable("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "a variable that names our bundle",
			cfg:       everyContainer(),
			pod:       podWithVariable("AWS_CA_BUNDLE", "/etc/trustbundle/ca-certificates.crt"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "a variable that is kept on purpose",
			cfg:       everyContainer(),
			pod:       annotated("without-env", "DENO_CERT", podWithVariable("DENO_CERT", "/own")),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a variable that is no client's", cfg: everyContainer(), pod: podWithVariable("LOG_LEVEL", "debug"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "Java options with no store", cfg: everyContainer(), pod: podWithVariable("JAVA_TOOL_OPTIONS", "-Xmx1g"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name:      "Java options with a store of their own",
			cfg:       everyContainer(),
			pod:       podWithVariable("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/own"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name: "Java options with the system's store", cfg: everyContainer(),
			pod:       podWithVariable("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/etc/ssl/certs/java/cacerts"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a choice of the usual mount path", cfg: everyContainer(), pod: annotated("mount-path", "/etc/trustbundle", plain),
			wantState: inject.StateUnwired, wantServed: everyone(),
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
			cfg:       everyContainer(func(c *inject.Config) { c.Bundle = nextCA }),
			pod:       admitted,
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name:      "a profile that two serve",
			cfg:       everyContainer(admission, func(c *inject.Config) { c.Bundle = nextCA }),
			pod:       admitted,
			wantState: inject.StateOutdated, wantServed: everyone(), wantWarnings: codes{"profile-shared"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestAdditiveSettingsThatAreRefused(t *testing.T) {
	tests := []struct {
		name        string
		change      func(*inject.Config)
		wantSetting string
	}{
		{"no image", func(c *inject.Config) { c.Additive, c.Image = true, "" }, "Additive"},
		{"a relative directory to search", func(c *inject.Config) { c.WithDirs = []string{"lib"} }, "WithDirs"},
		{"our own directory to leave alone", func(c *inject.Config) { c.WithoutDirs = []string{"/etc/trustbundle"} }, "WithoutDirs"},
		{"a mount path above our store", func(c *inject.Config) { c.MountPath = "/etc" }, "installedBundleMountPath"},
		{"a variable that holds Java's options", func(c *inject.Config) { c.WithEnv = []string{"JAVA_TOOL_OPTIONS"} }, "WithEnv"},
		{"too many slots", func(c *inject.Config) { c.Slots = 65 }, "Slots"},
		{"a CA that is also distrusted", func(c *inject.Config) { c.Distrust = fingerprintsOf(ca) }, "Distrust"},
		{"serving a step", func(c *inject.Config) { c.AllContainers, c.Containers = false, []string{workersStep} }, "Containers"},
		{"a profile for a manifest", func(c *inject.Config) { c.Profile = "blue" }, "Profile"},
		{"a profile that no label can name", func(c *inject.Config) { c.Admission, c.Profile = true, "a b" }, "Profile"},
		{"the profile that opts out", func(c *inject.Config) { c.Admission, c.Profile = true, "disabled" }, "Profile"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var refused *inject.SettingError
			if err := everyContainer(test.change).Validate(); !errors.As(err, &refused) || refused.Setting != test.wantSetting {
				t.Errorf("err = %v, want one about %s", err, test.wantSetting)
			}
		})
	}
}

func fingerprintsOf(bundle trustbundle.Bundle) (sums []trustbundle.Fingerprint) {
	for cert := range bundle.All() {
		sums = append(sums, cert.Fingerprint())
	}
	return sums
}

func TestWhichWiringAConfigChooses(t *testing.T) {
	tests := []struct {
		name         string
		cfg          inject.Config
		wantAdditive bool
	}{
		{name: "CAs and an image", cfg: inject.Config{Bundle: ca, Image: "ours"}},
		{name: "all that NVCF's wiring has", cfg: inject.Config{Store: true, Watch: true, MountPath: "/tls", Containers: []string{"app"}}},
		{name: "by name", cfg: inject.Config{Additive: true}, wantAdditive: true},
		{name: "all containers", cfg: inject.Config{AllContainers: true}, wantAdditive: true},
		{name: "a source that someone else keeps", cfg: inject.Config{FromSecret: inject.SecretKeyRef{Name: "s"}}, wantAdditive: true},
		{name: "a certificate to distrust", cfg: inject.Config{Distrust: fingerprintsOf(ca)}, wantAdditive: true},
	}
	for _, test := range tests {
		if got := test.cfg.IsAdditive(); got != test.wantAdditive {
			t.Errorf("%s: IsAdditive = %v", test.name, got)
		}
	}
}

// A new field has to be listed here or in additiveField, so that someone chooses its wiring.
func TestEachFieldBelongsToAWiring(t *testing.T) {
	ofNVCF := []string{
		"Mode", "Bundle", "Secret", "Fingerprint", "ConfigMapName", "ConfigMapKey", "HashConfigMapName", "Containers", "MountPath",
		"Image", "ImagePullSecrets", "RunAsUser", "Store", "Watch", "ForClients", "QUICInsecure",
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[inject.Config]()) {
		if slices.Contains(ofNVCF, field.Name) || !field.IsExported() {
			continue
		}
		var cfg inject.Config
		switch value := reflect.ValueOf(&cfg).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Int:
			value.SetInt(1)
		case reflect.String:
			value.SetString("set")
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		default:
			value.FieldByName("Name").SetString("set")
		}
		if !cfg.IsAdditive() {
			t.Errorf("%s does not choose the additive wiring", field.Name)
		}
	}
}

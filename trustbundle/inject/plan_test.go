package inject_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A planCase is a Pod, some settings, and the plan that they should give.
type planCase struct {
	name string
	cfg  inject.Config
	pod  []byte

	wantState  inject.State
	wantServed []string
	// wantSkipped has the reason for each container, and under "" that for the Pod.
	wantSkipped  skips
	wantWarnings codes
}

type (
	skips = map[string]inject.SkipReason
	codes = []trustbundle.WarningCode
)

func (test planCase) run(t *testing.T) {
	plan, err := must(inject.New(test.cfg)).Plan(test.pod)
	if err != nil {
		t.Fatal(err)
	}
	skipped := skips{}
	for _, s := range plan.Skipped {
		skipped[s.Container] = s.Reason
	}
	var warnings codes
	for _, w := range plan.Warnings {
		warnings = append(warnings, w.Code)
	}

	if plan.State != test.wantState {
		t.Errorf("the state is %s, want %s; the patch is %s", plan.State, test.wantState, must(json.Marshal(plan.Patch)))
	}
	if !slices.Equal(plan.Served, test.wantServed) {
		t.Errorf("it serves %q, want %q", plan.Served, test.wantServed)
	}
	if !maps.Equal(skipped, test.wantSkipped) {
		t.Errorf("it skips %v, want %v", skipped, test.wantSkipped)
	}
	if !slices.Equal(warnings, test.wantWarnings) {
		t.Errorf("it warns %q, want %q", plan.Warnings, test.wantWarnings)
	}
}

func everyone() []string { return []string{"init", "app", "llm-worker"} }

func TestWhichContainersAreWired(t *testing.T) {
	plain := podWith("", "")
	wired := must(wire(everyContainer(), plain))
	tests := []planCase{
		{
			name: "NVCF's wiring", cfg: inject.Config{Bundle: ca}, pod: plain,
			wantState: inject.StateUnwired, wantServed: []string{"llm-worker"},
			wantSkipped: skips{"init": "not-named", "app": "not-named"},
		},
		{
			name: "a name that the Pod lacks", cfg: inject.Config{Bundle: ca, Containers: []string{"x"}}, pod: plain,
			wantState:   inject.StateSkipped,
			wantSkipped: skips{"": "no-container", "init": "not-named", "app": "not-named", "llm-worker": "not-named"},
		},
		{
			name:      "an image borrowed outside NVCF",
			cfg:       inject.Config{Bundle: ca, Containers: []string{"app", "init"}},
			pod:       plain,
			wantState: inject.StateUnwired, wantServed: []string{"init", "app"},
			wantSkipped: skips{"llm-worker": "not-named"}, wantWarnings: codes{"borrowed-image"},
		},
		{name: "a Pod that is right already", cfg: everyContainer(), pod: wired, wantState: inject.StateCurrent, wantServed: everyone()},
		{
			name: "another CA", cfg: everyContainer(func(c *inject.Config) { c.Bundle = nextCA }), pod: wired,
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name: "one container fewer", cfg: everyContainer(func(c *inject.Config) { c.Exclude = []string{"app"} }), pod: wired,
			wantState: inject.StateOutdated, wantServed: []string{"init", "llm-worker"},
			wantSkipped: skips{"app": "excluded"}, wantWarnings: codes{"wiring-lost"},
		},
		{
			name: "every container excluded since", cfg: everyContainer(func(c *inject.Config) { c.Exclude = everyone() }), pod: wired,
			wantState:    inject.StateOutdated,
			wantSkipped:  skips{"init": "excluded", "app": "excluded", "llm-worker": "excluded"},
			wantWarnings: codes{"wiring-lost", "wiring-lost", "wiring-lost"},
		},
		{name: "unwiring", cfg: inject.Config{Mode: inject.ModeSystem}, pod: wired, wantState: inject.StateOutdated},
		{
			name: "unwiring a plain Pod", cfg: inject.Config{Mode: inject.ModeSystem}, pod: plain,
			wantState: inject.StateSkipped, wantSkipped: skips{"": "not-wired"},
		},
		{
			name: "every container excluded from the start", cfg: everyContainer(), pod: annotated("exclude", "init,app,llm-worker", plain),
			wantState:   inject.StateSkipped,
			wantSkipped: skips{"": "no-container", "init": "excluded", "app": "excluded", "llm-worker": "excluded"},
		},
		{
			name:      "the manifest of a static Pod",
			cfg:       everyContainer(),
			pod:       withMetadata(`{annotations: {kubernetes.io/config.mirror: x}}`, plain),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "the Pod's own exclusions", cfg: everyContainer(), pod: annotated("exclude", "app, init", plain),
			wantState: inject.StateUnwired, wantServed: []string{"llm-worker"},
			wantSkipped: skips{"init": "excluded", "app": "excluded"},
		},
		{
			name:      "a Pod that opts out",
			cfg:       everyContainer(),
			pod:       withMetadata(`{labels: {trustbundle.github.io/inject: disabled}}`, plain),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "opted-out"},
		},
		{
			name: "NVCF's wiring knows no label", cfg: inject.Config{Bundle: ca, Containers: everyone()},
			pod:       withMetadata(`{labels: {trustbundle.github.io/inject: disabled}}`, plain),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a Windows Pod", cfg: everyContainer(), pod: podWith("", "os: {name: windows},"),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "windows"}, wantWarnings: codes{"windows-pod"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestWarningsAboutAWiredPod(t *testing.T) {
	tests := []planCase{
		{name: "a mount hides the system's bundle", cfg: everyContainer(), pod: podMounting("/etc/ssl/certs/"), wantWarnings: codes{"own-trust-kept"}},
		{name: "a mount beside the system's bundle", cfg: everyContainer(), pod: podMounting("/etc/ssl/certs/own.pem")},
		{
			name:         "a variable names other roots",
			cfg:          everyContainer(),
			pod:          podWithVariable("AWS_CA_BUNDLE", "/own"),
			wantWarnings: codes{"variable-kept"},
		},
		{name: "a variable names the system's bundle", cfg: everyContainer(), pod: podWithVariable("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")},
		{
			name: "a variable names a file of its own", cfg: everyContainer(), pod: podWithVariable("SSL_CERT_FILE", "/etc/ssl/certs/corp.pem"),
			wantWarnings: codes{"variable-kept"},
		},
		{name: "a variable that is no client's", cfg: everyContainer(), pod: podWithVariable("LOG_LEVEL", "debug")},
		{name: "an empty variable that we do not set", cfg: everyContainer(), pod: podWithVariable("AWS_CA_BUNDLE", "")},
		{
			name:         "a variable is computed",
			cfg:          everyContainer(),
			pod:          podWith("env: [{name: AWS_CA_BUNDLE, valueFrom: {fieldRef: {}}}],", ""),
			wantWarnings: codes{"variable-kept"},
		},
		{
			name: "a variable is kept on purpose",
			cfg:  everyContainer(),
			pod:  annotated("without-env", "SSL_CERT_FILE", podWithVariable("SSL_CERT_FILE", "/own")),
		},
		{name: "a list of directories", cfg: everyContainer(), pod: podWithVariable("SSL_CERT_DIR", "/own")},
		{
			name: "a variable names RHEL's bundle",
			cfg:  everyContainer(),
			pod:  podWithVariable("SSL_CERT_FILE", "/etc/pki/tls/certs/ca-bundle.crt"),
		},
		{
			name: "Java's options name our store", cfg: everyContainer(),
			pod: podWithVariable("JDK_JAVA_OPTIONS", "-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Xmx1g"),
		},
		{
			name:         "a variable names a file in the working directory",
			cfg:          everyContainer(),
			pod:          podWithVariable("SSL_CERT_FILE", "ca-certificates.crt"),
			wantWarnings: codes{"variable-kept"},
		},
		{
			name: "NVCF's variable is the container's own", cfg: everyContainer(), pod: podWithVariable("STARGATE_TLS_CERT_PATH", "/own"),
			wantWarnings: codes{"variable-kept"},
		},
		{name: "a Job is not watched", cfg: everyContainer(), pod: podWith("", "restartPolicy: Never,")},
		{name: "a server is watched", cfg: everyContainer(watching), pod: podWith("", "restartPolicy: Always,")},
		{
			name:         "a Job is watched",
			cfg:          everyContainer(watching),
			pod:          podWith("", "restartPolicy: Never,"),
			wantWarnings: codes{"job-never-fails"},
		},
		{
			name:         "a BestEffort Pod gets a sized sidecar",
			cfg:          everyContainer(watching, func(c *inject.Config) { c.SidecarCPU = "1" }),
			pod:          podWith("", ""),
			wantWarnings: codes{"qos-changed"},
		},
	}
	for _, test := range tests {
		test.wantState, test.wantServed = inject.StateUnwired, everyone()
		t.Run(test.name, test.run)
	}
}

func TestAdmissionWarnsWhereAManifestFails(t *testing.T) {
	plain := podWith("", "")
	tests := []planCase{
		{
			name: "a Pod that was wired before", cfg: everyContainer(admission), pod: must(wire(everyContainer(), plain)),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "wired-elsewhere"},
		},
		{
			name:      "a mirror Pod",
			cfg:       everyContainer(admission),
			pod:       withMetadata(`{annotations: {kubernetes.io/config.mirror: x}}`, plain),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "mirror-pod"},
		},
		{
			name: "our path is taken", cfg: everyContainer(admission), pod: podMounting("/etc"),
			wantState: inject.StateUnwired, wantServed: []string{"init", "app"},
			wantSkipped: skips{"llm-worker": "conflict"}, wantWarnings: codes{"conflict"},
		},
		{
			name: "our name is taken", cfg: everyContainer(admission), pod: podWith("", "volumes: [{name: nvcf-trust-installer}],"),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "conflict"}, wantWarnings: codes{"conflict"},
		},
		{
			name: "a record of a later release", cfg: everyContainer(admission), pod: annotated("wiring", `{"version": "v99"}`, plain),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "conflict"}, wantWarnings: codes{"conflict"},
		},
		{
			name:      "NVCF's variable is the container's own",
			cfg:       inject.Config{Bundle: ca, Image: "ours", Containers: everyone(), Admission: true},
			pod:       podWithVariable("STARGATE_TLS_CERT_PATH", "/own"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"variable-kept"},
		},
		{
			name: "a bad choice", cfg: everyContainer(admission), pod: annotated("mount-path", "/", plain),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"conflict"},
		},
		{
			name: "a small budget, which the sidecars share", cfg: everyContainer(admission, watching), pod: podWith("", "resources: {limits: {cpu: 5m}},"),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestAForeignSourceIsPinnedOrSaidNotToBe(t *testing.T) {
	tests := []struct {
		name string
		cfg  inject.Config
	}{
		{name: "a ConfigMap", cfg: inject.Config{FromConfigMap: inject.ConfigMapKeyRef{Name: "a", Key: "roots"}}},
		{name: "a Secret", cfg: inject.Config{FromSecret: inject.SecretKeyRef{Name: "a", Key: "roots"}}},
		{name: "a watched ClusterTrustBundle", cfg: inject.Config{FromClusterTrustBundle: "a:b", Watch: true}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			cfg := test.cfg
			cfg.Image = "ours:2"
			if _, err := inject.New(cfg); err == nil {
				t.Error("it has no pin, and is taken")
			}

			cfg.Pins = []trustbundle.BundleFingerprint{ca.Fingerprint(), nextCA.Fingerprint()}
			wired := must(wire(cfg, podWith("", "")))
			args := fmt.Sprint(valueAt(wired, "spec initContainers 2 args"))
			for _, pin := range cfg.Pins {
				if !strings.Contains(args, "fingerprint "+pin.String()) {
					t.Errorf("a pin is missing from %s", args)
				}
			}
			if plan := must(must(inject.New(must(inject.ConfigOf(wired)))).Plan(wired)); plan.State != inject.StateCurrent {
				t.Errorf("the settings in the Pod give the patch %s", must(json.Marshal(plan.Patch)))
			}

			cfg.Unpinned = true
			if _, err := inject.New(cfg); err == nil {
				t.Error("it is both pinned and unpinned, and is taken")
			}
		})
	}
}

func TestAPodCannotChooseItsCAsOrItsImage(t *testing.T) {
	theirs := everyContainer(admission, func(c *inject.Config) { c.Bundle, c.Image = nextCA, "theirs:1" })
	forged := must(wire(theirs, podWith("", "")))
	want, got := must(wire(everyContainer(admission), podWith("", ""))), must(wire(everyContainer(admission), forged))
	if diff := cmp.Diff(valueAt(want, ""), valueAt(got, "")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestServesAlsoWhatCannotBeWired(t *testing.T) {
	conflicting := podWith("", "volumes: [{name: nvcf-trust-merged-certs}],")
	if !must(inject.New(inject.Config{Bundle: ca})).Serves(conflicting) {
		t.Error("a Pod with llm-worker is not served")
	}
	for _, cfg := range []inject.Config{{Bundle: ca, Containers: []string{"other"}}, {Mode: inject.ModeSystem}} {
		if must(inject.New(cfg)).Serves(must(wire(everyContainer(), podWith("", "")))) {
			t.Errorf("it is served in mode %q with containers %q", cfg.Mode, cfg.Containers)
		}
	}
}

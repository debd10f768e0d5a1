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

func TestWhichContainersAreServed(t *testing.T) {
	plain := podWith("", "")
	wired := must(wire(all(), plain))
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
			name: "an image borrowed outside NVCF", cfg: inject.Config{Bundle: ca, Containers: []string{"app", "init"}}, pod: plain,
			wantState: inject.StateUnwired, wantServed: []string{"init", "app"},
			wantSkipped: skips{"llm-worker": "not-named"}, wantWarnings: codes{"borrowed-image"},
		},
		{name: "a Pod that is right already", cfg: all(), pod: wired, wantState: inject.StateCurrent, wantServed: everyone()},
		{
			name: "another CA", cfg: all(func(c *inject.Config) { c.Bundle = nextCA }), pod: wired,
			wantState: inject.StateOutdated, wantServed: everyone(),
		},
		{
			name: "one container fewer", cfg: all(func(c *inject.Config) { c.Exclude = []string{"app"} }), pod: wired,
			wantState: inject.StateOutdated, wantServed: []string{"init", "llm-worker"},
			wantSkipped: skips{"app": "excluded"}, wantWarnings: codes{"wiring-lost"},
		},
		{
			name: "every container excluded since", cfg: all(func(c *inject.Config) { c.Exclude = everyone() }), pod: wired,
			wantState:    inject.StateOutdated,
			wantSkipped:  skips{"init": "excluded", "app": "excluded", "llm-worker": "excluded"},
			wantWarnings: codes{"wiring-lost", "wiring-lost", "wiring-lost"},
		},
		{name: "unwiring", cfg: inject.Config{Mode: inject.ModeSystem}, pod: wired, wantState: inject.StateOutdated},
		{
			name: "the Pod's own exclusions", cfg: all(), pod: annotated("exclude", "app, init", plain),
			wantState: inject.StateUnwired, wantServed: []string{"llm-worker"},
			wantSkipped: skips{"init": "excluded", "app": "excluded"},
		},
		{
			name: "a Pod that opts out", cfg: all(), pod: withMetadata(`{labels: {trustbundle.github.io/inject: disabled}}`, plain),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "opted-out"},
		},
		{
			name: "NVCF's wiring knows no label", cfg: inject.Config{Bundle: ca, Containers: everyone()},
			pod:       withMetadata(`{labels: {trustbundle.github.io/inject: disabled}}`, plain),
			wantState: inject.StateUnwired, wantServed: everyone(),
		},
		{
			name: "a Windows Pod", cfg: all(), pod: podWith("", "os: {name: windows},"),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "windows"}, wantWarnings: codes{"windows-pod"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestWarningsAboutAServedPod(t *testing.T) {
	tests := []planCase{
		{name: "a distribution's path is taken", cfg: all(), pod: mounting("/etc/ssl/certs/"), wantWarnings: codes{"mount-left-out", "own-trust-kept"}},
		{name: "a variable names other roots", cfg: all(), pod: setting("AWS_CA_BUNDLE", "/own"), wantWarnings: codes{"variable-kept"}},
		{name: "a variable names our bundle", cfg: all(), pod: setting("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")},
		{
			name: "a variable names a file that we hide", cfg: all(), pod: setting("SSL_CERT_FILE", "/etc/ssl/certs/corp.pem"),
			wantWarnings: codes{"variable-kept"},
		},
		{name: "a Job is watched", cfg: all(watching), pod: podWith("", "restartPolicy: Never,"), wantWarnings: codes{"job-never-fails"}},
		{
			name: "a BestEffort Pod gets a sized sidecar", cfg: all(watching, func(c *inject.Config) { c.SidecarCPU = "1" }), pod: podWith("", ""),
			wantWarnings: codes{"qos-changed"},
		},
	}
	for _, test := range tests {
		test.wantState, test.wantServed = inject.StateUnwired, everyone()
		t.Run(test.name, test.run)
	}
}

func TestEditsOfTheInstaller(t *testing.T) {
	wired := must(wire(all(), podWith("", "")))
	given := func(path, value string) []byte {
		return edit(wired, `{"op": "add", "path": "/spec/initContainers/0`+path+`", "value": `+value+`}`)
	}
	const token = `{"name": "t", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}`
	tokenFromHost := edit(
		given("/volumeMounts/-", token),
		`{"op": "add", "path": "/spec/volumes/-", "value": {"name": "t", "hostPath": {}}}`,
	)
	const stays, isUndone = inject.StateCurrent, inject.StateOutdated
	altered := codes{"installer-altered"}

	tests := []planCase{
		{name: "by AlwaysPullImages", pod: given("/imagePullPolicy", `"Always"`), wantState: stays},
		{name: "by LimitRanger", pod: given("/resources", `{"limits": {"cpu": "1"}}`), wantState: stays},
		{name: "by ServiceAccount", pod: given("/volumeMounts/-", token), wantState: stays},
		{name: "another argument", pod: given("/args/-", `"--trust-bundle=/more"`), wantState: isUndone},
		{name: "privileges", pod: given("/securityContext/privileged", "true"), wantState: isUndone, wantWarnings: altered},
		{name: "root's UID", pod: given("/securityContext/runAsUser", "0"), wantState: isUndone, wantWarnings: altered},
		{name: "a capability", pod: given("/securityContext/capabilities/add", `["SYS_ADMIN"]`), wantState: isUndone, wantWarnings: altered},
		{name: "a foreign mount", pod: given("/volumeMounts/-", `{"name": "v", "mountPath": "/etc"}`), wantState: isUndone, wantWarnings: altered},
		{name: "a host's files in a token's place", pod: tokenFromHost, wantState: isUndone, wantWarnings: altered},
	}
	for _, test := range tests {
		test.cfg, test.wantServed = all(), everyone()
		t.Run(test.name, test.run)
	}
}

func TestAdmissionWarnsWhereAManifestFails(t *testing.T) {
	plain := podWith("", "")
	tests := []planCase{
		{
			name: "a Pod that was wired before", cfg: all(admission), pod: must(wire(all(), plain)),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "wired-elsewhere"},
		},
		{
			name: "a mirror Pod", cfg: all(admission), pod: withMetadata(`{annotations: {kubernetes.io/config.mirror: x}}`, plain),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "mirror-pod"},
		},
		{
			name: "our path is taken", cfg: all(admission), pod: mounting("/etc"),
			wantState: inject.StateUnwired, wantServed: []string{"init", "app"},
			wantSkipped: skips{"llm-worker": "conflict"}, wantWarnings: codes{"conflict"},
		},
		{
			name: "our name is taken", cfg: all(admission), pod: podWith("", "volumes: [{name: nvcf-trust-merged-certs}],"),
			wantState: inject.StateSkipped, wantSkipped: skips{"": "conflict"}, wantWarnings: codes{"conflict"},
		},
		{
			name: "a bad choice", cfg: all(admission), pod: annotated("mount-path", "/", plain),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"conflict"},
		},
		{
			name: "no budget for a sidecar", cfg: all(admission, watching), pod: podWith("", "resources: {limits: {cpu: 5m}},"),
			wantState: inject.StateUnwired, wantServed: everyone(), wantWarnings: codes{"conflict"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, test.run)
	}
}

func TestTheInstallersResources(t *testing.T) {
	const guaranteed = `{limits: {cpu: 1, memory: 1Gi}}`
	tests := []struct {
		name string
		cfg  inject.Config
		// first and second are the resources of the Pod's two containers.
		first, second string
		want          string
	}{
		{
			name: "an init container takes the largest of each", cfg: all(),
			first:  `{requests: {cpu: 900m, memory: 1Gi}}`,
			second: `{requests: {memory: 1G}, limits: {cpu: 1, memory: 2G}}`,
			want:   `{requests: {memory: 1Gi}, limits: {cpu: 1}}`,
		},
		{name: "a sidecar of a BestEffort Pod", cfg: all(watching), first: "{}", second: "{}", want: "null"},
		{
			name: "a sidecar of a Guaranteed Pod", cfg: all(watching), first: guaranteed, second: guaranteed,
			want: `{requests: {cpu: 250m, memory: 64Mi}, limits: {cpu: 250m, memory: 64Mi}}`,
		},
		{
			name: "a sidecar of a Burstable Pod", cfg: all(watching), first: guaranteed, second: "{}",
			want: `{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod := fromYAML(`{spec: {containers: [{name: a, resources: ` + test.first + `}, {name: b, resources: ` + test.second + `}]}}`)
			want := at(fromYAML("["+test.want+"]"), "0")
			if diff := cmp.Diff(want, at(must(wire(test.cfg, pod)), "spec initContainers 0 resources")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAForeignSourceIsPinnedOrSaidNotToBe(t *testing.T) {
	pins := []trustbundle.BundleFingerprint{ca.Fingerprint(), nextCA.Fingerprint()}
	for _, cfg := range []inject.Config{
		{FromConfigMap: inject.ConfigMapKeyRef{Name: "a"}}, {FromSecret: inject.SecretKeyRef{Name: "a"}}, {FromClusterTrustBundle: "a:b", Watch: true},
	} {
		cfg.Image = "ours:2"
		if _, err := inject.New(cfg); err == nil {
			t.Errorf("%v has no pin, and is taken", cfg)
		}
		cfg.Pins = pins
		args := fmt.Sprint(at(must(wire(cfg, podWith("", ""))), "spec initContainers 1 args"))
		if slices.ContainsFunc(pins, func(pin trustbundle.BundleFingerprint) bool {
			return !strings.Contains(args, "fingerprint "+pin.String())
		}) {
			t.Errorf("a pin is missing from %s", args)
		}
		cfg.Unpinned = true
		if _, err := inject.New(cfg); err == nil {
			t.Error("both pinned and unpinned is taken")
		}
	}
}

func TestAPodCannotChooseItsCAsOrItsImage(t *testing.T) {
	forged := must(wire(all(admission, func(c *inject.Config) { c.Bundle, c.Image = nextCA, "theirs:1" }), podWith("", "")))
	if diff := cmp.Diff(at(must(wire(all(admission), podWith("", ""))), ""), at(must(wire(all(admission), forged)), "")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestKeepingImageRootsRunsOnceInEachImage(t *testing.T) {
	pod := fromYAML(`{spec: {containers: [{name: a, image: one}, {name: b, image: two}, {name: c, image: one}]}}`)
	var wired struct {
		Spec struct {
			InitContainers, Containers []struct {
				Image        string
				VolumeMounts []struct{ Name string }
			}
		}
	}
	must(0, json.Unmarshal(must(wire(all(func(c *inject.Config) { c.KeepImageRoots = true }), pod)), &wired))
	filledIn := map[string]string{}
	for _, c := range wired.Spec.InitContainers[1:] {
		filledIn[c.VolumeMounts[1].Name] = c.Image
	}
	for _, c := range wired.Spec.Containers {
		if len(wired.Spec.InitContainers) != 3 || filledIn[c.VolumeMounts[0].Name] != c.Image {
			t.Errorf("%s gets the roots of %q", c.Image, filledIn[c.VolumeMounts[0].Name])
		}
	}
}

func TestARecordCannotClaimAUsersContainer(t *testing.T) {
	forged := strings.Replace(string(must(wire(all(), podWith("", "")))), `installers\":[`, `installers\":[\"init\",`, 1)
	if _, err := wire(inject.Config{Mode: inject.ModeSystem}, []byte(forged)); err == nil {
		t.Error("unwiring would remove it")
	}
}

func TestServesAlsoWhatCannotBeWired(t *testing.T) {
	conflicting := podWith("", "volumes: [{name: nvcf-trust-merged-certs}],")
	if !must(inject.New(inject.Config{Bundle: ca})).Serves(conflicting) {
		t.Error("a Pod with llm-worker is not served")
	}
	for _, cfg := range []inject.Config{{Bundle: ca, Containers: []string{"other"}}, {Mode: inject.ModeSystem}} {
		if must(inject.New(cfg)).Serves(must(wire(all(), podWith("", "")))) {
			t.Errorf("it is served in mode %q with containers %q", cfg.Mode, cfg.Containers)
		}
	}
}

func TestTheInstallerStaysAheadOfWhatItServes(t *testing.T) {
	reordered := edit(
		must(wire(all(), podWith("", ""))),
		`{"op": "move", "from": "/spec/initContainers/0", "path": "/spec/initContainers/1"}`,
	)
	if first := at(must(wire(all(), reordered)), "spec initContainers 0 name"); first != "nvcf-trust-bundle-install" {
		t.Errorf("the first init container is %s", first)
	}
}

func TestTheUIDThatOpenShiftChoseStays(t *testing.T) {
	cfg := all(admission, func(c *inject.Config) { c.RunAsUser = inject.NoUID })
	chosen := edit(
		must(wire(cfg, podWith("", ""))),
		`{"op": "add", "path": "/spec/initContainers/0/securityContext/runAsUser", "value": 1000650000}`,
	)
	planCase{cfg: cfg, pod: chosen, wantState: inject.StateCurrent, wantServed: everyone()}.run(t)
}

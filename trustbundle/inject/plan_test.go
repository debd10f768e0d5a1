package inject_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// all returns the recommended settings, with changes.
func all(changes ...func(*inject.Config)) inject.Config {
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true, Image: "ours:2"}
	for _, change := range changes {
		change(&cfg)
	}
	return cfg
}

func admission(c *inject.Config) { c.Admission = true }
func watching(c *inject.Config)  { c.Inline, c.Watch = false, true }

func withMetadata(metadata string, pod []byte) []byte {
	return edit(pod, `{"op": "add", "path": "/metadata", "value": `+string(fromYAML(metadata))+`}`)
}

// outline is a plan's state, served containers, reasons and warnings.
func outline(plan inject.Plan) string {
	words := append([]string{string(plan.State)}, plan.Served...)
	for _, s := range plan.Skipped {
		words = append(words, "-"+s.Container+":"+string(s.Reason))
	}
	for _, w := range plan.Warnings {
		words = append(words, "!"+string(w.Code))
	}
	return strings.Join(words, " ")
}

func TestPlans(t *testing.T) {
	const everyone, installer = "init app llm-worker", "/spec/initContainers/0"
	plain, wired := podWith("", ""), must(wire(all(), podWith("", "")))
	mounts := func(path string) []byte { return podWith(`volumeMounts: [{name: v, mountPath: `+path+`}],`, "") }
	given := func(path, value string) []byte {
		return edit(wired, `{"op": "add", "path": "`+installer+path+`", "value": `+value+`}`)
	}
	for name, tc := range map[string]struct {
		cfg  inject.Config
		pod  []byte
		want string
	}{
		"the first wiring":    {inject.Config{Bundle: ca}, plain, "unwired llm-worker -init:not-named -app:not-named"},
		"nothing to serve":    {inject.Config{Bundle: ca, Containers: []string{"x"}}, plain, "skipped -:no-container -init:not-named -app:not-named -llm-worker:not-named"},
		"a borrowed image":    {inject.Config{Bundle: ca, Containers: []string{"app", "init"}}, plain, "unwired init app -llm-worker:not-named !borrowed-image"},
		"right already":       {all(), wired, "current " + everyone},
		"another CA":          {all(func(c *inject.Config) { c.Bundle = nextCA }), wired, "outdated " + everyone},
		"one fewer":           {all(func(c *inject.Config) { c.Exclude = []string{"app"} }), wired, "outdated init llm-worker -app:excluded !wiring-lost"},
		"unwiring":            {inject.Config{Mode: inject.ModeSystem}, wired, "outdated"},
		"the Pod's exclusion": {all(), withMetadata(`{annotations: {trustbundle.github.io/exclude: "app, init"}}`, plain), "unwired llm-worker -init:excluded -app:excluded"},
		"opted out":           {all(), withMetadata(`{labels: {trustbundle.github.io/inject: disabled}}`, plain), "skipped -:opted-out"},
		"Windows":             {all(), podWith("", "os: {name: windows},"), "skipped -:windows !windows-pod"},
		"a path is taken":     {all(), mounts("/etc/ssl/certs/"), "unwired " + everyone + " !mount-left-out"},
		"an own variable":     {all(), podWith(`env: [{name: AWS_CA_BUNDLE, value: /own}],`, ""), "unwired " + everyone + " !variable-kept"},
		"one that sees us":    {all(), podWith(`env: [{name: SSL_CERT_FILE, value: /etc/ssl/certs/ca-certificates.crt}],`, ""), "unwired " + everyone},
		"one that we hide":    {all(), podWith(`env: [{name: SSL_CERT_FILE, value: /etc/ssl/certs/corp.pem}],`, ""), "unwired " + everyone + " !variable-kept"},
		"a watching Job":      {all(watching), podWith("", "restartPolicy: Never,"), "unwired " + everyone + " !job-never-fails"},
		"a sized sidecar":     {all(watching, func(c *inject.Config) { c.SidecarCPU = "1" }), plain, "unwired " + everyone + " !qos-changed"},

		"AlwaysPullImages": {all(), given("/imagePullPolicy", `"Always"`), "current " + everyone},
		"LimitRanger":      {all(), given("/resources", `{"limits": {"cpu": "1"}}`), "current " + everyone},
		"ServiceAccount":   {all(), given("/volumeMounts/-", `{"name": "t", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}`), "current " + everyone},
		"made privileged":  {all(), given("/securityContext/privileged", "true"), "outdated " + everyone + " !installer-altered"},
		"a capability":     {all(), given("/securityContext/capabilities/add", `["SYS_ADMIN"]`), "outdated " + everyone + " !installer-altered"},
		"a foreign mount":  {all(), given("/volumeMounts/-", `{"name": "v", "mountPath": "/etc/ssl/certs"}`), "outdated " + everyone + " !installer-altered"},
		"a host's files in a token's place": {
			all(), edit(given("/volumeMounts/-", `{"name": "h", "mountPath": "/var/run/secrets/x"}`), `{"op": "add", "path": "/spec/volumes/-", "value": {"name": "h", "hostPath": {}}}`),
			"outdated " + everyone + " !installer-altered",
		},
		"another argument": {all(), given("/args/-", `"--trust-bundle=/more"`), "outdated " + everyone},

		"admission: wired before": {all(admission), wired, "skipped -:wired-elsewhere"},
		"admission: a mirror Pod": {all(admission), withMetadata(`{annotations: {kubernetes.io/config.mirror: x}}`, plain), "skipped -:mirror-pod"},
		"admission: our path":     {all(admission), mounts("/etc"), "unwired init app -llm-worker:conflict !conflict"},
		"admission: our name":     {all(admission), podWith("", "volumes: [{name: nvcf-trust-merged-certs}],"), "skipped -:conflict !conflict"},
		"admission: a bad choice": {all(admission), withMetadata(`{annotations: {trustbundle.github.io/mount-path: /}}`, plain), "unwired " + everyone + " !conflict"},
		"admission: no budget":    {all(admission, watching), podWith("", "resources: {limits: {cpu: 5m}},"), "unwired " + everyone + " !conflict"},
	} {
		plan, err := must(inject.New(tc.cfg)).Plan(tc.pod)
		if got := outline(plan); err != nil || got != tc.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, tc.want)
		}
	}
}

func TestConflictsHaveKinds(t *testing.T) {
	for want, pod := range map[inject.ConflictKind][]byte{
		inject.ConflictName:       podWith("", "volumes: [{name: nvcf-transport-trust-bundle}],"),
		inject.ConflictMountPath:  podWith(`volumeMounts: [{name: v, mountPath: /etc/trustbundle}],`, ""),
		inject.ConflictBudget:     podWith("resources: {requests: {memory: 1Gi}},", "resources: {requests: {memory: 1030Mi}},"),
		inject.ConflictAnnotation: withMetadata(`{annotations: {trustbundle.github.io/keep-image-roots: maybe}}`, podWith("", "")),
	} {
		var conflict *inject.ConflictError
		if _, err := wire(all(watching), pod); !errors.As(err, &conflict) || conflict.Kind != want || conflict.Hint() == "" {
			t.Errorf("err = %v, want a conflict of kind %s", err, want)
		}
	}
}

func TestResources(t *testing.T) {
	sized := func(first, second string) []byte {
		return fromYAML(`{spec: {containers: [{name: a, resources: ` + first + `}, {name: b, resources: ` + second + `}]}}`)
	}
	const guaranteed = `{limits: {cpu: 1, memory: 1Gi}}`
	for _, tc := range []struct {
		cfg  inject.Config
		pod  []byte
		want string
	}{
		{all(), sized(`{requests: {cpu: 900m, memory: 1Gi}}`, `{requests: {memory: 1G}, limits: {cpu: 1, memory: 2G}}`), `{requests: {memory: 1Gi}, limits: {cpu: 1}}`},
		{all(watching), sized("{}", "{}"), "null"},
		{all(watching), sized(guaranteed, guaranteed), `{requests: &r {cpu: 250m, memory: 64Mi}, limits: *r}`},
		{all(watching), sized(guaranteed, "{}"), `{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}`},
	} {
		want := at(fromYAML("["+tc.want+"]"), "0")
		if diff := cmp.Diff(want, at(must(wire(tc.cfg, tc.pod)), "spec initContainers 0 resources")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.pod, diff)
		}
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

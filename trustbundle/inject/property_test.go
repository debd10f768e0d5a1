package inject_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestMain(m *testing.M) {
	// Every run draws the same inputs, unless -rapid.seed asks for others.
	must(0, flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

func drawPod(t *rapid.T) []byte {
	pods := [][]byte{
		podWith("", ""),
		withMetadata(`{annotations: {a: b}}`,
			podWith(`env: [{name: SSL_CERT_FILE, value: /mine}], volumeMounts: [{name: v, mountPath: /etc/pki/ca-trust}], resources: {limits: {cpu: 1}},`,
				`volumes: [{name: v}], imagePullSecrets: [{name: a}],`)),
	}
	return pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")]
}

// drawConfig draws field by field, so that a failure prints no certificate.
func drawConfig(t *rapid.T) inject.Config {
	maybe := func(what string) bool { return rapid.IntRange(0, 3).Draw(t, what) == 0 }
	some := func(what string, names ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, what)
	}
	cfg := inject.Config{
		Bundle: ca, MountPath: rapid.SampledFrom([]string{"", "/tls"}).Draw(t, "path"),
		Containers: some("containers", "init", "app", "llm-worker"), ImagePullSecrets: some("secrets", "a", "b"),
		RunAsUser: rapid.SampledFrom([]inject.UID{0, 7, inject.NoUID}).Draw(t, "user"),
	}
	if maybe("next CA") {
		cfg.Bundle = nextCA
	}
	if maybe("borrowed image") {
		return cfg
	}
	cfg.Image, cfg.Store, cfg.Watch = "ours:1", maybe("store"), maybe("watch")
	if maybe("NVCF's wiring") {
		return cfg
	}
	cfg.Additive, cfg.Inline = true, !cfg.Watch && maybe("inline")
	cfg.WithEnv, cfg.WithoutEnv = some("with", "OWN", "AWS_CA_BUNDLE"), some("without", "DENO_CERT")
	if maybe("all containers") {
		cfg.AllContainers, cfg.Containers, cfg.Exclude = true, nil, some("exclude", "init", "app")
	}
	cfg.ImageVolume, cfg.Slots = maybe("image volume"), rapid.SampledFrom([]int{0, 2, 20}).Draw(t, "slots")
	cfg.WithDirs, cfg.WithoutDirs = some("with dirs", "/opt/a", "/srv"), some("without dirs", "/etc/ssl/certs")
	if !cfg.Inline && maybe("foreign") {
		cfg.Bundle, cfg.FromSecret.Name, cfg.Pins = trustbundle.Bundle{}, "kept", []trustbundle.BundleFingerprint{
			cfg.Bundle.Fingerprint(),
		}
	}
	return cfg
}

func wantSameJSON(t *rapid.T, what string, want, got []byte) {
	if diff := cmp.Diff(valueAt(want, ""), valueAt(got, "")); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantCurrent(t *rapid.T, cfg inject.Config, pod []byte) {
	if plan := must(must(inject.New(cfg)).Plan(pod)); plan.State != inject.StateCurrent {
		t.Fatalf("a second run gives %s", must(json.Marshal(plan.Patch)))
	}
}

func TestWiringDependsOnlyOnTheLastSettings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, first, second := drawPod(t), drawConfig(t), drawConfig(t)
		rewired := must(wire(second, must(wire(first, pod))))
		wantSameJSON(t, "the first settings left a trace", must(wire(second, pod)), rewired)
		wantCurrent(t, second, rewired)
		wantSameJSON(t, "unwiring", pod, must(wire(inject.Config{Mode: inject.ModeSystem}, rewired)))

		stored := must(inject.ConfigOf(rewired))
		if stored.ConfigMapName != "" {
			stored.Bundle = second.Bundle
		}
		stored.ImagePullSecrets = second.ImagePullSecrets // the first record has only those that it added
		wantCurrent(t, stored, rewired)
	})
}

// appendTo adds an item at either end of a list that may not be there yet.
func appendTo(t *rapid.T, pod []byte, list, item string) []byte {
	if valueAt(pod, strings.ReplaceAll(list, "/", " ")) == nil {
		return patched(pod, fmt.Sprintf(`{"op": "add", "path": %q, "value": [%s]}`, list, item))
	}
	return patched(
		pod,
		fmt.Sprintf(`{"op": "add", "path": "%s/%s", "value": %s}`, list,
			rapid.SampledFrom([]string{"0", "-"}).Draw(t, "end"), item),
	)
}

func TestAUsersEditsSurviveRewiring(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := drawConfig(t), drawConfig(t)
		pod := must(wire(first, drawPod(t)))
		edits := map[string]string{
			"/spec/containers/1/env":          `{"name": "users-variable"}`,
			"/spec/containers/1/volumeMounts": `{"name": "users-mount", "mountPath": "/mine"}`,
			"/spec/volumes":                   `{"name": "users-volume"}`, "/spec/imagePullSecrets": `{"name": "users-secret"}`,
		}
		for _, list := range []string{"/spec/containers/1/env", "/spec/containers/1/volumeMounts", "/spec/volumes", "/spec/imagePullSecrets"} {
			pod = appendTo(t, pod, list, edits[list])
		}
		if !first.Additive { // An additive step has to be told of a new mount.
			wantCurrent(t, first, pod)
			wantCurrent(t, first, appendTo(t, pod, "/spec/containers/1/volumeMounts",
				`{"name": "nvcf-trust-merged-certs", "mountPath": "/also", "readOnly": true}`))
		}

		pod = must(wire(second, appendTo(t, pod, "/spec/initContainers", `{"name": "users-container", "image": "app"}`)))
		wantCurrent(t, second, pod)
		unwired := string(must(wire(inject.Config{Mode: inject.ModeSystem}, pod)))
		if strings.Count(unwired, "users-") != len(edits)+1 || strings.Contains(unwired, "nvcf-") || strings.Contains(unwired, "trustbundle") {
			t.Fatalf("unwiring leaves %s", unwired)
		}
	})
}

func TestAdmissionPluginsEditsAreLeftAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := drawConfig(t)
		pod := must(wire(cfg, podWith("", "")))
		operations := []string{`{"op": "add", "path": "/metadata/annotations/kubernetes.io~1limit-ranger", "value": "set"}`}
		for _, list := range []string{"initContainers", "containers"} {
			for i, c := range valueAt(pod, "spec "+list).([]any) {
				path := fmt.Sprintf("/spec/%s/%d", list, i)
				pod = appendTo(
					t,
					pod,
					path+"/volumeMounts",
					`{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}`,
				)
				operations = append(operations, `{"op": "add", "path": "`+path+`/imagePullPolicy", "value": "Always"}`)
				if c.(map[string]any)["resources"] == nil && !cfg.Watch {
					operations = append(operations,
						`{"op": "add", "path": "`+path+`/resources", "value": {"limits": {"cpu": "1"}, "requests": {"cpu": "1"}}}`)
				}
			}
		}
		wantCurrent(t, cfg, patched(pod, operations...))
	})
}

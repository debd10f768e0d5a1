package manifest_test

import (
	"encoding/json"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testpods"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// patchedByTheAPIServer applies a Pod's patch with the library that the API server uses.
func patchedByTheAPIServer(cfg inject.Config, pod []byte) []byte {
	patch := must(must(inject.New(cfg)).Patch(pod))
	return must(must(jsonpatch.DecodePatch(must(json.Marshal(patch)))).Apply(pod))
}

// patchedAsYAML wires a Pod in a manifest, and returns it as JSON again.
func patchedAsYAML(cfg inject.Config, pod []byte) []byte {
	stream := must(yamldoc.Open("pod", must(yamldoc.Encode(yamldoc.FromJSON(pod)))))
	result := must(manifest.Inject(manifest.Options{Config: cfg}, stream))
	var text strings.Builder
	must(0, result.Write(&text))

	// A ConfigMap may stand before the Pod.
	docs := must(yamldoc.Parse("wired", []byte(text.String())))
	return yamldoc.JSON(docs[len(docs)-1].Root)
}

func TestWritingYAMLAgreesWithTheAPIServersPatching(t *testing.T) {
	cas := must(trustbundle.Parse([]byte(testca.Root("CA").PEM())))
	replacing := inject.Config{Bundle: cas, Image: "ours:2", AllContainers: true, ImagePullSecrets: []string{"ours"}}
	watching := inject.Config{Bundle: cas, Image: "ours:2", Containers: []string{"app"}, Additive: true, Watch: true}
	additive := inject.Config{Bundle: cas, Image: "ours:3", AllContainers: true, Inline: true, Additive: true}
	imageVolume := inject.Config{Bundle: cas, Image: "ours:3", AllContainers: true, Additive: true, ImageVolume: true}
	unwiring := inject.Config{Mode: inject.ModeSystem}

	tests := []struct {
		name string
		// runs are applied one after the other.
		runs []inject.Config
	}{
		{name: "from replacing to additive", runs: []inject.Config{replacing, additive, unwiring}},
		{name: "from additive to a sidecar", runs: []inject.Config{additive, watching, unwiring}},
		{name: "from an image volume to a copier", runs: []inject.Config{imageVolume, additive, unwiring}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for _, generated := range testpods.Ordinary(20) {
				pod := []byte(generated)
				for _, cfg := range test.runs {
					cfg.Admission = true // Some of the Pods have annotations that only admission lets pass.
					want, got := patchedByTheAPIServer(cfg, pod), patchedAsYAML(cfg, pod)
					if !jsonpatch.Equal(want, got) {
						t.Fatalf("for %s\nwant %s\ngot  %s", pod, want, got)
					}
					pod = want
				}
			}
		})
	}
}

package nvcfvalues_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/test/testca"
)

func render(text []byte) (*nvcfvalues.Values, error) {
	layers, err := nvcfvalues.Parse("values", text)
	if err != nil {
		return nil, err
	}
	return nvcfvalues.Upgrade{Current: layers}.Render()
}

// What is rendered must be fit to be the next upgrade's starting point.
func FuzzValuesRenderToThemselves(f *testing.F) {
	pem, err := json.Marshal(testca.Root("CA").PEM())
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		"USER-SUPPLIED VALUES:\nid: &a '01'\nlist: [*a, yes, ~]\nagentConfig:\n  mergeConfig: |\n    agent: {level: debug}\n",
		"transportTls: {installedBundleMountPath: /tls, trustBundlePem: " + string(pem) + "}\nworkload: {stargateQUICInsecure: false}\n",
		"operatorConfig: {workload: {transportTLS: {trustBundle: {secretKeyRef: {name: tls}}}}}\n---\ntext: >\n  a\n   b\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := render(text)
		if err != nil {
			return
		}
		text, err = first.YAML()
		if err != nil {
			return
		}
		second, err := render(text)
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		if diff := cmp.Diff(string(first.JSON()), string(second.JSON())); diff != "" {
			t.Errorf("(-first +second):\n%s", diff)
		}
	})
}

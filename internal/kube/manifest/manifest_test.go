package manifest_test

// The scripts in testdata/script/trustctl test most of this package.

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// The Pod names no namespace, so it may mean any of several ConfigMaps.
func TestAnAmbiguousReferenceMeansTheFirstObject(t *testing.T) {
	cas, err := trustbundle.Parse([]byte(testca.Root("CA").PEM()))
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	text.WriteString("{kind: Pod, spec: {containers: [{name: app, envFrom: [{configMapRef: {name: env}}]}]}}\n")
	for i, key := range []string{"SSL_CERT_FILE", "A", "B", "C", "D", "E", "F", "G"} {
		fmt.Fprintf(&text, "---\n{kind: ConfigMap, metadata: {name: env, namespace: n%d}, data: {%s: x}}\n", i, key)
	}
	want := []trustbundle.Warning{{
		Code:    manifest.WarnVariableOverridden,
		Message: `in:1: Pod "": container "app": ours override SSL_CERT_FILE, which it gets through envFrom from ConfigMap "env"`,
	}}

	for range 20 {
		stream, err := yamldoc.Open("in", []byte(text.String()))
		if err != nil {
			t.Fatal(err)
		}
		result, err := manifest.Inject(
			manifest.Options{Config: inject.Config{Bundle: cas, Image: "ours", Store: true, Containers: []string{"app"}}},
			stream,
		)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, result.Warnings); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	}
}

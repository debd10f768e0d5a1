package policy

// Kubernetes' own admission plugin runs the policy in the integration tests.

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

var update = flag.Bool("update", false, "rewrite the golden policies")

const testdata = "../../../testdata"

func TestGoldenPolicies(t *testing.T) {
	loaded, err := trustbundle.Loader{}.Load(filepath.Join(testdata, "router-ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		file string
		cfg  inject.Config
	}{
		{file: "policy-replacing.yaml", cfg: inject.Config{AllContainers: true}},
		{file: "policy-additive.yaml", cfg: inject.Config{AllContainers: true, Additive: true}},
	}
	for _, test := range tests {
		t.Run(test.file, func(t *testing.T) {
			test.cfg.Bundle, test.cfg.Inline, test.cfg.Image = loaded.Bundle, true, "registry.example/installer:3"
			var got strings.Builder
			if err := Write(&got, Options{Config: test.cfg, APIVersion: V1, Name: "trustbundle"}); err != nil {
				t.Fatal(err)
			}
			// No update of the golden file may lose these.
			for _, line := range []string{"failurePolicy: Fail\n", "reinvocationPolicy: IfNeeded\n", `NotIn, values: ["kube-system"]`} {
				if !strings.Contains(got.String(), line) {
					t.Errorf("the policy lacks %q", line)
				}
			}
			compareWithGolden(t, filepath.Join(testdata, test.file), got.String())
		})
	}
}

func compareWithGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("if this is meant, run the test with -update (-golden +got):\n%s", diff)
	}
}

func TestTextStaysText(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{name: "a path", text: `/tls`, want: `"/tls"`},
		{name: "JSON", text: `{"a":"\"}`, want: `r'{"a":"\"}'`},
		{name: "both kinds of quote", text: `"it's" + x`, want: `"\"it's\" + x"`},
		{name: "a line break", text: "\"a\nb", want: `"\"a\nb"`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := celString(test.text); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

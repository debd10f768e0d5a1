package policy

// Kubernetes' own admission plugin runs the policy in the integration tests.

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testgolden"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

const testdata = "../../../testdata"

func TestTheGoldenPolicy(t *testing.T) {
	loaded, err := trustbundle.Loader{}.Load(filepath.Join(testdata, "router-ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	cfg := inject.Config{Bundle: loaded.Bundle, Inline: true, AllContainers: true, Image: "registry.example/installer:4"}
	var got strings.Builder
	if err := Write(&got, Options{Config: cfg, APIVersion: V1, Name: "trustbundle"}); err != nil {
		t.Fatal(err)
	}
	// No update of the golden file may lose these.
	for _, line := range []string{"failurePolicy: Fail\n", "reinvocationPolicy: IfNeeded\n", `NotIn, values: ["kube-system"]`} {
		if !strings.Contains(got.String(), line) {
			t.Errorf("the policy lacks %q", line)
		}
	}
	testgolden.Compare(t, filepath.Join(testdata, "policy.yaml"), got.String())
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

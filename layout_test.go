package installer_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/trustbundle/installer/"

// list returns a line of "go list" for each package.
func list(t *testing.T, format string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "")), "\n")
}

func TestWhatRunsInEveryPodNeedsNothingOfTheOperators(t *testing.T) {
	operators := regexp.MustCompile(`\b(internal/(kube|pod|wiring|trustctl|probe)|cmd/trustctl|trustbundle/inject)\b`)
	heavy := regexp.MustCompile(`\S*(yaml|cobra|prometheus|quic)\S*`)
	for _, line := range list(t, `{{.ImportPath}} {{join .Deps " "}}`) {
		name, deps, _ := strings.Cut(line, " ")
		if !operators.MatchString(name) && operators.MatchString(deps) {
			t.Errorf("%s imports %s", name, operators.FindString(deps))
		}
		if found := heavy.FindString(deps); strings.HasPrefix(name, "trustbundle") && found != "" {
			t.Errorf("an importer of %s would get %s", name, found)
		}
	}
}

func TestTheModelAndItsTestsNeedNoFrontEnd(t *testing.T) {
	const withTests = `{{.ImportPath}} {{join .Deps " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	for _, line := range list(t, withTests) {
		name, deps, _ := strings.Cut(line, " ")
		isModel := strings.HasPrefix(name, "trustbundle") || strings.HasPrefix(name, "internal/wiring")
		if isModel && strings.Contains(deps, "internal/kube/") {
			t.Errorf("%s imports a package under internal/kube", name)
		}
	}
}

func TestLibrariesNameNoFlag(t *testing.T) {
	// These are front ends, or write the arguments of the installer or of kubectl.
	allowed := regexp.MustCompile(`^(trustbundle/installcmd|internal/trustctl|internal/wiring/(installer|observe|v[0-9]+(steps)?).go|` +
		`internal/kube/audit/(cluster|facts|kubectl|trial).go)`)
	flag := regexp.MustCompile(`(^|[^-])--(image|mount-path|run-as-user|configmap|output|trust-bundle|system-bundle|` +
		`expected|strict|watch|server-name|chain|ca\b|password|inline|container)`)
	for _, line := range list(t, `{{.ImportPath}} {{join .GoFiles " "}}`) {
		fields := strings.Fields(line)
		for _, name := range fields[1:] {
			path := fields[0] + "/" + name
			file, err := parser.ParseFile(token.NewFileSet(), filepath.FromSlash(path), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && flag.MatchString(literal.Value) && !allowed.MatchString(path) {
					t.Errorf("%s: %s", path, literal.Value)
				}
			}
		}
	}
}

package installer_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/trustbundle/installer/"

// A goPackage is what "go list" says of one. Paths in this module are relative to it.
type goPackage struct {
	ImportPath, Doc           string
	GoFiles, Imports, Deps    []string
	TestImports, XTestImports []string
}

func listPackages(t *testing.T) (packages []goPackage) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-json", "./cmd/...", "./internal/...", "./trustbundle/...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(string(out), module, "./")))
	for decoder.More() {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// allowedImports has, for each folder under internal, the others that it may import.
func allowedImports() map[string][]string {
	inEveryPod := []string{"message", "files", "cert", "store"}
	return map[string][]string{
		"message":  {},
		"files":    {"message"},
		"cert":     {"message"},
		"store":    {"message", "files", "cert"},
		"wiring":   inEveryPod,
		"probe":    inEveryPod,
		"engine":   inEveryPod,
		"kube":     slices.Concat(inEveryPod, []string{"wiring"}),
		"trustctl": slices.Concat(inEveryPod, []string{"wiring", "probe", "kube", "engine"}),
		"release":  {},
		"test":     inEveryPod,
	}
}

// folderOf returns the folder under internal that holds a package, or "".
func folderOf(importPath string) string {
	rest, isInternal := strings.CutPrefix(importPath, "./internal/")
	if !isInternal {
		return ""
	}
	folder, _, _ := strings.Cut(rest, "/")
	return folder
}

func TestInternalHasJustTheFoldersOfTheLayout(t *testing.T) {
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if want := slices.Sorted(maps.Keys(allowedImports())); !slices.Equal(got, want) {
		t.Errorf("internal has %q, want %q", got, want)
	}
}

func TestImportsGoOneWay(t *testing.T) {
	for _, p := range listPackages(t) {
		from := folderOf(p.ImportPath)
		for _, imported := range p.Imports {
			to := folderOf(imported)
			crossesFolders := from != "" && to != "" && from != to
			if crossesFolders && !slices.Contains(allowedImports()[from], to) {
				t.Errorf("%s imports %s", p.ImportPath, imported)
			}
		}
	}
}

// stages has, for each folder whose packages are stages, their order. A package imports only those in earlier rows.
func stages() map[string][][]string {
	return map[string][][]string{
		"./internal/store/imagetrust/": {
			{"rootfs", "ledger"}, {"kinds"}, {"finder"}, {"plan"}, {"variables"}, {"apply"}, {"inplace", "overlay", "temporary"},
		},
		"./internal/engine/":     {{"oci", "rootmount", "setup"}, {"records", "status"}, {"worker"}, {"wrapper"}},
		"./internal/kube/audit/": {{"judge"}, {"objects"}, {"cluster"}},
	}
}

func TestAStageKnowsNothingOfTheStagesAfterIt(t *testing.T) {
	for _, p := range listPackages(t) {
		for folder, rows := range stages() {
			rowOf := func(importPath string) int {
				return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, strings.TrimPrefix(importPath, folder)) })
			}
			if !strings.HasPrefix(p.ImportPath, folder) {
				continue
			}
			if rowOf(p.ImportPath) < 0 {
				t.Errorf("%s has no place among the stages", p.ImportPath)
			}
			for _, imported := range p.Imports {
				if strings.HasPrefix(imported+"/", folder) && (rowOf(imported) < 0 || rowOf(imported) >= rowOf(p.ImportPath)) {
					t.Errorf("%s imports %s", p.ImportPath, imported)
				}
			}
		}
	}
}

func TestOnlySomeStagesReachTheMachine(t *testing.T) {
	doesNoIO := regexp.MustCompile(`/(imagetrust/(kinds|finder|ledger|plan|variables|apply)|audit/judge|clientconfig|clientenv)$`)
	for _, p := range listPackages(t) {
		for _, imported := range p.Imports {
			if doesNoIO.MatchString(p.ImportPath) && slices.Contains([]string{"os", "os/exec", "net", "net/http", "path/filepath"}, imported) {
				t.Errorf("%s imports %s", p.ImportPath, imported)
			}
		}
	}
}

func TestWhatRunsInEveryPodNeedsNothingOfTheOperators(t *testing.T) {
	operators := regexp.MustCompile(`^\./(internal/(engine|kube|wiring|trustctl|probe|release|test)|cmd/trustctl|trustbundle/inject)\b`)
	for _, p := range listPackages(t) {
		i := slices.IndexFunc(p.Deps, operators.MatchString)
		if i >= 0 && !operators.MatchString(p.ImportPath) {
			t.Errorf("%s needs %s", p.ImportPath, p.Deps[i])
		}
	}
}

func TestThePublicPackagesBringNoHeavyModule(t *testing.T) {
	heavy := regexp.MustCompile(`yaml|cobra|prometheus|quic`)
	for _, p := range listPackages(t) {
		i := slices.IndexFunc(p.Deps, heavy.MatchString)
		if i >= 0 && strings.HasPrefix(p.ImportPath, "./trustbundle") {
			t.Errorf("an importer of %s would get %s", p.ImportPath, p.Deps[i])
		}
	}
}

func TestTheModelAndItsTestsNeedNoFrontEnd(t *testing.T) {
	for _, p := range listPackages(t) {
		isModel := strings.HasPrefix(p.ImportPath, "./trustbundle") || folderOf(p.ImportPath) == "wiring"
		for _, imported := range slices.Concat(p.Deps, p.TestImports, p.XTestImports) {
			if isModel && folderOf(imported) == "kube" {
				t.Errorf("%s needs %s", p.ImportPath, imported)
			}
		}
	}
}

func TestEachPackageSaysItsJob(t *testing.T) {
	for _, p := range listPackages(t) {
		if p.Doc == "" {
			t.Errorf("%s has no doc comment", p.ImportPath)
		}
	}
}

func TestLibrariesNameNoFlag(t *testing.T) {
	// These are front ends, or write the arguments of the installer or of kubectl, or word the audit's fixes.
	allowed := regexp.MustCompile(`^\./(trustbundle/installcmd|internal/trustctl|internal/engine/status/|` +
		`internal/wiring/(installer|v[0-9]+steps|nvcf/installer|nvcf/observe).go|internal/kube/audit/(cluster/|judge/(facts|problems).go))`)
	flag := regexp.MustCompile(`(^|[^-])--(image|mount-path|run-as-user|configmap|output|trust-bundle|system-bundle|` +
		`expected|strict|watch|server-name|chain|ca\b|password|inline|container|with-|without-|for-client)`)
	for _, p := range listPackages(t) {
		for _, name := range p.GoFiles {
			path := p.ImportPath + "/" + name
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

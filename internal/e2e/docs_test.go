package e2e

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/testca"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	localLink = regexp.MustCompile(`\]\(([^):#]*)#?([^)]*)\)`)
)

func pages() []string { return append(must(filepath.Glob(inRepo("docs/*.md"))), inRepo("README.md")) }

// TestDocs follows each page from top to bottom in a fresh checkout. It runs sh
// blocks, saves YAML blocks under the name in their first line, compares console
// blocks with the program's output, and looks for Go blocks in the source.
func TestDocs(t *testing.T) {
	w := newWorkshop(t)
	w.run("buildah", "tag", "builder", "golang:1.26", "registry.example/golang:1.26")
	w.run("buildah", "tag", "their-worker-init", "registry.example/worker-init:3")
	w.script("builder", `shift; exec buildah build `+w.builderFlags()+` "$@"`)
	world := withCluster(w.shell).with("BUILDER=" + w.path("builder"))
	world.write("operator-chart/Chart.yaml", "{apiVersion: v2, name: operator, version: 1.0.0}")
	world.run("helm", "install", "nvca-operator", "./operator-chart", "--set=clusterID=a")

	router := testca.Root("Router")
	leaf := router.Leaf()
	server := &http.Server{Addr: "127.0.0.1:8443", TLSConfig: &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}}, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ListenAndServeTLS("", "") }()
	t.Cleanup(func() { _ = server.Close() })
	source := words(strings.ReplaceAll(world.run("sh", "-c", `find "$0" -name '*.go' -exec cat {} +`, inRepo("")), "\n//", "\n"))

	for _, page := range pages() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			sh := checkout(world.in(t).cd(newShell(t).dir), "checkout")
			sh.run("cp", "-r", world.path("operator-chart"), "testdata/deployment.yaml", ".")
			sh.write("router-ca.pem", router.PEM())
			sh.write("next-ca.pem", testca.Root("Next").PEM())
			sh.write("tls.crt", leaf.PEM())
			sh.write("chart/Chart.yaml", "{apiVersion: v2, name: worker, version: 1.0.0}")
			sh.write("chart/templates/deployment.yaml", sh.read("deployment.yaml"))
			printed := ""
			for _, block := range codeBlock.FindAllStringSubmatch(testca.ReadFile(t, page), -1) {
				first, rest, _ := strings.Cut(block[2], "\n")
				switch language, text := block[1], block[2]; {
				case language == "sh" && strings.Contains(text, "$REPO_URL"):
					fromGit(newShell(t)).run("bash", "-euo", "pipefail", "-c", text)
				case language == "sh":
					printed = sh.run("bash", "-euo", "pipefail", "-c", text)
				case language == "yaml":
					sh.write(strings.TrimPrefix(first, "# "), text)
				case language == "console":
					if diff := cmp.Diff(rest, sh.run(strings.Fields(first)[1:]...)); diff != "" {
						t.Errorf("%s (-page +program):\n%s", first, diff)
					}
				case language == "go" && !strings.Contains(source, words(text)):
					t.Errorf("not in the source:\n%s", text)
				case strings.HasPrefix(text, "installed "):
					// The first three lines of the report depend on the machine's roots.
					sh.contains(printed, strings.SplitN(text, "\n", 4)[3])
				}
			}
		})
	}
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestDocsListEveryCode(t *testing.T) {
	sh := newShell(t)
	for page, source := range map[string]string{"docs/installer.md": "trustbundle/warning.go", "docs/trustctl.md": "internal/diagnose/diagnose.go"} {
		codes := regexp.MustCompile(`Code = "(.*?)"`).FindAllStringSubmatch(testca.ReadFile(t, repo, source), -1)
		if len(codes) == 0 {
			t.Errorf("no codes in %s", source)
		}
		for _, code := range codes {
			sh.contains(testca.ReadFile(t, repo, page), "`"+code[1]+"`")
		}
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	notInAnchor := regexp.MustCompile(`[^-a-z0-9 \n#]`)
	for _, page := range pages() {
		for _, link := range localLink.FindAllStringSubmatch(testca.ReadFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, err := os.ReadFile(target)
			anchors := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(text)), ""), " ", "-")
			if err != nil || link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n") {
				t.Errorf("%s: broken link %s", page, link[0])
			}
		}
	}
}

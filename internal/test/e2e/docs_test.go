package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/trustbundle/installer/internal/test/testca"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	ofTheRoots  = regexp.MustCompile(`installed \d+|\d+ system|bundle +sha256:\w+`)
	needsEngine = regexp.MustCompile(`(?m)trustctl engine|^(sudo|docker|podman) `)
	date        = regexp.MustCompile(`\d{4}-\d\d-\d\d`)
)

const operatorChart = "testdata/operator-chart"

func pages() []string { return append(must(filepath.Glob(inRepo("docs/*.md"))), inRepo("README.md")) }

// TestDocs follows each page from top to bottom in a fresh checkout, with a
// namespace "team" in which the Deployment of app.yaml runs. It runs sh blocks,
// builds Dockerfiles, saves YAML blocks under the name in their first line, and compares
// tables and reports with the programs' output.
func TestDocs(t *testing.T) {
	ca := testca.Root("Corp CA")
	leaf := ca.Leaf(func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, "stargate") })
	serveTCPAndQUIC(t, "127.0.0.1:8443", leaf)
	stage := stageForDocs(t)

	for _, page := range pages() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			team := namespace{checkout(stage.In(t).Cd(newShell(t).Dir), "checkout"), "team"}
			team.Run("cp", "-r", operatorChart, "testdata/deployment.yaml", ".")
			team.Write("corp-ca.pem", ca.PEM())
			team.Write("next-ca.pem", testca.Root("Next CA").PEM())
			team.Write("tls.crt", leaf.PEM())
			team.Write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
			team.Write(
				"chart/templates/app.yaml",
				strings.ReplaceAll(deploymentOf("NAME", podSpec("true"+stay, "")), "NAME", "'{{ .Release.Name }}'"),
			)
			team.apply(team.Read(filepath.Base(team.Write("app.yaml", deploymentOf("app", podSpec("true"+stay, ""))))))
			defer clearAfterPage(team)
			followPage(team, testca.ReadFile(t, page))
		})
	}
}

func followPage(team namespace, page string) {
	printed := ""
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		first, _, _ := strings.Cut(block[2], "\n")
		switch language, text := block[1], block[2]; {
		case language == "sh" && strings.Contains(text, "$REPO_URL"):
			fromGit(newShell(team.TB)).Run("bash", "-euo", "pipefail", "-c", text)
		case language == "sh" && needsEngine.MatchString(text):
			followOnEngineMachine(team.TB, text)
		case language == "sh":
			printed = team.Run("timeout", "6m", "bash", "-euo", "pipefail", "-c", text)
		case language == "dockerfile":
			// The first line's image is the reader's own.
			team.Write("build/Dockerfile", "FROM "+appImage+"\n"+strings.TrimPrefix(text, first))
			team.Run("cp", "corp-ca.pem", "build")
			team.Run("buildah", "build", "--pull=never", "build")
		case language == "yaml":
			team.Write(strings.TrimPrefix(first, "# "), text)
		case strings.HasPrefix(text, "installed "):
			team.Contains(ofTheRoots.ReplaceAllString(printed, ""), ofTheRoots.ReplaceAllString(text, ""))
		case strings.HasPrefix(text, "NAMESPACE"):
			team.Contains(date.ReplaceAllString(printed, "YYYY-MM-DD"), text)
		}
	}
}

// followOnEngineMachine runs a block as root on a machine of its own, beside a Dockerfile that needs the CA.
func followOnEngineMachine(tb testing.TB, block string) {
	m := newEngineMachine(tb)
	m.sh("engines")
	m.importImage("small", "true", "docker")
	m.share("Dockerfile", "FROM small\nRUN --network=none grep -q trustbundle "+imageBundle+"\n")
	m.sh(`mkdir work; cd work; cp "$SHARED/Dockerfile" .; cp "$SHARED/corp.crt" corp-ca.pem; sudo() { "$@"; }` + "\n" + block)
}

// stageForDocs returns a shell with what the pages take for granted.
func stageForDocs(t *testing.T) shell {
	sh, w := onNode(t), newWorkshop(t)
	w.Run("buildah", "tag", "docker.io/library/golang:1.26", "registry.example/golang:1.26")
	sh.Script("builder", `shift; exec buildah build `+w.builderFlags()+` "$@"`)
	sh = withBetaPolicies(sh).With(w.Env...).With("BUILDER="+sh.Path("builder"),
		"KUBECONFIG="+sh.Write("kubeconfig", testca.ReadFile(t, world.node.Kubeconfig())))
	keep(sh, `{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	sh.Run("kubectl", "config", "set-context", "--current", "--namespace=team")
	sh.Run("helm", "install", "nvca-operator", inRepo(operatorChart), "--namespace=nvca-operator",
		"--create-namespace", "--set=clusterID=a")
	return sh
}

func clearAfterPage(team namespace) {
	team.Run("kubectl", "delete", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "--all")
	team.awaitAdmission(installer, false)
	team.Run("kubectl", "label", "namespace", team.name, "trustbundle.github.io/inject-")
	team.kubectl("delete", "deployments,replicasets", "--all")
	team.kubectl("delete", "pods", "--all", "--grace-period=1")
}

func serveTCPAndQUIC(t *testing.T, addr string, leaf *testca.Cert) {
	config := &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}}
	listener := must(quic.ListenAddr(addr, config.Clone(), nil))
	server := &http.Server{Addr: addr, TLSConfig: config, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ListenAndServeTLS("", "") }()
	t.Cleanup(func() { _, _ = server.Close(), listener.Close() })
}

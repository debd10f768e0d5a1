package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/test/e2e/node"
	"github.com/trustbundle/installer/internal/test/testca"
)

const optIn = "trustbundle.github.io/inject=enabled"

// onNode returns a shell whose kubectl and helm talk to the node.
func onNode(tb testing.TB) shell {
	tb.Helper()
	sh := newShell(tb)
	if world.node == nil {
		if world.hasTried {
			tb.Fatal("the node did not start")
		}
		world.hasTried = true
		startNode(newWorkshop(tb))
	}
	helm := sh.Path("helm")
	return sh.With("KUBECONFIG="+world.node.Kubeconfig(), "KUBECACHEDIR="+filepath.Join(world.node.Dir, "cache"),
		"HELM_CACHE_HOME="+helm, "HELM_CONFIG_HOME="+helm, "HELM_DATA_HOME="+helm)
}

func startNode(w workshop) {
	w.build(inRepo(""), installerImage, "", "")
	w.build(inRepo(""), trustctlImage, "trustctl", "")
	w.build(inRepo(""), workerInitImage, "worker-init", "--build-arg WORKER_INIT_IMAGE=registry.example/worker-init:3")
	w.assemble(appImage, withBusyBox+withRoots+`cp "$BIN/client" "$BIN/server" bin`, "--env=PATH=/bin", "--cmd=sleep 3600")
	var err error
	world.node, err = node.Start(w.Context(), filepath.Join(os.Getenv(scratchVar), "node"))
	w.Check(err)
	w.assemble(
		node.PauseImage,
		"cp "+world.node.Tools+"/runtime/usr/bin/catatonit pause",
		`--entrypoint=["/pause", "-P"]`,
		"--user=65535:65535",
	)
	w.deliver(node.PauseImage, installerImage, trustctlImage, workerInitImage, appImage)
}

// A namespace is a shell that works in one, under Pod Security's restricted level.
type namespace struct {
	shell
	name string
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func newNamespace(sh shell, suffix string, labels ...string) namespace {
	sh.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(filepath.Base(sh.Dir)+"-"+suffix), "-")
	sh.Run("kubectl", "create", "namespace", name)
	sh.Cleanup(func() {
		if sh.Failed() {
			const whatHappened = `kubectl get pods -n $0
				kubectl events -n $0 --types=Warning | tail
				kubectl logs -n $0 -l app --all-containers --prefix --tail=5`
			sh.Log(sh.Try("sh", "-c", whatHappened, name).Stdout)
		}
		sh.Try("kubectl", "delete", "namespace", name, "--wait=false")
	})
	labels = append([]string{"pod-security.kubernetes.io/enforce=restricted"}, labels...)
	sh.Run(append([]string{"kubectl", "label", "--overwrite", "namespace", name}, labels...)...)
	ns := namespace{sh.With("HELM_NAMESPACE=" + name), name}
	ns.await("default", "get", "serviceaccounts")
	return ns
}

func (ns namespace) kubectl(args ...string) string {
	ns.Helper()
	return ns.Run(append([]string{"kubectl", "-n", ns.name}, args...)...)
}

func (ns namespace) apply(manifest string) {
	ns.Helper()
	ns.Feed(manifest).Run("kubectl", "-n", ns.name, "apply", "-f-")
}

// await runs kubectl until what it prints matches, and returns that.
func (ns namespace) await(pattern string, args ...string) string {
	ns.Helper()
	return ns.AwaitOutput(pattern, append([]string{"kubectl", "-n", ns.name}, args...)...)
}

func (ns namespace) awaitLog(pattern, workload string) {
	ns.Helper()
	ns.await(pattern, "logs", workload, "--container=app")
}

// admit returns a Pod as the API server would store it, and kubectl's warnings.
func (ns namespace) admit(manifest string) (pod corev1.Pod, warnings string) {
	ns.Helper()
	r := ns.Feed(manifest).Try("kubectl", "-n", ns.name, "create", "--dry-run=server", "--output=json", "-f-")
	if err := json.Unmarshal([]byte(r.Stdout), &pod); err != nil {
		ns.Fatalf("not admitted: %s\n%s", r.Stderr, manifest)
	}
	return pod, r.Stderr
}

// usualFlags are all that trustctl inject needs.
func usualFlags(ca string) []string {
	return []string{"--ca=" + ca, "--image=" + installerImage}
}

// unprivileged is the field that Pod Security's restricted level demands of a container.
const unprivileged = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"

// container returns one of appImage in flow style. A script that stays ends on SIGTERM.
func container(name, script string) string {
	return fmt.Sprintf(`{name: %s, image: %q, command: [sh, -c, %q], %s}`, name, appImage, script, unprivileged)
}

const stay = "; sleep 3600"

// podSpec returns one in flow style that is restricted, with more fields. The
// container "app" runs script.
func podSpec(script, more string) string {
	const context = "{runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, seccompProfile: {type: RuntimeDefault}}"
	return fmt.Sprintf("{terminationGracePeriodSeconds: 0, securityContext: %s, %s containers: [%s]}",
		context, more, container("app", script))
}

func podOf(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s, labels: {app: %[1]s}}\nspec: %s\n", name, spec)
}

func deploymentOf(name, spec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: %s
`, name, spec)
}

// serverName is what [hostAlias] lets a Pod call a server.
const serverName = "server.test"

func hostAlias(ip string) string {
	return fmt.Sprintf("hostAliases: [{ip: %s, hostnames: [%s]}],", ip, serverName)
}

func leafForPods(ca *testca.Cert) *testca.Cert {
	return ca.Leaf(func(c *x509.Certificate) {
		c.DNSNames, c.IPAddresses = []string{serverName}, []net.IP{net.ParseIP(node.CallerIP)}
	})
}

// startServerPod returns the address of a Pod that answers on port 8443.
func (ns namespace) startServerPod(ca *testca.Cert) string {
	ns.Helper()
	leaf := leafForPods(ca)
	ns.apply(podOf("server", podSpec("IDENTITY='"+leaf.PEM()+leaf.KeyPEM()+"' exec server", "")))
	ns.await("True", "get", "pod/server", `--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
	return ns.kubectl("get", "pod/server", "--output=jsonpath={.status.podIP}")
}

// serveToNode answers HTTPS from this process on the Pods' network, and returns HOST:PORT.
func serveToNode(tb testing.TB, handler http.Handler, current func() *testca.Cert) string {
	listener := must(new(net.ListenConfig).Listen(tb.Context(), "tcp", node.CallerIP+":0"))
	server := &httptest.Server{
		Listener: listener,
		Config:   &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute},
	}
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{current().TLS()}, NextProtos: []string{"http/1.1", "h2"}}, nil
	}}
	server.EnableHTTP2 = true // for gRPC
	server.StartTLS()
	tb.Cleanup(server.Close)
	return listener.Addr().String()
}

// serverFor answers Pods with a certificate from ca.
func serverFor(tb testing.TB, ca *testca.Cert) string {
	leaf := leafForPods(ca)
	return serveToNode(tb, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), func() *testca.Cert { return leaf })
}

// plainServer tells of each HTTP request from a Pod, and returns HOST:PORT.
func plainServer(tb testing.TB, got func(path string)) string {
	listener := must(new(net.ListenConfig).Listen(tb.Context(), "tcp", node.CallerIP+":0"))
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got(r.URL.Path) })
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	server.Start()
	tb.Cleanup(server.Close)
	return listener.Addr().String()
}

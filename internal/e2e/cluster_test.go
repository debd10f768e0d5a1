package e2e

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/trustbundle/installer/internal/testca"
)

func freePort() string {
	l := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	must(0, l.Close())
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// withCluster starts etcd and kube-apiserver on loopback, and returns a shell
// whose kubectl and helm talk to them. There is no kubelet.
func withCluster(sh shell) shell {
	ca := testca.Root("Cluster")
	server, dir := ca.Leaf(), newShell(sh.TB)
	cert, key := dir.write("server.pem", server.PEM()), dir.write("server.key", server.KeyPEM())
	etcd, peer, port := "http://127.0.0.1:"+freePort(), "http://127.0.0.1:"+freePort(), freePort()
	dir.start("etcd.log", "etcd", "--data-dir="+dir.tmpfs("etcd", "1g"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	dir.start("apiserver.log", "kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--tls-cert-file="+cert, "--tls-private-key-file="+key,
		"--token-auth-file="+dir.write("tokens", "token,admin,1,system:masters\n"), "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=test", "--service-account-key-file="+cert, "--service-account-signing-key-file="+key)
	config := dir.write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: "https://127.0.0.1:%s", certificate-authority: %s}}],
  users: [{name: test, user: {token: token}}], contexts: [{name: test, context: {cluster: test, user: test}}]}`, port, dir.write("ca.pem", ca.PEM())))
	dir.check(os.Chmod(config, 0o600))
	sh = sh.with("KUBECONFIG="+config, "KUBECACHEDIR="+dir.path("cache"),
		"HELM_CACHE_HOME="+dir.path("helm"), "HELM_CONFIG_HOME="+dir.path("helm"), "HELM_DATA_HOME="+dir.path("helm"))
	testca.Eventually(sh, "the API server", func() bool { return sh.try("kubectl", "get", "namespace", "default").code == 0 })
	return sh
}

// addMutator registers a webhook for new Pods in a new namespace. mutate returns
// a JSON Patch.
func addMutator(sh shell, namespace string, mutate func(pod []byte) []byte) {
	ca := testca.Root("Webhook")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		must(0, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true,
			Patch: mutate(review.Request.Object.Raw), PatchType: new(admissionv1.PatchType),
		}
		*review.Response.PatchType = admissionv1.PatchTypeJSONPatch
		must(0, json.NewEncoder(w).Encode(review))
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Leaf().TLS()}}
	server.StartTLS()
	sh.Cleanup(server.Close)

	sh.run("kubectl", "create", "namespace", namespace)
	sh.feed(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: %[1]s.webhook.example
    clientConfig: {url: %q, caBundle: %q}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`, namespace, server.URL, base64.StdEncoding.EncodeToString([]byte(ca.PEM())))).run("kubectl", "apply", "-f-")
	testca.Eventually(sh, "the webhook to take effect", func() bool {
		return sh.run("kubectl", "run", "llm-worker", "--image=worker", "-n", namespace, "--dry-run=server", "-o=jsonpath={.spec.volumes}") != ""
	})
}

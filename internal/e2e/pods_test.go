package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
)

func TestAWiredDeploymentReachesAServerPod(t *testing.T) {
	ns, ca := newNamespace(onNode(t), "wired"), testca.Root("Corp")
	ns.Write("ca.pem", ca.PEM())
	alias := hostAlias(ns.startServerPod(ca))
	const call = "client " + serverName + ":8443"
	lender := `initContainers: [{name: init, image: "` + workerInitImage + `", securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],`

	ns.apply(deploymentOf("unwired", podSpec(call+stay, alias)))
	ns.apply(ns.Inject(deploymentOf("nvcf", podSpec("client -stargate "+serverName+":8443"+stay, alias+lender)), "--ca=ca.pem", "--container=app"))
	ns.apply(ns.Inject(deploymentOf("inline", podSpec(call+stay, alias+"initContainers: ["+container("first", call)+"],")), allInline("ca.pem")...))
	ns.awaitLog("unknown authority", "deployment/unwired")
	ns.awaitLog("connected", "deployment/nvcf")
	ns.await("worker initialised", "logs", "deployment/nvcf", "--container=init")
	ns.awaitLog("connected", "deployment/inline")
	ns.await(`"trustFingerprint":"`+pinOf(ca.PEM())+`".*"installed":142,"earliestExpiry"`, "get", "pods", "--selector=app=inline", "--output=jsonpath={..terminated.message}")
}

func TestAWrongPinShowsInDescribe(t *testing.T) {
	ns, ca, other := newNamespace(onNode(t), "pin"), testca.Root("Corp").PEM(), testca.Root("Other").PEM()
	ns.Write("ca.pem", ca)
	ns.apply(strings.ReplaceAll(ns.Inject(podOf("p", podSpec("true", "")), allInline("ca.pem")...), pinOf(ca), pinOf(other)))
	ns.await("error: trust bundle fingerprint mismatch: got "+pinOf(ca), "describe", "pod/p")
	ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={.status.containerStatuses[0].state}"), "PodInitializing")
}

func TestTheSidecar(t *testing.T) {
	sh := onNode(t)
	old, next := testca.Root("Old"), testca.Root("Next")
	sh.Write("old.pem", old.PEM())
	sh.Write("next.pem", next.PEM())
	oldServer, nextServer := serverFor(t, old), serverFor(t, next)
	for name, flags := range map[string][]string{"first wiring": {"--container=app"}, "new wiring": {"--all-containers"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(sh.In(t), name)
			wire := func(manifest, ca string) string {
				return ns.Inject(manifest, append(flags, "--watch", "--image="+installerImage, "--ca="+ca)...)
			}
			// The worker would fail for good if it started before the store was there.
			worker := podOf("p", podSpec(fmt.Sprintf("client %s || exit; until client %s 2>/dev/null; do sleep 0.5; done; echo rotated", oldServer, nextServer)+stay, ""))
			ns.apply(strings.Replace(wire(worker, "old.pem"), "fingerprint: "+pinOf(old.PEM()), "fingerprint: "+pinOf(next.PEM()), 1))
			ns.await("mismatch", "logs", "pod/p", "--container="+installer)
			ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={.status.containerStatuses[0].state}"), "waiting")
			ns.kubectl("delete", "pod/p") // a failed hook would hold it for a minute more

			ns.apply(wire(worker, "old.pem"))
			ns.awaitLog(`\Aconnected`, "pod/p")
			ns.apply(wire(worker, "next.pem"))
			ns.awaitLog("rotated", "pod/p")
			ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={..restartCount}"), "0 0")

			ns.apply(wire("apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec: {template: {spec: "+podSpec("client "+nextServer, "restartPolicy: Never,")+"}}\n", "next.pem"))
			ns.await("Complete", "get", "job/j", "--output=jsonpath={.status.conditions[*].type}")
		})
	}
}

func TestSourcesThatOthersKeep(t *testing.T) {
	ns, ca := newNamespace(onNode(t), "sources"), testca.Root("Corp")
	ns.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {ca-bundle.crt: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: kept}, data: {ca.crt: %s}, stringData: {tls.key: secret}}
---
{apiVersion: certificates.k8s.io/v1beta1, kind: ClusterTrustBundle, metadata: {name: "corp.example:ca:1"}, spec: {signerName: corp.example/ca, trustBundle: %[1]q}}`,
		ca.PEM(), base64.StdEncoding.EncodeToString([]byte(ca.PEM()))))
	call, pin := "client "+serverFor(t, ca)+stay, " --expected-fingerprint="+pinOf(ca.PEM())
	sources := []string{
		"--from-configmap=kept:ca-bundle.crt" + pin, "--from-secret=kept --unpinned", "--from-secret=kept --watch" + pin,
		"--from-cluster-trust-bundle=corp.example:ca:1" + pin, "--from-cluster-trust-bundle=corp.example:ca:1 --unpinned --watch",
	}
	for i, flags := range sources {
		ns.apply(ns.Inject(podOf(fmt.Sprint("p", i), podSpec(call, "")), append(strings.Fields(flags), "--all-containers", "--image="+installerImage)...))
	}
	for i := range sources {
		ns.awaitLog("connected", fmt.Sprint("pod/p", i))
	}
	ns.Write("ca.pem", ca.PEM())
	ns.AwaitOutput("5 workloads: 5 current", "trustctl", "audit", "-n", ns.name, "--ca=ca.pem")
	// What kubectl prints is read as CAs too.
	ns.Contains(ns.Feed(ns.kubectl("get", "clustertrustbundle/corp.example:ca:1", "configmap/kept", "secret/kept", "--output=yaml")).Run("trustctl", "fingerprint", "-"), pinOf(ca.PEM()))
}

func TestImageRootsAreKeptOnRequest(t *testing.T) {
	ns, ca, baked := newNamespace(onNode(t), "roots"), testca.Root("Corp"), testca.Root("Baked")
	ns.Write("ca.pem", ca.PEM())
	w := newWorkshop(t)
	const bakedImage, bareImage = "registry.example/baked:1", "registry.example/bare:1"
	w.assemble(
		bakedImage,
		withBusyBox+`cp "$BIN/client" bin; install -D -m 644 `+w.Write("baked.pem", baked.PEM())+" etc/pki/tls/certs/ca-bundle.crt",
		"--env=PATH=/bin",
	)
	w.assemble(bareImage, `cp "$BIN/client" .`) // no shell, and no roots
	w.deliver(bakedImage, bareImage)

	private, own, public := serverFor(t, ca), serverFor(t, baked), serverFor(t, world.public)
	script := fmt.Sprintf("for server in %s %s %s; do client $server 2>/dev/null || echo refused; done", private, own, public) + stay
	bare := `initContainers: [{name: bare, image: "` + bareImage + `", command: [/client, "` + public + `"], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],`
	spec := strings.Replace(podSpec(script, bare), appImage, bakedImage, 1)
	ns.apply(ns.Inject(podOf("kept", spec), append(allInline("ca.pem"), "--keep-image-roots")...))
	ns.apply(ns.Inject(podOf("watched", spec), "--ca=ca.pem", "--watch", "--all-containers", "--keep-image-roots", "--image="+installerImage))
	ns.apply(ns.Inject(podOf("hidden", spec), allInline("ca.pem")...))
	ns.awaitLog(`\Aconnected\nconnected\nrefused\n`, "pod/kept")
	ns.awaitLog(`\Aconnected\nconnected\nrefused\n`, "pod/watched")
	ns.awaitLog(`\Aconnected\nrefused\nconnected\n`, "pod/hidden")
}

// The images have each distribution's layout of roots. The programs come from
// this machine's /usr, which is too large to copy, so the Pod is not restricted.
func TestAllClientsInAPod(t *testing.T) {
	ns, ca := newNamespace(onNode(t), "clients", "pod-security.kubernetes.io/enforce=privileged"), testca.Root("Corp")
	ns.Write("ca.pem", ca.PEM())
	w, tools := newWorkshop(t), world.node.Tools
	w.Run("javac", w.Write("Get.java", javaClient))
	const common = `ln -s usr/bin usr/sbin usr/lib usr/lib64 .; mkdir -m 1777 tmp; mkdir -p etc/ssl; cp -a /etc/alternatives /etc/java-* /etc/ld.so.cache etc; cp "$BIN/client" "$(dirname "$ROOTS")/Get.class" .; `
	w.assemble("registry.example/debian:1", common+withRoots, "--env=PATH=/:/usr/local/bin:/usr/bin:"+tools+"/bin", "--env=HOME=/tmp", "--env=JAVA_TOOL_OPTIONS=-Dfrom.the.image=yes")
	w.assemble("registry.example/rhel:1", withBusyBox+`cp "$BIN/client" bin; x=/etc/pki/ca-trust/extracted; mkdir -p etc/ssl etc/pki/tls/certs etc/pki/java .$x/java
		install -D -m 644 "$ROOTS" .$x/pem/tls-ca-bundle.pem; ln -s $x/pem/tls-ca-bundle.pem etc/pki/tls/cert.pem; ln -s $x/pem/tls-ca-bundle.pem etc/pki/tls/certs/ca-bundle.crt
		ln -s $x/java/cacerts etc/pki/java/cacerts; ln -s ../pki/tls/certs etc/ssl/certs`, "--env=PATH=/bin")
	w.assemble("registry.example/suse:1", withBusyBox+`cp "$BIN/client" bin; x=/var/lib/ca-certificates; mkdir -p etc/ssl .$x/pem
		install -m 644 "$ROOTS" .$x/ca-bundle.pem; ln -s $x/ca-bundle.pem etc/ssl/ca-bundle.pem; ln -s $x/pem etc/ssl/certs`, "--env=PATH=/bin")
	w.deliver("registry.example/debian:1", "registry.example/rhel:1", "registry.example/suse:1")

	server := serverFor(t, ca)
	all := clients(serverName)
	all["gRPC"] = `/usr/bin/python3 -c "import grpc; grpc.channel_ready_future(grpc.secure_channel('` + serverName + `:$PORT', grpc.ssl_channel_credentials())).result(20)"`
	all["own JDK"] = tools + "/jdk/bin/java -cp / Get https://" + serverName + ":$PORT/ from.the.image"
	var script strings.Builder
	for name, command := range all {
		fmt.Fprintf(&script, "(%s) </dev/null >/tmp/out 2>&1 || { echo %s fails; cat /tmp/out; }\n", strings.ReplaceAll(command, "$PORT", portOf(server)), name)
	}
	fixedPaths := func(javaStore string, paths ...string) string {
		return fmt.Sprintf("for f in %s; do STARGATE_TLS_CERT_PATH=$f client -stargate %s >/dev/null || echo $f fails; done; cmp %s /etc/trustbundle/java/cacerts || echo fails; echo done",
			strings.Join(paths, " "), server, javaStore)
	}
	ns.apply(ns.Inject(podOf("p", fmt.Sprintf(`{restartPolicy: Never, securityContext: {runAsUser: 1000}, %s
    volumes: [{name: usr, hostPath: {path: /usr}}, {name: tools, hostPath: {path: %s}}],
    containers: [{name: debian, image: "registry.example/debian:1", command: [sh, -c, %q], volumeMounts: [{name: usr, mountPath: /usr}, {name: tools, mountPath: %[2]s}]},
      {name: rhel, image: "registry.example/rhel:1", command: [sh, -c, %[4]q]}, {name: suse, image: "registry.example/suse:1", command: [sh, -c, %[5]q]}]}`,
		hostAlias(strings.Split(server, ":")[0]), tools, script.String()+"echo done",
		fixedPaths("/etc/pki/java/cacerts", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"),
		fixedPaths("/var/lib/ca-certificates/java-cacerts", "/etc/ssl/ca-bundle.pem", "/etc/ssl/certs/ca-certificates.crt"))), allInline("ca.pem")...))
	for _, name := range []string{"debian", "rhel", "suse"} {
		if log := ns.await(`done\n\z`, "logs", "pod/p", "--container="+name); log != "done\n" {
			t.Errorf("%s:\n%s", name, log)
		}
	}
}

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

func TestAWiredDeploymentReachesAServerPod(t *testing.T) {
	ns, ca := newNamespace(onNode(t), "wired"), testca.Root("Corp")
	ns.Write("ca.pem", ca.PEM())
	alias := hostAlias(ns.startServerPod(ca))
	const call = "client " + serverName + ":8443"
	lender := fmt.Sprintf("initContainers: [{name: init, image: %q, %s}],", workerInitImage, unprivileged)
	likeNVCF := deploymentOf("nvcf", podSpec("client -stargate "+serverName+":8443"+stay, alias+lender))
	withInit := deploymentOf("inline", podSpec(call+stay, alias+"initContainers: ["+container("first", call)+"],"))

	ns.apply(deploymentOf("unwired", podSpec(call+stay, alias)))
	ns.apply(ns.Inject(likeNVCF, "--ca=ca.pem", "--container=app"))
	ns.apply(ns.Inject(withInit, usualFlags("ca.pem")...))
	ns.awaitLog("unknown authority", "deployment/unwired")
	ns.awaitLog("connected", "deployment/nvcf")
	ns.await("worker initialised", "logs", "deployment/nvcf", "--container=init")
	ns.awaitLog("connected", "deployment/inline")
	receipt := `"trustFingerprint":"` + pinOf(ca.PEM()) + `".*"installed":142,"earliestExpiry"`
	ns.await(receipt, "get", "pods", "--selector=app=inline", "--output=jsonpath={..terminated.message}")
}

func TestAWrongPinShowsInDescribe(t *testing.T) {
	ns, ca, other := newNamespace(onNode(t), "pin"), testca.Root("Corp").PEM(), testca.Root("Other").PEM()
	ns.Write("ca.pem", ca)
	wired := ns.Inject(podOf("p", podSpec("true", "")), usualFlags("ca.pem")...)
	ns.apply(strings.ReplaceAll(wired, pinOf(ca), pinOf(other)))
	ns.await("error: trust bundle fingerprint mismatch: got "+pinOf(ca), "describe", "pod/p")
	ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={.status.containerStatuses[0].state}"), "PodInitializing")
}

func TestTheSidecar(t *testing.T) {
	sh := onNode(t)
	old, next := testca.Root("Old"), testca.Root("Next")
	sh.Write("old.pem", old.PEM())
	sh.Write("next.pem", next.PEM())
	oldServer, nextServer := serverFor(t, old), serverFor(t, next)
	for name, flags := range map[string][]string{"NVCF's wiring": {"--nvcf", "--container=app"}, "the additive wiring": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(sh.In(t), name)
			wire := func(manifest, ca string) string {
				return ns.Inject(manifest, append(flags, "--watch", "--image="+installerImage, "--ca="+ca)...)
			}
			// The worker would fail for good if it started before the store was there.
			script := fmt.Sprintf("client %s || exit; until client %s 2>/dev/null; do sleep 0.5; done; echo rotated",
				oldServer, nextServer)
			worker := podOf("p", podSpec(script+stay, ""))

			oldPin, wrongPin := "fingerprint: "+pinOf(old.PEM()), "fingerprint: "+pinOf(next.PEM())
			ns.apply(strings.Replace(wire(worker, "old.pem"), oldPin, wrongPin, 1))
			ns.await("mismatch", "logs", "pod/p", "--all-containers", "--ignore-errors")
			ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={.status.containerStatuses[0].state}"), "waiting")
			ns.kubectl("delete", "pod/p") // a failed hook would hold it for a minute more

			ns.apply(wire(worker, "old.pem"))
			ns.awaitLog(`\Aconnected`, "pod/p")
			ns.apply(wire(worker, "next.pem"))
			ns.awaitLog("rotated", "pod/p")
			ns.Contains(ns.kubectl("get", "pod/p", "--output=jsonpath={..restartCount}"), "0 0")

			job := fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec: {template: {spec: %s}}\n",
				podSpec("client "+nextServer, "restartPolicy: Never,"))
			ns.apply(wire(job, "next.pem"))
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
apiVersion: certificates.k8s.io/v1beta1
kind: ClusterTrustBundle
metadata: {name: "corp.example:ca:1"}
spec: {signerName: corp.example/ca, trustBundle: %[1]q}`,
		ca.PEM(), base64.StdEncoding.EncodeToString([]byte(ca.PEM()))))
	call, pin := "client "+serverFor(t, ca)+stay, " --expected-fingerprint="+pinOf(ca.PEM())
	sources := []string{
		"--from-configmap=kept:ca-bundle.crt" + pin,
		"--from-secret=kept --unpinned",
		"--from-secret=kept --watch" + pin,
		"--from-cluster-trust-bundle=corp.example:ca:1" + pin,
		"--from-cluster-trust-bundle=corp.example:ca:1 --unpinned --watch",
	}
	for i, flags := range sources {
		pod := podOf(fmt.Sprint("p", i), podSpec(call, ""))
		ns.apply(ns.Inject(pod, strings.Fields(flags+" --image="+installerImage)...))
	}
	for i := range sources {
		ns.awaitLog("connected", fmt.Sprint("pod/p", i))
	}
	ns.Write("ca.pem", ca.PEM())
	ns.AwaitOutput("5 workloads: 5 current", "trustctl", "audit", "-n", ns.name, "--ca=ca.pem")
	// What kubectl prints is read as CAs too.
	printed := ns.kubectl("get", "clustertrustbundle/corp.example:ca:1", "configmap/kept", "secret/kept", "--output=yaml")
	ns.Contains(ns.Feed(printed).Run("trustctl", "fingerprint", "-"), pinOf(ca.PEM()))
}

// debianWithoutUsr is a step for [workshop.assemble].
const debianWithoutUsr = `
	ln -s usr/bin usr/sbin usr/lib usr/lib64 .
	mkdir -m 1777 tmp
	mkdir -p etc/ssl
	cp -a /etc/alternatives /etc/ld.so.cache etc
	cp "$BIN/client" .
	` + withRoots

// callingWithEveryClient returns a script that prints only "done" if every client trusts a server.
func callingWithEveryClient(server string) string {
	all := clients(serverName)
	all["gRPC"] = `/usr/bin/python3 -c "import grpc; ` +
		`channel = grpc.secure_channel('` + serverName + `:$PORT', grpc.ssl_channel_credentials()); ` +
		`grpc.channel_ready_future(channel).result(20)"`
	all["Deno"] = strings.Replace(all["rustls"], "DENO_TLS_CA_STORE=system", "", 1)
	delete(all, "java") // Its store is on a volume here. Other tests have it in an image.

	var script strings.Builder
	for name, command := range all {
		command = strings.ReplaceAll(command, "$PORT", portOf(server))
		fmt.Fprintf(&script, "(%s) </dev/null >/tmp/out 2>&1 || { echo %s fails; cat /tmp/out; }\n", command, name)
	}
	return script.String() + "echo done"
}

// The programs come from this machine's /usr, which is too large to copy, so the Pod is not restricted.
func TestAllClientsInAPod(t *testing.T) {
	const image = "registry.example/without-usr:1"
	ns, ca := newNamespace(onNode(t), "clients", "pod-security.kubernetes.io/enforce=privileged"), testca.Root("Corp")
	ns.Write("ca.pem", ca.PEM())
	w, tools := newWorkshop(t), world.node.Tools
	w.assemble(image, debianWithoutUsr, "--env=PATH=/:/usr/local/bin:/usr/bin:"+tools+"/bin", "--env=HOME=/tmp")
	w.deliver(image)

	server := serverFor(t, ca)
	address, _, _ := strings.Cut(server, ":")
	spec := fmt.Sprintf(`{restartPolicy: Never, securityContext: {runAsUser: 1000}, %s
    volumes: [{name: usr, hostPath: {path: /usr}}, {name: tools, hostPath: {path: %s}}],
    containers: [{name: app, image: %q, command: [sh, -c, %q], volumeMounts: [{name: usr, mountPath: /usr}, {name: tools, mountPath: %[2]s}]}]}`,
		hostAlias(address), tools, image, callingWithEveryClient(server))
	ns.apply(ns.Inject(podOf("p", spec), usualFlags("ca.pem")...))
	if log := ns.await(`done\n\z`, "logs", "pod/p", "--container=app"); log != "done\n" {
		t.Error(log)
	}
}

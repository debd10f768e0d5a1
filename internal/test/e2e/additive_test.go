package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// A workload is a container that works unwired. Wired, it must print the same, and trust the CA.
type workload struct {
	name string
	// image is a name in registry.example/. The default is debian.
	image string
	// script must succeed. It has "reach NAME" for the servers baked, own and private.
	// Without one, the image has no shell and only runs the client.
	script string
	// judge replaces "reach private" as the test of trust.
	judge string
	// container is more fields, each of which ends in a comma.
	container string
	// restartPolicy makes it an init container: "Never" a plain one, and "Always" a sidecar.
	restartPolicy string
	// givesWay is for one that has chosen roots of its own, and keeps only those.
	givesWay bool
}

const (
	asUser        = "securityContext: {runAsUser: 1000, runAsGroup: 1000},"
	readOnlyRoot  = "securityContext: {readOnlyRootFilesystem: true},"
	restrictedCtx = "securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, " +
		"capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}},"
	// withoutVariables shows that the stores themselves have the CA.
	withoutVariables = "env -i /bin/client $private"
	tryToWrite       = "touch /etc/ssl/certs/new 2>/dev/null && echo wrote || echo could not write"
)

func workloads() []workload {
	java := func(options, server string) string {
		return fmt.Sprintf("java %s -cp /srv Get https://$%s/ 2>/dev/null", options, server)
	}
	return []workload{
		{name: "has-a-baked-root", script: "reach baked"},
		{name: "refreshes-its-store", script: "update-ca-certificates --fresh >/dev/null 2>&1; reach baked"},
		{
			name:   "configures-the-package",
			script: "dpkg-reconfigure -f noninteractive ca-certificates >/dev/null 2>&1; reach baked",
		},
		{
			name:   "adds-a-ca",
			script: "cp /srv/own-ca.pem /usr/local/share/ca-certificates/mine.crt; update-ca-certificates >/dev/null 2>&1; curl -s https://$own/",
		},
		{
			name:   "keeps-a-file-there",
			script: "cmp /etc/ssl/certs/site.pem /srv/own.crt; stat -c '%a %u:%g' /etc/ssl/certs/site.pem; " + tryToWrite,
		},
		{name: "image-names-its-bundle", image: "debian-bundle", script: "reach own"},
		{name: "env-from-names-its-bundle", container: "envFrom: [{configMapRef: {name: settings}}],", script: "reach own"},
		{name: "variable-means-something-else", image: "debian-leaf", script: `cmp "$SSL_CERT_FILE" /srv/own.crt`},
		{name: "has-java-options", image: "debian-java", script: java("", "baked") + " kept", judge: java("", "private")},
		{name: "jdk-with-its-own-cacerts", image: "debian-jdk", script: java("", "baked"), judge: java("", "private")},
		{
			name: "jvm-with-its-own-store", image: "debian-jdk",
			script: java("-Djavax.net.ssl.trustStore=/srv/own.jks", "own") + "; " +
				java("-Djavax.net.ssl.trustStore=/srv/own.jks -Djavax.net.ssl.trustStorePassword=their-own", "own"),
		},
		{name: "uses-apt", script: "true", judge: "/usr/lib/apt/apt-helper download-file https://$private/ /tmp/got"},
		{name: "uses-gnutls", script: "true", judge: "gnutls-cli $private </dev/null"},
		{
			name:      "mounts-its-own-bundle",
			container: "volumeMounts: [{name: own, mountPath: /etc/ssl/certs/ca-certificates.crt, subPath: ca}],",
			script:    "reach own", givesWay: true,
		},
		{
			name:      "mounts-a-ca-of-its-own",
			container: "volumeMounts: [{name: own, mountPath: /etc/ssl/certs/mine.pem, subPath: ca}],",
			script:    "client $own",
		},
		{name: "non-root", container: asUser, script: "id -u; reach baked"},
		{name: "the-images-own-user", image: "debian-user", script: "id -u; reach baked"},
		{name: "read-only-root", container: readOnlyRoot, script: tryToWrite + "; reach baked"},
		{name: "restricted", container: restrictedCtx, script: tryToWrite + "; reach baked"},
		{
			name:      "root-without-capabilities",
			container: "securityContext: {capabilities: {drop: [ALL]}},",
			script:    tryToWrite + "; reach baked",
		},
		{name: "init-container", restartPolicy: "Never", script: "reach baked"},
		{name: "native-sidecar", image: "alpine", restartPolicy: "Always", script: "client $baked", judge: withoutVariables},

		{name: "alpine", image: "alpine", script: "client $baked; readlink /etc/ssl/cert.pem", judge: withoutVariables},
		{
			name:      "alpine-with-8mi",
			image:     "alpine",
			container: "resources: {limits: {cpu: 100m, memory: 8Mi}},",
			script:    "true",
			judge:     "grep -qF $(sed -n 3p /srv/private-ca.pem) /etc/ssl/cert.pem",
		},
		{
			name:   "rhel",
			image:  "rhel",
			script: "client $baked; readlink /etc/ssl/certs; readlink /etc/pki/tls/cert.pem",
			judge:  withoutVariables,
		},
		{name: "rhel-restricted", image: "rhel", container: restrictedCtx, script: "client $baked", judge: withoutVariables},
		{
			name: "rhel-mounts-a-file", image: "rhel", script: "client $own", judge: withoutVariables,
			container: readOnlyRoot + "volumeMounts: [{name: own, mountPath: /etc/pki/tls/certs/own.pem, subPath: ca}],",
		},
		{name: "suse", image: "suse", script: "client $baked; ls /etc/ssl/certs/Root.pem", judge: withoutVariables},
		{name: "suse-non-root", image: "suse", container: asUser, script: "client $baked", judge: withoutVariables},
		{name: "static-program", image: "static"},
	}
}

// shellScript runs the workload and then its judge, whose verdict is the last line.
func (w workload) shellScript(servers map[string]string) string {
	return strings.Join([]string{
		// The runtime reads stdout and stderr apart, and logs their lines in no fixed order.
		"exec 2>&1",
		fmt.Sprintf("baked=%s; own=%s; private=%s", servers["baked"], servers["own"], servers["private"]),
		`reach() { eval url=https://\$$1/; curl -sS $url && python3 -B -c "import requests; requests.get('$url')"; }`,
		"(set -e; " + w.script + ")",
		"echo exit $?",
		"if (" + cmp.Or(w.judge, "reach private") + ") >/dev/null 2>&1; then echo verdict: connected; else echo verdict: refused; fi",
	}, "; ")
}

// verdict matches the line that ends the workload's log. A script may print
// "connected" long before it ends, so its verdict has a prefix.
func (w workload) verdict() *regexp.Regexp {
	if w.script == "" {
		return regexp.MustCompile(`(?m)^(connected|.*unknown authority)\n\z`)
	}
	return regexp.MustCompile(`(?m)^verdict: (connected|refused)\n\z`)
}

// manifest returns a Pod whose container "app" ends its log with its verdict.
func (w workload) manifest(servers map[string]string) string {
	script := w.shellScript(servers)
	if w.restartPolicy == "Always" {
		script += stay
	}
	command := fmt.Sprintf("[sh, -c, %q]", strings.ReplaceAll(script, "$$", "$$$$"))
	if w.script == "" {
		command = fmt.Sprintf("[/client, %q]", servers["private"])
	}
	app := fmt.Sprintf("%s name: app, image: 'registry.example/%s:1', command: %s", w.container,
		cmp.Or(w.image, "debian"), command)
	containers := "containers: [{" + app + "}]"
	if w.restartPolicy != "" {
		policy := map[string]string{"Always": "restartPolicy: Always, "}[w.restartPolicy]
		containers = "initContainers: [{" + policy + app + "}], containers: [" + container("main", "true"+stay) + "]"
	}
	return podOf(
		w.name,
		"{restartPolicy: Never, terminationGracePeriodSeconds: 0, volumes: [{name: own, configMap: {name: own}}], "+containers+"}",
	)
}

// deliverWorkloadImages gives every image the CA baked in its system's store.
func deliverWorkloadImages(sh shell, baked, own, private *testca.Cert) {
	r := newRootFS(newShell(sh.TB), "debian")
	compileJavaClient(r)
	r.Write("root/own.pem", baked.PEM())
	r.Write("root/srv/own-ca.pem", own.PEM())
	r.Write("root/srv/own.crt", own.Leaf().PEM())
	r.sh(bakeOwnRoot + `
		install -m 640 -o 12 -g 34 /srv/own.crt /etc/ssl/certs/site.pem
		keytool -importcert -noprompt -storetype JKS -keystore /srv/own.jks -storepass their-own -file /srv/own-ca.pem
		jdk=$(dirname $(dirname $(readlink -f /usr/bin/java)))
		mkdir /opt/jdk; cp -a $jdk/bin $jdk/conf /opt/jdk; cp -as $jdk/lib /opt/jdk
		cp --remove-destination $jdk/lib/libjli.so /opt/jdk/lib
		cp --remove-destination $jdk/lib/server/libjvm.so /opt/jdk/lib/server
		cp --remove-destination /etc/ssl/certs/java/cacerts /opt/jdk/lib/security`)
	const path = "PATH=/usr/sbin:/usr/bin"
	deliverRoot(r.shell, "root", map[string]imageConfig{
		"registry.example/debian:1":      {Env: []string{path}},
		"registry.example/debian-user:1": {Env: []string{path}, User: "nobody"},
		"registry.example/debian-bundle:1": {Env: []string{
			path, "CURL_CA_BUNDLE=/srv/own-ca.pem", "REQUESTS_CA_BUNDLE=/srv/own-ca.pem",
		}},
		"registry.example/debian-leaf:1": {Env: []string{path, "SSL_CERT_FILE=/srv/own.crt"}},
		"registry.example/debian-java:1": {Env: []string{path, "JDK_JAVA_OPTIONS=-Dkept=yes"}},
		"registry.example/debian-jdk:1":  {Env: []string{"PATH=/opt/jdk/bin:/usr/sbin:/usr/bin"}},
	})

	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){
		"alpine": testimage.Image.Alpine, "rhel": testimage.Image.RHEL, "suse": testimage.Image.SUSE,
	} {
		img := testimage.Image{TB: sh.TB, Dir: sh.Path(name)}
		layOut(img, baked)
		img.Write("/srv/private-ca.pem", private.PEM(), 0o644)
		sh.Cd(img.Dir).Run("sh", "-ec", withBusyBox+"cp "+built("client")+" bin")
		deliverRoot(sh, name, map[string]imageConfig{"registry.example/" + name + ":1": {Env: []string{"PATH=/bin"}}})
	}
	sh.Run("install", "-D", built("client"), "static/client")
	deliverRoot(sh, "static", map[string]imageConfig{"registry.example/static:1": {User: "65532"}})
}

func TestAWiredContainerIsTheUnwiredOnePlusTheCA(t *testing.T) {
	sh := onNode(t)
	baked, own, private := testca.Root("Baked"), testca.Root("Own"), testca.Root("Corp")
	servers := map[string]string{"baked": serverFor(t, baked), "own": serverFor(t, own), "private": serverFor(t, private)}
	deliverWorkloadImages(sh, baked, own, private)
	sh.Write("ca.pem", private.PEM())
	sh.Write("own.pem", own.PEM())

	const privileged = "pod-security.kubernetes.io/enforce=privileged"
	unwired, wired := newNamespace(sh, "unwired", privileged), newNamespace(sh, "wired", privileged, optIn)
	usePolicy(wired, "--ca=ca.pem", "--additive")
	for _, ns := range []namespace{unwired, wired} {
		ns.kubectl("create", "configmap", "own", "--from-file=ca=own.pem")
		ns.kubectl("create", "configmap", "settings", "--from-literal=REQUESTS_CA_BUNDLE=/srv/own-ca.pem",
			"--from-literal=CURL_CA_BUNDLE=/srv/own-ca.pem")
	}

	const atOnce = 10
	for batch := range slices.Chunk(workloads(), atOnce) {
		var manifests strings.Builder
		for _, w := range batch {
			manifests.WriteString(w.manifest(servers))
		}
		unwired.apply(manifests.String())
		wired.apply(manifests.String())
		for _, w := range batch {
			t.Run(w.name, func(t *testing.T) {
				logOf := func(ns namespace) (behaviour string, trusts bool) {
					ns.shell = ns.In(t)
					ns.await("Completed|Error|Running", "get", "pod", w.name, "--no-headers")
					log := ns.await(w.verdict().String(), "logs", w.name, "--container=app")
					return w.verdict().ReplaceAllString(log, ""), strings.HasSuffix(log, "connected\n")
				}
				before, trustedBefore := logOf(unwired)
				after, trustsAfter := logOf(wired)
				if before != after || w.script != "" && !strings.HasSuffix(before, "exit 0\n") {
					t.Errorf("unwired it prints:\n%s\nand wired:\n%s", before, after)
				}
				if trustedBefore || trustsAfter == w.givesWay {
					t.Errorf("it trusts the CA unwired: %v, and wired: %v", trustedBefore, trustsAfter)
				}
			})
		}
	}
}

func additiveInline() []string { return append(allInline("ca.pem"), "--additive") }

// rewriteLikeAMesh adds a sidecar, and fills in the image "auto".
func rewriteLikeAMesh(script string) func([]byte) []byte {
	return func(raw []byte) []byte {
		var p corev1.Pod
		must(0, json.Unmarshal(raw, &p))
		var operations []string
		for i, c := range p.Spec.Containers {
			if c.Image == "auto" {
				operations = append(operations,
					fmt.Sprintf(`{"op": "replace", "path": "/spec/containers/%d/image", "value": %q}`, i, appImage))
				operations = append(operations,
					fmt.Sprintf(`{"op": "add", "path": "/spec/containers/%d/imagePullPolicy", "value": "Never"}`, i))
			}
		}
		if slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == "added" }) {
			return []byte("[]")
		}
		sidecar := must(yaml.YAMLToJSON([]byte(container("added", script))))
		operations = append(operations, fmt.Sprintf(`{"op": "add", "path": "/spec/containers/-", "value": %s}`, sidecar))
		return []byte("[" + strings.Join(operations, ",") + "]")
	}
}

func TestTheAdditiveWiringComposes(t *testing.T) {
	sh, ca := onNode(t), testca.Root("Corp")
	sh.Write("ca.pem", ca.PEM())
	script := "client " + serverFor(t, ca) + stay
	tests := []struct {
		name  string
		use   func(namespace, ...string)
		flags []string
	}{
		{name: "policy", use: usePolicy},
		{name: "policy with an image volume", use: usePolicy, flags: []string{"--image-volume"}},
		{name: "webhook with an image volume", use: useWebhook, flags: []string{"--image-volume"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			ns := newNamespace(sh.In(t), test.name, optIn)
			ns.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {memory: 80Mi}, max: {cpu: 300m, memory: 99Mi}}]}}`)
			ns.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {limits.cpu: 1200m, requests.memory: 400Mi}}}`)
			test.use(ns, append(test.flags, "--ca=ca.pem", "--additive")...)
			addMutator(ns, "z-mesh", rewriteLikeAMesh(script))
			ns.awaitAdmission("nvcf-trust-for-added", true)

			ns.apply(deploymentOf("web", strings.ReplaceAll(podSpec(script, ""), appImage, "auto")))
			ns.awaitLog("connected", "deployment/web")
			ns.await("connected", "logs", "deployment/web", "--container=added")
			ns.await("Guaranteed", "get", "pods", "--output=jsonpath={.items[*].status.qosClass}")
			ns.AwaitOutput("1 workload: 1 current\n", "trustctl", "audit", "--strict", "--ca=ca.pem", "-n", ns.name)

			pod := ns.kubectl("get", "pods", "--output=jsonpath={.items[0].metadata.name}")
			ns.kubectl("debug", pod, "--copy-to=copy", "--container=app", "--profile=restricted", "--", "sh", "-c", script)
			ns.awaitLog("connected", "pod/copy")
			ns.kubectl("delete", "resourcequota", "q") // It is full, and the clean-up tries one more Pod.
		})
	}
}

func TestAWiredPodCanBeResized(t *testing.T) {
	ns := newNamespace(onNode(t), "resize")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	sized := func(cpu string) string {
		return fmt.Sprintf(`"resources": {"requests": {"cpu": %q, "memory": "99Mi"}, "limits": {"cpu": %[1]q, "memory": "99Mi"}}`, cpu)
	}
	pod := strings.Replace(podOf("p", podSpec("echo up"+stay, "")), "{name: app,", "{name: app, "+sized("900m")+",", 1)
	ns.apply(ns.Inject(pod, additiveInline()...))
	ns.awaitLog("up", "pod/p")
	ns.kubectl("patch", "pod/p", "--subresource=resize", `--patch={"spec": {"containers": [{"name": "app", `+sized("300m")+`}]}}`)
	ns.AwaitOutput(ns.name+` +p +300m`, "kubectl", "describe", "node")
}

func TestTheAuditSeesThatAdmissionHasGone(t *testing.T) {
	ns := newNamespace(onNode(t), "gone", optIn)
	usePolicy(ns, "--ca="+ns.Write("ca.pem", testca.Root("Corp").PEM()), "--additive")
	ns.apply(deploymentOf("web", podSpec("true"+stay, "")))
	audit := []string{"trustctl", "audit", "--strict", "--ca=ca.pem", "-n", ns.name}
	ns.Contains(ns.Run(append(audit, "--wait=2m", "--json")...), `"state":"current"`, `"installerVersions":["`)

	ns.Run("kubectl", "delete", "mutatingadmissionpolicies", "--all")
	ns.awaitAdmission(installer, false)
	ns.Fails(`(?s)Namespace/.*does not wire it.*no policy or webhook serves`, audit...)
	ns.Fails("there is no namespace", "trustctl", "audit", "-n", "misspelt")
}

package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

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
	// annotations are the Pod's, in flow style.
	annotations string
	// isUnderCrun runs it under that runtime, and not under runc.
	isUnderCrun bool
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
	const venv, conda = "/app/.venv/bin/python -B", "/opt/conda/envs/ml"
	session := func(server, verify string) string {
		return fmt.Sprintf(`%s -c "import requests; s = requests.Session(); s.verify = '%s'; s.get('https://$%s/')" 2>/dev/null`, venv, verify, server)
	}
	node := func(server string) string {
		return fmt.Sprintf(`/opt/node/bin/node -e "require('https').get('https://$%s/', () => process.exit())" 2>/dev/null`, server)
	}
	// uv then reads the system's roots through rustls. It succeeds once it has an answer, which is no index of packages.
	rustls := func(server string) string {
		return "UV_NATIVE_TLS=1 UV_SYSTEM_CERTS=1 UV_HTTP_RETRIES=0 /opt/node/bin/uv pip install --no-cache --target=/tmp/t --index-url=https://$" +
			server + "/ nothing 2>&1 | grep -qi content-type"
	}
	const withNode = "volumeMounts: [{name: node, mountPath: /opt/node}],"
	const withRequests = "{trustbundle.github.io/with-env: 'CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE'}"
	const importOwn = "keytool -importcert -noprompt -alias own -file /srv/own-ca.pem "
	return []workload{
		{
			name: "every-client", image: "debian-jdk", container: withNode, script: "true",
			judge: strings.Join([]string{
				"reach private", "git ls-remote https://$private/", java("", "private"), node("private"),
				venv + " -m pip install --retries=0 --no-index --dry-run -r https://$private/",
				venv + ` -c "import certifi, requests; requests.get('https://$private/', verify=certifi.where())"`,
			}, " && "),
		},
		{
			name: "java-imports-a-ca-at-start", image: "debian-jdk",
			script: importOwn + "-cacerts -storepass changeit; " + java("", "own"), judge: java("", "private"),
		},
		{
			name: "java-names-its-store-at-start", image: "debian-jdk",
			script: importOwn + "-keystore /tmp/store -storepass example; " +
				"JAVA_TOOL_OPTIONS='-Djavax.net.ssl.trustStore=/tmp/store -Djavax.net.ssl.trustStorePassword=example' " + java("", "own"),
		},
		{name: "java-prints-nothing-more", image: "debian-jdk", script: "java -version"},
		{
			name: "java-home-is-computed", image: "debian-jdk", container: "env: [{name: JDK, value: /opt/jdk}, {name: JAVA_HOME, value: $(JDK)}],",
			script: "echo $JAVA_HOME; " + java("", "baked"), judge: java("", "private"),
		},
		{name: "jdk-8", script: "true", judge: java("-Djavax.net.ssl.trustStore=/opt/jdk8/jre/lib/security/cacerts", "private")},
		{name: "session-stays-pinned", script: session("own", "/srv/own-ca.pem") + "; if " + session("baked", "/srv/own-ca.pem") + "; then false; fi"},
		{name: "git-is-configured", script: "export HOME=/tmp; git config --global http.sslCAInfo /srv/own-ca.pem; git ls-remote https://$own/"},
		{name: "pod-names-its-bundle", container: "env: [{name: SSL_CERT_FILE, value: /srv/own-ca.pem}],", script: "curl -sS https://$own/", judge: "client $private"},
		{name: "node-gains-nothing-else", container: withNode, script: node("baked") + " && echo trusted || echo refused", judge: node("private")},
		{name: "gains-no-directories", script: "test ! -e /etc/pki; test ! -e /var/lib/ca-certificates"},
		{name: "named-conda-environment", script: "true", judge: "curl -sS --capath /srv --cacert " + conda + "/ssl/cacert.pem https://$private/"},
		{name: "chromium", image: "chromium", script: "true", judge: "URL=https://$private/; " + fetchWithChromium},
		{name: "more-stores-than-slots", annotations: "{trustbundle.github.io/slots: '1'}", script: "reach baked"},
		{name: "crun", isUnderCrun: true, image: "debian-jdk", script: tryToWrite + "; reach baked", judge: "reach private && " + java("", "private")},
		{name: "crun-restricted", isUnderCrun: true, image: "rhel", container: restrictedCtx, script: "client $baked", judge: withoutVariables},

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
		{
			name: "image-names-a-private-bundle", image: "debian-private", annotations: withRequests,
			script: "reach own; grep -c BEGIN /srv/own-ca.pem",
		},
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
			script:    "reach own", judge: "curl -sS https://$private/",
		},
		{
			name:      "mounts-a-ca-of-its-own",
			container: "volumeMounts: [{name: own, mountPath: /etc/ssl/certs/mine.pem, subPath: ca}, {name: node, mountPath: /opt/node}],",
			script:    "client $own; " + rustls("own"), judge: rustls("private"),
		},
		{name: "has-24mi", container: "resources: {limits: {memory: 24Mi}},", script: "true", judge: "curl -sS https://$private/"},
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
		{name: "fedora", image: "fedora", script: "client $baked", judge: withoutVariables},
		{name: "amazon-linux", image: "amazon", script: "client $baked", judge: withoutVariables},
		{name: "arch", image: "arch", container: restrictedCtx, script: "client $baked", judge: withoutVariables},
		{name: "photon", image: "photon", script: "client $baked", judge: withoutVariables},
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
	command := fmt.Sprintf("[sh, -c, %q]", strings.NewReplacer("$$", "$$$$", "$(", "$$(").Replace(script))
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
	if w.isUnderCrun {
		containers += ", runtimeClassName: crun"
	}
	volumes := "volumes: [{name: own, configMap: {name: own}}, {name: node, hostPath: {path: " + tool("packagers") + "}}], "
	pod := podOf(w.name, "{restartPolicy: Never, terminationGracePeriodSeconds: 0, "+volumes+containers+"}")
	return strings.Replace(pod, "labels:", "annotations: "+cmp.Or(w.annotations, "{}")+", labels:", 1)
}

// deliverWorkloadImages gives every image the CA baked in its system's store.
func deliverWorkloadImages(sh shell, baked, own, private *testca.Cert) {
	r := newRootFS(newShell(sh.TB), "debian")
	compileJavaClient(r)
	r.Write("root/own.pem", baked.PEM())
	r.Write("root/srv/own-ca.pem", own.PEM())
	r.Write("root/tmp/private.pem", private.PEM())
	r.Write("root/srv/own.crt", own.Leaf().PEM())
	r.Run("cp", "-a", tool("python/lib/python3.12/site-packages/certifi"), "root/tmp")
	r.sh(bakeOwnRoot + `
		python3 -m venv --system-site-packages /app/.venv
		mv /tmp/certifi /app/.venv/lib/python3*/site-packages
		cat /own.pem >>$(/app/.venv/bin/python -m certifi)
		install -D -m 644 /etc/ssl/certs/ca-certificates.crt /opt/conda/envs/ml/ssl/cacert.pem
		install -D -m 644 /etc/ssl/certs/java/cacerts /opt/jdk8/jre/lib/security/cacerts
		cat /etc/ssl/certs/ca-certificates.crt /srv/own-ca.pem >/srv/own-bundle.pem
		cat /srv/own-ca.pem /tmp/private.pem >/srv/both.pem
		mkdir /home/git; git config --file /home/git/.gitconfig http.sslCAInfo /srv/own-ca.pem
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
			path, "CURL_CA_BUNDLE=/srv/own-bundle.pem", "REQUESTS_CA_BUNDLE=/srv/own-bundle.pem",
		}},
		"registry.example/debian-private:1": {Env: []string{
			path, "CURL_CA_BUNDLE=/srv/own-ca.pem", "REQUESTS_CA_BUNDLE=/srv/own-ca.pem",
		}},
		"registry.example/debian-leaf:1": {Env: []string{path, "SSL_CERT_FILE=/srv/own.crt"}},
		"registry.example/debian-java:1": {Env: []string{path, "JDK_JAVA_OPTIONS=-Dkept=yes"}},
		"registry.example/debian-jdk:1":  {Env: []string{"PATH=/opt/jdk/bin:/usr/sbin:/usr/bin"}},
	})

	deliverRoot(sh, tool("chromium/root"), map[string]imageConfig{"registry.example/chromium:1": {Env: []string{path}}})

	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){
		"alpine": testimage.Image.Alpine, "rhel": testimage.Image.RHEL, "suse": testimage.Image.SUSE,
		"fedora": testimage.Image.Fedora, "amazon": testimage.Image.AmazonLinux2023, "arch": testimage.Image.Arch, "photon": testimage.Image.Photon,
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
	usePolicy(wired, "--ca=ca.pem")
	keep(sh, "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: crun}, handler: crun}")
	for _, ns := range []namespace{unwired, wired} {
		ns.kubectl("create", "configmap", "own", "--from-file=ca=own.pem")
		ns.kubectl("create", "configmap", "settings", "--from-literal=REQUESTS_CA_BUNDLE=/srv/own-bundle.pem",
			"--from-literal=CURL_CA_BUNDLE=/srv/own-bundle.pem")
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

	t.Run("a baked CA is distrusted", func(t *testing.T) {
		distrustBakedCA(newNamespace(sh.In(t), "distrust", privileged), baked, servers)
	})
	t.Run("the audit agrees with real clients", func(t *testing.T) {
		auditBesideClients(newNamespace(sh.In(t), "gate", privileged), own, private, servers)
	})
}

func distrustBakedCA(ns namespace, baked *testca.Cert, servers map[string]string) {
	w := workload{name: "p", image: "debian-jdk", script: `
		if curl -s https://$baked/; then echo curl trusts it; fi
		if java -cp /srv Get https://$baked/ 2>/dev/null; then echo Java trusts it; fi
		if /app/.venv/bin/python -c "import requests; requests.get('https://$baked/')" 2>/dev/null; then echo certifi trusts it; fi
		update-ca-certificates --fresh >/dev/null 2>&1
		if curl -s https://$baked/; then echo it has come back; fi`}
	pod := strings.Replace(w.manifest(servers), `refused; fi"`, `refused; fi`+stay+`"`, 1)
	distrust := fmt.Sprintf("--distrust=sha256:%x", sha256.Sum256(baked.DER))
	ns.apply(ns.Inject(pod, append(usualFlags("ca.pem"), distrust)...))
	if log := ns.await(w.verdict().String(), "logs", "p"); log != "exit 0\nverdict: connected\n" {
		ns.Errorf("it prints:\n%s", log)
	}
	ns.Run("trustctl", "audit", "-n", ns.name, distrust, "--wait=1m")
	ns.Fails("1 stale", "trustctl", "audit", "-n", ns.name, "--distrust=sha256:"+strings.Repeat("ab", 32))
}

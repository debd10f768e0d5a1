package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/test/testca"
)

// auditBesideClients retires the CA "own", which the Debian image has in /srv. Each container says which
// servers its client still reaches, and the audit must pass just those that reach only the private one.
func auditBesideClients(ns namespace, own, private *testca.Cert, servers map[string]string) {
	const (
		ownStore  = "-Djavax.net.ssl.trustStore=/srv/own.jks"
		java      = "java -XX:TieredStopAtLevel=1 $JAVA_OPTS -cp /srv Get $url"
		curl      = "curl -sS $url"
		onlyOwn   = "own"
		both      = "own private"
		onlyNext  = "private"
		mountsOwn = "volumeMounts: [{name: keys, mountPath: %s, subPath: %s}],"
	)
	tests := []struct {
		name, container, annotations, client, wantReached string
	}{
		{name: "plain", client: curl, wantReached: onlyNext},
		{name: "java-in-a-variable", container: "env: [{name: JAVA_OPTS, value: " + ownStore + "}],", client: java, wantReached: onlyOwn},
		{name: "java-in-env-from", container: "envFrom: [{configMapRef: {name: options}}],", client: java, wantReached: onlyOwn},
		{name: "java-in-the-command", client: strings.Replace(java, "$JAVA_OPTS", ownStore, 1), wantReached: onlyOwn},
		{
			name: "java-from-value-from", client: java, wantReached: onlyOwn,
			container: "env: [{name: JAVA_TOOL_OPTIONS, valueFrom: {configMapKeyRef: {name: options, key: JAVA_OPTS}}}],",
		},
		// Debian's git and curl read the system's directory beside the file that they are told of.
		{name: "git", container: "env: [{name: HOME, value: /home/git}],", client: "git ls-remote $url", wantReached: both},
		{
			name: "anchor", container: fmt.Sprintf(mountsOwn, "/usr/local/share/ca-certificates/own.crt", "own"),
			client: "update-ca-certificates; " + curl, wantReached: both,
		},
		{name: "beside", container: fmt.Sprintf(mountsOwn, "/etc/ssl/certs/own.pem", "own"), client: "client $address", wantReached: both},
		{name: "own-bundle", container: "env: [{name: CURL_CA_BUNDLE, value: /srv/both.pem}],", client: curl, wantReached: both},
		{
			name: "opted-out", annotations: "{trustbundle.github.io/without-env: CURL_CA_BUNDLE}", client: curl, wantReached: both,
			container: "env: [{name: CURL_CA_BUNDLE, value: /srv/own-ca.pem}],",
		},
	}
	ns.Write("own.pem", own.PEM())
	ns.Write("ca.pem", private.PEM())
	ns.kubectl("create", "configmap", "keys", "--from-file=own=own.pem")
	ns.kubectl("create", "configmap", "options", "--from-literal=JAVA_OPTS="+ownStore)
	podFor := func(name, container, annotations, script string) string {
		spec := fmt.Sprintf(`{terminationGracePeriodSeconds: 0, volumes: [{name: keys, configMap: {name: keys}}],
			containers: [{%s name: app, image: 'registry.example/debian:1', command: [sh, -c, %q]}]}`, container, script)
		return strings.Replace(podOf(name, spec), "labels:", "annotations: "+cmp.Or(annotations, "{}")+", labels:", 1)
	}
	var manifests strings.Builder
	for _, test := range tests {
		var script strings.Builder
		for _, server := range []string{"own", "private"} {
			fmt.Fprintf(&script, "address=%s; url=https://$address/; { %s; } >/dev/null 2>&1 && echo %s; ", servers[server], test.client, server)
		}
		manifests.WriteString(podFor(test.name, test.container, test.annotations, script.String()+"echo end"+stay))
	}
	flags := append(usualFlags("ca.pem"), "--distrust=own.pem")
	ns.apply(ns.Inject(manifests.String(), flags...))
	job := podFor("job", "envFrom: [{configMapRef: {name: options}}],", "", "true")
	_, spec, _ := strings.Cut(job, "spec: {")
	ns.apply(ns.Inject("{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {restartPolicy: Never, "+spec+"}}}", flags...))

	for _, test := range tests {
		if reached := words(strings.TrimSuffix(ns.await("end", "logs", test.name), "end\n")); reached != test.wantReached {
			ns.Errorf("%s reaches the servers %q, want %q", test.name, reached, test.wantReached)
		}
		state := judge.Partial
		if test.wantReached == onlyNext {
			state = judge.Current
		}
		ns.awaitStates(map[string]judge.State{test.name: state}, "--ca=ca.pem", "--distrust=own.pem")
	}
	audit := []string{"trustctl", "audit", "-n", ns.name, "--ca=ca.pem"}
	ns.AwaitOutput(`Job/job +0 +partial.*\n.*in its last run`, audit...)
	ns.Contains(ns.Run(append(audit, "--distrust=own.pem", "--strict", "-l", "app=plain")...), "/srv/own-ca.pem, which nothing names", "was taken out of")
	ns.Fails("1 stale", append(audit, fmt.Sprintf("--distrust=%x", sha256.Sum256(nil)), "-l", "app=plain")...)
	ns.Contains(ns.Run(append(audit, "-l", "app in (opted-out,anchor)")...), "opt-out: without-env CURL_CA_BUNDLE", "2 current")
}

func TestAPodTrustsTheCAsOfSeveralOwners(t *testing.T) {
	sh := onNode(t)
	proxy, internal, team, next := testca.Root("Proxy"), testca.Root("Internal"), testca.Root("Team"), testca.Root("Next")
	for name, ca := range map[string]*testca.Cert{"proxy": proxy, "internal": internal, "team": team, "next": next} {
		sh.Write(name+".pem", ca.PEM())
	}
	reachAll := "client " + serverFor(t, proxy) + " && client " + serverFor(t, internal) + " && client " + serverFor(t, team) + " && echo all"
	sources := []string{"--ca=proxy.pem", "--from-secret=tls", "--from-configmap=team"}
	wired := func(ns namespace, name, script string, flags ...string) {
		two := strings.Replace(podSpec(script+stay, ""), "containers: [", "containers: ["+container("first", "true"+stay)+", ", 1)
		ns.apply(ns.Inject(deploymentOf(name, two), slices.Concat(sources, flags, []string{"--image=" + installerImage})...))
	}
	ns := newNamespace(sh, "owners", optIn)
	ns.kubectl("create", "configmap", "team", "--from-file=ca.crt=team.pem")
	usePolicy(ns, append(sources, "--expected-fingerprint="+pinOf(internal.PEM()+team.PEM()))...)
	cas := []string{"-n", ns.name, "--ca=proxy.pem", "--ca=internal.pem", "--ca=team.pem"}
	ns.Fails(`Secret "tls" was not seen`, append([]string{"trustctl", "preview"}, cas...)...)

	ns.kubectl("create", "secret", "generic", "tls", "--from-file=ca.crt=internal.pem")
	ns.apply(deploymentOf("admitted", podSpec(reachAll+stay, "")))
	wired(ns, "image-volume", reachAll, "--image-volume", "--unpinned")
	wired(ns, "watching", reachAll+"; until client "+serverFor(t, next)+" 2>/dev/null; do sleep 0.5; done; echo next", "--watch", "--unpinned")
	for _, name := range []string{"admitted", "image-volume", "watching"} {
		ns.awaitLog("all", "deployment/"+name)
	}
	ns.Run(append([]string{"trustctl", "audit", "--wait=1m"}, cas...)...)
	ns.Run(append([]string{"trustctl", "preview", "-l", "app=admitted"}, cas...)...)

	ns.apply(ns.kubectl("create", "configmap", "team", "--from-file=ca.crt=next.pem", "--dry-run=client", "--output=json"))
	ns.kubectl("annotate", "pods", "--all", "changed=yes")
	ns.awaitLog("next", "deployment/watching")
	ns.apply(podOf("refused", podSpec("true"+stay, "")))
	ns.await("mismatch.*configMap:team:ca.crt has "+pinOf(next.PEM()), "logs", "refused", "--container=nvcf-trust-for-app")
}

func TestACopyForDebuggingStarts(t *testing.T) {
	for name, use := range map[string]func(namespace, ...string){"policy": usePolicy, "webhook": useWebhook} {
		t.Run(name, func(t *testing.T) {
			ns, ca := newNamespace(onNode(t), name, optIn), testca.Root("Corp")
			use(ns, "--ca="+ns.Write("ca.pem", ca.PEM()))
			ns.apply(podOf("p", podSpec("client "+serverFor(t, ca)+stay, "")))
			copies := map[string]string{
				"whole": "--keep-init-containers", "bare": "--keep-init-containers=false", "annotated": "--keep-init-containers=false --keep-annotations",
			}
			for copied, flags := range copies {
				ns.kubectl(strings.Fields("debug p --profile=restricted --image=" + appImage + " --copy-to=" + copied + " " + flags)...)
			}
			for copied := range copies {
				ns.awaitLog("connected", copied)
			}
			ns.Run("trustctl", "audit", "-n", ns.name, "--ca=ca.pem", "--wait=1m")
		})
	}
}

package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// javaClient gets a URL, and requires the system properties that follow it to be set.
const javaClient = `class Get { public static void main(String[] a) throws Exception {
	new java.net.URL(a[0]).openStream();
	for (int i = 1; i < a.length; i++) java.util.Objects.requireNonNull(System.getProperty(a[i]));
} }`

// clients returns shell commands that succeed if they trust host:$PORT.
func clients(host string) map[string]string {
	url := "https://" + host + ":$PORT/"
	return map[string]string{
		"curl":       "curl -sS " + url,
		"wget":       "wget -O- " + url,
		"git":        "git ls-remote " + url,
		"openssl":    "openssl s_client -verify_return_error -4 -verify_hostname " + host + " -connect " + host + ":$PORT",
		"gnutls-cli": "gnutls-cli -p $PORT " + host,
		"urllib":     `/usr/bin/python3 -c "import urllib.request as u; u.urlopen('` + url + `')"`,
		"requests":   `/usr/bin/python3 -c "import requests; requests.get('` + url + `')"`,
		"ruby":       `ruby -rnet/http -e "Net::HTTP.get(URI('` + url + `'))"`,
		"node":       `node -e "require('https').get('` + url + `', {family: 4}, () => process.exit())"`,
		"java":       "java -cp . Get " + url,
		"go":         "client " + host + ":$PORT",
		"rustls":     `DENO_DIR=$HOME/deno DENO_NO_UPDATE_CHECK=1 DENO_TLS_CA_STORE=system deno eval "await fetch('` + url + `')"`,
	}
}

// wiredEnv returns the variables that "trustctl inject --store" gives a container.
func wiredEnv(ca string) (env []string) {
	injector := must(inject.New(inject.Config{Bundle: bundleOf(ca), Image: "installer", Store: true}))
	var pod corev1.Pod
	must(0, json.Unmarshal(must(injector.Apply([]byte(`{"spec":{"containers":[{"name":"llm-worker"}]}}`))), &pod))
	for _, v := range pod.Spec.Containers[0].Env {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func TestClientMatrix(t *testing.T) {
	sh := newShell(t)
	router, system := testca.Root("Router"), testca.Root("System")
	sh.Write("router.pem", router.PEM())
	sh.Write("system.pem", system.PEM())
	sh.Run("javac", sh.Write("Get.java", javaClient))
	install := []string{installer, "--quiet", "--system-bundle=system.pem", "--trust-bundle=router.pem"}
	sh.Run(append(install, "--output-dir=store")...)
	sh.Run(installer, "--system-bundle=", "--trust-bundle=system.pem", "--output-dir=image")
	over := func(dir string, rest ...string) []string {
		return append([]string{"bwrap", "--dev-bind", "/", "/", "--ro-bind", dir, "/etc/ssl/certs"}, rest...)
	}
	ports := map[string]string{}
	for name, ca := range map[string]*testca.Cert{"router": router, "system": system, "stranger": testca.Root("Stranger")} {
		ports[name] = portOf(ca.Leaf().Serve(t))
	}
	distrust := regexp.MustCompile(`(?i)verif|issuer|unknown authority|certification path`)

	for name, setup := range map[string]struct {
		prefix     []string
		servers    string
		exceptions string // the clients that do not trust the router
	}{
		"nothing":           {over("image"), "router", "all"},
		"store mounted":     {over("store", append([]string{"env"}, wiredEnv(router.PEM())...)...), "router system stranger", ""},
		"entrypoint store":  {over("image", append(install, "--output-dir=a store", "--")...), "router system stranger", "wget gnutls-cli"},
		"entrypoint bundle": {over("image", append(install, "--output-bundle=ca.crt", "--")...), "router system stranger", "wget gnutls-cli java"},
	} {
		for client, command := range clients("localhost") {
			t.Run(name+"/"+client, func(t *testing.T) {
				t.Parallel()
				excepted := setup.exceptions == "all" || slices.Contains(strings.Fields(setup.exceptions), client)
				for server := range strings.FieldsSeq(setup.servers) {
					r := sh.In(t).With("PORT="+ports[server], "HOME="+sh.Dir).Try(slices.Concat(setup.prefix,
						[]string{"sh", "-c", command})...)
					want, output := server == "system" || server == "router" && !excepted, r.Stdout+r.Stderr
					if (r.Code == 0) != want || !want && !distrust.MatchString(output) {
						t.Errorf("%s: exit %d, want trust: %v\n%s", server, r.Code, want, output)
					}
					if client == "rustls" && !want {
						sh.In(t).Contains(output, "UnknownIssuer")
					}
				}
			})
		}
	}
}

func TestCurlByBundleAndByHashNames(t *testing.T) {
	sh, ca := newShell(t), testca.Root("Router")
	url := "https://" + ca.Leaf().Serve(t)
	sh.Write("router-ca.pem", ca.PEM())
	sh.Write("empty/ca.pem", testca.Root("Other").PEM())
	// These only read the machine's own roots, as a user's first run does.
	sh.Run(installer, "--trust-bundle", "router-ca.pem", "--output-bundle", "out/ca-certificates.crt",
		"--expected-fingerprint", pinOf(ca.PEM()))
	sh.Run(installer, "--trust-bundle", "router-ca.pem", "--output-dir", "store")
	sh.Run("curl", "-sS", "--cacert", "out/ca-certificates.crt", "--capath", "empty", url)
	sh.Run("curl", "-sS", "--cacert", "empty/ca.pem", "--capath", "store", url)
	sh.Fails("issuer", "curl", "-sS", "--cacert", "empty/ca.pem", "--capath", "empty", url)
}

func TestAJVMWithAStoreOfItsOwnStillWorks(t *testing.T) {
	sh, ca := newShell(t), testca.Root("Corp")
	sh.Run("keytool", "-importcert", "-noprompt", "-file", sh.Write("ca.pem", ca.PEM()), "-keystore", "own.p12",
		"-storepass", "their-own")
	sh.Run("javac", sh.Write("Get.java", javaClient))
	sh.With("JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=own.p12 -Djavax.net.ssl.trustStorePassword=their-own -Djavax.net.ssl.trustStoreType=PKCS12").
		Run(installer, "--system-bundle=", "--trust-bundle=ca.pem", "--output-dir=store", "--", "java", "-cp", ".",
			"Get", "https://"+ca.Leaf().Serve(t))
}

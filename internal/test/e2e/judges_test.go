package e2e

import (
	"net"
	"strings"
)

// A trial is a bundle file, and the port of a server for localhost.
type trial struct{ bundle, port string }

func portOf(addr string) string { return must2(net.SplitHostPort(addr)) }

func must2(_, second string, err error) string { return must(second, err) }

// Each program prints one line for each trial: "ok", or why not.
const (
	javaJudge = `import java.io.*; import java.security.*; import java.security.cert.*; import javax.net.ssl.*;
class Judge {
  public static void main(String[] args) throws Exception {
    for (int i = 0; i < args.length; i += 2) {
      try {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        for (var c : CertificateFactory.getInstance("X.509").generateCertificates(new FileInputStream(args[i]))) store.setCertificateEntry("c" + store.size(), c);
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        var context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        try (var socket = (SSLSocket) context.getSocketFactory().createSocket("localhost", Integer.parseInt(args[i + 1]))) {
          var parameters = socket.getSSLParameters();
          parameters.setEndpointIdentificationAlgorithm("HTTPS");
          socket.setSSLParameters(parameters);
          socket.startHandshake();
        }
        System.out.println("ok");
      } catch (Exception e) { System.out.println(e.toString().replaceAll("\\s+", " ")); }
    }
  }
}`
	rustlsJudge = `for (let i = 0; i < Deno.args.length; i += 2) {
  try {
    const tcp = await Deno.connect({hostname: "127.0.0.1", port: Number(Deno.args[i + 1])});
    const tls = await Deno.startTls(tcp, {hostname: "localhost", caCerts: [Deno.readTextFileSync(Deno.args[i])]});
    await tls.handshake();
    tls.close();
    console.log("ok");
  } catch (e) { console.log(String(e).replaceAll("\n", " ")); }
}`
)

// askClient returns a real client's verdict on each trial: "ok", or why not.
// The rules are about each client's defaults, so none reads this machine's settings.
func askClient(sh shell, client string, trials []trial) (verdicts []string) {
	sh.Helper()
	sh = sh.With("OPENSSL_CONF=/dev/null", "GNUTLS_SYSTEM_PRIORITY_FILE=/dev/null")
	var args []string
	for _, t := range trials {
		args = append(args, t.bundle, t.port)
	}
	lines := func(command ...string) []string {
		output := sh.With("DENO_DIR="+sh.Path("deno"), "DENO_NO_UPDATE_CHECK=1").Run(append(command, args...)...)
		return strings.Split(strings.TrimSpace(output), "\n")
	}
	switch client {
	case "java":
		return lines(tool("jdk/bin/java"), sh.Write("Judge.java", javaJudge))
	case "rustls":
		return lines("deno", "run", "--allow-net", "--allow-read", sh.Write("judge.js", rustlsJudge))
	}
	for _, t := range trials {
		command := []string{
			"openssl", "s_client", "-brief", "-verify_return_error", "-verify_hostname", "localhost", "-no-CApath",
			"-no-CAstore", "-CAfile", t.bundle, "-connect", "127.0.0.1:" + t.port,
		}
		switch client {
		case "strict-openssl":
			command = append(command, "-x509_strict")
		case "gnutls":
			command = []string{"gnutls-cli", "--x509cafile", t.bundle, "--verify-hostname=localhost", "-p", t.port, "127.0.0.1"}
		}
		verdict := "ok"
		if r := sh.Try(command...); r.Code != 0 {
			_, status, _ := strings.Cut(r.Stdout, "- Status:")
			verdict = words(status + r.Stderr)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

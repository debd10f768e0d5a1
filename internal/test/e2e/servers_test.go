package e2e

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/test/testca"
)

// startServer runs a script that listens on $PORT, and returns that port.
func startServer(sh shell, script string) string {
	sh.Helper()
	dialer := new(net.Dialer)
	listener := must(new(net.ListenConfig).Listen(sh.Context(), "tcp", "127.0.0.1:0"))
	sh.Check(listener.Close())
	addr := listener.Addr().String()
	sh.With("PORT="+portOf(addr)).Start(portOf(addr)+".log", "sh", "-ec", script)
	sh.Cleanup(func() {
		if sh.Failed() {
			sh.Logf("%.400s", sh.Read(portOf(addr)+".log"))
		}
	})
	testca.Eventually(sh, script, func() bool {
		conn, err := dialer.DialContext(sh.Context(), "tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return portOf(addr)
}

// shellForServers has ca.pem, and NAME.crt and NAME.key for the leaves rsa and negative.
func shellForServers(t *testing.T) shell {
	sh, ca := newShell(t), testca.Root("Corp")
	sh.Write("ca.pem", ca.PEM())
	anyUse := func(c *x509.Certificate) { c.KeyUsage |= x509.KeyUsageKeyEncipherment }
	for name, leaf := range map[string]*testca.Cert{"rsa": ca.LeafWithKey(testca.NewRSAKey(2048), anyUse), "negative": ca.LeafWithNegativeSerial()} {
		sh.Write(name+".crt", leaf.PEM())
		sh.Write(name+".key", leaf.KeyPEM())
	}
	return sh
}

func runProbe(sh shell, args ...string) (result probe.Result) {
	sh.Helper()
	r := sh.Try(append([]string{"trustctl", "probe", "--json", "--bundle=ca.pem"}, args...)...)
	sh.Check(json.Unmarshal([]byte(r.Stdout), &result))
	return result
}

func TestProbeForeseesEachClientsHandshake(t *testing.T) {
	t.Parallel()
	sh := shellForServers(t)
	sh.Run("openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "dh_rfc5114:1", "-out", "dh1024.pem")
	openssl := func(leaf, options string) string {
		return fmt.Sprintf("exec openssl s_server -www -accept $PORT -cert %s.crt -key %[1]s.key %s", leaf, options)
	}
	old := func(version, suites string) string { return openssl("rsa", version+" -cipher "+suites+":@SECLEVEL=0") }
	gnutls := func(priority string) string {
		return "exec gnutls-serv --disable-client-cert --port $PORT --x509certfile rsa.crt --x509keyfile rsa.key --priority NORMAL:" + priority
	}
	servers := []string{
		old("-tls1", "ALL"),
		old("-tls1_1", "ALL"),
		old("-tls1", "AES128-SHA"),
		old("-tls1_2", "AES128-GCM-SHA256"),
		old("-tls1_2", "AES256-SHA256"),
		old("-tls1_2", "ECDHE-RSA-AES128-SHA"),
		old("-tls1_2", "ECDHE-RSA-AES256-SHA384"),
		old("-tls1_2", "ECDHE-RSA-CHACHA20-POLY1305"),
		old("-tls1_2", "DHE-RSA-AES128-GCM-SHA256"),
		old("-tls1_2", "DHE-RSA-AES128-CCM"),
		old("-tls1_2", "CAMELLIA128-SHA"),
		old("-tls1_2 -dhparam dh1024.pem", "DHE-RSA-AES128-GCM-SHA256"),
		old("-tls1_2 -groups P-521", "ECDHE-RSA-AES128-GCM-SHA256"),
		old("-tls1_2 -sigalgs RSA+SHA1", "ECDHE-RSA-AES128-GCM-SHA256"),
		openssl("negative", "-tls1_2"),
		openssl("negative", "-tls1_3"),
		openssl("negative", "-tls1_3 -ciphersuites TLS_CHACHA20_POLY1305_SHA256"),
		openssl("negative", "-tls1_3 -ciphersuites TLS_AES_256_GCM_SHA384 -groups P-384"),
		openssl("rsa", "-tls1_2 -verify 1"),
		openssl("rsa", "-tls1_3 -verify 1"),
		gnutls("-VERS-TLS1.3:%DISABLE_SAFE_RENEGOTIATION"),
		gnutls("%DISABLE_SAFE_RENEGOTIATION"),
		gnutls("-VERS-TLS1.3:%NO_SESSION_HASH"),
		gnutls("-VERS-TLS1.3:-KX-ALL:+RSA"),
		gnutls("-VERS-ALL:+VERS-TLS1.0"),
		gnutls("-VERS-TLS1.3:-CIPHER-ALL:+3DES-CBC"),
	}
	var trials []trial
	foreseen := map[string][]probe.Verdict{}
	for _, script := range servers {
		port := startServer(sh, script)
		trials = append(trials, trial{sh.Path("ca.pem"), port})
		result := runProbe(sh, "localhost:"+port)
		if len(result.Chain) != 2 || result.AsksForClientCertificate != strings.Contains(script, "-verify") {
			t.Fatalf("%s: %+v: %+v", script, result, result.Problem)
		}
		for _, v := range result.Clients {
			foreseen[string(v.Client)] = append(foreseen[string(v.Client)], v)
		}
	}
	for client, ours := range foreseen {
		for i, theirs := range askClient(sh, client, trials) {
			if ours[i].Accepts != (theirs == "ok") {
				t.Errorf("%s, %s: we say %q, and it says %q", servers[i], client, ours[i].Reasons, theirs)
			}
		}
	}
}

func TestProbeOfRealDatabasesAndDirectories(t *testing.T) {
	const asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "
	servers := tool("servers")
	tests := []struct{ scheme, setUp, script string }{
		{
			scheme: "postgres",
			setUp:  "chown -R 65534 .; chmod 600 rsa.key; " + asNobody + "initdb --no-sync -D data",
			script: "exec " + asNobody + "postgres -D data -p $PORT -k '' -c ssl=on -c ssl_cert_file=../rsa.crt -c ssl_key_file=../rsa.key",
		},
		{
			scheme: "mysql",
			setUp:  "mkdir data",
			script: "exec mariadbd --no-defaults --user=root --datadir=$PWD/data --socket=$PWD/socket --port=$PORT --skip-grant-tables " +
				"--skip-innodb --default-storage-engine=MyISAM --ssl-cert=$PWD/rsa.crt --ssl-key=$PWD/rsa.key",
		},
		{
			scheme: "ldap",
			setUp:  `printf 'TLSCertificateFile rsa.crt\nTLSCertificateKeyFile rsa.key\n' >slapd.conf`,
			script: "exec slapd -d 0 -f slapd.conf -h ldap://127.0.0.1:$PORT",
		},
		{
			scheme: "smtp",
			setUp:  "true",
			script: "exec /usr/bin/python3 -m aiosmtpd -n -l 127.0.0.1:$PORT --tlscert rsa.crt --tlskey rsa.key",
		},
	}
	for _, test := range tests {
		t.Run(test.scheme, func(t *testing.T) {
			t.Parallel()
			postgres := must(filepath.Glob(servers + "/usr/lib/postgresql/*/bin"))[0]
			libraries := must(filepath.Glob(servers + "/usr/lib/*-linux-gnu"))[0]
			sh := shellForServers(t).With("PATH="+postgres+":"+servers+"/usr/sbin:"+os.Getenv("PATH"),
				"LD_LIBRARY_PATH="+libraries)
			sh.Run("sh", "-ec", test.setUp)
			addr := "localhost:" + startServer(sh, test.script)
			for _, args := range [][]string{{test.scheme + "://user:secret@" + addr + "/db"}, {addr, "--starttls=" + test.scheme}} {
				if result := runProbe(sh, args...); !result.Verified {
					t.Errorf("%q: %+v", args, result.Problem)
				}
			}
			sh.Fails("--starttls", "trustctl", "probe", "--bundle=ca.pem", "--timeout=2s", addr)
		})
	}
}

package imagetrust_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

const storeOption = "-Djavax.net.ssl.trustStore="

// variableIn returns what a report says of a variable, which may be nothing.
func variableIn(report trustbundle.Report, name string) trustbundle.Variable {
	i := slices.IndexFunc(report.Variables, func(v trustbundle.Variable) bool { return v.Name == name })
	if i < 0 {
		return trustbundle.Variable{}
	}
	return report.Variables[i]
}

func TestWhichVariablesAnImageStillNeeds(t *testing.T) {
	const ourBundle = "/etc/trustbundle/ca-certificates.crt"
	root, corp, own := testca.Root("Root"), testca.Root("Corp"), testca.Root("Own")
	tests := []struct {
		name, variable string
		// preset is the variable's own value, unless it names another variable.
		preset string
		// unreachable is a store that is replaced with binary data.
		unreachable string

		wantValue                  string
		wantReplaces, wantObstacle bool
	}{
		{name: "uv needs this one, though the system's bundle was reached", variable: "SSL_CERT_FILE", wantValue: "/etc/trustbundle/env/SSL_CERT_FILE"},
		{name: "curl needs none", variable: "CURL_CA_BUNDLE"},
		{name: "even if a bundle was not reached, since it reads SSL_CERT_FILE", variable: "CURL_CA_BUNDLE", unreachable: "/etc/ssl/cert.pem"},
		{name: "git needs none", variable: "GIT_CONFIG_SYSTEM"},
		{
			name: "unless one of the bundles was not reached", variable: "GIT_CONFIG_SYSTEM",
			unreachable: "/etc/ssl/cert.pem", wantValue: "/etc/trustbundle/env/GIT_CONFIG_SYSTEM",
		},
		{name: "Node always needs one", variable: "NODE_EXTRA_CA_CERTS", wantValue: "/etc/trustbundle/env/NODE_EXTRA_CA_CERTS"},
		{name: "it holds PEM text", variable: "NODE_EXTRA_CA_CERTS", preset: "NODE_EXTRA_CA_CERTS=" + own.PEM()},
		{name: "every certifi was reached", variable: "REQUESTS_CA_BUNDLE"},
		{
			name: "a certifi was not", variable: "REQUESTS_CA_BUNDLE",
			unreachable: "/usr/local/lib/python3.12/site-packages/certifi/cacert.pem", wantValue: ourBundle,
		},
		{
			name:        "the distribution's certifi leads to a bundle that was not",
			variable:    "REQUESTS_CA_BUNDLE",
			unreachable: "/etc/ssl/cert.pem",
			wantValue:   ourBundle,
		},
		{name: "the hash directory was reached", variable: "SSL_CERT_DIR"},
		{name: "the JDK's keystore was reached", variable: "JAVA_TOOL_OPTIONS"},
		{name: "it is only set where it was preset", variable: "AWS_CA_BUNDLE"},

		{name: "it names a store that was reached", variable: "AWS_CA_BUNDLE", preset: "/etc/ssl/certs/ca-certificates.crt"},
		{name: "it names our own store", variable: "AWS_CA_BUNDLE", preset: ourBundle},
		{name: "it names a bundle that has the CA", variable: "AWS_CA_BUNDLE", preset: "/srv/both.pem"},
		{
			name: "it names a bundle that lacks the CA", variable: "AWS_CA_BUNDLE", preset: "/srv/own.pem",
			wantValue: "/etc/trustbundle/env/AWS_CA_BUNDLE", wantReplaces: true,
		},
		{name: "it names no file", variable: "AWS_CA_BUNDLE", preset: "/srv/missing.pem", wantObstacle: true},
		{name: "it names other text", variable: "AWS_CA_BUNDLE", preset: "/srv/notes.txt", wantObstacle: true},
		{name: "the one that it would outrank is preset", variable: "NIX_SSL_CERT_FILE", preset: "SSL_CERT_FILE=/srv/own.pem"},

		{
			name:     "Java is given a store that was reached",
			variable: "JAVA_TOOL_OPTIONS",
			preset:   "_JAVA_OPTIONS=" + storeOption + "/etc/ssl/certs/java/cacerts",
		},
		{
			name:         "Java is given another",
			variable:     "JAVA_TOOL_OPTIONS",
			preset:       "_JAVA_OPTIONS=" + storeOption + "/srv/own.p12",
			wantObstacle: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if !strings.Contains(test.preset, "=") {
				test.preset = test.variable + "=" + test.preset
			}
			img := newImage(t, test.preset, "JAVA_HOME=/usr/lib/jvm/java-17-openjdk-amd64", "VIRTUAL_ENV=/usr/local").beforeACommand()
			img.Debian(root)
			img.Write("/srv/own.pem", own.PEM(), 0o644)
			img.Write("/srv/both.pem", own.PEM()+corp.PEM(), 0o644)
			img.Write("/srv/notes.txt", "no certificate", 0o644)
			if test.unreachable != "" {
				img.Write(test.unreachable, "\x00", 0o644)
			}

			report := img.add(corp)
			got := variableIn(report, test.variable)
			if value := strings.TrimPrefix(got.Value, img.Dir); value != test.wantValue || got.Replaces != test.wantReplaces {
				t.Errorf("got %+v", got)
			}
			isWarned := slices.Contains(codesOf(report.Warnings), trustbundle.WarnVariableKept)
			if (got.GaveWay != "") != test.wantObstacle || isWarned != test.wantObstacle {
				t.Errorf("its obstacle is %q, and the warnings are %q", got.GaveWay, report.Warnings)
			}
		})
	}
}

func TestVariablesThatKeepTheirClientsFromTheCAsInAnOverlay(t *testing.T) {
	tests := []struct {
		name, preset string
		want         []string
	}{
		{name: "none is preset"},
		{name: "one that we do not set names a slot", preset: "AWS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt"},
		{name: "one that we do not set names other roots", preset: "AWS_CA_BUNDLE=/srv/own.pem", want: []string{"AWS_CA_BUNDLE"}},
		{name: "one that we set names other roots", preset: "DENO_CERT=/srv/own.pem"},
		{name: "one that we set names no file", preset: "DENO_CERT=/srv/missing.pem", want: []string{"DENO_CERT"}},
		{name: "a list of directories has a slot", preset: "SSL_CERT_DIR=/srv:/etc/ssl/certs"},
		{name: "a list of directories has none", preset: "SSL_CERT_DIR=/srv", want: []string{"SSL_CERT_DIR"}},
		{name: "Java has options, and no store among them", preset: "JAVA_TOOL_OPTIONS=-Xmx1g -Dname=a\u00a0" + storeOption + "/b"},
		{name: "Java is given a store of its own", preset: "JDK_JAVA_OPTIONS=" + storeOption + "/srv/own.p12", want: []string{"JDK_JAVA_OPTIONS"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, _ := newImage(t, test.preset).withOverlay(trustbundle.Overlay{})
			img.Debian(testca.Root("Root"))
			img.Write("/srv/own.pem", testca.Root("Own").PEM(), 0o644)

			var got []string
			for _, v := range img.add(testca.Root("Corp")).Variables {
				if v.GaveWay != "" {
					got = append(got, v.Name)
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("%q have an obstacle, want %q", got, test.want)
			}
		})
	}
}

func TestTheFileOfAVariable(t *testing.T) {
	root, corp, own := testca.Root("Root"), testca.Root("Corp"), testca.Root("Own")
	tests := []struct {
		name, variable string
		environ        []string
		mounted        []string
		// It is a link to wantLink, or has exactly wantText, or has the certificates wantCAs.
		wantLink, wantText string
		wantCAs            []*testca.Cert
		wantObstacle       bool
	}{
		{name: "unset", variable: "SSL_CERT_FILE", wantCAs: []*testca.Cert{root, corp}},
		{
			name:     "a bundle",
			variable: "SSL_CERT_FILE",
			environ:  []string{"SSL_CERT_FILE=/srv/own.pem"},
			wantCAs:  []*testca.Cert{own, corp},
		},
		{
			name:     "the one that it outranks",
			variable: "CURL_CA_BUNDLE",
			environ:  []string{"SSL_CERT_FILE=/srv/own.pem"},
			wantCAs:  []*testca.Cert{own, corp},
		},
		{
			name:     "a certifi of the image's own",
			variable: "REQUESTS_CA_BUNDLE",
			environ:  []string{"VIRTUAL_ENV=/env"},
			wantCAs:  []*testca.Cert{own, root, corp},
		},
		{
			name:     "that certifi is not OpenSSL's",
			variable: "SSL_CERT_FILE",
			environ:  []string{"VIRTUAL_ENV=/env"},
			wantCAs:  []*testca.Cert{root, corp},
		},
		{name: "only pip's certifi and the distribution's", variable: "REQUESTS_CA_BUNDLE", wantCAs: []*testca.Cert{root, corp}},
		{
			name:     "its own value, and not the one that it outranks",
			variable: "CURL_CA_BUNDLE",
			environ:  []string{"CURL_CA_BUNDLE=/srv/own.pem"},
			wantCAs:  []*testca.Cert{own, corp},
		},
		{
			name:     "a slot",
			variable: "SSL_CERT_FILE",
			environ:  []string{"SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"},
			wantLink: "../../../etc/ssl/certs/ca-certificates.crt",
		},
		{
			name:         "a server's certificate",
			variable:     "SSL_CERT_FILE",
			environ:      []string{"SSL_CERT_FILE=/srv/leaf.pem"},
			wantLink:     "/srv/leaf.pem",
			wantObstacle: true,
		},
		{
			name:         "a file with a key",
			variable:     "SSL_CERT_FILE",
			environ:      []string{"SSL_CERT_FILE=/srv/key.pem"},
			wantLink:     "/srv/key.pem",
			wantObstacle: true,
		},
		{
			name:     "a file that a volume will hide",
			variable: "SSL_CERT_FILE",
			environ:  []string{"SSL_CERT_FILE=/srv/own.pem"},
			mounted:  []string{"/srv"},
			wantLink: "/srv/own.pem", wantObstacle: true,
		},
		{
			name:     "the container mounts a bundle of its own over the system's",
			variable: "SSL_CERT_FILE",
			environ:  []string{"VIRTUAL_ENV=/env"},
			mounted:  []string{"/etc/ssl/certs/ca-certificates.crt"},
			wantLink: "../../../etc/ssl/certs/ca-certificates.crt",
		},
		{
			name:     "NVCF's worker gets the CAs in spite of such a mount",
			variable: "STARGATE_TLS_CERT_PATH",
			mounted:  []string{"/etc/ssl/certs"},
			wantCAs:  []*testca.Cert{root, corp},
		},
		{name: "Node gains the private CAs alone", variable: "NODE_EXTRA_CA_CERTS", wantCAs: []*testca.Cert{corp}},
		{name: "PEM text", variable: "DENO_CERT", environ: []string{"DENO_CERT=" + own.PEM()}, wantCAs: []*testca.Cert{own, corp}},
		{name: "other text", variable: "DENO_CERT", environ: []string{"DENO_CERT=" + own.KeyPEM()}, wantText: own.KeyPEM(), wantObstacle: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, overlay := newImage(t, test.environ...).withOverlay(trustbundle.Overlay{Mounted: test.mounted, WithEnv: []string{test.variable}})
			img.Debian(root)
			img.Write("/srv/own.pem", own.PEM(), 0o644)
			img.Write("/srv/leaf.pem", own.Leaf().PEM(), 0o644)
			img.Write("/srv/key.pem", own.PEM()+own.KeyPEM(), 0o600)
			img.Write("/jdk/lib/security/cacerts", testimage.Cacerts(own), 0o644)
			img.Write("/env/lib/python3.12/site-packages/certifi/cacert.pem", own.PEM(), 0o644)
			img.Write("/usr/lib/python3/dist-packages/certifi/cacert.pem", own.PEM(), 0o644)
			img.Write("/usr/local/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem", own.PEM(), 0o644)

			variable := variableIn(img.add(corp), test.variable)
			if (variable.GaveWay != "") != test.wantObstacle {
				t.Errorf("its obstacle is %q", variable.GaveWay)
			}
			file := "/etc/trustbundle/env/" + test.variable
			if test.wantLink != "" {
				if target, _ := os.Readlink(overlay.Path(file)); target != test.wantLink {
					t.Errorf("it is a link to %q", target)
				}
				return
			}
			text := overlay.Read(file)
			got, _ := trustbundle.Parse([]byte(text))
			hasWrongText := test.wantText != "" && text != test.wantText
			hasWrongCAs := test.wantCAs != nil && !got.Equal(bundleOf(t, test.wantCAs...))
			if hasWrongText || hasWrongCAs {
				t.Errorf("it holds\n%s", text)
			}
		})
	}
}

func TestAVariableThatNamesOurFileStaysCurrent(t *testing.T) {
	root, own, old, next := testca.Root("Root"), testca.Root("Own"), testca.Root("Old"), testca.Root("Next")
	img := newImage(t, "NODE_EXTRA_CA_CERTS=/srv/own.pem")
	img.Alpine(root)
	img.Write("/srv/own.pem", own.PEM(), 0o644)
	img.add(old)

	// The Dockerfile has the ENV lines from here on.
	img.opts.Environ = []string{"NODE_EXTRA_CA_CERTS=/etc/trustbundle/env/NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE=/etc/trustbundle/env/SSL_CERT_FILE"}
	img.add(next)
	for name, want := range map[string][]*testca.Cert{"NODE_EXTRA_CA_CERTS": {own, next}, "SSL_CERT_FILE": {root, next}} {
		if got, _ := trustbundle.Parse([]byte(img.Read("/etc/trustbundle/env/" + name))); !got.Equal(bundleOf(t, want...)) {
			t.Errorf("%s has %d certificates, or the wrong ones", name, got.Len())
		}
	}
}

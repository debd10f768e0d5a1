package trustbundle_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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

		wantValue                 string
		wantReplaces, wantGaveWay bool
	}{
		{name: "the system's bundle was reached", variable: "SSL_CERT_FILE"},
		{name: "one of its bundles was not", variable: "SSL_CERT_FILE", unreachable: "/etc/ssl/cert.pem", wantValue: ourBundle},
		{name: "a client has its roots built in", variable: "NODE_EXTRA_CA_CERTS", wantValue: ourBundle},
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
		{name: "it names no file", variable: "AWS_CA_BUNDLE", preset: "/srv/missing.pem", wantGaveWay: true},
		{name: "it names other text", variable: "AWS_CA_BUNDLE", preset: "/srv/notes.txt", wantGaveWay: true},
		{name: "the one that it would outrank is preset", variable: "NIX_SSL_CERT_FILE", preset: "SSL_CERT_FILE=/srv/own.pem"},

		{
			name:     "Java is given a store that was reached",
			variable: "JAVA_TOOL_OPTIONS",
			preset:   "_JAVA_OPTIONS=" + storeOption + "/etc/ssl/certs/java/cacerts",
		},
		{
			name:        "Java is given another",
			variable:    "JAVA_TOOL_OPTIONS",
			preset:      "_JAVA_OPTIONS=" + storeOption + "/srv/own.p12",
			wantGaveWay: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if !strings.Contains(test.preset, "=") {
				test.preset = test.variable + "=" + test.preset
			}
			img := newImage(t, test.preset, "JAVA_HOME=/usr/lib/jvm/java-17-openjdk-amd64")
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
			if (got.GaveWay != "") != test.wantGaveWay || isWarned != test.wantGaveWay {
				t.Errorf("it gave way for the reason %q, and the warnings are %q", got.GaveWay, report.Warnings)
			}
		})
	}
}

func TestVariablesThatGiveWayInAnOverlay(t *testing.T) {
	tests := []struct {
		name, preset string
		want         []string
	}{
		{name: "none is preset"},
		{name: "one that we do not set names a mirror", preset: "AWS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt"},
		{name: "one that we do not set names other roots", preset: "AWS_CA_BUNDLE=/srv/own.pem", want: []string{"AWS_CA_BUNDLE"}},
		{name: "one that we set names other roots", preset: "GIT_SSL_CAINFO=/srv/own.pem"},
		{name: "one that we set names no file", preset: "GIT_SSL_CAINFO=/srv/missing.pem", want: []string{"GIT_SSL_CAINFO"}},
		{name: "a list of directories has a mirror", preset: "SSL_CERT_DIR=/srv:/etc/ssl/certs"},
		{name: "a list of directories has none", preset: "SSL_CERT_DIR=/srv", want: []string{"SSL_CERT_DIR"}},
		{name: "Java has options, and no store among them", preset: "JAVA_TOOL_OPTIONS=-Xmx1g"},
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
				t.Errorf("%q gave way, want %q", got, test.want)
			}
		})
	}
}

func TestAStoreInNoMirrorSaysWhatStandsInForIt(t *testing.T) {
	root := testca.Root("Root")
	img, _ := newImage(t, "JAVA_HOME=/jdk", "VIRTUAL_ENV=/env").withOverlay(trustbundle.Overlay{})
	img.Alpine(root)
	img.Write("/jdk/lib/security/cacerts", testimage.Cacerts(root), 0o644)
	img.Write("/opt/jdk/lib/security/cacerts", testimage.Cacerts(root), 0o644)
	img.Write("/env/lib/python3.12/site-packages/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/usr/bin/chromium", "", 0o755)

	got := map[string]string{}
	for _, store := range unreachedIn(img.add(testca.Root("Corp"))) {
		_, got[store.Path], _ = strings.Cut(store.Reason, ", so ")
	}
	want := map[string]string{
		"/jdk/lib/security/cacerts":                            "JDK_JAVA_OPTIONS names a copy",
		"/opt/jdk/lib/security/cacerts":                        "",
		"/env/lib/python3.12/site-packages/certifi/cacert.pem": "only variables lead to the CAs",
		"/etc/chromium/policies/managed":                       "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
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
		wantGaveWay        bool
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
			name:     "a mirror",
			variable: "SSL_CERT_FILE",
			environ:  []string{"SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"},
			wantLink: "../../../etc/ssl/certs/ca-certificates.crt",
		},
		{
			name:        "a server's certificate",
			variable:    "SSL_CERT_FILE",
			environ:     []string{"SSL_CERT_FILE=/srv/leaf.pem"},
			wantLink:    "/srv/leaf.pem",
			wantGaveWay: true,
		},
		{
			name:        "a file with a key",
			variable:    "SSL_CERT_FILE",
			environ:     []string{"SSL_CERT_FILE=/srv/key.pem"},
			wantLink:    "/srv/key.pem",
			wantGaveWay: true,
		},
		{
			name:     "a file that a volume will hide",
			variable: "SSL_CERT_FILE",
			environ:  []string{"SSL_CERT_FILE=/srv/own.pem"},
			mounted:  []string{"/srv"},
			wantLink: "/srv/own.pem", wantGaveWay: true,
		},
		{
			name: "Java's options", variable: "JDK_JAVA_OPTIONS", environ: []string{`JDK_JAVA_OPTIONS=-Da="b #c" @/srv/options`},
			wantText: "\"-Da=b #c\"\n-Dfrom=file\n",
		},
		{
			name:     "a JDK with its own keystore",
			variable: "JDK_JAVA_OPTIONS",
			environ:  []string{"JAVA_HOME=/jdk", "JDK_JAVA_OPTIONS=-Da=b"},
			wantText: storeOption + "/etc/trustbundle/jdk/cacerts\n-Da=b\n",
		},
		{
			name: "a Java store that the image chose", variable: "JDK_JAVA_OPTIONS",
			environ:  []string{"JAVA_HOME=/jdk", "JDK_JAVA_OPTIONS=-Da=b", "JAVA_TOOL_OPTIONS=" + storeOption + "/srv/own.p12"},
			wantText: "-Da=b\n", wantGaveWay: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, overlay := newImage(t, test.environ...).withOverlay(trustbundle.Overlay{Mounted: test.mounted})
			img.Debian(root)
			img.Write("/srv/own.pem", own.PEM(), 0o644)
			img.Write("/srv/leaf.pem", own.Leaf().PEM(), 0o644)
			img.Write("/srv/key.pem", own.PEM()+own.KeyPEM(), 0o600)
			img.Write("/srv/options", "-Dfrom=file", 0o644)
			img.Write("/jdk/lib/security/cacerts", testimage.Cacerts(own), 0o644)
			img.Write("/env/lib/python3.12/site-packages/certifi/cacert.pem", own.PEM(), 0o644)
			img.Write("/usr/lib/python3/dist-packages/certifi/cacert.pem", own.PEM(), 0o644)
			img.Write("/usr/local/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem", own.PEM(), 0o644)

			variable := variableIn(img.add(corp), test.variable)
			if (variable.GaveWay != "") != test.wantGaveWay {
				t.Errorf("it gave way for the reason %q", variable.GaveWay)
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

package clientenv_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/clientenv"
)

func TestWhatAValueNames(t *testing.T) {
	tests := []struct {
		name, variable, value string
		want                  []string
	}{
		{name: "a file", variable: "SSL_CERT_FILE", value: "/a:b", want: []string{"/a:b"}},
		{name: "nothing", variable: "SSL_CERT_FILE"},
		{name: "PEM text", variable: "SSL_CERT_FILE", value: "-----BEGIN CERTIFICATE-----"},
		{name: "directories", variable: "SSL_CERT_DIR", value: "/a::/b", want: []string{"/a", "/b"}},
		{name: "Java's last store", variable: "JAVA_TOOL_OPTIONS", value: "-Djavax.net.ssl.trustStore=/a '-Djavax.net.ssl.trustStore=/b c'", want: []string{"/b c"}},
		{name: "only Java's password", variable: "JAVA_TOOL_OPTIONS", value: "-Djavax.net.ssl.trustStorePassword=a"},
		{name: "a variable that the table lacks", variable: "OWN", value: "/a", want: []string{"/a"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := clientenv.Variables().Define(test.variable).Places(test.value); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestWhichValueAClientFollows(t *testing.T) {
	curl := clientenv.Variables().Define("CURL_CA_BUNDLE")
	tests := []struct {
		name, want    string
		environ       clientenv.Environ
		wantInherited bool
	}{
		{name: "its own", environ: []string{"SSL_CERT_FILE=/a", "CURL_CA_BUNDLE=/b"}, want: "/b"},
		{name: "the last of two", environ: []string{"CURL_CA_BUNDLE=/a", "CURL_CA_BUNDLE=/b"}, want: "/b"},
		{name: "the one that it outranks", environ: []string{"SSL_CERT_FILE=/a", "CURL_CA_BUNDLE="}, want: "/a", wantInherited: true},
	}
	for _, test := range tests {
		if got, isInherited := curl.Preset(test.environ); got != test.want || isInherited != test.wantInherited {
			t.Errorf("%s: got %q, %v", test.name, got, isInherited)
		}
	}
}

func TestJavaReadsAnOptionBackAsItWasMeant(t *testing.T) {
	for _, path := range []string{"/plain", "/a b", `/a"b`, "/a'b", "/a\nb"} {
		options := clientenv.AddJavaOption("-Xmx1g", clientenv.JavaOption("", path))
		if got := clientenv.JavaProperties(options)[""]; got != path {
			t.Errorf("%s names %q", options, got)
		}
	}
}

// Stored Pods depend on these letters, and on their order.
func TestTheLettersOfNVCFsWiring(t *testing.T) {
	var letters strings.Builder
	for _, v := range clientenv.VariablesOfCommands() {
		letters.WriteString(v.Letter)
	}
	if got := letters.String(); got != "sfcrgnd" {
		t.Errorf("got %s", got)
	}
}

func TestWhatAUserMayName(t *testing.T) {
	for dir, want := range map[string]bool{"/opt/jdk": true, "opt": false, "/opt/": false, "/a:b": false, "/etc": false, "/etc/trustbundle/env": false} {
		if err := clientenv.CheckDir(dir); (err == nil) != want {
			t.Errorf("the directory %s: %v", dir, err)
		}
	}
	for name, want := range map[string]bool{"OWN_CA": true, "": false, "..": false, "A=B": false, "a/b": false, "1A": false, "JAVA_TOOL_OPTIONS": false} {
		if err := clientenv.CheckPointable(name); (err == nil) != want {
			t.Errorf("the variable %q: %v", name, err)
		}
	}
}

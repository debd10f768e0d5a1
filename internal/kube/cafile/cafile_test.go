package cafile_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/kube/cafile"
	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func load(text string) (trustbundle.Loaded, error) {
	return trustbundle.Loader{Read: func(name string) ([]input.File, error) {
		return cafile.Unpack(input.File{Name: name, Data: []byte(text)}, func(string) ([]byte, error) { return nil, os.ErrNotExist })
	}}.Load("in")
}

// documents has, for each, the number of things that it skips, or its error.
func documents(ca *testca.Cert) map[string]string {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	fill := strings.NewReplacer(
		"CA64", b64(ca.PEM()), "DER64", b64(string(ca.DER)), "KEY64", b64(ca.KeyPEM()), "LEAF64", b64(ca.Leaf().PEM()), "BOTH64", b64(ca.PEM()+ca.KeyPEM()),
		"OTHER64", b64(testca.Root("Other").PEM()), "$CA", fmt.Sprintf("%q", ca.PEM()), "$OTHER", fmt.Sprintf("%q", testca.Root("Other").PEM()), "$CUT", fmt.Sprintf("%q", ca.PEM()[:99]),
	)
	filled := map[string]string{}
	for text, want := range map[string]string{
		`{kind: Secret, type: kubernetes.io/tls, data: {ca.crt: CA64, tls.crt: OTHER64, tls.key: KEY64}}`:                                          "2",
		`{kind: Secret, data: {root: DER64, client.crt: LEAF64, client.key: KEY64, token: dG9rZW4=}}`:                                              "3",
		`{kind: Secret, data: {ca.crt: OTHER64}, stringData: {ca.crt: $CA}}`:                                                                       "0",
		`{kind: ConfigMap, metadata: {annotations: {old: $OTHER}}, data: {ca: $CA, fingerprint: x}}`:                                               "1",
		`{kind: ConfigMap, binaryData: {ca.der: DER64}}`:                                                                                           "0",
		`{"kind": "List", "items": [{"kind": "ClusterTrustBundle", "spec": {"trustBundle": $CA}}, {"kind": "Pod"}]}`:                               "1",
		`{clusters: [{cluster: {certificate-authority-data: CA64}}], users: [{user: {client-certificate-data: OTHER64, client-key-data: KEY64}}]}`: "0",

		`{kind: Secret, data: {tls.crt: CA64, tls.key: KEY64}}`:                                   "error: no certificate",
		"kind: Secret\ndata:\n\tca.crt: CA64\n":                                                   "error: indented with a tab",
		`{kind: Secret, data: {ca.crt: BOTH64}}`:                                                  "error: private key",
		`{kind: ConfigMap, data: {a: $CA, b: $CUT}}`:                                              "error: no END line",
		`{kind: Config, clusters: [{cluster: {certificate-authority-data: DATA+OMITTED-AGAIN}}]}`: "error: not base64",
	} {
		filled[fill.Replace(text)] = want
	}
	return filled
}

func TestOnlyWhatIsMeantAsACAIsTaken(t *testing.T) {
	ca := testca.Root("CA")
	for text, want := range documents(ca) {
		loaded, err := load(text)
		cause, fails := strings.CutPrefix(want, "error: ")
		switch {
		case fails && (err == nil || !strings.Contains(err.Error(), cause)):
			t.Errorf("%.60s: err = %v, want %s", text, err, cause)
		case !fails && (err != nil || string(loaded.Bundle.PEM()) != ca.PEM() || fmt.Sprint(len(loaded.Skipped)) != want):
			t.Errorf("%.60s: %d CAs, skipped %v, err = %v", text, loaded.Bundle.Len(), loaded.Skipped, err)
		}
	}
}

func FuzzNoKeyIsPrinted(f *testing.F) {
	ca := testca.Root("CA")
	for text := range documents(ca) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		loaded, _ := load(text)
		if printed := string(loaded.Bundle.PEM()); strings.Count(printed, "-----BEGIN") != strings.Count(printed, "-----BEGIN CERTIFICATE-----") {
			t.Errorf("got %s", printed)
		}
	})
}

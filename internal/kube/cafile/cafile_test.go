package cafile_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/cafile"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func load(text string) (trustbundle.Loaded, error) {
	return trustbundle.Loader{Read: func(name string) ([]input.File, error) {
		return cafile.Unpack(input.File{Name: name, Data: []byte(text)},
			func(string) ([]byte, error) { return nil, os.ErrNotExist })
	}}.Load("in")
}

type document struct {
	name, text string
	// It gives the CA and skips so many other things, or fails with wantErr.
	wantSkipped int
	wantErr     string
}

func documents(ca *testca.Cert) []document {
	all := []document{
		{
			name:        "a TLS Secret",
			text:        `{kind: Secret, type: kubernetes.io/tls, data: {ca.crt: CA64, tls.crt: OTHER64, tls.key: KEY64}}`,
			wantSkipped: 2,
		},
		{
			name:        "an opaque Secret",
			text:        `{kind: Secret, data: {root: DER64, client.crt: LEAF64, client.key: KEY64, token: dG9rZW4=}}`,
			wantSkipped: 3,
		},
		{name: "stringData wins", text: `{kind: Secret, data: {ca.crt: OTHER64}, stringData: {ca.crt: $CA}}`},
		{
			name:        "a CA in an annotation",
			text:        `{kind: ConfigMap, metadata: {annotations: {old: $OTHER}}, data: {ca: $CA, fingerprint: x}}`,
			wantSkipped: 1,
		},
		{name: "binaryData", text: `{kind: ConfigMap, binaryData: {ca.der: DER64}}`},
		{
			name:        "a List",
			text:        `{"kind": "List", "items": [{"kind": "ClusterTrustBundle", "spec": {"trustBundle": $CA}}, {"kind": "Pod"}]}`,
			wantSkipped: 1,
		},
		{
			name: "a kubeconfig",
			text: `{clusters: [{cluster: {certificate-authority-data: CA64}}], users: [{user: {client-certificate-data: OTHER64, client-key-data: KEY64}}]}`,
		},

		{
			name:    "a TLS Secret with no CA",
			text:    `{kind: Secret, data: {tls.crt: CA64, tls.key: KEY64}}`,
			wantErr: "no certificate",
		},
		{name: "a tab", text: "kind: Secret\ndata:\n\tca.crt: CA64\n", wantErr: "indented with a tab"},
		{name: "a key beside the CA", text: `{kind: Secret, data: {ca.crt: BOTH64}}`, wantErr: "private key"},
		{name: "a key in a ConfigMap", text: `{kind: ConfigMap, data: {ca.crt: $KEY}}`, wantErr: "private key"},
		{name: "a value that is cut off", text: `{kind: ConfigMap, data: {a: $CA, b: $CUT}}`, wantErr: "no END line"},
		{
			name:    "damaged base64",
			text:    `{kind: Config, clusters: [{cluster: {certificate-authority-data: KEY64-}}]}`,
			wantErr: "not base64",
		},
	}
	other := testca.Root("Other").PEM()
	fill := strings.NewReplacer(
		"CA64", toBase64(ca.PEM()),
		"DER64", toBase64(string(ca.DER)),
		"KEY64", toBase64(ca.KeyPEM()),
		"LEAF64", toBase64(ca.Leaf().PEM()),
		"BOTH64", toBase64(ca.PEM()+ca.KeyPEM()),
		"OTHER64", toBase64(other),
		"$CA", strconv.Quote(ca.PEM()),
		"$KEY", strconv.Quote(ca.KeyPEM()),
		"$OTHER", strconv.Quote(other),
		"$CUT", strconv.Quote(ca.PEM()[:99]),
	)
	for i := range all {
		all[i].text = fill.Replace(all[i].text)
	}
	return all
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestOnlyWhatIsMeantAsACAIsTaken(t *testing.T) {
	ca := testca.Root("CA")
	for _, test := range documents(ca) {
		t.Run(test.name, func(t *testing.T) {
			loaded, err := load(test.text)
			if test.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), test.wantErr) {
					t.Errorf("err = %v, want %s", err, test.wantErr)
				}
				return
			}
			if err != nil || string(loaded.Bundle.PEM()) != ca.PEM() || len(loaded.Skipped) != test.wantSkipped {
				t.Errorf("got %d CAs, skipped %v, err = %v", loaded.Bundle.Len(), loaded.Skipped, err)
			}
		})
	}
}

// Names are printed on purpose, so the key is put into a value, and only what
// surrounds it is fuzzed.
func FuzzNoKeyIsPrinted(f *testing.F) {
	f.Add("", "", true)
	f.Add(testca.Root("CA").PEM(), "", false)
	f.Add("-----BEGIN CERTIFICATE-----\n", "-----END CERTIFICATE-----\n", false)
	f.Add("# ", "!", true)
	key := testca.Root("CA").KeyPEM()
	secretLine := strings.Split(key, "\n")[1][40:] // What comes before is the same in every key.
	f.Fuzz(func(t *testing.T, before, after string, inSecret bool) {
		value := before + key + after
		text := `{kind: ConfigMap, data: {ca.crt: ` + strconv.Quote(value) + `}}`
		if inSecret {
			text = `{kind: Secret, data: {ca.crt: ` + toBase64(value) + `}}`
		}
		loaded, err := load(text)
		printed := fmt.Sprint(string(loaded.Bundle.PEM()), loaded.Skipped, loaded.Bundle.Warnings(time.Now()), err, hint.Of(err))
		if strings.Contains(printed, secretLine) || strings.Contains(printed, toBase64(value)) {
			t.Errorf("the key is in %s", printed)
		}
	})
}

package certfile_test

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/test/testca"
)

var retired = testca.Root("Retired")

func p11(fields string, c *testca.Cert) string {
	return "[p11-kit-object-v1]\n" + fields + "\n" + c.PEM() + "\n"
}

func svid(use string, c *testca.Cert) string {
	return fmt.Sprintf(`{"use": %q, "kty": "EC", "x5c": [%q]}`, use, b64(string(c.DER)))
}

func applied(pem string) string { return `{"data":{"ca.crt":` + quoted(pem) + `}}` }

func configMap(annotation, pem string) string {
	return "apiVersion: v1\ndata:\n  ca.crt: |\n" + prefixed("    ", pem) + "kind: ConfigMap\nmetadata:\n  annotations:\n" +
		"    kubectl.kubernetes.io/last-applied-configuration: |\n      " + annotation + "\n  name: ca\n"
}

func configMapJSON(annotation, pem string) string {
	return `{"kind": "ConfigMap", "data": {"ca.crt": ` + quoted(pem) + "},\n" + `"metadata": {"annotations": {"kapp.k14s.io/original": ` + quoted(annotation) + `}}}`
}

// padded returns base64 that ends in padding.
func padded(pem string) string { return b64(pem + strings.Repeat("\n", 4-len(pem)%3)) }

func documentForms() map[string]form {
	return map[string]form{
		"JKS":                     {input: testca.JKS(a, b)},
		"base64 of JKS":           {input: b64(testca.JKS(a, b))},
		"PKCS#12, no password":    {input: testca.PKCS12(pkcs12.Passwordless, "", a, b)},
		"PKCS#12, empty password": {input: testca.PKCS12(pkcs12.Modern2023, "", a, b)},
		"PKCS#12, changeit":       {input: testca.PKCS12(pkcs12.Modern2023, "changeit", a, b)},
		"PKCS#12, PBMAC1":         {input: testca.PKCS12(pkcs12.Modern2026, "changeit", a, b)},
		"PKCS#12, RC2":            {input: testca.PKCS12(pkcs12.LegacyRC2, "changeit", a, b)},
		"PKCS#12, DES in base64":  {input: b64(testca.PKCS12(pkcs12.LegacyDES, "", a, b))},
		"JSON strings":            {input: swap(`{"n": 1e999, "cas": [{"pem": `+quoted(a.PEM())+`}, `+quoted(b.PEM())+`, "-"]}`, "/", `\/`, "--B", `-\u002dB`)},
		"JSON list of base64":     {input: "[" + quoted(b64(a.PEM())) + "," + quoted(b64(string(b.DER))) + "]"},
		"SPIFFE bundle":           {input: `{"keys": [` + svid("x509-svid", a) + "," + svid("jwt-svid", retired) + "," + svid("x509-svid", b) + `]}`},
		"base64 values":           {input: padded(a.PEM()) + " " + padded(b.PEM())},
		"base64 values, glued":    {input: padded(a.PEM()) + b64(string(b.DER))},
		"p11-kit anchors": {
			input:   p11("trusted: true", a) + p11("class: certificate\ntrusted: true\nx-distrusted: false", b),
			hasText: true,
		},
		"ConfigMap":         {input: configMap("{}", both), hasText: true},
		"ConfigMap in JSON": {input: configMapJSON(applied(both), both)},
		"trusted uses": {
			input:   "Trusted Uses:\n  TLS Web Server Authentication\nRejected Uses:\n  E-mail Protection\n" + both,
			hasText: true,
		},
	}
}

func documentRefusals() map[string]refusal {
	next := strings.Count(a.PEM(), "\n") + 1
	withKey := keystore.New()
	must(0, withKey.SetPrivateKeyEntry("key",
		keystore.PrivateKeyEntry{PrivateKey: must(x509.MarshalPKCS8PrivateKey(a.Key))}, []byte("secret")))
	var jks bytes.Buffer
	must(0, withKey.Store(&jks, []byte("secret")))
	archive := testca.PKCS12(pkcs12.Modern2023, "changeit", a)
	return map[string]refusal{
		"JKS with a key":           {jks.String(), 0, "private key"},
		"empty JKS":                {testca.JKS(), 0, "empty"},
		"JKS with more after it":   {testca.JKS(a) + b.PEM(), 0, "damaged"},
		"PKCS#12 with a key":       {string(must(pkcs12.Modern2023.Encode(a.Key, a.X509(), nil, "unknown"))), 0, "private key"},
		"PKCS#12 with an open key": {string(must(pkcs12.Passwordless.Encode(a.Key, a.X509(), nil, ""))), 0, "private key"},
		"PKCS#12, other password":  {testca.PKCS12(pkcs12.Modern2023, "unknown", a), 0, "needs a password"},
		"PKCS#12 tampered with":    {archive[:300] + string([]byte{archive[300] ^ 1}) + archive[301:], 0, "damaged"},
		"PKCS#12 that never ends":  {withIterations(archive, 0x7f, 0xff, 0xff, 0xff), 0, "iteration count"},

		"key in JSON":          {`{"ca": ` + quoted(a.PEM()) + ",\n" + `"key": ` + quoted(a.KeyPEM()) + "}", 2, "private key"},
		"base64 under a key":   {`{"ca": ` + quoted(a.PEM()) + `, "client": ` + quoted(b64(b.PEM())) + "}", 1, "no BEGIN"},
		"revoked in JSON":      {`[{"pem": ` + quoted(a.PEM()) + `, "revoked": true}]`, 1, "not to be trusted"},
		"JSON without PEM":     {`{"error": "not found"}`, 0, "no certificate"},
		"JWK set for tokens":   {`{"keys": [` + svid("sig", a) + `]}`, 0, "JWK set"},
		"SPIFFE with a key":    {`{"keys": [` + svid("x509-svid", a) + `, {"kty": "EC", "d": "x"}]}`, 0, "private key"},
		"SPIFFE bundle map":    {`{"trust_domains": {"a": {"keys": [` + svid("x509-svid", a) + `]}}}`, 0, "bundle map"},
		"key among base64":     {padded(a.PEM()) + " " + b64(a.KeyPEM()), 1, "private key"},
		"base64 value cut off": {padded(a.PEM()) + " " + b64(b.PEM())[:101], 0, "bad base64"},
		"p11-kit distrust":     {p11("trusted: true", a) + p11("x-distrusted: true\ntrusted: true", b), next + 3, "p11-kit"},
		"p11-kit, no anchor":   {p11("label: \"A\"", a), 1, "p11-kit"},
		"p11-kit limit": {
			"[p11-kit-object-v1]\nclass: x-certificate-extension\n" + testca.Block("PUBLIC KEY", a.DER) + p11("trusted: true", a),
			1,
			"p11-kit",
		},
		"rejected uses":         {"Rejected Uses:\n  TLS Web Server Authentication\n" + a.PEM(), 2, "not to be trusted"},
		"trusted for e-mail":    {"Trusted Uses:\n  E-mail Protection\n" + a.PEM(), 2, "not to be trusted"},
		"mk-ca-bundle's levels": {"NOT_TRUSTED: SERVER_AUTH\n" + a.PEM(), 1, "not to be trusted"},
		"marked in YAML":        {"- trusted: false\n  pem: |\n" + prefixed("    ", a.PEM()), 1, "not to be trusted"},
		"diff":                  {"@@ -1 +1 @@\n-ca: " + quoted(a.PEM()) + "\n+ca: " + quoted(b.PEM()), 1, "diff"},
		"retired in ConfigMap":  {configMap(applied(retired.PEM()), a.PEM()), next + 7, "last-applied-configuration"},
		"retired in a List": {
			"items:\n- " + prefixed("  ", configMap(applied(retired.PEM()), a.PEM()))[2:],
			next + 8,
			"last-applied",
		},
		"retired in JSON": {configMapJSON(applied(retired.PEM()), a.PEM()), 2, "metadata"},
		"retired in flow style": {
			"{kind: ConfigMap, data: {ca: " + quoted(a.PEM()) + "},\n a: b, metadata: {annotations: {old: " + quoted(retired.PEM()) + "}}}",
			0,
			"ConfigMap",
		},
		"Secret":             {"kind: Secret\ndata:\n  ca.crt: " + b64(a.PEM()), 0, "Kubernetes Secret"},
		"Secret in JSON":     {`{"kind":"Secret","data":{"ca.crt":` + quoted(b64(a.PEM())) + "}}", 0, "Kubernetes Secret"},
		"a TLS Secret's own": {"kind: Secret\nstringData:\n  tls.crt: " + quoted(a.Leaf().PEM()), 0, "Kubernetes Secret"},
		"kubeconfig":         {"clusters:\n- cluster:\n    certificate-authority-data: " + b64(a.PEM()), 0, "kubeconfig"},
		"Windows store":      {"\x00\x00\x00\x00CERT\x20\x00", 0, "Windows"},
		"certdata.txt":       {"# x\nBEGINDATA\nCKA_CLASS CK_OBJECT_CLASS CKO_CERTIFICATE\n", 0, "NSS"},
	}
}

// withIterations returns an archive whose MAC asks for another count.
func withIterations(archive string, count ...byte) string {
	pfx := testca.Members([]byte(archive))
	mac := testca.Members(pfx[2])
	return string(testca.TLV(0x30, pfx[0], pfx[1], testca.TLV(0x30, mac[0], mac[1], testca.TLV(0x02, count))))
}

func merged[T any](first, second map[string]T) map[string]T {
	maps.Copy(first, second)
	return first
}

func TestAConfigMapMayRepeatItsDataInAnAnnotation(t *testing.T) {
	f, err := certfile.Decode([]byte(configMap(applied(a.PEM()), a.PEM())))
	if err != nil || len(f.Entries) != 2 || !bytes.Equal(f.Entries[0].DER, f.Entries[1].DER) {
		t.Errorf("got %d entries, %v", len(f.Entries), err)
	}
}

func TestAKeystoreMayHoldWhatGoCannotParse(t *testing.T) {
	legacy := a.NegativeSerial()
	for _, store := range []string{testca.JKS(legacy), testca.PKCS12(pkcs12.LegacyRC2, "pässword", legacy)} {
		f, err := (&certfile.Decoder{Password: "pässword"}).Decode([]byte(store))
		if diff := cmp.Diff([]certfile.Entry{{DER: legacy.DER}}, f.Entries); err != nil || diff != "" {
			t.Errorf("err = %v, (-want +got):\n%s", err, diff)
		}
	}
}

func TestJavasPurposesLimitTrust(t *testing.T) {
	// The other purpose, 2.5.29.37.1, is as long as anyExtendedKeyUsage.
	archive := swap(testca.PKCS12(pkcs12.Passwordless, "", a), "\x06\x04\x55\x1d\x25\x00", "\x06\x04\x55\x1d\x25\x01")
	if f, err := certfile.Decode([]byte(archive)); err != nil || !f.Entries[0].NotForServers {
		t.Errorf("got %+v, %v", f.Entries, err)
	}
}

func TestTheWorkForPasswordsIsLimitedOverAllFiles(t *testing.T) {
	var d certfile.Decoder
	archive := withIterations(testca.PKCS12(pkcs12.Modern2023, "", a), 0x01) // cheap, and wrong
	if _, err := d.Decode([]byte(archive)); !strings.Contains(fmt.Sprint(err), "password") {
		t.Fatal(err)
	}
	const limit = "\x00\x98\x96\x80" // 10,000,000, of which the first file has used 3
	if _, err := d.Decode([]byte(withIterations(archive, []byte(limit)...))); !strings.Contains(fmt.Sprint(err), "iteration count") {
		t.Errorf("err = %v", err)
	}
}

func TestNoTruncatedKeystoreIsTaken(t *testing.T) {
	for _, store := range []string{testca.JKS(a, b), testca.PKCS12(pkcs12.Passwordless, "", a, b)} {
		for n := range len(store) {
			if _, err := certfile.Decode([]byte(store[:n])); !errors.As(err, new(*certfile.Error)) {
				t.Fatalf("the first %d bytes gave %v", n, err)
			}
		}
	}
}

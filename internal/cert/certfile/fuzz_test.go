package certfile_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/message/printable"
)

func FuzzDecode(f *testing.F) {
	for _, form := range forms() {
		f.Add([]byte(form.input))
	}
	for _, refusal := range refusals() {
		f.Add([]byte(refusal.input))
	}
	fuzzDecode(f)
}

// These start from one family of documents each, so that the fuzzer stays in its parser.
func FuzzJKS(f *testing.F)    { fuzzDocuments(f, "JKS") }
func FuzzPKCS12(f *testing.F) { fuzzDocuments(f, "PKCS#12, no|open key|RC2|DES|PBMAC1") }
func FuzzJSON(f *testing.F)   { fuzzDocuments(f, "JSON") }
func FuzzSPIFFE(f *testing.F) { fuzzDocuments(f, "SPIFFE|JWK") }
func FuzzCommentary(f *testing.F) {
	fuzzDocuments(f, "p11-kit|uses|ConfigMap|retired|Secret|base64 value")
}

func fuzzDocuments(f *testing.F, pattern string) {
	wanted := regexp.MustCompile(pattern)
	for name, form := range documentForms() {
		if wanted.MatchString(name) {
			f.Add([]byte(form.input))
		}
	}
	for name, refusal := range documentRefusals() {
		if wanted.MatchString(name) {
			f.Add([]byte(refusal.input))
		}
	}
	fuzzDecode(f)
}

func fuzzDecode(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		file, err := certfile.Decode(data)
		if !bytes.Equal(data, original) {
			t.Fatal("decoding has changed its input")
		}
		if err != nil {
			var bad *certfile.Error
			if !errors.As(err, &bad) {
				t.Fatalf("the error %v is a %[1]T", err)
			}
			if bad.Fix == "" || printable.String(bad.Reason) != bad.Reason {
				t.Fatalf("unhelpful error %#v", bad)
			}
			return
		}
		if len(file.Entries) == 0 {
			t.Fatal("no certificate and no error")
		}
		for _, e := range file.Entries {
			again, err := certfile.Decode(certfile.AppendPEM(nil, e.DER))
			if err != nil || !bytes.Equal(again.Entries[0].DER, e.DER) {
				t.Fatalf("a decoded certificate does not survive encoding: %v", err)
			}
		}
		// What Go's own reader finds in text must not be lost.
		for block, rest := pem.Decode(data); block != nil && data[0] != 0x30 && data[0] < 0x80; block, rest = pem.Decode(rest) {
			_, err := x509.ParseCertificate(block.Bytes)
			if err == nil && !slices.ContainsFunc(file.Entries, func(e certfile.Entry) bool { return bytes.Equal(e.DER, block.Bytes) }) {
				t.Fatal("lost a certificate that encoding/pem finds")
			}
		}
	})
}

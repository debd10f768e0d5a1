package certfile_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

func TestBouncyCastlesKeystoresAreNamed(t *testing.T) {
	const sequence, octets = 0x30, 0x04
	algorithm := testca.TLV(sequence, testca.OID(1, 2, 840, 113549, 1, 5, 13))
	encrypted := testca.TLV(sequence, algorithm, testca.TLV(octets, make([]byte, 300)))
	for format, data := range map[string][]byte{
		"BKS":   append([]byte{0, 0, 0, 2, 0, 0, 0, 20}, make([]byte, 60)...),
		"BCFKS": testca.TLV(sequence, encrypted, testca.TLV(sequence, algorithm, algorithm, testca.TLV(octets, make([]byte, 64)))),
	} {
		t.Run(format, func(t *testing.T) {
			if _, err := certfile.Decode(data); err == nil || !strings.Contains(err.Error(), "("+format+")") {
				t.Errorf("err = %v", err)
			}
		})
	}
}

func TestTheChecksumOfAJKS(t *testing.T) {
	whole := []byte(testimage.Cacerts(testca.Root("Corp")))
	damaged := bytes.Replace(whole, []byte("Corp"), []byte("Carp"), 1)
	tests := []struct {
		name, password string
		data           []byte
		wantFailure    bool
	}{
		{name: "the customary password fits", password: "other", data: whole},
		{name: "no password was given", data: damaged},
		{name: "damage", password: "changeit", data: damaged, wantFailure: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			file, err := (&certfile.Decoder{Password: test.password}).Decode(test.data)
			if err != nil || file.FailsChecksum != test.wantFailure {
				t.Errorf("err = %v, FailsChecksum = %v", err, file.FailsChecksum)
			}
		})
	}
}

func TestASPIFFEEntryWithNoCertificateIsPassedOver(t *testing.T) {
	certificate := base64.StdEncoding.EncodeToString(testca.Root("Corp").DER)
	file, err := certfile.Decode([]byte(`{"keys": [{"kty": "EC", "use": "x509-svid"}, {"kty": "EC", "use": "x509-svid", "x5c": ["` + certificate + `"]}]}`))
	if err != nil || len(file.Entries) != 1 || len(file.Skipped) != 1 {
		t.Errorf("err = %v, with %d entries and the notes %q", err, len(file.Entries), file.Skipped)
	}
}

package keystore_test

// Java judges edited keystores in the end-to-end tests. Here two libraries do.

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/test/testca"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func jksOf(password string, ca *testca.Cert) []byte {
	store, certificate := jks.New(), jks.Certificate{Type: "X.509", Content: ca.DER}
	key := jks.PrivateKeyEntry{
		PrivateKey:       must(x509.MarshalPKCS8PrivateKey(ca.Key)),
		CertificateChain: []jks.Certificate{certificate},
	}
	must(0, store.SetTrustedCertificateEntry("own [jdk]", jks.TrustedCertificateEntry{Certificate: certificate}))
	must(0, store.SetPrivateKeyEntry("key", key, []byte(password)))
	var data bytes.Buffer
	must(0, store.Store(&data, []byte(password)))
	return data.Bytes()
}

func pkcs12Of(encoder *pkcs12.Encoder, password string, ca *testca.Cert) []byte {
	entry := pkcs12.TrustStoreEntry{Cert: must(x509.ParseCertificate(ca.DER)), FriendlyName: "own [jdk]"}
	return must(encoder.EncodeTrustStoreEntries([]pkcs12.TrustStoreEntry{entry}, password))
}

func TestAnEntryIsAddedAndLeavesNoTrace(t *testing.T) {
	own, added := testca.Root("Own"), keystore.Entry{Alias: "added", DER: testca.Root("Added").DER}
	tests := []struct {
		name string
		data []byte
	}{
		{name: "JKS", data: jksOf("changeit", own)},
		{name: "PKCS#12 with no password", data: pkcs12Of(pkcs12.Passwordless, "", own)},
		{name: "PKCS#12 with AES", data: pkcs12Of(pkcs12.Modern2023, "changeit", own)},
		{name: "PKCS#12 with RC2", data: pkcs12Of(pkcs12.LegacyRC2, "changeit", own)},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			store := must(keystore.Open(test.data, "", new(int)))
			store.Add(added)
			store = must(keystore.Open(must(store.Encode()), "", new(int)))
			want := []keystore.Entry{{Alias: "own [jdk]", DER: own.DER}, added}
			sameEntry := func(a, b keystore.Entry) bool { return a.Alias == b.Alias && bytes.Equal(a.DER, b.DER) }
			if got := store.Entries(); !slices.EqualFunc(got, want, sameEntry) {
				t.Errorf("it has %d entries, or the wrong ones", len(got))
			}

			store.Remove(func(e keystore.Entry) bool { return e.Alias == added.Alias })
			if !bytes.Equal(must(store.Encode()), test.data) {
				t.Error("the bytes have changed")
			}
		})
	}
}

func TestALibraryReadsAnEditedJKS(t *testing.T) {
	store := must(keystore.Open(jksOf("changeit", testca.Root("Own")), "", new(int)))
	store.Add(keystore.Entry{Alias: "added", DER: testca.Root("Added").DER})
	theirs := jks.New(jks.WithOrderedAliases())
	must(0, theirs.Load(bytes.NewReader(must(store.Encode())), []byte("changeit")))
	if got, want := theirs.Aliases(), []string{"added", "key", "own [jdk]"}; !slices.Equal(got, want) {
		t.Errorf("the aliases are %q, want %q", got, want)
	}
}

func TestWhatCannotBeOpened(t *testing.T) {
	own := testca.Root("Own")
	tests := []struct {
		name string
		data []byte
		want error
	}{
		{name: "JKS with another password", data: jksOf("secret", own), want: keystore.ErrPassword},
		{name: "PKCS#12 with another password", data: pkcs12Of(pkcs12.Modern2023, "secret", own), want: keystore.ErrPassword},
		{name: "JKS that is cut off", data: jksOf("changeit", own)[:100], want: keystore.ErrFormat},
		{name: "PEM", data: []byte(own.PEM()), want: keystore.ErrFormat},
		{name: "nothing", want: keystore.ErrFormat},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if _, err := keystore.Open(test.data, "", new(int)); !errors.Is(err, test.want) {
				t.Errorf("err = %v, want %v", err, test.want)
			}
		})
	}
}

func FuzzAnAddedEntryIsFoundAgain(f *testing.F) {
	own := testca.Root("Own")
	f.Add(jksOf("changeit", own))
	f.Add(pkcs12Of(pkcs12.Passwordless, "", own))
	f.Fuzz(func(t *testing.T, data []byte) {
		store, err := keystore.Open(data, "", new(int))
		if err != nil {
			return
		}
		before := len(store.Entries())
		store.Add(keystore.Entry{Alias: "added", DER: own.DER})
		if again, err := keystore.Open(must(store.Encode()), "", new(int)); err != nil || len(again.Entries()) != before+1 {
			t.Errorf("the entry is lost: %v", err)
		}
	})
}

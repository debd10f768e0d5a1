package truststore

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/certfields"
)

// jksPassword is the one that Java's tools expect. It guards nothing.
const jksPassword = "changeit"

// JavaFlaw says why a certificate is left out of the Java store, or returns "".
// Java refuses a whole keystore over one certificate that it cannot parse.
func JavaFlaw(der []byte) string {
	f, err := certfields.Parse(der)
	switch {
	case err != nil:
		return err.Error()
	case len(f.Issuer) == 0 || len(f.Subject) == 0:
		return "its subject or issuer is empty"
	case repeats(f):
		return "it has one extension twice"
	case !javaKnowsCurve(f.PublicKey):
		return "its key is on a curve that Java does not know by name"
	}
	return ""
}

// javaKnowsCurve is true also for a key that is on no curve.
func javaKnowsCurve(publicKey cryptobyte.String) bool {
	const (
		ecPublicKey = "\x2a\x86\x48\xce\x3d\x02\x01"
		// Each of these families is followed by one byte for the curve.
		x962      = "\x2a\x86\x48\xce\x3d\x03\x01"
		secg      = "\x2b\x81\x04\x00"
		brainpool = "\x2b\x24\x03\x03\x02\x08\x01\x01"
	)
	var info, algorithm, oid, curve cryptobyte.String
	if !publicKey.ReadASN1(&info, asn1.SEQUENCE) || !info.ReadASN1(&algorithm, asn1.SEQUENCE) ||
		!algorithm.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) || string(oid) != ecPublicKey {
		return true
	}
	if !algorithm.ReadASN1(&curve, asn1.OBJECT_IDENTIFIER) {
		return false
	}
	family, member := string(curve[:len(curve)-1]), curve[len(curve)-1]
	return family == x962 || family == secg || family == brainpool && member%2 == 1 // not the twisted ones
}

// writeJKS writes JKS rather than PKCS#12, because Java reads JKS with no
// option set. Entries are named by fingerprint and carry a fixed date.
func writeJKS(w io.Writer, certificates iter.Seq[[]byte]) error {
	store := keystore.New(keystore.WithOrderedAliases())
	for der := range certificates {
		if JavaFlaw(der) != "" {
			continue
		}
		sum := sha256.Sum256(der)
		err := store.SetTrustedCertificateEntry(hex.EncodeToString(sum[:]), keystore.TrustedCertificateEntry{
			CreationTime: time.Unix(0, 0),
			Certificate:  keystore.Certificate{Type: "X.509", Content: der},
		})
		if err != nil {
			return err
		}
	}
	buffered := bufio.NewWriterSize(w, 32<<10)
	if err := store.Store(buffered, []byte(jksPassword)); err != nil {
		return err
	}
	return buffered.Flush()
}

func repeats(f certfields.Fields) bool {
	seen := map[string]bool{}
	for e := range f.Extensions() {
		if seen[string(e.OID)] {
			return true
		}
		seen[string(e.OID)] = true
	}
	return false
}

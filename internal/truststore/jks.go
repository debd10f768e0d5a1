package truststore

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// jksPassword is the one that Java's tools expect. It guards nothing.
const jksPassword = "changeit"

// writeJKS writes JKS rather than PKCS#12, because Java reads JKS with no
// option set. Entries are named by fingerprint and carry a fixed date.
func writeJKS(w io.Writer, certificates iter.Seq[[]byte]) error {
	store := keystore.New(keystore.WithOrderedAliases())
	for der := range certificates {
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

package truststore

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/trustbundle/installer/internal/certfields"
	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/clientfit"
)

// writeJKS writes JKS rather than PKCS#12, because Java reads JKS with no
// option set. Entries are named by fingerprint and carry a fixed date. Java refuses
// a whole keystore over one certificate that it cannot parse, so those stay out.
func writeJKS(w io.Writer, certificates iter.Seq[[]byte]) error {
	store := keystore.New(keystore.WithOrderedAliases())
	for der := range certificates {
		fields, err := certfields.Parse(der)
		if err != nil {
			return err
		}
		if len(clientfit.Java.LoadFaults(fields)) > 0 {
			continue
		}
		sum := sha256.Sum256(der)
		err = store.SetTrustedCertificateEntry(hex.EncodeToString(sum[:]), keystore.TrustedCertificateEntry{
			CreationTime: time.Unix(0, 0),
			Certificate:  keystore.Certificate{Type: "X.509", Content: der},
		})
		if err != nil {
			return err
		}
	}
	buffered := bufio.NewWriterSize(w, 32<<10)
	if err := store.Store(buffered, []byte(clientenv.JavaPassword)); err != nil {
		return err
	}
	return buffered.Flush()
}

package truststore

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/cert/keystore"
)

// writeJKS writes JKS rather than PKCS#12, because Java reads JKS with no
// option set. Entries are named by fingerprint. Java refuses a whole keystore over
// one certificate that it cannot parse, so those stay out.
func writeJKS(w io.Writer, certificates iter.Seq[[]byte]) error {
	byAlias := map[string][]byte{}
	var aliases []string
	for der := range certificates {
		fields, err := certfields.Parse(der)
		if err != nil {
			return err
		}
		if len(clientfit.Java.LoadFaults(fields)) == 0 {
			sum := sha256.Sum256(der)
			alias := hex.EncodeToString(sum[:])
			byAlias[alias], aliases = der, append(aliases, alias)
		}
	}
	slices.Sort(aliases) // A sort of any other type would add 20 kB to the installer.

	store := keystore.NewJKS()
	for _, alias := range aliases {
		store.Add(keystore.Entry{Alias: alias, DER: byAlias[alias]})
	}
	data, err := store.Encode()
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

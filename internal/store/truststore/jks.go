package truststore

import (
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/cert/keystore"
)

// writeJKS writes JKS rather than PKCS#12, because Java reads JKS with no
// option set. Entries are named by fingerprint. Java refuses a whole keystore over
// one certificate that it cannot parse, so those stay out.
func writeJKS(w io.Writer, certificates iter.Seq[[]byte], marked markedSet) error {
	byAlias := map[string][]byte{}
	for der := range certificates {
		fields, err := certfields.Parse(der)
		if err != nil {
			return err
		}
		if len(clientfit.Java.LoadFaults(fields)) == 0 {
			byAlias[marked.aliasOf(der)] = der
		}
	}
	var entries []keystore.Entry
	for _, alias := range slices.Sorted(maps.Keys(byAlias)) {
		entries = append(entries, keystore.Entry{Alias: alias, DER: byAlias[alias]})
	}

	store := keystore.NewJKS()
	store.Add(entries...)
	data, err := store.Encode()
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

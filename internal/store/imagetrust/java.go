package imagetrust

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/cert/keystore"
)

// A javaKeystore is the cacerts of a JDK or of a distribution.
type javaKeystore struct{}

// isOurEntry is also true for the alias that Debian's tool makes from an anchor's name.
func isOurEntry(e keystore.Entry) bool {
	return strings.Contains(e.Alias, namePrefix) && strings.Contains(e.Alias, nameOf(e.DER))
}

var (
	errJKSPassword = errors.New("the keystore has an unknown password, or is damaged")
	// ErrJavaCannotLoad is the cause of a keystore's failure, if it has all the CAs but those.
	ErrJavaCannotLoad = errors.New("Java cannot load it") //nolint:staticcheck // Java is a name.
)

// startsAsKeystore reports whether a file is JKS or, by its first byte, PKCS#12.
func (t *tree) startsAsKeystore(name string) bool {
	if path.Ext(name) == ".pem" || path.Ext(name) == ".crt" {
		return false
	}
	data, _ := t.read(name) // Reading it as a store reports what is wrong.
	return keystore.IsJKS(data) || !isText(data) && data[0] == byte(asn1.SEQUENCE)
}

func (javaKeystore) read(t *tree, p *place) (entries []entry, err error) {
	data, err := t.read(p.path)
	if err != nil {
		return nil, err
	}
	store, err := keystore.Open(data, "", new(int))
	if err != nil {
		if keystore.IsJKS(data) && errors.Is(err, keystore.ErrPassword) {
			err = errJKSPassword // Unlike PKCS#12, it hides no certificate.
		}
		return entriesInBinary(data), err
	}
	for _, e := range store.Entries() {
		entries = append(entries, entryOf(e.DER, isOurEntry(e)))
	}
	return entries, nil
}

func (javaKeystore) update(t *tree, c change) error {
	if !c.isNeeded() {
		return nil
	}
	old, err := t.read(c.path)
	if err != nil {
		return err
	}
	edited, err := editKeystore(old, c)
	if edited != nil {
		if err := t.write(c.path, edited); err != nil {
			return err
		}
	}
	return err
}

// editKeystore returns nil if nothing changes. Java refuses a whole keystore over one
// certificate that it cannot parse, so such a CA is left out, and named in the error.
func editKeystore(data []byte, c change) (edited []byte, err error) {
	store, err := keystore.Open(data, "", new(int))
	if err != nil {
		return nil, err
	}
	before := len(store.Entries())
	var kept []entry
	store.Remove(func(stored keystore.Entry) bool {
		e := entryOf(stored.DER, isOurEntry(stored))
		if c.drops(e) {
			return true
		}
		kept = append(kept, e)
		return false
	})

	var added []keystore.Entry
	var leftOut error
	for _, ca := range c.gains(kept) {
		fields, _ := certfields.Parse(ca.der) // It passed when it was decoded.
		if faults := clientfit.Java.LoadFaults(fields); len(faults) > 0 {
			leftOut = fmt.Errorf(`"%s" is left out, since %w: %s`, fields.Subject, ErrJavaCannotLoad, faults)
		} else {
			added = append(added, keystore.Entry{Alias: nameOf(ca.der), DER: ca.der})
		}
	}
	if len(kept) == before && len(added) == 0 {
		return nil, leftOut
	}
	store.Add(added...)
	edited, err = store.Encode()
	if err != nil {
		return nil, err
	}
	return edited, leftOut
}

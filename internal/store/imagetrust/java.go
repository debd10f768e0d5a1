package imagetrust

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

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

func (javaKeystore) holds(t *tree, p place, der []byte) bool {
	data, _ := t.read(p.path)
	store, err := keystore.Open(data)
	isTheirs := func(e keystore.Entry) bool { return bytes.Equal(e.DER, der) && !isOurEntry(e) }
	return err == nil && slices.ContainsFunc(store.Entries(), isTheirs)
}

func (javaKeystore) update(t *tree, c change) error {
	old, err := t.read(c.path)
	if err != nil {
		return err
	}
	edited, err := editKeystore(old, c)
	if edited != nil {
		if err := t.write(writablePath(t, c.place), edited); err != nil {
			return err
		}
	}
	return err
}

// editKeystore returns nil if nothing changes. Java refuses a whole keystore over one
// certificate that it cannot parse, so such a CA is left out, and named in the error.
func editKeystore(data []byte, c change) (edited []byte, err error) {
	store, err := keystore.Open(data)
	if err != nil {
		return nil, err
	}
	before := len(store.Entries())
	store.Remove(func(e keystore.Entry) bool { return c.drops(e.DER, isOurEntry(e)) })
	kept := store.Entries()

	var added []keystore.Entry
	var leftOut error
	for _, der := range c.wanted {
		fields, _ := certfields.Parse(der) // It passed when it was decoded.
		isThere := slices.ContainsFunc(kept, func(e keystore.Entry) bool { return bytes.Equal(e.DER, der) })
		if faults := clientfit.Java.LoadFaults(fields); len(faults) > 0 {
			leftOut = fmt.Errorf(`"%s" is left out, since Java cannot load it: %s`, fields.Subject, faults)
		} else if !isThere {
			added = append(added, keystore.Entry{Alias: nameOf(der), DER: der})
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

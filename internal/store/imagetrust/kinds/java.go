package kinds

import (
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/cert/pbe"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// A Keystore is the cacerts of a JDK or of a distribution, in JKS or PKCS#12.
type Keystore struct {
	// Password is tried beside the usual ones.
	Password string
}

var (
	errJKSPassword = errors.New("the keystore has an unknown password, or is damaged")
	errKeyRounds   = fmt.Errorf("%w: its keystores take too long to open", rootfs.ErrOverBudget)
	// ErrJavaCannotLoad is the cause of a keystore's failure, if it has all the other CAs.
	ErrJavaCannotLoad = errors.New("Java cannot load it") //nolint:staticcheck // Java is a name.
)

// StartsAsKeystore reports whether a file is JKS or, by its first byte, PKCS#12.
func StartsAsKeystore(start []byte) bool {
	return keystore.IsJKS(start) || !IsText(start) && start[0] == byte(asn1.SEQUENCE)
}

func certificateOf(e keystore.Entry, copies counter) Certificate {
	return copies.next(e.DER, markInName(e.Alias, e.DER))
}

func (k Keystore) open(data []byte, rounds *int) (keystore.Keystore, error) {
	store, err := keystore.Open(data, k.Password, rounds)
	switch {
	case keystore.IsJKS(data) && errors.Is(err, keystore.ErrPassword):
		return nil, errJKSPassword // Unlike PKCS#12, it hides no certificate.
	case errors.Is(err, pbe.ErrTooCostly):
		return nil, errKeyRounds
	case err == nil && len(store.Entries()) > maxCertificates:
		return nil, errTooMany
	}
	return store, err
}

// Read implements [Format].
func (k Keystore) Read(files Files, store string) (Content, error) {
	data, err := files.Read(store)
	if err != nil {
		return Content{}, err
	}
	certificates, err := k.CertificatesIn(data, files.KeyRounds())
	return Content{Certificates: certificates}, err
}

// CertificatesIn returns the ones that a keystore trusts. Along with an error, it returns the
// ones that still show. rounds counts the hashing.
func (k Keystore) CertificatesIn(data []byte, rounds *int) (certificates []Certificate, err error) {
	store, err := k.open(data, rounds)
	if err != nil {
		return certificatesInBinary(data), err
	}
	copies := counter{}
	for _, e := range store.Entries() {
		certificates = append(certificates, certificateOf(e, copies))
	}
	return certificates, nil
}

// Edit implements [Format].
func (k Keystore) Edit(files Files, store string, edit Edit) ([]Write, error) {
	if edit.IsEmpty() {
		return nil, nil
	}
	old, err := files.Read(store)
	if err != nil {
		return nil, err
	}
	edited, err := k.Edited(old, edit.Wanted, func(c Certificate) bool { return edit.Unwanted[c.Copy] })
	if edited == nil {
		return nil, err
	}
	return []Write{putFile(store, edited)}, err
}

// Edited returns a keystore with each wanted CA and without the unwanted certificates, or nil if
// nothing changes. It is for a keystore that has been read within the budget.
//
// Java refuses a whole keystore over one certificate that it cannot parse. So such a CA is left
// out, and named in the error.
func (k Keystore) Edited(data []byte, wanted []CA, isUnwanted func(Certificate) bool) (edited []byte, err error) {
	store, err := k.open(data, new(int))
	if err != nil {
		return nil, err
	}
	copies, isKept, isChanged := counter{}, map[Sum]bool{}, false
	store.Remove(func(e keystore.Entry) bool {
		c := certificateOf(e, copies)
		if isUnwanted(c) {
			isChanged = true
			return true
		}
		isKept[c.Sum] = isKept[c.Sum] || c.standsInFor(wanted)
		return false
	})

	var leftOut error
	for _, ca := range lacking(wanted, isKept) {
		if err := CheckJavaLoads(ca); err != nil {
			leftOut = err
			continue
		}
		store.Add(keystore.Entry{Alias: ca.name(), DER: ca.DER})
		isChanged = true
	}
	if !isChanged {
		return nil, leftOut
	}
	if edited, err = store.Encode(); err != nil {
		return nil, err
	}
	return edited, leftOut
}

// CheckJavaLoads says why a keystore cannot gain a CA, if it cannot.
func CheckJavaLoads(ca CA) error {
	fields, _ := certfields.Parse(ca.DER) // It passed when it was decoded.
	if faults := clientfit.Java.LoadFaults(fields); len(faults) > 0 {
		return fmt.Errorf(`"%s" is left out, since %w: %s`, fields.Subject, ErrJavaCannotLoad, faults)
	}
	return nil
}

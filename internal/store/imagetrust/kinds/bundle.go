package kinds

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/truststore"
)

var (
	errNotPEM = errors.New("it is not PEM text")
	errHasKey = errors.New("it holds a private key")
)

// A PEMBundle is a file of certificates: a distribution's, or certifi's.
type PEMBundle struct {
	// MayHoldKey is for a file that is known to be a store. A private key shows any other
	// file to be a server's own.
	MayHoldKey bool
}

// Read implements [Format].
func (b PEMBundle) Read(files Files, store string) (Content, error) {
	text, err := files.Read(store)
	if err != nil {
		return Content{}, err
	}
	certificates, err := CertificatesInText(text, store)
	switch {
	case err != nil:
		return Content{}, err
	case !IsText(text):
		return Content{Certificates: slices.Concat(certificates, certificatesInBinary(text))}, errNotPEM
	case !b.MayHoldKey && HasPrivateKey(text):
		return Content{}, errHasKey
	}
	return Content{Certificates: certificates, IsDamaged: bytes.Count(text, []byte(beginLine)) > len(certificates)}, nil
}

// Edit implements [Format].
func (PEMBundle) Edit(files Files, store string, edit Edit) ([]Write, error) {
	if edit.IsEmpty() {
		return nil, nil
	}
	old, err := files.Read(store)
	if err != nil {
		return nil, err
	}
	edited := WithCAs(edit.withoutUnwanted(old, store), edit.Wanted)
	switch {
	case bytes.Equal(edited, old):
		return nil, nil
	case len(edited) == 0 && strings.HasPrefix(path.Base(store), truststore.MarkPrefix):
		return []Write{remove(store)}, nil // It is a copy of a file of ours.
	}
	return []Write{putFile(store, edited)}, nil
}

// withoutUnwanted edits the text of a store that is one file.
func (e *Edit) withoutUnwanted(text []byte, store string) []byte {
	if len(e.Unwanted) == 0 {
		return text
	}
	return WithoutCertificates(text, store, func(c Certificate) bool { return e.Unwanted[c.Copy] })
}

// A ProgramFile is a file of a program's own, which never gains a CA. It may still have to
// lose one: a copy of ours, or a certificate that is distrusted.
type ProgramFile struct{}

// Read implements [Format].
func (ProgramFile) Read(files Files, store string) (Content, error) {
	content, err := PEMBundle{MayHoldKey: true}.Read(files, store)
	return Content{Certificates: inFile(content.Certificates, "", bySomeoneElse)}, err
}

// Edit implements [Format].
func (ProgramFile) Edit(files Files, store string, edit Edit) ([]Write, error) {
	return PEMBundle{}.Edit(files, store, edit)
}

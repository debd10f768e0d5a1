package certfile

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/trustbundle/installer/internal/cert/ber"
	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/cert/pbe"
)

const fixCopyKeystore = "copy it again from its source, as a binary file"

// failsChecksum needs a password, since a JKS that has another one looks the same as a damaged one.
func (d *Decoder) failsChecksum(jks []byte) bool {
	return d.Password != "" && !keystore.FitsJKS(jks, d.Password) && !keystore.FitsJKS(jks, keystore.Password)
}

// readJKS reads a Java keystore. As in Java, that needs no password, which
// guards only the checksum at the end; a pin does that job better.
func readJKS(data []byte) ([]Entry, *Error) {
	const fixExport = "export the one that you trust: keytool -exportcert -rfc -alias ALIAS -keystore <file> -file ca.pem"
	store, err := keystore.ReadJKS(data)
	entries, refusal := entriesOf(store.Items(), "Java keystore (JKS)", fixExport)
	switch {
	case refusal != nil:
		return nil, refusal
	case err != nil:
		return nil, &Error{Reason: "Java keystore (JKS) is damaged or cut off", Fix: fixCopyKeystore}
	case len(entries) == 0:
		return nil, emptyKeystore()
	}
	return entries, nil
}

func isPKCS12(object ber.Element) bool {
	return bytes.HasPrefix(object.Content, []byte("\x02\x01\x03\x30"))
}

func damagedPKCS12() *Error {
	return &Error{Reason: "PKCS#12 archive is damaged or cut off", Fix: fixCopyKeystore}
}

// readPKCS12 names a private key even in an archive that no password opens.
func (d *Decoder) readPKCS12(data []byte) ([]Entry, *Error) {
	archive, err := keystore.ReadPKCS12(data)
	if err == nil {
		err = archive.Unlock(d.Password, &d.rounds)
	}
	entries, refusal := entriesOf(archive.Items(), "PKCS#12 archive", fixExportPKCS12)
	if refusal = cmp.Or(refusal, d.explainPKCS12(err)); refusal != nil {
		return nil, refusal
	}
	if len(entries) == 0 {
		return nil, emptyKeystore()
	}
	return entries, nil
}

func (d *Decoder) explainPKCS12(err error) *Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, keystore.ErrFormat):
		return damagedPKCS12()
	case !errors.Is(err, pbe.ErrPassword):
		return &Error{Reason: "cannot open the PKCS#12 archive: " + err.Error(), Fix: fixExportPKCS12}
	}
	reason := "PKCS#12 archive needs a password, or is damaged"
	if d.Password != "" {
		reason = "PKCS#12 archive has another password than the one given, or is damaged"
	}
	return &Error{Reason: reason, Fix: "give its password, or " + fixExportPKCS12, Kind: NeedsPassword}
}

// entriesOf refuses a keystore that holds anything but certificates.
func entriesOf(items []keystore.Item, format, fixExport string) (entries []Entry, err *Error) {
	for _, item := range items {
		switch item.Kind {
		case keystore.Key:
			return nil, keyInKeystore(format, fixExport)
		case keystore.Other:
			return nil, notCertificate("a revocation list or another kind of entry in the "+format, fixExport)
		}
		if entries, err = appendCertificate(entries, item.DER, 0); err != nil {
			return nil, err
		}
		if item.Purposes != nil {
			allowsServers, ok := namesServers(item.Purposes)
			if !ok {
				return nil, damagedPKCS12()
			}
			entries[len(entries)-1].NotForServers = !allowsServers
		}
	}
	return entries, nil
}

// Password returns the password in a file: its first line.
func Password(file []byte) string {
	line, _, _ := bytes.Cut(Text(file), []byte("\n"))
	return string(line)
}

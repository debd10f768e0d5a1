package certfile

import (
	"bytes"

	"github.com/trustbundle/installer/internal/cert/ber"
)

// This file names what people bring instead of a CA file, and the way from
// each to one.

const (
	fixCopyAgain = "the certificate was damaged on its way here; copy it again from its source"
	fixCutOff    = "the file looks cut off; copy it again"
	fixMarkers   = "a certificate stands between -----BEGIN CERTIFICATE----- and -----END CERTIFICATE-----, " +
		"five plain dashes on each side; mend the markers or copy it again"
	fixKeepCertificates = "keep only the certificates: sed -n '/-BEGIN CERTIFICATE-/,/-END CERTIFICATE-/p' <file> > ca.pem"
	fixGiveCertificates = "give a file of PEM, DER or PKCS#7 certificates; check the step that made this one"
	fixExportPKCS12     = "export its certificates, and keep the CAs among them: openssl pkcs12 -legacy -nokeys -in <file> -out ca.pem"
	fixConvert          = "take its CAs out: trustctl convert <file> > ca.pem"
)

func notCertificate(what, fix string) *Error {
	return &Error{Reason: "found " + what + ", not a certificate", Fix: fix}
}

func privateKey() *Error {
	err := notCertificate("a private key", "treat the key as exposed if the file was shared, and "+fixKeepCertificates)
	err.Kind = PrivateKey
	return err
}

func keyInKeystore(keystore, export string) *Error {
	return &Error{
		Reason: "found a private key in the " + keystore,
		Fix:    "give a store of certificates alone, or " + export,
		Kind:   PrivateKey,
	}
}

func emptyKeystore() *Error {
	return &Error{Reason: "no certificate: the keystore is empty", Fix: "export it again with the CA's certificate in it"}
}

func certificateRequest() *Error {
	return notCertificate(
		"a certificate request (CSR)",
		"give the certificate of the CA that signs it; if the file has that too, "+fixKeepCertificates,
	)
}

func revocationList() *Error {
	return notCertificate(
		"a certificate revocation list (CRL)",
		"give the certificate of the CA that issued it; if the file has that too, "+fixKeepCertificates,
	)
}

func publicKey() *Error {
	return notCertificate("a public key", "give the CA's certificate; if the file has that too, "+fixKeepCertificates)
}

func unrenderedTemplate() *Error {
	return notCertificate("an unrendered template", "render it first (helm template, or envsubst < <file>) with the value set")
}

func noEndLine() *Error { return &Error{Reason: "certificate has no END line", Fix: fixCutOff} }

func binaryData() *Error {
	return &Error{
		Reason: "found binary data where text should be",
		Fix:    "if a DER file was joined to PEM, convert it first: openssl x509 -inform DER -in ca.der; otherwise copy the file again",
	}
}

func quotedMail() *Error {
	return &Error{
		Reason: "base64 certificate data is quoted with > as in an e-mail reply",
		Fix:    "remove the quoting: sed 's/^[> ]*//' <file> > ca.pem",
	}
}

func unclearComment(why string) *Error {
	return &Error{
		Reason: "unclear whether this certificate is meant to be trusted: " + why,
		Fix:    "to trust it, give it lines of its own with no #; to leave it out, delete it or put # before every one of its lines",
	}
}

// bksSaltSize follows the version at the start of a BKS keystore.
const bksSaltSize = "\x00\x00\x00\x14"

func bouncyCastleStore(format, provider, jar string) *Error {
	return notCertificate("a Bouncy Castle keystore ("+format+")",
		"export its CAs: keytool -list -rfc -keystore <file> -storetype "+format+
			" -providerclass "+provider+" -providerpath "+jar+" > ca.pem")
}

// refuseAddress names a text that says where the CAs are, and has none.
func refuseAddress(text []byte) *Error {
	for line := range bytes.Lines(text) {
		line = bytes.ToLower(bytes.TrimSpace(line[:min(len(line), 64)]))
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		isAddress := bytes.HasPrefix(line, []byte("https://")) || bytes.HasPrefix(line, []byte("http://"))
		if !isAddress || bytes.Contains(text, []byte(beginMarker)) {
			return nil
		}
		return notCertificate(
			"a URL",
			`download it, and compare its fingerprint with its owner's: curl -fL -o ca.pem "$(cat <file>)"`,
		)
	}
	return nil
}

// refuseByMagic names the binary formats that announce themselves.
func refuseByMagic(data []byte) *Error {
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	switch {
	case starts("\x1f\x8b"):
		return notCertificate("gzip data", "unpack it: gunzip -c < <file> > ca.pem")
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return notCertificate("a zip archive", "unpack it: unzip <file>")
	case starts("\x00\x00\x00\x00CERT"):
		return notCertificate(
			"a Windows serialized certificate store (.sst)",
			"export it as PKCS#7 (.p7b) instead, from certmgr or with Export-Certificate -Type P7B",
		)
	case starts("\x00\x00\x00\x01" + bksSaltSize), starts("\x00\x00\x00\x02" + bksSaltSize):
		return bouncyCastleStore("BKS", "org.bouncycastle.jce.provider.BouncyCastleProvider", "bcprov.jar")
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return &Error{Reason: "text is in UTF-32", Fix: "convert it: iconv -f UTF-32 -t UTF-8 <file> > ca.pem"}
	}
	return nil
}

// refuseByLine names the lines that stand where a certificate should have
// been. They count among good blocks too: that is a download or a variable
// that failed while the file was being put together.
func refuseByLine(line []byte) *Error {
	starts := func(prefix string) bool {
		return len(line) >= len(prefix) && bytes.EqualFold(line[:len(prefix)], []byte(prefix))
	}
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return binaryData()
	case len(line) < len("${a}"), starts("subject"), starts("issuer"):
		// A name quoted from a certificate may hold any of the signs below.
		return nil
	case line[0] == '<' && isHTML(line):
		return notCertificate(
			"an HTML page",
			"the download returned a login or error page; fetch the raw file: curl -fL -o <file> URL",
		)
	case starts("version https://git-lfs"):
		return notCertificate("a Git LFS pointer", "fetch the real file: git lfs pull")
	case starts("<<<<<<< "):
		return &Error{Reason: "found an unresolved merge conflict", Fix: "choose which side to trust: git mergetool <file>"}
	case starts("ssh-rsa "), starts("ssh-ed25519 "), starts("ecdsa-sha2-"), starts("---- BEGIN SSH2 PUBLIC KEY"):
		return publicKey()
	case starts("PuTTY-User-Key-File"), starts("---- BEGIN SSH2 ENCRYPTED PRIVATE KEY"):
		return privateKey()
	case hasTemplate(line):
		return unrenderedTemplate()
	}
	return nil
}

func isHTML(line []byte) bool {
	head := bytes.ToLower(line[:min(len(line), 256)])
	for _, tag := range [...]string{"<!doctype html", "<html", "<head", "<body", "<title", "<meta", "<script", "<h1", "<pre"} {
		if bytes.Contains(head, []byte(tag)) {
			return true
		}
	}
	return false
}

func hasTemplate(text []byte) bool {
	// An opening alone could be chance, in the dump of an unknown extension.
	for _, sign := range [...][2]string{{"{{", "}}"}, {"${", "}"}, {"{% ", "%}"}, {"<no value", ">"}} {
		before, after, opens := bytes.Cut(text, []byte(sign[0]))
		if opens && (len(before) == 0 || bytes.Contains(after, []byte(sign[1]))) {
			return true
		}
	}
	// $NAME or $(NAME), alone on its line.
	name, ok := bytes.CutPrefix(text, []byte("$"))
	return ok && len(name) > 0 && len(bytes.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_()")) == 0
}

// refuseByShape names a DER object that is not a certificate from the tags of
// its first members. It returns nil if the object is not recognised.
func refuseByShape(der []byte) *Error {
	const (
		integer, bits, octets, oid = "\x02", "\x03", "\x04", "\x06"
		sequence, context0         = "\x30", "\xa0"
		utcTime, generalizedTime   = "\x17", "\x18"
	)
	outer, first := shape(der)
	inner, _ := shape(first)
	starts := func(tags []byte, want string) bool { return bytes.HasPrefix(tags, []byte(want)) }
	switch {
	case string(outer) == integer+integer:
		return publicKey() // PKCS#1
	case starts(outer, integer+sequence+octets), // PKCS#8
		starts(outer, integer+integer+integer),                 // PKCS#1, DSA
		starts(outer, integer+octets),                          // SEC 1
		string(outer) == sequence+octets && starts(inner, oid): // encrypted PKCS#8
		return privateKey()
	case string(outer) == sequence+bits:
		return publicKey()
	case (string(outer) == sequence+sequence || string(outer) == sequence+context0) && string(inner) == sequence+octets:
		return bouncyCastleStore("BCFKS", "org.bouncycastle.jcajce.provider.BouncyCastleFipsProvider", "bc-fips.jar")
	case string(outer) != sequence+sequence+bits:
		return nil
	case string(inner) == integer+sequence+sequence+context0, string(inner) == integer+sequence+sequence:
		return certificateRequest()
	}
	inner = bytes.TrimPrefix(inner, []byte(integer))
	if starts(inner, sequence+sequence+utcTime) || starts(inner, sequence+sequence+generalizedTime) {
		return revocationList()
	}
	return nil
}

// shape returns the tags of the first few members of an object, and the first
// member whole.
func shape(der []byte) (tags, first []byte) {
	const enough = 8
	object, _, ok := ber.Read(der)
	for rest := object.Content; ok && len(tags) < enough; {
		var member ber.Element
		member, rest, ok = ber.Read(rest)
		if ok {
			tags = append(tags, member.Tag)
			if first == nil {
				first = member.Whole
			}
		}
	}
	return tags, first
}

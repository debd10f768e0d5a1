package certfile

import (
	"bytes"
	"strings"
)

// Some tools put a certificate's trust into the text around it. Skipping that
// text as commentary would trust what it says not to.

// withdrawsTrust reports whether a field with this value says not to trust something.
func withdrawsTrust(field string, value bool) bool {
	switch strings.ToLower(field) {
	case "trusted":
		return !value
	case "distrusted", "x-distrusted", "untrusted", "revoked":
		return value
	}
	return false
}

func markedUntrusted() *Error {
	return &Error{
		Reason: "the text around a certificate says that it is not to be trusted for TLS servers",
		Fix:    "a bundle cannot carry that mark; delete the certificates that have it, along with their marks",
	}
}

// A markReader follows the commentary of a file line by line.
type markReader struct {
	heading string // the last line, if it opens a list of purposes
}

func (m *markReader) line(line []byte) *Error {
	const trustedUses, rejectedUses = "Trusted Uses:", "Rejected Uses:" // of openssl x509 -text
	has := func(text string) bool { return bytes.Contains(line, []byte(text)) }
	starts := func(text string) bool { return bytes.HasPrefix(line, []byte(text)) }
	heading := m.heading
	m.heading = ""
	switch {
	case heading != "":
		if namesServers := has("TLS Web Server") || has("Any Extended Key Usage"); namesServers == (heading == rejectedUses) {
			return markedUntrusted()
		}
	case string(line) == trustedUses, string(line) == rejectedUses:
		m.heading = string(line)
	case (starts("NOT_TRUSTED:") || starts("MUST_VERIFY_TRUST:")) && has("SERVER_AUTH"): // of curl's mk-ca-bundle
		return markedUntrusted()
	case starts("@@ -"), bytes.HasSuffix(line, []byte(`-> "`)): // the second is Terraform's
		return notCertificate("a diff, which has the old version beside the new", "give the file as it is after the change")
	}
	field, value, _ := bytes.Cut(bytes.TrimLeft(line, "- "), []byte(":"))
	value = bytes.Trim(value, " ,")
	if string(value) == "true" || string(value) == "false" {
		if withdrawsTrust(string(bytes.Trim(field, `"`)), string(value) == "true") {
			return markedUntrusted()
		}
	}
	return nil
}

// refuseTrustSource names the formats in which whole systems keep their trust.
// A p11-kit file passes if it holds nothing but anchors in PEM.
func refuseTrustSource(text []byte) *Error {
	const p11Object = "[p11-kit-object-v1]"
	if bytes.Contains(text, []byte("_CLASS CK_OBJECT_CLASS")) {
		return notCertificate("Mozilla's NSS certdata.txt, which lists distrusted roots too",
			"give the PEM bundle that is made from it, such as a distribution's ca-certificates.crt")
	}
	if !bytes.Contains(text, []byte(p11Object)) {
		return nil
	}
	var object *p11Fields
	number := 0
	for line := range bytes.Lines(text) {
		number++
		line = bytes.TrimSpace(line)
		if string(line) != p11Object {
			object.read(line)
			continue
		}
		if err := object.check(); err != nil {
			return err
		}
		object = &p11Fields{line: number}
	}
	return object.check()
}

// p11Fields are those of one object of a p11-kit file. The methods of nil do nothing.
type p11Fields struct {
	line                              int
	certificate, trusted, limitsTrust bool
}

func (o *p11Fields) read(line []byte) {
	if o == nil {
		return
	}
	field, value, _ := strings.Cut(string(line), ":")
	value = strings.TrimSpace(value)
	switch field {
	case beginMarker + " CERTIFICATE" + dashes:
		o.certificate = true
	case "trusted":
		o.trusted = value == "true"
	case "x-distrusted":
		o.limitsTrust = o.limitsTrust || value == "true"
	case "class":
		o.limitsTrust = o.limitsTrust || value != "certificate" && value != "nss-builtin-root-list"
	case "value": // a certificate that is not in PEM would be lost
		o.limitsTrust = true
	}
}

func (o *p11Fields) check() *Error {
	if o == nil || !o.limitsTrust && (o.trusted || !o.certificate) {
		return nil
	}
	return &Error{
		Line:   o.line,
		Reason: "found a p11-kit trust file with an entry that is distrusted, limited or no anchor",
		Fix: "on the system that uses the file, take out what it trusts for servers: " +
			"trust extract --format=pem-bundle --filter=ca-anchors --purpose=server-auth ca.pem",
	}
}

package clientfit

import (
	"net/netip"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits       = "0123456789"
	alphanumeric = letters + digits
)

func onlyOf(s, set string) bool { return strings.Trim(s, set) == "" }

// javaName reads a GeneralName as Java does.
func javaName(s *cryptobyte.String) bool {
	var name cryptobyte.String
	var tag asn1.Tag
	if !s.ReadAnyASN1(&name, &tag) {
		return false
	}
	switch tag {
	case nameDNS, nameX400:
		return true
	case nameEmail:
		domain := name[strings.IndexByte(string(name), '@')+1:]
		return len(domain) > 0 && string(domain) != "."
	case nameURI:
		return javaReadsURI(string(name))
	case nameIP:
		return len(name) == 4 || len(name) == 8 || len(name) == 16 || len(name) == 32 // with or without a mask
	case nameOther:
		return matches(name, anyOID, element(constructed(0)))
	case nameDirectory:
		return matches(name, distinguishedName)
	case nameRegisteredID:
		return isOID(name)
	}
	return false
}

// javaConstraint reads the GeneralName of a name constraint, where a URI must be
// a bare host or domain.
func javaConstraint(s *cryptobyte.String) bool {
	if !s.PeekASN1Tag(nameURI) {
		return javaName(s)
	}
	var host cryptobyte.String
	return s.ReadASN1(&host, nameURI) && isHostName(strings.TrimPrefix(string(host), "."))
}

func isHostName(host string) bool {
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || label[0] == '-' || !onlyOf(label, alphanumeric+"-") {
			return false
		}
	}
	return true
}

// javaReadsURI demands an absolute URI of RFC 2396.
func javaReadsURI(uri string) bool {
	scheme, body, _ := strings.Cut(uri, ":")
	if scheme == "" || !onlyOf(scheme[:1], letters) || !onlyOf(scheme, alphanumeric+"+-.") {
		return false
	}
	body, fragment, _ := strings.Cut(body, "#")
	if body == "" || body == "//" || !isURIText(body) || !isURIText(fragment) {
		return false
	}
	if body[0] != '/' {
		return true
	}
	path, _, _ := strings.Cut(body, "?")
	if after, ok := strings.CutPrefix(path, "//"); ok {
		var authority string
		authority, path, _ = strings.Cut(after, "/")
		if !javaReadsAuthority(authority) {
			return false
		}
	}
	return !strings.ContainsAny(path, "[]")
}

func javaReadsAuthority(authority string) bool {
	if strings.ContainsAny(authority, "[]") {
		inside, bracketed := strings.CutPrefix(authority, "[")
		address, port, closed := strings.Cut(inside, "]")
		ip, err := netip.ParseAddr(address)
		return bracketed && closed && err == nil && ip.Is6() && ip.Zone() == "" &&
			(port == "" || port[0] == ':' && len(port) < 10 && onlyOf(port[1:], digits))
	}
	// What is no host name passes unchecked. One that is may not end in a dot.
	host, _, _ := strings.Cut(authority[strings.IndexByte(authority, '@')+1:], ":")
	name, dotted := strings.CutSuffix(host, ".")
	return !dotted || !isHostName(name)
}

func isURIText(text string) bool {
	for i := range len(text) {
		if text[i] == '%' && (i+2 >= len(text) || !onlyOf(text[i+1:i+3], digits+"abcdefABCDEF")) {
			return false
		}
	}
	return onlyOf(text, alphanumeric+"-_.!~*'();/?:@&=+$,[]%")
}

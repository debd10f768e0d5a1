package handshake

import (
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/cert/clientfit"
)

// An Offer is what a client proposes to a server that lacks TLS 1.3.
type Offer struct {
	Suites, Groups, Signatures []uint16
}

// A Choice is what a server has chosen from an [Offer].
type Choice struct {
	Version, Suite      uint16
	SecureRenegotiation bool
	// DHBits is the size of the group for a DHE suite, and 0 for any other.
	DHBits int
}

// Families of cipher suites, by their numbers in IANA's registry. The strongest come first.
func ecdheWithAEAD() []uint16     { return []uint16{0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc02b, 0xc02f} }
func dheWithAEAD() []uint16       { return []uint16{0x009f, 0xccaa, 0x009e} }
func ephemeralWithSHA2() []uint16 { return []uint16{0xc024, 0xc028, 0x006b, 0xc023, 0xc027, 0x0067} }
func ephemeralWithSHA1() []uint16 { return []uint16{0xc00a, 0xc014, 0x0039, 0xc009, 0xc013, 0x0033} }
func ephemeralWithCCM() []uint16  { return []uint16{0xc0ad, 0xc0ac, 0xc09f, 0xc09e} }
func rsaWithGCMOrSHA1() []uint16  { return []uint16{0x009d, 0x009c, 0x0035, 0x002f} }
func rsaWithSHA2() []uint16       { return []uint16{0x003d, 0x003c} }
func rsaWithCCM() []uint16        { return []uint16{0xc09d, 0xc09c} }

// No client here takes 3DES, RC4 or Camellia.
func ephemeralAndObsolete() []uint16 {
	return []uint16{0xc008, 0xc012, 0x0016, 0xc007, 0xc011, 0x0088, 0x0045}
}
func rsaAndObsolete() []uint16 { return []uint16{0x000a, 0x0005, 0x0004, 0x0084, 0x0041} }

// UsesDHE reports whether the suite's key exchange is Diffie-Hellman in a finite field.
func (h Choice) UsesDHE() bool {
	others := []uint16{0x006b, 0x0067, 0x0039, 0x0033, 0xc09f, 0xc09e, 0x0016, 0x0088, 0x0045}
	return slices.Contains(dheWithAEAD(), h.Suite) || slices.Contains(others, h.Suite)
}

// UsesRSAExchange reports whether the client encrypts a secret to the server's key.
func (h Choice) UsesRSAExchange() bool {
	return slices.Contains(slices.Concat(rsaWithGCMOrSHA1(), rsaWithSHA2(), rsaWithCCM(), rsaAndObsolete()), h.Suite)
}

// WidestOffer returns one that nearly any server answers with its chain.
func WidestOffer() Offer {
	offer := OfferOf(clientfit.GnuTLS)
	offer.Suites = slices.Concat(offer.Suites, ephemeralWithSHA2(), rsaWithSHA2(), ephemeralAndObsolete(), rsaAndObsolete())
	return offer
}

// OfferOf returns a client's, with its default settings.
func OfferOf(c clientfit.Client) Offer {
	const x448, ed448 = 30, 0x0808
	offer := Offer{
		Suites: ecdheWithAEAD(),
		Groups: []uint16{uint16(tls.X25519), uint16(tls.CurveP256), uint16(tls.CurveP384)},
	}
	schemes := []tls.SignatureScheme{
		tls.ECDSAWithP256AndSHA256, tls.ECDSAWithP384AndSHA384, tls.ECDSAWithP521AndSHA512, tls.Ed25519,
		tls.PSSWithSHA256, tls.PSSWithSHA384, tls.PSSWithSHA512,
		tls.PKCS1WithSHA256, tls.PKCS1WithSHA384, tls.PKCS1WithSHA512,
	}
	switch c {
	case clientfit.OpenSSL, clientfit.StrictOpenSSL:
		offer.Suites = slices.Concat(offer.Suites, dheWithAEAD(), ephemeralWithSHA2(), ephemeralWithSHA1(),
			rsaWithGCMOrSHA1(), rsaWithSHA2())
	case clientfit.Java:
		offer.Suites = slices.Concat(offer.Suites, dheWithAEAD(), ephemeralWithSHA2(), ephemeralWithSHA1())
	case clientfit.GnuTLS:
		offer.Suites = slices.Concat(offer.Suites, ephemeralWithSHA1(), rsaWithGCMOrSHA1(), dheWithAEAD(),
			ephemeralWithCCM(), rsaWithCCM())
		schemes = append(schemes, tls.PKCS1WithSHA1, tls.ECDSAWithSHA1)
	}
	if c != clientfit.Rustls {
		offer.Groups = append(offer.Groups, x448, uint16(tls.CurveP521))
		schemes = append(schemes, ed448)
	}
	for _, scheme := range schemes {
		offer.Signatures = append(offer.Signatures, uint16(scheme))
	}
	return offer
}

// Faults says why a client does not go on with what a server has chosen.
func (h Choice) Faults(c clientfit.Client) (faults clientfit.Faults) {
	isOpenSSL := c == clientfit.OpenSSL || c == clientfit.StrictOpenSSL
	oldest, leastDHBits := uint16(tls.VersionTLS12), 1024
	// OpenSSL refuses the signatures of older versions, and RSA key exchange needs none.
	if c == clientfit.GnuTLS || isOpenSSL && h.UsesRSAExchange() {
		oldest = tls.VersionTLS10
	}
	if isOpenSSL {
		leastDHBits = 2048
	}
	if h.Version < oldest {
		faults = append(faults, "the server has only "+tls.VersionName(h.Version))
	}
	if !slices.Contains(OfferOf(c).Suites, h.Suite) {
		faults = append(faults, NoCommonSuite)
	}
	if isOpenSSL && !h.SecureRenegotiation {
		faults = append(faults, "the server lacks secure renegotiation")
	}
	if h.DHBits > 0 && h.DHBits < leastDHBits {
		faults = append(faults, fmt.Sprintf("the server's Diffie-Hellman group has only %d bits", h.DHBits))
	}
	return faults
}

// NoCommonSuite is the fault of a server that refuses a client's offer.
const NoCommonSuite = "it and the server have no cipher suite, curve or signature in common"

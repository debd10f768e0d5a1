package e2e

import (
	"encoding/pem"
	"strings"

	"github.com/trustbundle/installer/internal/test/testca"
)

// oddChains adds what only OpenSSL can make to [testca.OddChains].
func oddChains(sh shell) map[string]testca.Chain {
	const pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest"
	chains := testca.OddChains()
	chains["root with Ed448"] = opensslChain(sh, "ed448", "")
	chains["root with RSA-PSS"] = opensslChain(sh, "rsa-pss -pkeyopt rsa_keygen_bits:2048", "")
	chains["leaf signed with PSS"] = opensslChain(sh, "rsa:2048", pss)
	chains["leaf signed with MD5"] = opensslChain(sh, "rsa:2048", "-md5")
	chains["leaf signed with SHA-224"] = opensslChain(sh, "rsa:2048", "-sha224")
	chains["leaf signed with ECDSA and SHA-224"] = opensslChain(sh, "ec -pkeyopt ec_paramgen_curve:P-256", "-sha224")
	return chains
}

// opensslChain has OpenSSL make a root and a leaf under it. It takes OpenSSL's
// arguments for the root's key and for the leaf's signature.
func opensslChain(sh shell, rootKey, signature string) testca.Chain {
	request := func(args string) []byte {
		block, _ := pem.Decode([]byte(sh.Run(strings.Fields("openssl req -x509 " + args)...)))
		return block.Bytes
	}
	root := &testca.Cert{
		DER: request("-noenc -subj /CN=Root -keyout root.key -addext keyUsage=critical,keyCertSign -newkey " + rootKey),
	}
	sh.Write("root.pem", root.PEM())

	leaf := &testca.Cert{Key: testca.NewKey()}
	sh.Write("leaf.key", leaf.KeyPEM())
	leaf.DER = request("-key leaf.key -subj /CN=localhost -CA root.pem -CAkey root.key " +
		"-addext basicConstraints=critical,CA:FALSE -addext subjectAltName=DNS:localhost " + signature)
	return testca.Chain{Sent: []*testca.Cert{leaf}, Trusted: []*testca.Cert{root}}
}

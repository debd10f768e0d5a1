// Package pbe undoes the password protection of PKCS#12 (RFC 7292, 8018, 9579).
//
// It exists because go-pkcs12 returns only certificates that crypto/x509 can
// parse and that carry Java's mark of trust, and cannot bound its work.
package pbe

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/sha1"
	"errors"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/fips"
)

// The ways in which a [Key] fails.
var (
	ErrPassword    = errors.New("the password is wrong")
	ErrUnsupported = errors.New("its protection is damaged or of a kind that is not supported")
	ErrTooCostly   = errors.New("its iteration count is too high")
)

const (
	oidPBE       = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x01"
	oidPKCS5     = "\x2a\x86\x48\x86\xf7\x0d\x01\x05"
	oidPBKDF2    = oidPKCS5 + "\x0c"
	oidPBES2     = oidPKCS5 + "\x0d"
	oidPBMAC1    = oidPKCS5 + "\x0e"
	oidAES       = "\x60\x86\x48\x01\x65\x03\x04\x01"
	oidTripleDES = "\x2a\x86\x48\x86\xf7\x0d\x03\x07"
)

// A Key is one password to try.
type Key struct {
	Password string
	// Absent tells no password from an empty one, which PKCS#12 encodes differently.
	Absent bool
	// Rounds counts the hashing done, over every Key that shares it.
	Rounds *int
}

// Verify checks the content of a MacData against the data that it covers.
func (k Key) Verify(macData, data []byte) error {
	signed, err := k.Sign(macData, data)
	if err == nil && !hmac.Equal(signed, macData) {
		return ErrPassword
	}
	return err
}

// Sign returns a copy of the content of a MacData, with the MAC of data in it.
func (k Key) Sign(macData, data []byte) ([]byte, error) {
	signed := bytes.Clone(macData)
	rest := cryptobyte.String(signed)
	var digestInfo, digest cryptobyte.String
	var algorithm certfields.Algorithm
	var salt []byte
	iterations := 1
	if !rest.ReadASN1(&digestInfo, asn1.SEQUENCE) || !certfields.ReadAlgorithm(&digestInfo, &algorithm) ||
		!digestInfo.ReadASN1(&digest, asn1.OCTET_STRING) || !rest.ReadASN1Bytes(&salt, asn1.OCTET_STRING) ||
		!rest.Empty() && !rest.ReadASN1Integer(&iterations) {
		return nil, ErrUnsupported
	}
	newHash, key, err := k.macKey(algorithm, salt, iterations)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(newHash, key)
	if mac.Size() != len(digest) {
		return nil, ErrPassword
	}
	mac.Write(data)
	copy(digest, mac.Sum(nil)) // The digest is a part of signed.
	return signed, nil
}

func (k Key) macKey(algorithm certfields.Algorithm, salt []byte, iterations int) (hashFunc, []byte, error) {
	if string(algorithm.OID) == oidPBMAC1 {
		derivation, scheme, ok := readPair(algorithm.Parameters)
		newHash := hashOf(scheme.OID)
		if !ok || newHash == nil {
			return nil, nil, ErrUnsupported
		}
		if err := checkApproved(newHash()); err != nil {
			return nil, nil, err
		}
		key, err := k.pbkdf2(derivation, newHash().Size())
		return newHash, key, err
	}
	newHash := hashOf(algorithm.OID)
	if newHash == nil {
		return nil, nil, ErrUnsupported
	}
	key, err := k.derive(newHash, forMAC, salt, iterations, newHash().Size())
	return newHash, key, err
}

// Decrypt returns the plain text, in memory of its own.
func (k Key) Decrypt(algorithm certfields.Algorithm, ciphertext []byte) ([]byte, error) {
	open := k.oldCipher
	if string(algorithm.OID) == oidPBES2 {
		open = k.pbes2Cipher
	}
	block, iv, err := open(algorithm)
	if err != nil {
		return nil, err
	}
	size := block.BlockSize()
	if len(iv) != size || len(ciphertext) == 0 || len(ciphertext)%size != 0 {
		return nil, ErrUnsupported
	}
	plain := make([]byte, len(ciphertext))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, ciphertext)
	pad := plain[len(plain)-1]
	if pad == 0 || int(pad) > size || !bytes.HasSuffix(plain, bytes.Repeat([]byte{pad}, int(pad))) {
		return nil, ErrPassword
	}
	return plain[:len(plain)-int(pad)], nil
}

// oldCipher sets up one of PKCS#12's own schemes.
func (k Key) oldCipher(algorithm certfields.Algorithm) (block cipher.Block, iv []byte, err error) {
	const blockSize = 8
	newCipher, keySize := newRC2, 0
	switch string(algorithm.OID) {
	case oidPBE + "\x03":
		newCipher, keySize = des.NewTripleDESCipher, 24
	case oidPBE + "\x05":
		keySize = 16
	case oidPBE + "\x06":
		keySize = 5
	}
	var parameters cryptobyte.String
	var salt []byte
	var iterations int
	whole := cryptobyte.String(algorithm.Parameters)
	if keySize == 0 || !whole.ReadASN1(&parameters, asn1.SEQUENCE) ||
		!parameters.ReadASN1Bytes(&salt, asn1.OCTET_STRING) || !parameters.ReadASN1Integer(&iterations) {
		return nil, nil, ErrUnsupported
	}
	key, err := k.derive(sha1.New, forKey, salt, iterations, keySize)
	if err != nil {
		return nil, nil, err
	}
	iv, err = k.derive(sha1.New, forIV, salt, iterations, blockSize)
	if err != nil {
		return nil, nil, err
	}
	block, err = newCipher(key)
	return block, iv, err
}

func (k Key) pbes2Cipher(algorithm certfields.Algorithm) (block cipher.Block, iv []byte, err error) {
	var parameters, scheme, oid cryptobyte.String
	var derivation certfields.Algorithm
	whole := cryptobyte.String(algorithm.Parameters)
	isWellFormed := whole.ReadASN1(&parameters, asn1.SEQUENCE) &&
		certfields.ReadAlgorithm(&parameters, &derivation) &&
		parameters.ReadASN1(&scheme, asn1.SEQUENCE) &&
		certfields.ReadOID(&scheme, &oid) &&
		scheme.ReadASN1Bytes(&iv, asn1.OCTET_STRING)
	if !isWellFormed {
		return nil, nil, ErrUnsupported
	}
	newCipher, keySize := aes.NewCipher, 0
	switch string(oid) {
	case oidAES + "\x02":
		keySize = 16
	case oidAES + "\x16":
		keySize = 24
	case oidAES + "\x2a":
		keySize = 32
	case oidTripleDES:
		if fips.Enforced() {
			return nil, nil, fips.ErrForbidden
		}
		newCipher, keySize = des.NewTripleDESCipher, 24
	default:
		return nil, nil, ErrUnsupported
	}
	key, err := k.pbkdf2(derivation, keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = newCipher(key)
	return block, iv, err
}

func readPair(der cryptobyte.String) (first, second certfields.Algorithm, ok bool) {
	var pair cryptobyte.String
	ok = der.ReadASN1(&pair, asn1.SEQUENCE) && certfields.ReadAlgorithm(&pair, &first) && certfields.ReadAlgorithm(&pair, &second)
	return first, second, ok
}

package certfile_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/test/testca"
)

const (
	begin = "-----BEGIN CERTIFICATE-----"
	end   = "-----END CERTIFICATE-----"
)

var (
	a, b = testca.Root("A"), testca.Root("B")
	both = a.PEM() + b.PEM()
	le   = binary.LittleEndian
)

func b64(s string) string               { return base64.StdEncoding.EncodeToString([]byte(s)) }
func swap(s string, p ...string) string { return strings.NewReplacer(p...).Replace(s) }
func prefixed(prefix, s string) string {
	return prefix + swap(strings.TrimSuffix(s, "\n"), "\n", "\n"+prefix) + "\n"
}

func wrapped(s string, width int) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(s), width)), []byte("\n"))) + "\n"
}

func body(c *testca.Cert, width int) string { return wrapped(b64(string(c.DER)), width) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func quoted(s string) string { return string(must(json.Marshal(s))) }

// indefinite re-encodes the outer layers of a PKCS#7 file as Java does.
func indefinite(p7 []byte) string {
	open := func(tag byte, members ...[]byte) []byte {
		return slices.Concat([]byte{tag, 0x80}, slices.Concat(members...), []byte{0, 0})
	}
	info := testca.Members(p7)
	signed := testca.Members(testca.Members(info[1])[0])
	signed[3] = open(0xa0, testca.Members(signed[3])...)
	return string(open(0x30, info[0], open(0xa0, open(0x30, signed...))))
}

// A form is a way to save the certificates a and b.
type form struct {
	input   string
	hasText bool
}

func forms() map[string]form {
	p7 := testca.PKCS7(a, b)
	const dump = "Certificate:\n    Data:\n        Serial Number: 16777217 (0x1000001)\n        Subject: CN = {{ A }}\n" +
		"            04:61:f3:38:60:3a:85:39:37:ef:07:b3:4d:e5:65:\n        CPS: https://example.test/Repository/CertificatePolicy2024/Index\n" +
		"            0..${.{{..\n77130ef91213772844561fbd3aa31d413b25c2ac7f576fea3bc3bbff7ef93489\n"
	return map[string]form{
		"clean":                 {input: both},
		"no final newline":      {input: strings.TrimSpace(both)},
		"CRLF":                  {input: swap(both, "\n", "\r\n")},
		"CR with a comment":     {input: swap("# x\n"+both, "\n", "\r")},
		"U+2028 with a comment": {input: swap("# x\n"+both, "\n", "\u2028")},
		"BOM on each":           {input: "\ufeff" + a.PEM() + "\ufeff# x\n" + b.PEM()},
		"UTF-16LE":              {input: testca.UTF16(le, "\ufeff# 上海\r\n"+swap(both, "\n", "\r\n"))},
		"UTF-16BE":              {input: testca.UTF16(binary.BigEndian, "\ufeff"+both)},
		"UTF-16LE without BOM":  {input: testca.UTF16(le, both)},
		"UTF-16BE without BOM":  {input: testca.UTF16(binary.BigEndian, both)},
		"UTF-16 twice": {input: testca.UTF16(le, "\ufeff"+a.PEM()) + testca.UTF16(binary.BigEndian,
			"\ufeff"+b.PEM())},
		"UTF-16 after ASCII":        {input: a.PEM() + testca.UTF16(le, b.PEM())},
		"ASCII after UTF-16":        {input: testca.UTF16(le, "\ufeff"+a.PEM()) + b.PEM()},
		"indented":                  {input: prefixed(" \t ", both)},
		"odd white space":           {input: swap(both, "\n", "\u00a0\u200b \f\n\n", " ", "\u00a0")},
		"one long line":             {input: begin + "\n" + body(a, 9999) + end + "\n" + b.PEM()},
		"one column":                {input: begin + "\n" + body(a, 1) + end + "\n" + b.PEM()},
		"glued":                     {input: strings.TrimSpace(a.PEM()) + b.PEM()},
		"glued to a comment":        {input: strings.TrimSpace(a.PEM()) + "# B\n" + b.PEM()},
		"newlines as spaces":        {input: swap(both, "\n", " ")},
		"newlines gone":             {input: swap(both, "\n", "")},
		"spaces as newlines":        {input: swap(both, " ", "\n")},
		`literal \n`:                {input: swap("# A\n"+both, "\n", `\n`)},
		`literal \r\n on two lines`: {input: swap(a.PEM(), "\n", `\r\n`) + "\n" + swap(b.PEM(), "\n", `\\n`)},
		"JSON":                      {input: quoted("# A\n"+both) + "\n"},
		"JSON escaping more":        {input: swap(quoted(both), "/", `\/`, "+", `\u002B`, "M", `\u004d`)},
		"shell quotes":              {input: "'" + both + "'"},
		"C string":                  {input: both + "\x00"},
		"comments":                  {input: "# caf\xe9\n" + a.PEM() + "  ## paste between " + begin + " and " + end + "\n" + b.PEM() + "# ${END}"},
		"one commented out":         {input: a.PEM() + prefixed("# ", testca.Root("C").PEM()) + b.PEM()},
		"Bag Attributes":            {input: "Bag Attributes\n    friendlyName: caf\xe9\nsubject=CN = A\n" + both, hasText: true},
		"openssl dump":              {input: dump + both, hasText: true},
		"titles":                    {input: "0 s:A\n/* closed */\n=====\n" + a.PEM() + "-----\n" + b.PEM(), hasText: true},
		"DER":                       {input: string(a.DER) + string(b.DER) + "\n"},
		"PKCS#7 DER":                {input: string(p7)},
		"PKCS#7 BER":                {input: indefinite(p7)},
		"PKCS#7 PEM":                {input: testca.Block("PKCS7", p7)},
		"PKCS#7 as CERTIFICATE":     {input: testca.Block("CERTIFICATE", p7)},
		"PKCS#7 as a chain":         {input: testca.Block("CERTIFICATE CHAIN", p7)},
		"legacy labels":             {input: testca.Block("X509 CERTIFICATE", a.DER) + testca.Block("X.509 CERTIFICATE", b.DER)},
		"trusted":                   {input: a.Trusted(testca.ServerAuth(), testca.Email()) + testca.Block("TRUSTED CERTIFICATE", b.DER)},
		"base64 of PEM":             {input: b64(both)},
		"base64 of PKCS#7":          {input: wrapped(b64(string(p7)), 76)},
		"base64 of UTF-16":          {input: b64(testca.UTF16(le, "\ufeff"+both))},
		"base64 twice in JSON":      {input: quoted(b64(b64(both)))},
	}
}

func TestEveryFormGivesTheSameCertificates(t *testing.T) {
	for name, form := range merged(forms(), documentForms()) {
		t.Run(name, func(t *testing.T) {
			f, err := certfile.Decode([]byte(form.input))
			if err != nil {
				t.Fatal(err)
			}
			var got [][]byte
			for _, e := range f.Entries {
				if !e.NotForServers {
					got = append(got, e.DER)
				}
			}
			if diff := cmp.Diff([][]byte{a.DER, b.DER}, got); diff != "" {
				t.Errorf("certificates (-want +got):\n%s", diff)
			}
			if (f.TextLine > 0) != form.hasText {
				t.Errorf("TextLine = %d, want text: %v", f.TextLine, form.hasText)
			}
		})
	}
}

type refusal struct {
	input string
	line  int
	want  string // a pattern for the reason
}

func refusals() map[string]refusal {
	good, next := a.PEM(), strings.Count(a.PEM(), "\n")+1
	lines := strings.SplitAfter(b.PEM(), "\n")
	rsaKey := must(rsa.GenerateKey(rand.Reader, 1024))
	pkcs8 := must(x509.MarshalPKCS8PrivateKey(a.Key))
	algorithm := testca.TLV(0x30, testca.OID(1, 2, 840, 113549, 1, 5, 13))
	info := testca.Members(testca.PKCS7(a))
	signed := testca.Members(testca.Members(info[1])[0])
	pkcs7With := func(tail ...[]byte) string {
		return string(testca.TLV(0x30, info[0], testca.TLV(0xa0, testca.TLV(0x30, slices.Concat(signed[:4], tail)...))))
	}
	named := func(tag byte, value string) string { return a.Named(testca.CN(tag, value)).PEM() }
	return map[string]refusal{
		"empty":              {"", 0, "empty"},
		"only comments":      {"# nothing\n \n", 0, "empty"},
		"all commented out":  {prefixed("#", good), 1, "commented out"},
		"prose":              {"see the wiki\n", 1, "no certificate"},
		"no END":             {swap(good, end, "") + b.PEM(), 1, "no END"},
		"cut off":            {good + b.PEM()[:200], next, "no END"},
		"cut off in BEGIN":   {good + "-----BEG", next, "cut off"},
		"no BEGIN":           {good + swap(b.PEM(), begin+"\n", ""), next, "no BEGIN"},
		"END alone":          {good + end + "\n", next, "no BEGIN"},
		"no markers":         {good + body(b, 64) + good, next, "no BEGIN"},
		"no markers, narrow": {good + body(b, 3), next, "no BEGIN"},
		"a middle piece":     {good + lines[3] + lines[4], next, "no BEGIN"},
		"base64 PEM in YAML": {good + "ca.crt: " + b64(b.PEM()), next, "no BEGIN"},
		"four dashes":        {good + swap(b.PEM(), "-----", "----"), next, "damaged"},
		"typographic dashes": {good + swap(b.PEM(), "-----", "——"), next + 1, "no BEGIN"},
		"lower-case markers": {
			good + swap(b.PEM(), begin, strings.ToLower(begin), end, strings.ToLower(end)),
			next + 1,
			"no BEGIN",
		},
		"labels differ":      {swap(good, end, "-----END PKCS7-----"), next - 1, "does not match"},
		"bad character":      {lines[0] + lines[1] + "*" + strings.Join(lines[2:], ""), 3, "bad base64"},
		"character missing":  {lines[0] + strings.Join(lines[1:], "")[1:], 1, "bad base64"},
		"line missing":       {lines[0] + lines[1] + strings.Join(lines[3:], ""), 1, "cut off or damaged"},
		"empty block":        {begin + "\n" + end, 1, "empty"},
		"text in a block":    {testca.Block("CERTIFICATE", []byte("hello")), 1, "not a certificate"},
		"other DER":          {testca.Block("CERTIFICATE", algorithm), 1, "not a certificate"},
		"relabelled trust":   {swap(a.Trusted(nil, testca.ServerAuth()), "TRUSTED ", ""), 1, "extra data"},
		"damaged trust":      {a.Trusted([]byte{1, 1, 1}, nil), 1, "trust settings"},
		"DER after PEM":      {good + "\x30\x82\x01\x6f\x30\x82\x01\x16\x02\x02\x00\x81", next, "binary"},
		"PEM after DER":      {string(b.DER) + good, 0, "other data"},
		"DER cut off":        {string(a.DER[:200]), 0, "cut off"},
		"zeroed tail":        {good + strings.Repeat("\x00", 512), next, "binary"},
		"name of a bad type": {named(0x02, "x"), 1, "issuer name"},
		"name of bad UTF-8":  {named(0x0c, "\xff"), 1, "issuer name"},
		"name of odd BMP":    {named(0x1e, "abc"), 1, "issuer name"},

		"markers commented":    {good + swap(b.PEM(), begin, "#"+begin, end, "#"+end), next + 1, "unclear"},
		"body commented":       {begin + "\n" + prefixed("# ", body(b, 64)) + end, 2, "unclear"},
		"block on a # line":    {good + "# " + swap(b.PEM(), "\n", " "), next, "unclear"},
		"escaped on a # line":  {good + "# " + swap(b.PEM(), "\n", `\n`), next, "unclear"},
		"block after inline #": {good + "ca: x # " + swap(b.PEM(), "\n", " "), next, "unclear"},
		"commented with //":    {good + prefixed("// ", b.PEM()), next, "unclear"},
		"inside /* */":         {good + "/* old\n# x\n" + b.PEM() + "*/", next + 2, "unclear"},
		"inside <!-- -->":      {good + "<!-- " + b.PEM() + "-->", next, "unclear"},
		"quoted mail":          {prefixed("> ", good), 2, "e-mail"},
		"merge conflict":       {"<<<<<<< HEAD\n" + good + "=======\n" + b.PEM(), 1, "conflict"},

		"key":                {good + a.KeyPEM(), next, "private key"},
		"key without END":    {good + a.KeyPEM()[:90], next, "private key"},
		"key as CERTIFICATE": {testca.Block("CERTIFICATE", pkcs8), 1, "private key"},
		"key in base64":      {b64(a.KeyPEM()), 1, "private key.*base64"},
		"PKCS#8 DER":         {string(pkcs8), 0, "private key"},
		"PKCS#1 DER":         {string(x509.MarshalPKCS1PrivateKey(rsaKey)), 0, "private key"},
		"SEC 1 DER":          {string(must(x509.MarshalECPrivateKey(a.Key.(*ecdsa.PrivateKey)))), 0, "private key"},
		"encrypted key DER":  {string(testca.TLV(0x30, algorithm, testca.TLV(0x04, pkcs8))), 0, "private key"},
		"request":            {testca.Block("NEW CERTIFICATE REQUEST", a.CSR()), 1, "request"},
		"request DER":        {string(a.CSR()), 0, "request"},
		"CRL":                {good + testca.Block("X509 CRL", a.CRL()), next, "CRL"},
		"CRL DER":            {string(a.CRL()), 0, "CRL"},
		"CRL in PKCS#7":      {pkcs7With(testca.TLV(0xa1, a.CRL()), signed[4]), 0, "CRL"},
		"signed PKCS#7":      {pkcs7With(testca.TLV(0x31, algorithm)), 0, "signed"},
		"empty PKCS#7":       {string(testca.PKCS7()), 0, "no certificate"},
		"public key":         {testca.Block("PUBLIC KEY", nil), 1, "public key"},
		"public key DER":     {string(must(x509.MarshalPKIXPublicKey(a.Key.Public()))), 0, "public key"},
		"damaged PKCS#12":    {string(testca.TLV(0x30, testca.TLV(0x02, []byte{3}), algorithm)), 0, "PKCS#12"},
		"JKS":                {"\xfe\xed\xfe\xed\x00\x00\x00\x02", 0, "JKS"},
		"gzip":               {"\x1f\x8b\x08\x00", 0, "gzip"},
		"zip":                {"PK\x03\x04" + good, 0, "zip"},
		"HTML":               {"\n<!doctype HTML>\n<pre>" + good + "</pre>", 2, "HTML"},
		"HTML after a block": {good + "<html><body>502</body></html>", next, "HTML"},
		"Helm template":      {good + "{{ .Values.ca }}\n", next, "template"},
		"shell template":     {"${ROUTER_CA}", 1, "template"},
		"template in block":  {begin + "\n${CA}\n" + end, 2, "template"},
		"LFS pointer":        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", 1, "Git LFS"},
	}
}

func TestRefusalsNameTheCauseAndThePlace(t *testing.T) {
	secret := strings.Split(a.KeyPEM(), "\n")[1][48:]
	for name, tc := range merged(refusals(), documentRefusals()) {
		t.Run(name, func(t *testing.T) {
			_, err := certfile.Decode([]byte(tc.input))
			var got *certfile.Error
			if !errors.As(err, &got) {
				t.Fatalf("err = %v, want an *Error", err)
			}
			if got.Line != tc.line || !regexp.MustCompile(tc.want).MatchString(got.Reason) || got.Fix == "" {
				t.Errorf("got %#v, want line %d, %q and a fix", got, tc.line, tc.want)
			}
			if strings.Contains(got.Reason+got.Fix, secret) {
				t.Errorf("key material in %#v", got)
			}
		})
	}
}

func TestNoTruncationLosesACertificateInSilence(t *testing.T) {
	first := len(a.PEM())
	for n := range len(both) - 1 {
		if _, err := certfile.Decode([]byte(both[:n])); err == nil && n != first && n != first-1 {
			t.Errorf("accepted a file cut off after %q", both[max(0, n-30):n])
		}
	}
}

func TestNoDamagedByteLosesACertificateInSilence(t *testing.T) {
	for i := range len(both) {
		for _, with := range []string{"", "#", "\n", "-", " ", "\x00", "\n#"} {
			if f, err := certfile.Decode([]byte(both[:i] + with + both[i+1:])); err == nil && len(f.Entries) != 2 {
				t.Errorf("%q at byte %d left %d certificates and no error", with, i, len(f.Entries))
			}
		}
	}
}

func TestDERAmongPEMIsNeverTakenForCommentary(t *testing.T) {
	wide := b.Named(testca.CN(0x1e, testca.UTF16(binary.BigEndian, "Wide Name")))
	for _, der := range [][]byte{b.DER, wide.DER} {
		if f, err := certfile.Decode([]byte(a.PEM() + string(der) + "\n" + a.PEM())); err == nil {
			t.Errorf("got %d certificates and no error", len(f.Entries))
		}
	}
}

func TestTrustSettings(t *testing.T) {
	server, email, anything := testca.ServerAuth(), testca.Email(), testca.OID(2, 5, 29, 37, 0)
	for name, tc := range map[string]struct {
		trust, reject []byte
		keep          bool
	}{
		"no lists":              {nil, nil, true},
		"servers":               {slices.Concat(email, server), nil, true},
		"any purpose":           {anything, nil, true},
		"rejected for e-mail":   {nil, email, true},
		"only e-mail":           {email, nil, false},
		"trusted for nothing":   {[]byte{}, nil, false},
		"a rejection wins":      {server, server, false},
		"rejected for anything": {server, anything, false},
	} {
		got, err := certfile.Decode([]byte(a.Trusted(tc.trust, tc.reject)))
		want := certfile.File{Entries: []certfile.Entry{{DER: a.DER, Line: 1, NotForServers: !tc.keep}}}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: err = %v, (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestEncodingIsThatOfTheStandardLibrary(t *testing.T) {
	data := make([]byte, 1000)
	for n := range data {
		rand.Read(data)
		if got, want := string(certfile.AppendPEM(nil, data[:n])), testca.Block("CERTIFICATE", data[:n]); got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
	}
}

package kinds

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustbundle/installer/internal/store/truststore"
)

// ChromiumPolicies is a directory of managed policies. Of the files in it that set one
// policy, only the last by name counts. So ours comes last, and repeats the image's list.
type ChromiumPolicies struct{}

const ourPolicyFile = "trustbundle.json"

type chromiumPolicy struct {
	// CACertificates has the base64 of each certificate.
	CACertificates []string `json:"CACertificates"`
}

func (p chromiumPolicy) encode() []byte {
	text, _ := json.Marshal(p) // Strings always encode.
	return append(text, '\n')
}

// A chromiumDir is what a directory of policies says about CAs.
type chromiumDir struct {
	// theirs is the list of the image's that counts, from the file theirFile.
	theirs    chromiumPolicy
	theirFile string
	// ours is the list in ourFiles, of which only a killed run leaves several.
	ours     chromiumPolicy
	ourFiles []string
}

func readChromiumDir(files Files, dir string) (found chromiumDir, err error) {
	names, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	var meter policyMeter
	for _, name := range names {
		text, err := files.Read(path.Join(dir, name))
		if HidesContent(err) {
			return found, fmt.Errorf("%s: %w", name, err)
		}
		if !bytes.Contains(text, []byte(`"CACertificates"`)) {
			continue
		}
		if err := meter.spend(text); err != nil {
			return found, err
		}
		// Chromium allows a byte order mark, comments and trailing commas.
		var p chromiumPolicy
		standard, err := hujson.Standardize(append(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))), '\n'))
		switch {
		case err != nil || json.Unmarshal(standard, &p) != nil:
			return found, fmt.Errorf("%s may set CACertificates, and %w", name, errNotJSON)
		case p.CACertificates == nil:
		case strings.HasSuffix(name, ourPolicyFile) && bytes.Equal(text, p.encode()):
			found.ours, found.ourFiles = p, append(found.ourFiles, name)
		default:
			found.theirs, found.theirFile = p, name
		}
	}
	return found, nil
}

// A listedCertificate is a certificate, and its text in a policy.
type listedCertificate struct {
	Certificate
	text string
}

// listed returns each certificate once: the image's list, and then what only our file has.
// A file like ours may repeat a list that has gone since, so its name is no mark.
func (d chromiumDir) listed() (all []listedCertificate) {
	isListed := map[string]bool{}
	copies := counter{}
	for i, text := range slices.Concat(d.theirs.CACertificates, d.ours.CACertificates) {
		if isListed[text] {
			continue
		}
		isListed[text] = true
		der, _ := base64.StdEncoding.DecodeString(text) // Chromium passes over what is not base64 too.
		c := copies.next(der, truststore.Unmarked)
		c.FileMaker = We
		if i < len(d.theirs.CACertificates) {
			c.FileMaker = SomeoneElse
		}
		all = append(all, listedCertificate{c, text})
	}
	return all
}

// Read implements [Format].
func (ChromiumPolicies) Read(files Files, dir string) (content Content, err error) {
	found, err := readChromiumDir(files, dir)
	oursCounts := len(found.ourFiles) > 0 && slices.Max(found.ourFiles) > found.theirFile
	inOurs := map[string]bool{}
	for _, text := range found.ours.CACertificates {
		inOurs[text] = true
	}
	for _, c := range found.listed() {
		if !oursCounts || inOurs[c.text] {
			content.Certificates = append(content.Certificates, c.Certificate)
		}
	}
	return content, err
}

// Edit implements [Format].
func (ChromiumPolicies) Edit(files Files, dir string, edit Edit) (writes []Write, err error) {
	found, err := readChromiumDir(files, dir)
	if err != nil {
		return nil, err
	}
	wanted, has, isAsTheirs := chromiumPolicy{CACertificates: []string{}}, map[Sum]bool{}, true
	for _, c := range found.listed() {
		isKept := !edit.Unwanted[c.Copy] && !edit.IsDistrusted[c.Sum]
		if isKept {
			wanted.CACertificates, has[c.Sum] = append(wanted.CACertificates, c.text), true
		}
		isAsTheirs = isAsTheirs && isKept == (c.FileMaker == SomeoneElse)
	}
	for _, ca := range lacking(edit.Wanted, has) {
		wanted.CACertificates, isAsTheirs = append(wanted.CACertificates, base64.StdEncoding.EncodeToString(ca.DER)), false
	}

	name := ourPolicyFile
	if found.theirFile >= name {
		name = found.theirFile + "." + ourPolicyFile
	}
	if old, _ := files.Read(path.Join(dir, name)); !isAsTheirs && !bytes.Equal(old, wanted.encode()) {
		writes = append(writes, putFile(path.Join(dir, name), wanted.encode()))
	}
	for _, old := range found.ourFiles {
		if old != name || isAsTheirs {
			writes = append(writes, remove(path.Join(dir, old)))
		}
	}
	return writes, nil
}

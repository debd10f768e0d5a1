package imagetrust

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
)

// chromiumPolicies is a directory of managed policies. Of the files in it that set one
// policy, only the last by name counts. So ours comes last, and repeats the image's list.
type chromiumPolicies struct{}

const policyFile = "trustbundle.json"

var errNotJSON = errors.New("cannot be read as JSON")

type policy struct {
	// CACertificates has the base64 of each.
	CACertificates []string `json:"CACertificates"`
}

func (p policy) encode() []byte {
	text, _ := json.Marshal(p) // Strings always encode.
	return append(text, '\n')
}

func (p policy) entries() (entries []entry) {
	for _, text := range p.CACertificates {
		der, _ := base64.StdEncoding.DecodeString(text) // Chromium passes over what is not base64 too.
		entries = append(entries, entryOf(der, false))
	}
	return entries
}

// A policyDir is what a directory of policies says about CAs.
type policyDir struct {
	// theirs is the list of the image's that counts, from the file winner.
	theirs policy
	winner string
	// ours is the list in ourFiles, of which only a killed run leaves several.
	ours     policy
	ourFiles []string
}

func readPolicyDir(t *tree, dir string) (found policyDir, err error) {
	if t.isMounted(dir) {
		return found, errMounted
	}
	names, err := t.list(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	for _, name := range names {
		text, err := t.read(path.Join(dir, name))
		if isOpaque(err) {
			return found, fmt.Errorf("%s: %w", name, err)
		}
		if !bytes.Contains(text, []byte(`"CACertificates"`)) {
			continue
		}
		// Chromium allows a byte order mark, comments and trailing commas.
		var p policy
		standard, err := hujson.Standardize(append(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))), '\n'))
		switch {
		case err != nil || json.Unmarshal(standard, &p) != nil:
			return found, fmt.Errorf("%s may set CACertificates, and %w", name, errNotJSON)
		case p.CACertificates == nil:
		case strings.HasSuffix(name, policyFile) && bytes.Equal(text, p.encode()):
			found.ours, found.ourFiles = p, append(found.ourFiles, name)
		default:
			found.theirs, found.winner = p, name
		}
	}
	return found, nil
}

func (chromiumPolicies) read(t *tree, p *place) ([]entry, error) {
	found, err := readPolicyDir(t, p.path)
	theirs := found.theirs.entries()
	for i := range theirs {
		theirs[i].isLoose = true
	}
	isOverridden := len(found.ourFiles) > 0 && slices.Max(found.ourFiles) > found.winner
	if !isOverridden {
		return slices.Concat(theirs, found.ours.entries()), err
	}
	entries := found.ours.entries()
	for i, e := range entries {
		entries[i].isLoose = slices.ContainsFunc(theirs, func(own entry) bool { return own.sum == e.sum })
	}
	return entries, err
}

func (chromiumPolicies) update(t *tree, c change) error {
	found, err := readPolicyDir(t, c.path)
	if err != nil {
		return err
	}
	// A file like ours may be the image's own, or may repeat a list that has gone since.
	// Its CAs stay, but for those that are known to be ours.
	var wanted policy
	var has []entry
	all := policy{slices.Concat(found.theirs.CACertificates, found.ours.CACertificates)}
	for i, e := range all.entries() {
		e.isLoose = i < len(found.theirs.CACertificates)
		if !c.drops(e) && !slices.Contains(wanted.CACertificates, all.CACertificates[i]) {
			wanted.CACertificates, has = append(wanted.CACertificates, all.CACertificates[i]), append(has, e)
		}
	}
	for _, ca := range c.gains(has) {
		wanted.CACertificates = append(wanted.CACertificates, base64.StdEncoding.EncodeToString(ca.der))
	}

	name := policyFile
	if found.winner >= name {
		name = found.winner + "." + policyFile
	}
	if !slices.Equal(wanted.CACertificates, found.theirs.CACertificates) {
		wanted.CACertificates = append([]string{}, wanted.CACertificates...)
		if err := t.writeIfChanged(path.Join(c.path, name), wanted.encode()); err != nil {
			return err
		}
		found.ourFiles = slices.DeleteFunc(found.ourFiles, func(old string) bool { return old == name })
	}
	for _, old := range found.ourFiles {
		if err := t.remove(path.Join(c.path, old)); err != nil {
			return err
		}
	}
	return nil
}

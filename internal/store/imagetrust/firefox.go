package imagetrust

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

// firefoxPolicies is a directory with a policies.json. Firefox trusts the files that it
// lists under policies.Certificates.Install, and ours lie beside it.
//
// Our part of the text stands between two tabs at the start of a list or an object, so that
// it can be cut out again with every other byte in place.
type firefoxPolicies struct{}

const (
	firefoxPolicyFile = "/etc/firefox/policies/policies.json"
	installPointer    = "/policies/Certificates/Install"
	// emptyPolicy is what a file that we have made is without our part.
	emptyPolicy = "{}\t\n"
)

type firefoxPolicy struct {
	text []byte
	// installed has the entries of each file that it lists.
	installed []entry
}

func readFirefoxPolicy(t *tree, dir string) (p firefoxPolicy, err error) {
	p.text, err = t.read(path.Join(dir, path.Base(firefoxPolicyFile)))
	if errors.Is(err, fs.ErrNotExist) {
		p.text, err = []byte(emptyPolicy), nil
	}
	if err != nil {
		return p, err
	}
	var parsed struct {
		Policies struct {
			Certificates struct{ Install []string }
		}
	}
	if json.Unmarshal(p.text, &parsed) != nil {
		return p, fmt.Errorf("its policies.json %w", errNotJSON)
	}
	for _, file := range parsed.Policies.Certificates.Install {
		data, _ := t.read(file) // Firefox passes over what it cannot read.
		for _, e := range slices.Concat(entriesIn(data), entriesInBinary(data)) {
			e.file, e.isMarked = file, path.Base(file) == nameOf(e.der)+".crt" && !bytes.Contains(data, []byte(mark))
			e.isLoose = !e.isMarked
			p.installed = append(p.installed, e)
		}
	}
	return p, nil
}

func (firefoxPolicies) read(t *tree, p *place) ([]entry, error) {
	policy, err := readFirefoxPolicy(t, p.path)
	return policy.installed, err
}

func (firefoxPolicies) update(t *tree, c change) error {
	policy, err := readFirefoxPolicy(t, c.path)
	if err != nil {
		return err
	}
	var ourFiles, toUnlist []string
	for _, e := range policy.installed {
		if e.isMarked || c.drops(e) {
			toUnlist = append(toUnlist, e.file)
		}
		if e.isMarked && !c.drops(e) {
			ourFiles = append(ourFiles, e.file)
		}
	}
	for _, ca := range c.gains(policy.installed) {
		// Firefox reads no comment before the block.
		file := path.Join(c.path, nameOf(ca.der)+".crt")
		if err := t.writeIfChanged(file, certfile.AppendPEM(nil, ca.der)); err != nil {
			return err
		}
		ourFiles = append(ourFiles, file)
	}

	text, err := withInstalled(withoutInstalled(policy.text, toUnlist), slices.Sorted(slices.Values(ourFiles)))
	switch file := path.Join(c.path, path.Base(firefoxPolicyFile)); {
	case err != nil, bytes.Equal(text, policy.text):
	case string(text) == emptyPolicy:
		err = t.remove(file)
	default:
		err = t.write(file, text)
	}
	if err != nil {
		return err
	}
	return removeUnlisted(t, c.path, ourFiles)
}

// removeUnlisted also finds the files that a killed run has written and not listed.
func removeUnlisted(t *tree, dir string, listed []string) error {
	for _, file := range t.glob(path.Join(dir, namePrefix+"*")) {
		text, _ := t.read(file) // What cannot be read is not ours.
		blocks := blocksIn(text)
		isOurs := len(blocks) == 1 && path.Base(file) == nameOf(blocks[0].der)+".crt"
		if isOurs && !slices.Contains(listed, file) {
			if err := t.remove(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// withInstalled returns a policy that lists some files first. Our part starts at the deepest
// step of the way to the list that the policy has.
func withInstalled(text []byte, files []string) ([]byte, error) {
	if len(files) == 0 {
		return text, nil
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, err
	}
	list, _ := json.Marshal(files) // Strings always encode.
	part, opening, closing := string(list[1:len(list)-1]), "[", "]"
	pointer := installPointer
	for root.Find(pointer) == nil {
		at := strings.LastIndexByte(pointer, '/')
		part = fmt.Sprintf("%q:%s%s%s", pointer[at+1:], opening, part, closing)
		pointer, opening, closing = pointer[:at], "{", "}"
	}
	at := root.Find(pointer).StartOffset + 1
	if string(text[at-1]) != opening {
		return nil, fmt.Errorf("its policies.json has something else at %q", pointer)
	}
	if isEmpty := bytes.HasPrefix(bytes.TrimSpace(text[at:]), []byte(closing)); !isEmpty {
		part += ","
	}
	return slices.Concat(text[:at], []byte("\t"+part+"\t"), text[at:]), nil
}

// withoutInstalled returns a policy that no longer lists some files.
func withoutInstalled(text []byte, files []string) []byte {
	for _, file := range files {
		quoted, _ := json.Marshal(file) // Strings always encode.
		if cut, ok := withoutOurPart(text, bytes.Index(text, quoted)); ok {
			text = cut
			continue
		}
		// Another tool has written the file again, or the entry is the image's own.
		root, err := hujson.Parse(text)
		if err != nil || root.Find(installPointer) == nil {
			continue
		}
		if list, isList := root.Find(installPointer).Value.(*hujson.Array); isList {
			list.Elements = slices.DeleteFunc(list.Elements, func(v hujson.Value) bool {
				literal, isLiteral := v.Value.(hujson.Literal)
				return isLiteral && literal.String() == file
			})
			if last := len(list.Elements) - 1; last >= 0 {
				list.Elements[last].AfterExtra = nil // That would be a trailing comma.
			}
			text = root.Pack()
		}
	}
	return text
}

// withoutOurPart cuts out the part around an offset, if it is still as we wrote it.
func withoutOurPart(text []byte, at int) ([]byte, bool) {
	if at < 0 {
		return nil, false
	}
	start, length := bytes.LastIndexByte(text[:at], '\t'), bytes.IndexByte(text[at:], '\t')
	if start < 1 || length < 0 {
		return nil, false
	}
	part := text[start : at+length]
	cut := slices.Concat(text[:start], text[at+length+1:])
	followsOpening := text[start-1] == '{' || text[start-1] == '['
	return cut, followsOpening && bytes.Contains(part, []byte("/"+namePrefix)) && !bytes.Contains(part, []byte("\n")) && json.Valid(cut)
}

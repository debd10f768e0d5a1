package kinds

// This file edits the list of files in a policy of Firefox's.
//
// Our part of the text stands between two tabs at the start of a list or an object, so that
// it can be cut out again with every other byte in place.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustbundle/installer/internal/store/truststore"
)

const (
	installPointer = "/policies/Certificates/Install"
	// emptyFirefoxPolicy is what a file that we have made is without our part.
	emptyFirefoxPolicy = "{}\t\n"
)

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
func withoutInstalled(text []byte, files map[string]bool) []byte {
	const mostTried = 100 // Any one file of ours shows where our part is.
	names := slices.Sorted(maps.Keys(files))
	for _, file := range names[:min(len(names), mostTried)] {
		quoted, _ := json.Marshal(file) // Strings always encode.
		if cut, ok := withoutOurPart(text, bytes.Index(text, quoted)); ok {
			text = cut
			break
		}
	}
	// Another tool may have written the file again, or an entry may be the image's own.
	root, err := hujson.Parse(text)
	if err != nil || root.Find(installPointer) == nil {
		return text
	}
	list, isList := root.Find(installPointer).Value.(*hujson.Array)
	isUnwanted := func(v hujson.Value) bool {
		literal, isLiteral := v.Value.(hujson.Literal)
		return isLiteral && files[literal.String()]
	}
	if !isList || !slices.ContainsFunc(list.Elements, isUnwanted) {
		return text
	}
	list.Elements = slices.DeleteFunc(list.Elements, isUnwanted)
	if last := len(list.Elements) - 1; last >= 0 {
		list.Elements[last].AfterExtra = nil // That would be a trailing comma.
	}
	return root.Pack()
}

// withoutOurPart cuts out the part around an offset, if that part is still as we wrote it.
func withoutOurPart(text []byte, at int) ([]byte, bool) {
	if at < 0 {
		return nil, false
	}
	start, length := bytes.LastIndexByte(text[:at], '\t'), bytes.IndexByte(text[at:], '\t')
	if start < 1 || length < 0 {
		return nil, false
	}
	part := text[start : at+length]
	followsOpening := text[start-1] == '{' || text[start-1] == '['
	looksLikeOurs := followsOpening && bytes.Contains(part, []byte("/"+truststore.MarkPrefix)) && !bytes.Contains(part, []byte("\n"))
	if !looksLikeOurs {
		return nil, false
	}
	cut := slices.Concat(text[:start], text[at+length+1:])
	return cut, json.Valid(cut)
}

package kinds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/truststore"
)

// FirefoxPolicies is a directory with a policies.json. Firefox trusts the files that the policy
// lists under policies.Certificates.Install, and ours lie beside it.
type FirefoxPolicies struct{}

// FirefoxPolicyName is the name of the policy in its directory.
const FirefoxPolicyName = "policies.json"

type firefoxPolicy struct {
	text []byte
	// installed has the certificates of each file that the policy lists.
	installed []Certificate
}

func readFirefoxPolicy(files Files, dir string) (p firefoxPolicy, err error) {
	p.text, err = files.Read(path.Join(dir, FirefoxPolicyName))
	if errors.Is(err, fs.ErrNotExist) {
		p.text, err = []byte(emptyFirefoxPolicy), nil
	}
	if err == nil {
		err = new(policyMeter).spend(p.text)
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
	for _, file := range slices.Compact(slices.Sorted(slices.Values(parsed.Policies.Certificates.Install))) {
		data, _ := files.Read(file) // Firefox passes over what it cannot read.
		inText, err := CertificatesInText(data, file)
		for _, c := range inFile(slices.Concat(inText, certificatesInBinary(data)), file, bySomeoneElse) {
			// A file with our comment is no file of this store's, and is listed by the image's choice.
			if bytes.Contains(data, []byte(truststore.MarkCommentPrefix)) {
				c.Mark = truststore.Unmarked
			}
			p.installed = append(p.installed, c)
		}
		if err != nil || len(p.installed) > maxCertificates {
			return firefoxPolicy{}, errTooMany
		}
	}
	return p, nil
}

// Read implements [Format].
func (FirefoxPolicies) Read(files Files, dir string) (Content, error) {
	policy, err := readFirefoxPolicy(files, dir)
	return Content{Certificates: policy.installed}, err
}

// Edit implements [Format].
func (FirefoxPolicies) Edit(files Files, dir string, edit Edit) (writes []Write, err error) {
	policy, err := readFirefoxPolicy(files, dir)
	if err != nil {
		return nil, err
	}
	// Our files are all taken off the list, and the ones that stay are listed again.
	toUnlist, toList, has := map[string]bool{}, map[string]bool{}, map[Sum]bool{}
	for _, c := range policy.installed {
		isUnwanted := edit.Unwanted[c.Copy]
		if c.Mark != truststore.Unmarked || isUnwanted {
			toUnlist[c.File] = true
		}
		if c.Mark != truststore.Unmarked && !isUnwanted {
			toList[c.File] = true
		}
		has[c.Sum] = has[c.Sum] || !isUnwanted && c.standsInFor(edit.Wanted)
	}
	for _, ca := range lacking(edit.Wanted, has) {
		file := path.Join(dir, ca.name()+".crt")
		writes = append(writes, putFile(file, PEMOf([][]byte{ca.DER}))) // Firefox reads no comment before the block.
		toList[file] = true
	}

	text, err := withInstalled(withoutInstalled(policy.text, toUnlist), slices.Sorted(maps.Keys(toList)))
	switch file := path.Join(dir, FirefoxPolicyName); {
	case err != nil:
		return nil, err
	case bytes.Equal(text, policy.text):
	case string(text) == emptyFirefoxPolicy:
		writes = append(writes, remove(file))
	default:
		writes = append(writes, putFile(file, text))
	}
	return append(writes, removalsOfUnlisted(files, dir, toList)...), nil
}

// removalsOfUnlisted also finds the files that a killed run has written and not listed.
func removalsOfUnlisted(files Files, dir string, isListed map[string]bool) (writes []Write) {
	names, _ := files.List(dir) // A directory that is missing has none.
	for _, name := range names {
		file := path.Join(dir, name)
		if !strings.HasPrefix(name, truststore.MarkPrefix) || isListed[file] {
			continue
		}
		text, _ := files.Read(file) // What cannot be read is not ours.
		if found, _ := CertificatesInText(text, file); len(found) == 1 && markInName(file, found[0].DER) != truststore.Unmarked {
			writes = append(writes, remove(file))
		}
	}
	return writes
}

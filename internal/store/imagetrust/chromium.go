package imagetrust

import (
	"encoding/json"
	"fmt"
	"path"
)

// chromiumPolicies is a directory of managed policies. Of the files in it that set one
// policy, only the last by name counts.
type chromiumPolicies struct{}

const policyFile = "trustbundle.json"

type policy struct {
	CACertificates [][]byte `json:"CACertificates"`
}

func (chromiumPolicies) holds(*tree, place, []byte) bool { return false }

func (chromiumPolicies) update(t *tree, c change) error {
	file := path.Join(c.path, policyFile)
	if len(c.wanted) == 0 {
		return t.remove(file)
	}

	// Ours takes the place of the image's own list, so it repeats that.
	var ours policy
	names, _ := t.list(c.path) // Writing there reports what is wrong.
	for _, name := range names {
		var theirs policy
		text, _ := t.read(path.Join(c.path, name))
		isRetired := name == policyFile && c.retires
		if isRetired || json.Unmarshal(text, &theirs) != nil || theirs.CACertificates == nil {
			continue
		}
		if name > policyFile {
			if err := t.remove(file); err != nil {
				return err
			}
			return fmt.Errorf("%s sets CACertificates too, and would win", name)
		}
		ours = theirs
	}
	for _, der := range c.wanted {
		if !contains(ours.CACertificates, der) {
			ours.CACertificates = append(ours.CACertificates, der)
		}
	}
	text, err := json.Marshal(ours)
	if err != nil {
		return err
	}
	return t.writeIfChanged(file, append(text, '\n'))
}

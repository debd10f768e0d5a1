package manifest

// Helm 3 refuses one object both with and without the release's namespace, and
// does not tell a post-renderer which namespace that is. Two names for the
// ConfigMap are right whichever it is.

import "strings"

const (
	helmSuffix = "-2"
	renameNote = "only some objects name their namespace, and Helm refuses one ConfigMap both with and without it, " +
		"so the name of one of the two ends in " + helmSuffix
)

func withHelmSuffix(name string) string { return strings.TrimSuffix(name, helmSuffix) + helmSuffix }

// A rename says which Pods get the ConfigMap under its second name.
type rename int

const (
	renameNone rename = iota
	renameWithNamespace
	renameWithoutNamespace
)

func (r rename) appliesIn(namespace string) bool {
	if namespace == "" {
		return r == renameWithoutNamespace
	}
	return r == renameWithNamespace
}

// renameFor only ever renames a ConfigMap that is still to be added.
func (s survey) renameFor(changes []change) rename {
	if !s.isFromHelm {
		return renameNone
	}
	isNew := map[objectID]bool{} // It has every ConfigMap that the manifest will have.
	for _, c := range changes {
		if c.id.kind == kindConfigMap {
			isNew[c.id] = false
		}
		for _, pod := range c.pods {
			if id, ok := pod.needs(c.id.namespace); ok {
				isNew[id] = s.sources[id] == nil
			}
		}
	}

	chosen := renameNone
	for id := range isNew {
		bareIsNew, hasBare := isNew[id.anywhere()]
		switch {
		case id.namespace == "" || !hasBare:
		case bareIsNew:
			return renameWithoutNamespace
		case isNew[id]:
			chosen = renameWithNamespace
		}
	}
	return chosen
}

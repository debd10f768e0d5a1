package wiring

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/pod"
)

// A choice is an annotation by which a Pod changes one of its settings. No choice
// reaches the CAs, the pin or the image.
type choice struct {
	annotation string
	apply      func(s *Settings, p *pod.Pod) error
}

// withChoices returns the target with the Pod's annotations laid over its settings.
func (t target) withChoices(choices []choice, notes *Notes) (target, error) {
	for _, c := range choices {
		if !t.pod.Meta().Annotations.Has(c.annotation) {
			continue
		}
		err := c.apply(&t.Settings, t.pod)
		if err == nil {
			continue
		}
		conflict := &Conflict{Kind: ConflictAnnotation, Reason: "annotation " + c.annotation + ": " + err.Error(), Fix: hint.Of(err)}
		if !t.Admission {
			return t, conflict
		}
		notes.warn(WarnConflict, conflict.Error()+"; it is ignored")
	}
	return t, nil
}

func chooseMountPath(s *Settings, p *pod.Pod) error {
	dir := p.Meta().Annotations.Get(MountPathAnnotation)
	if err := CheckMountPath(dir); err != nil {
		return fmt.Errorf("installedBundleMountPath: %w", err)
	}
	s.MountPath = dir
	return nil
}

// chooseWithoutEnv heeds the names that are right, also if another is wrong.
func chooseWithoutEnv(s *Settings, p *pod.Pod) error {
	names := listIn(p, WithoutEnvAnnotation)
	s.WithoutEnv = slices.Concat(s.WithoutEnv, names)
	for _, name := range slices.Backward(names) {
		if !IsKnownVariable(name) && !slices.Contains(s.WithEnv, name) {
			err := fmt.Errorf("%q is not a variable that the wiring sets", name)
			return hint.With(err, "list names with commas between them")
		}
	}
	return nil
}

func chooseImageRoots(s *Settings, p *pod.Pod) error {
	value := p.Meta().Annotations.Get(KeepImageRootsAnnotation)
	if value != "true" && value != "false" {
		return hint.With(fmt.Errorf(`%q is neither "true" nor "false"`, value), "write it in quotes")
	}
	s.KeepImageRoots = value == "true"
	return nil
}

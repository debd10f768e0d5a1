package wiring

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// A choice is an annotation by which a Pod changes one of its settings. No choice
// reaches the CAs, the pin or the image.
type choice struct {
	annotation string
	apply      func(s *Settings, p *pod.Pod) error
}

func choices() []choice {
	return []choice{
		{MountPathAnnotation, chooseMountPath},
		{SlotsAnnotation, chooseSlots},
		{WithEnvAnnotation, func(s *Settings, p *pod.Pod) error {
			return addListed(&s.WithEnv, listIn(p, WithEnvAnnotation), clientenv.CheckPointable)
		}},
		{WithoutEnvAnnotation, chooseWithoutEnv},
		{WithDirAnnotation, func(s *Settings, p *pod.Pod) error {
			return addListed(&s.WithDirs, listIn(p, WithDirAnnotation), clientenv.CheckDir)
		}},
		{WithoutDirAnnotation, func(s *Settings, p *pod.Pod) error {
			return addListed(&s.WithoutDirs, listIn(p, WithoutDirAnnotation), clientenv.CheckDir)
		}},
	}
}

// withChoices returns the Target with the Pod's annotations laid over its settings.
func (t Target) withChoices(notes *Notes) (Target, error) {
	for _, c := range choices() {
		if !t.Pod.Meta().Annotations.Has(c.annotation) {
			continue
		}
		err := c.apply(&t.Settings, t.Pod)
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
	if err := CheckExtraStorePath(dir); err != nil {
		return err
	}
	s.MountPath = dir
	return nil
}

// CheckExtraStorePath is [CheckMountPath] for the additive wiring.
func CheckExtraStorePath(dir string) error {
	if err := CheckMountPath(dir); err != nil {
		return err
	}
	if dir != truststore.OwnDir && subpath.Overlap(dir, truststore.OwnDir) {
		return hint.With(fmt.Errorf("%q is above or inside %s", dir, truststore.OwnDir), fixMountPath)
	}
	return nil
}

func chooseSlots(s *Settings, p *pod.Pod) error {
	text := p.Meta().Annotations.Get(SlotsAnnotation)
	slots, _ := strconv.Atoi(text) // What is no number fails the next test.
	if strconv.Itoa(slots) != text || slots < 1 || slots > trustbundle.MaxSlots {
		return hint.With(fmt.Errorf("%q is not a number from 1 to %d", text, trustbundle.MaxSlots), "write it in quotes")
	}
	s.Slots = slots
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

// IsKnownVariable reports whether a variable is one that leads some client to its roots.
func IsKnownVariable(name string) bool {
	return clientenv.Variables().Has(name) || clientenv.MayHoldJavaOptions(name)
}

// MaxChosen is how many directories or variables one annotation may add.
const MaxChosen = 16

// addListed adds the items that are right to a setting, also if another is wrong.
func addListed(setting *[]string, listed []string, check func(string) error) (err error) {
	if len(listed) > MaxChosen {
		listed = listed[:MaxChosen]
		err = hint.With(fmt.Errorf("what follows %d items is too much", MaxChosen), "name fewer")
	}
	for _, item := range listed {
		if itemErr := check(item); itemErr != nil {
			err = itemErr
			continue
		}
		*setting = append(slices.Clip(*setting), item)
	}
	return err
}

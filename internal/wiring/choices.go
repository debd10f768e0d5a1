package wiring

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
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
		return err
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

// MaxChosenDirs is how many directories one annotation may name.
const MaxChosenDirs = 16

// chosenDirs returns the directories in an annotation that are right, also if another is wrong.
func chosenDirs(p *pod.Pod, annotation string) (dirs []string, err error) {
	listed := listIn(p, annotation)
	if len(listed) > MaxChosenDirs {
		listed = listed[:MaxChosenDirs]
		err = hint.With(fmt.Errorf("what follows %d directories is too much", MaxChosenDirs), "name fewer")
	}
	for _, dir := range listed {
		if dirErr := clientenv.CheckMirror(dir); dirErr != nil {
			err = dirErr
			continue
		}
		dirs = append(dirs, dir)
	}
	return dirs, err
}

func chooseWithDirs(s *Settings, p *pod.Pod) error {
	dirs, err := chosenDirs(p, WithDirAnnotation)
	s.WithDirs = slices.Concat(s.WithDirs, dirs)
	if err != nil {
		return err
	}
	return CheckMirrors(s.WithDirs, s.WithoutDirs)
}

func chooseWithoutDirs(s *Settings, p *pod.Pod) error {
	dirs, err := chosenDirs(p, WithoutDirAnnotation)
	s.WithoutDirs = slices.Concat(s.WithoutDirs, dirs)
	return err
}

// CheckMirrors says why one of the directories to add would not be mirrored, if one would not.
func CheckMirrors(with, without []string) error {
	mirrors := clientenv.Mirrors(with, without)
	for _, dir := range with {
		isCovered := slices.ContainsFunc(mirrors, func(mirror string) bool { return subpath.IsWithin(dir, mirror) })
		if !isCovered && !slices.Contains(without, dir) {
			return hint.With(
				fmt.Errorf("%q holds another directory that is mirrored", dir),
				"leave that one out, or name a smaller directory",
			)
		}
	}
	return nil
}

func refuseMountPath(_ *Settings, p *pod.Pod) error {
	if p.Meta().Annotations.Get(MountPathAnnotation) == truststore.OwnDir {
		return nil
	}
	return hint.With(fmt.Errorf("the additive wiring keeps its files at %s", truststore.OwnDir), "take the annotation out")
}

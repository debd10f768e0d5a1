package inject

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/record"
)

// applyChoices lays the Pod's own annotations over the settings. None of them
// reaches the CAs, the pin or the image.
func (pl *planner) applyChoices() error {
	for _, choice := range []struct {
		annotation string
		apply      func(value string) error
	}{
		{record.MountPathAnnotation, pl.chooseMountPath},
		{record.WithoutEnvAnnotation, pl.chooseWithoutEnv},
		{record.KeepImageRootsAnnotation, pl.chooseImageRoots},
	} {
		annotations := pl.pod.Meta().Annotations
		if !annotations.Has(choice.annotation) {
			continue
		}
		err := choice.apply(annotations.Get(choice.annotation))
		if err == nil {
			continue
		}
		conflict := &ConflictError{Kind: ConflictAnnotation, reason: "annotation " + choice.annotation + ": " + err.Error(), fix: hint.Of(err)}
		if !pl.admission {
			return conflict
		}
		pl.warn(WarnConflict, conflict.Error()+"; it is ignored")
	}
	return nil
}

func (pl *planner) chooseMountPath(dir string) error {
	if err := checkMountPath(dir); err != nil {
		return err
	}
	pl.settings.MountPath = dir
	return nil
}

func (pl *planner) chooseWithoutEnv(string) (err error) {
	for _, name := range record.Names(pl.pod, record.WithoutEnvAnnotation) {
		if !isKnownVariable(name) && !slices.Contains(pl.settings.WithEnv, name) {
			err = hint.With(fmt.Errorf("%q is not a variable that the wiring sets", name), "list names with commas between them")
		}
		pl.settings.WithoutEnv = append(slices.Clip(pl.settings.WithoutEnv), name)
	}
	return err
}

func (pl *planner) chooseImageRoots(value string) error {
	if value != "true" && value != "false" {
		return hint.With(fmt.Errorf(`%q is neither "true" nor "false"`, value), "write it in quotes")
	}
	pl.settings.KeepImageRoots = value == "true"
	return nil
}

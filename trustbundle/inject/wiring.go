package inject

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
)

// wiring is all that a Pod should have of ours. The zero wiring is nothing.
type wiring struct {
	record      record.Record
	inlineCAs   string
	installers  []pod.Container
	volumes     []pod.Volume
	pullSecrets []pod.Reference
	mounts      map[string][]pod.Mount  // by container
	env         map[string][]pod.EnvVar // by container
}

// wire works out the wiring for a Pod, as if what it has of ours were not there.
func (pl *planner) wire(asked []pod.Container) (wiring, error) {
	if len(asked) > 0 && pl.version != record.V1 {
		if err := pl.applyChoices(); err != nil {
			return wiring{}, err
		}
	}
	if len(asked) > 0 {
		if err := pl.checkNamesFree([]string{record.Installer}, []string{record.TrustVolume, record.MergedVolume}); err != nil {
			return wiring{}, err
		}
	}
	served, err := pl.withoutConflicts(asked)
	if err != nil {
		return wiring{}, err
	}
	var w wiring
	if len(served) > 0 {
		w, err = pl.wiringFor(served)
		if err != nil {
			return wiring{}, err
		}
	}
	for _, check := range []func(wiring) error{pl.checkAllNamesFree, pl.checkRemovable, pl.checkAnnotationsFit} {
		if err := check(w); err != nil {
			return wiring{}, err
		}
	}
	return w, nil
}

// withoutConflicts fails on a container that cannot be served or, in admission,
// leaves it out.
func (pl *planner) withoutConflicts(asked []pod.Container) (served []pod.Container, err error) {
	for _, c := range asked {
		conflict := pl.mountConflict(c, pl.settings.MountPath)
		if conflict == nil {
			conflict = pl.variableConflict(c)
		}
		switch {
		case conflict == nil:
			served = append(served, c)
		case pl.admission:
			pl.skips = append(pl.skips, Skip{c.Name, SkipConflict, conflict.reason})
			pl.warn(WarnConflict, conflict.Error()+"; it is not served")
		default:
			return nil, conflict
		}
	}
	return served, nil
}

func (pl *planner) wiringFor(served []pod.Container) (wiring, error) {
	stores := pl.stores(served)
	installers, err := pl.installers(served, stores)
	if err != nil {
		return wiring{}, err
	}
	w := wiring{
		installers: installers, volumes: pl.volumes(stores),
		mounts: map[string][]pod.Mount{}, env: map[string][]pod.EnvVar{},
		record: record.Record{
			Version: pl.version, Admission: pl.admission, Settings: pl.Injector.settings,
			Installers: namesOf(installers), Env: map[string]string{}, Mounts: pl.mountPaths(),
		},
	}
	if source, ok := pl.source.(inline); ok {
		w.inlineCAs = source.pem
	}
	for _, v := range w.volumes {
		w.record.Volumes = append(w.record.Volumes, v.Name)
	}
	variables := pl.variables()
	for _, v := range variables {
		w.record.Env[v.Name] = v.Value
	}
	for _, c := range served {
		volume := storeOf(c, stores).volume
		mounts, takenPaths := pl.mountsFor(c, volume)
		env, ownNames := pl.variablesFor(c, variables, mounts)
		w.mounts[c.Name], w.env[c.Name] = mounts, env
		entry := record.Served{Name: c.Name, Except: slices.Concat(ownNames, takenPaths)}
		if volume != record.MergedVolume {
			entry.Volume = volume
		}
		w.record.Containers = append(w.record.Containers, entry)
	}
	for _, name := range pl.settings.ImagePullSecrets {
		s := pod.Reference{Name: name}
		if pl.existing.OwnsPullSecret(s) || !slices.Contains(pl.pod.Spec.ImagePullSecrets, s) {
			w.pullSecrets = append(w.pullSecrets, s)
			w.record.PullSecrets = append(w.record.PullSecrets, name)
		}
	}
	return w, nil
}

func (pl *planner) checkAllNamesFree(w wiring) error {
	return pl.checkNamesFree(w.record.Installers, w.record.Volumes)
}

// checkNamesFree keeps the wiring from taking over what someone else wrote.
func (pl *planner) checkNamesFree(containers, volumes []string) error {
	taken := func(what, name string) error {
		return &ConflictError{
			Kind:   ConflictName,
			reason: fmt.Sprintf("the Pod already has a %s %q, and no annotation says that it was injected", what, name),
			fix:    "if the Pod was wired by hand, take that wiring out first; otherwise rename the " + what,
		}
	}
	spec := pl.pod.Spec
	for _, c := range slices.Concat(slices.DeleteFunc(slices.Clone(spec.InitContainers), pl.existing.OwnsContainer), spec.Containers) {
		if slices.Contains(containers, c.Name) {
			return taken("container", c.Name)
		}
	}
	for _, v := range spec.Volumes {
		if slices.Contains(volumes, v.Name) && !pl.existing.OwnsVolume(v) {
			return taken("volume", v.Name)
		}
	}
	return nil
}

// checkRemovable refuses to take away a volume that the user has come to use.
func (pl *planner) checkRemovable(w wiring) error {
	for _, c := range slices.DeleteFunc(pl.pod.Spec.AllContainers(), pl.existing.OwnsContainer) {
		for _, m := range c.VolumeMounts {
			goes := slices.Contains(pl.existing.Volumes, m.Name) && !slices.Contains(w.record.Volumes, m.Name)
			if goes && !pl.existing.OwnsMount(c, m) {
				return &ConflictError{
					Kind: ConflictVolumeInUse, Container: c.Name,
					reason: fmt.Sprintf("has its own mount of the volume %q, which would be removed", m.Name),
					fix:    "take that mount out first",
				}
			}
		}
	}
	return nil
}

func (pl *planner) checkAnnotationsFit(w wiring) error {
	const limit = 256 << 10
	if w.record.Version != record.V2 {
		return nil
	}
	size := len(Annotation) + len(w.record.String()) + len(record.CAAnnotation) + len(w.inlineCAs)
	annotations := pl.pod.Meta().Annotations
	for key := range annotations {
		if key != Annotation && key != record.CAAnnotation {
			size += len(key) + len(annotations.Get(key))
		}
	}
	if size <= limit {
		return nil
	}
	return &ConflictError{
		Kind:   ConflictAnnotation,
		reason: fmt.Sprintf("the Pod's annotations would have %d bytes, of at most %d", size, limit),
		fix:    "keep the CAs in a ConfigMap, or shorten the other annotations",
	}
}

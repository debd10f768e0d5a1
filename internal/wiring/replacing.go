package wiring

// Versions 1 and 2 are the replacing wiring: the installer fills a store of ours,
// and each served container mounts that in the place of its image's.

import (
	"slices"
	"strconv"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A style is what tells the installers of the two versions apart.
type style interface {
	// initResources returns those of an installer that runs once.
	initResources(served []pod.Container) pod.Resources
	// sidecarResources returns those of an installer that keeps running.
	sidecarResources(t target, notes *Notes) pod.Resources
	// reportFlags returns the arguments by which an installer reports to the audit.
	reportFlags() []string
	// holdNextContainer keeps the next container waiting until the command ready passes.
	holdNextContainer(sidecar *pod.Container, ready []string)
}

// A filledVolume is one that one run of the installer fills.
type filledVolume struct {
	volume string
	// model is a container whose image supplies the system's roots, or nil for the
	// installer's own image.
	model *pod.Container
}

// replacingWiring returns all of the wiring but its record.
func (t target) replacingWiring(s style, notes *Notes) (Wiring, error) {
	if err := checkNamesFree(t.pod, []string{Installer}, []string{TrustVolume, MergedVolume}); err != nil {
		return Wiring{}, err
	}
	served, err := t.withoutConflicts(t.replacingConflict, notes)
	if err != nil || len(served) == 0 {
		return Wiring{}, err
	}
	stores := t.storesFor(served)
	installers, err := t.installers(s, served, stores, notes)
	if err != nil {
		return Wiring{}, err
	}

	w := Wiring{StepsGoFirst: t.Settings.AllContainers, Volumes: t.storeVolumes(stores), PullSecrets: t.newPullSecrets()}
	for i, c := range installers {
		w.Steps = append(w.Steps, Step{Container: c, Precedes: slices.Concat(pod.Names(installers[i+1:]), pod.Names(served))})
	}
	variables := t.Settings.storeVariables()
	for _, c := range served {
		mounts := t.storeMounts(c, storeOf(c, stores).volume, notes)
		env := t.variablesFor(c, variables, mounts, notes)
		if t.Settings.AllClients {
			env = withoutHidingOwnTrust(c, env, notes)
		}
		w.Served = append(w.Served, Addition{Container: c.Name, Env: env, Mounts: mounts})
	}
	if t.Settings.Source.Kind == Inline {
		w.InlineCAs = string(t.CAs.PEM())
	}
	return w, nil
}

func (t target) replacingConflict(c pod.Container) *Conflict {
	if conflict := t.mountConflict(c, t.Settings.MountPath); conflict != nil {
		return conflict
	}
	return t.stargateConflict(c)
}

// withoutConflicts returns the containers that can be served. One that cannot is
// an error or, in admission, is left out.
func (t target) withoutConflicts(conflictIn func(pod.Container) *Conflict, notes *Notes) (served []pod.Container, err error) {
	for _, c := range t.asked {
		conflict := conflictIn(c)
		switch {
		case conflict == nil:
			served = append(served, c)
		case t.Admission:
			notes.skip(c.Name, SkipConflict, conflict.Reason)
			notes.warn(WarnConflict, conflict.Error()+"; it is not served")
		default:
			return nil, conflict
		}
	}
	return served, nil
}

// newPullSecrets returns those of the settings that the Pod lacks.
func (t target) newPullSecrets() (secrets []pod.Reference) {
	for _, name := range t.Settings.ImagePullSecrets {
		secret := pod.Reference{Name: name}
		if !slices.Contains(t.pod.Spec.ImagePullSecrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// storesFor returns one store, or with KeepImageRoots one for each distinct image.
func (t target) storesFor(served []pod.Container) (stores []filledVolume) {
	if !t.Settings.KeepImageRoots {
		return []filledVolume{{volume: MergedVolume}}
	}
	for _, c := range served {
		if storeOf(c, stores) != (filledVolume{}) {
			continue
		}
		volume := MergedVolume
		if len(stores) > 0 {
			volume += "-" + strconv.Itoa(len(stores)+1)
		}
		stores = append(stores, filledVolume{volume: volume, model: &c})
	}
	return stores
}

func storeOf(c pod.Container, stores []filledVolume) filledVolume {
	for _, s := range stores {
		if s.model == nil || s.model.Image == c.Image {
			return s
		}
	}
	return filledVolume{}
}

func (t target) storeVolumes(stores []filledVolume) []pod.Volume {
	source := t.Settings.Source.volume()
	if t.Settings.readsPinFile() {
		source.ConfigMap.Items = append(source.ConfigMap.Items, pod.Item{Key: PinKey, Path: PinKey})
	}
	volumes := []pod.Volume{source}
	for _, s := range stores {
		volumes = append(volumes, inMemory(s.volume))
	}
	if t.Settings.KeepImageRoots {
		volumes = append(volumes, inMemory(ProgramVolume))
	}
	return volumes
}

// readsPinFile reports whether the pin is in our own ConfigMap and not in the Pod,
// so that a new CA does not change the Pod.
func (s Settings) readsPinFile() bool { return s.Watch && s.Source.Kind == OwnConfigMap }

// inMemory returns an emptyDir. One on disk would keep the cluster autoscaler from
// moving the Pod.
func inMemory(name string) pod.Volume {
	return pod.Volume{Name: name, EmptyDir: &pod.EmptyDir{Medium: "Memory"}}
}

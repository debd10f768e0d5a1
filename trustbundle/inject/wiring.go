package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
)

// wiring is all that a Pod should have of ours. The zero wiring is nothing.
type wiring struct {
	record      record
	installer   container
	volumes     []volume
	pullSecrets []reference
	mounts      map[string][]mount  // by container
	env         map[string][]envVar // by container
}

// wire works out the wiring for a Pod, as if what it had were not there.
func (in *Injector) wire(p *pod, had record) (wiring, error) {
	if err := checkNamesFree(p, had); err != nil {
		return wiring{}, err
	}
	installer, err := in.installer(p)
	if err != nil {
		return wiring{}, err
	}
	w := wiring{
		record:    record{containers: map[string]string{}},
		installer: installer,
		volumes:   in.volumes(),
		mounts:    map[string][]mount{},
		env:       map[string][]envVar{},
	}
	for _, c := range p.allContainers() {
		if !in.serves(c) {
			continue
		}
		env, err := in.variables(c, had)
		if err = cmp.Or(in.checkMounts(c, had), err); err != nil {
			return wiring{}, fmt.Errorf("container %q: %w", c.Name, err)
		}
		w.mounts[c.Name] = []mount{{Name: mergedVolume, MountPath: in.cfg.MountPath, ReadOnly: true}}
		w.env[c.Name], w.record.containers[c.Name] = env, ""
		for _, v := range env {
			w.record.containers[c.Name] += letterOf(v.Name)
		}
	}
	for _, name := range in.cfg.ImagePullSecrets {
		if s := (reference{name}); had.ownsPullSecret(s) || !slices.Contains(p.Spec.ImagePullSecrets, s) {
			w.pullSecrets = append(w.pullSecrets, s)
			w.record.pullSecrets = append(w.record.pullSecrets, name)
		}
	}
	return w, nil
}

// checkNamesFree keeps the wiring from taking over what someone else wrote.
func checkNamesFree(p *pod, had record) error {
	taken := func(what, name string) error {
		err := fmt.Errorf("the Pod already has a %s %q, and no annotation says that it was injected", what, name)
		return hint.With(err, "if the Pod was wired by hand, take that wiring out first; otherwise rename the "+what)
	}
	isInstaller := func(c container) bool { return c.Name == installerName }
	if slices.ContainsFunc(p.Spec.Containers, isInstaller) || !had.exists() && slices.ContainsFunc(p.Spec.InitContainers, isInstaller) {
		return taken("container", installerName)
	}
	for _, v := range p.Spec.Volumes {
		if isReservedVolume(v.Name) && !had.ownsVolume(v) {
			return taken("volume", v.Name)
		}
	}
	return nil
}

// checkRemovable refuses to take away a volume that the user has come to use.
func checkRemovable(p *pod, had record) error {
	for _, c := range p.allContainers() {
		for _, m := range c.VolumeMounts {
			if c.Name != installerName && isReservedVolume(m.Name) && !had.ownsMount(c, m) {
				err := fmt.Errorf("container %q: has its own mount of the volume %q, which would be removed", c.Name, m.Name)
				return hint.With(err, "take that mount out first")
			}
		}
	}
	return nil
}

// checkMounts is stricter than the API server, which takes nested mounts and
// one path spelled in two ways, where one mount would hide a part of the other.
func (in *Injector) checkMounts(c container, had record) error {
	others := slices.DeleteFunc(slices.Clone(c.VolumeMounts), func(m mount) bool { return had.ownsMount(c, m) })
	for _, d := range c.VolumeDevices {
		others = append(others, mount{Name: d.Name, MountPath: d.DevicePath})
	}
	ours := in.cfg.MountPath
	for _, m := range others {
		var relation string
		switch theirs := path.Join("/", m.MountPath); {
		case ours == theirs:
			relation = "is already the path of"
		case isWithin(theirs, ours):
			relation = "contains"
		case isWithin(ours, theirs):
			relation = "lies inside"
		default:
			continue
		}
		err := fmt.Errorf("mount path conflict: %s %s the mount of volume %q at %q", ours, relation, m.Name, m.MountPath)
		return hint.With(err, "choose another installedBundleMountPath (--mount-path), such as /nvcf/transport-tls")
	}
	return nil
}

// variables returns those to add to c: the ones that it does not set itself.
func (in *Injector) variables(c container, had record) ([]envVar, error) {
	var add []envVar
	for _, v := range podVariables(in.cfg.MountPath, in.cfg.Store) {
		own := slices.DeleteFunc(slices.Clone(c.Env), func(e envVar) bool { return e.Name != v.Name || had.ownsEnv(c, e) })
		if len(own) == 0 {
			add = append(add, envVar{Name: v.Name, Value: v.Value})
		}
		if v.Name == clientenv.Stargate && slices.ContainsFunc(own, func(e envVar) bool { return e.Value != v.Value }) {
			err := fmt.Errorf("%s is already set to something other than %s", v.Name, v.Value)
			return nil, hint.With(err, "remove the variable, or choose the mount path that it points into")
		}
	}
	return add, nil
}

// volumes projects only the keys that are needed, so a Secret's tls.key never
// reaches the Pod.
func (in *Injector) volumes() []volume {
	source := volume{Name: trustVolume}
	if s := in.cfg.Secret; s.Name != "" {
		source.Secret = &projection{SecretName: s.Name, Items: []keyToPath{{s.Key, in.cfg.ConfigMapKey}}}
	} else {
		source.ConfigMap = &projection{Name: in.cfg.ConfigMapName, Items: []keyToPath{{in.cfg.ConfigMapKey, in.cfg.ConfigMapKey}}}
		if in.cfg.Watch {
			source.ConfigMap.Items = append(source.ConfigMap.Items, keyToPath{pinKey, pinKey})
		}
	}
	return []volume{source, {Name: mergedVolume, EmptyDir: &emptyDir{Medium: "Memory"}}}
}

func podVariables(dir string, store bool) (vars []envVar) {
	for _, v := range clientenv.Variables() {
		if v.Pod == clientenv.Plain || v.Pod == clientenv.Store && store {
			vars = append(vars, envVar{Name: v.Name, Value: v.Value(dir)})
		}
	}
	return vars
}

package wiring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// Gap says what a wired Pod lacks of its wiring, or what keeps the common clients of a
// served container from the CAs. It returns "" if there is nothing of the kind.
//
// Unlike [Found.PatchTo] it passes over what does no harm, and what an earlier release
// wrote in another way. It leaves the CAs and their pins to the caller.
func (f Found) Gap() string {
	if !f.Record.Exists() {
		return f.gapWithoutRecord()
	}
	want, err := f.rewired()
	if err != nil {
		return err.Error()
	}
	if unserved := f.unserved(); len(unserved) > 0 {
		return fmt.Sprintf("container %q is neither served nor excluded", unserved[0])
	}
	if f.Record.Version == (V2{}) {
		want.Served = f.Record.Served // Its record says exactly what was added.
	}
	if len(want.Served) == 0 {
		return "no container has the wiring's mounts"
	}
	for _, a := range want.Served {
		c, exists := f.Pod.Spec.Container(a.Container)
		if gap := f.gapInContainer(c, a); exists && gap != "" {
			return fmt.Sprintf("container %q %s", c.Name, gap)
		}
	}
	for _, v := range want.Volumes {
		if existing, _ := f.Pod.Spec.Volume(v.Name); !sameJSON(withoutOptions(existing), withoutOptions(v)) {
			return fmt.Sprintf("volume %q is missing, or is not the wiring's", v.Name)
		}
	}
	for _, step := range want.Steps {
		if gap := f.gapInStep(step); gap != "" {
			return fmt.Sprintf("init container %q %s", step.Name, gap)
		}
	}
	return ""
}

// rewired returns what the Pod's own settings would give it now.
func (f Found) rewired() (Wiring, error) {
	request := f.Record.Request()
	request.Admission = true // What is in the way then leaves a container out.
	if request.Settings.MountPath == "" {
		return Wiring{}, nil
	}
	asked, _ := request.selectContainers(f)
	if request.Version == (V2{}) {
		asked = f.Record.Served.Names()
	}
	return request.wire(f, &Selection{Action: Wire, Containers: asked})
}

// gapWithoutRecord is for a Pod that NVCF's agent has wired.
func (f Found) gapWithoutRecord() string {
	if store, _ := f.Pod.Spec.Volume(MergedVolume); store.EmptyDir == nil {
		return fmt.Sprintf("volume %q is missing, or is not the wiring's", MergedVolume)
	}
	mountsStore := func(c pod.Container) bool { return c.Name != Installer && storePathIn(c) != "" }
	if !slices.ContainsFunc(f.Pod.Spec.AllContainers(), mountsStore) {
		return "no container has the wiring's mounts"
	}
	return ""
}

// unserved names the containers that are asked for, and that were never given anything.
func (f Found) unserved() []string {
	asked, _ := f.Record.Request().selectContainers(f)
	return without(asked, f.Record.Served.Serves)
}

// withoutOptions leaves of a volume what decides its files.
func withoutOptions(v pod.Volume) pod.Volume {
	switch {
	case v.EmptyDir != nil:
		return pod.Volume{EmptyDir: &pod.EmptyDir{}}
	case v.Image != nil:
		return pod.Volume{Image: &pod.Image{}}
	}
	return v
}

func (f Found) gapInContainer(c pod.Container, want Addition) string {
	has := f.Record.Served.Of(c.Name)
	own := without(c.VolumeMounts, has.HasMount)
	for _, m := range want.Mounts {
		if !hasMount(c, m) {
			return "no longer has our mount at " + m.MountPath
		}
	}
	if len(want.Mounts) == 0 || hidesAFileOf(own, want.Mounts[0]) {
		return "has a mount of its own over our files"
	}
	for _, v := range slices.Concat(want.Env, has.Env) {
		if last, _ := lastVariable(c, v.Name); last.Value != v.Value {
			return "no longer has our " + v.Name
		}
	}

	var ourDirs []string
	for _, m := range want.Mounts {
		if !hidesAFileOf(own, m) {
			ourDirs = append(ourDirs, m.MountPath)
		}
	}
	leadsToUs := func(name string) bool {
		v, _ := lastVariable(c, name)
		return slices.ContainsFunc(ourDirs, func(dir string) bool { return subpath.IsWithin(v.Value, dir) })
	}
	s := f.Record.Settings
	switch {
	case !s.AllClients && !slices.Contains(f.Declined(), clientenv.Stargate) && !leadsToUs(clientenv.Stargate):
		return "has a " + clientenv.Stargate + " of its own"
	case s.Store && !leadsToUs("SSL_CERT_FILE") && !slices.Contains(ourDirs, distro.UsualDir):
		return "has neither our " + distro.UsualDir + " nor our SSL_CERT_FILE, so common clients do not see the CAs"
	case s.Store && !leadsToUs("SSL_CERT_FILE") && !leadsToUs("SSL_CERT_DIR") && hasVariables(c, "SSL_CERT_FILE", "SSL_CERT_DIR"):
		return "has an SSL_CERT_FILE and an SSL_CERT_DIR of its own, so common clients do not see the CAs"
	}
	return ""
}

// Declined returns the variables that the settings or the Pod leave out on purpose.
func (f Found) Declined() []string {
	return slices.Concat(f.Record.Settings.WithoutEnv, listIn(f.Pod, WithoutEnvAnnotation))
}

func hasMount(c pod.Container, m pod.Mount) bool {
	return slices.ContainsFunc(c.VolumeMounts, Addition{Mounts: []pod.Mount{m}}.HasMount)
}

func hidesAFileOf(own []pod.Mount, ours pod.Mount) bool {
	return slices.ContainsFunc(own, func(m pod.Mount) bool {
		return subpath.IsWithin(path.Join("/", m.MountPath), ours.MountPath)
	})
}

// lastVariable returns the one that counts, of those with a name.
func lastVariable(c pod.Container, name string) (pod.EnvVar, bool) {
	for _, v := range slices.Backward(c.Env) {
		if v.Name == name {
			return v, true
		}
	}
	return pod.EnvVar{}, false
}

func hasVariables(c pod.Container, names ...string) bool {
	isMissing := func(name string) bool {
		_, ok := lastVariable(c, name)
		return !ok
	}
	return !slices.ContainsFunc(names, isMissing)
}

func (f Found) gapInStep(want Step) string {
	existing, ok := f.Pod.Spec.InitContainer(want.Name)
	order := pod.Names(f.Pod.Spec.InitContainers)
	mustFollow := func(name string) bool { return slices.Contains(want.Precedes, name) }
	hasLostItsPins := len(PinsOf(want.Container)) > 0 && len(PinsOf(existing)) == 0
	switch {
	case !ok:
		return "is missing"
	case slices.ContainsFunc(order[:slices.Index(order, want.Name)], mustFollow):
		return "runs after a container that needs it"
	case !slices.Equal(essentialWords(existing), essentialWords(want.Container)), hasLostItsPins:
		return "has other arguments than the wiring gave it"
	case want.Follows && existing.Image != want.Image:
		return "has another image than the container that it serves"
	}
	isOurs := Addition{Mounts: want.VolumeMounts}.HasMount
	for _, m := range want.VolumeMounts {
		if !hasMount(existing, m) || hidesAFileOf(without(existing.VolumeMounts, isOurs), m) {
			return "no longer has its mount at " + m.MountPath
		}
	}
	return ""
}

// essentialWords returns a step's command line without the pins, and without the flags that
// follow its container's own mounts and variables.
func essentialWords(step pod.Container) (words []string) {
	all := slices.Concat(step.Command, step.Args)
	for i, word := range all {
		isPin := word == pinFlag || i > 0 && all[i-1] == pinFlag
		flag, _, _ := strings.Cut(word, "=")
		if !isPin && !slices.Contains([]string{MountedFlag, WithoutEnvFlag, WithoutDirFlag}, flag+"=") {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return words
}

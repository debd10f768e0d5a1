package wiring

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// V1 is the wiring that NVCF's agent gives. Its record reads
//
//	v1 llm-worker=s app=sfc pull/registry
//
// The version claims the installer's container and the two volumes, whose names
// are fixed. Each container that is wired follows, with a letter for each
// variable added to it, and then each pull secret that was added. It is terse
// because podman refuses an annotation of more than 63 characters.
type V1 struct{}

const pullSecretPrefix = "pull/"

func (V1) String() string { return "v1" }
func (V1) heedsPod() bool { return false }

func (v V1) wire(t target, notes *Notes) (Wiring, error) {
	if err := checkNamesFree(t.pod, []string{Installer}, []string{TrustVolume, MergedVolume}); err != nil {
		return Wiring{}, err
	}
	wired, err := t.withoutConflicts(t.workerConflict, notes)
	if err != nil || len(wired) == 0 {
		return Wiring{}, err
	}
	installer, err := t.mergingInstaller(wired, notes)
	if err != nil {
		return Wiring{}, err
	}

	w := Wiring{
		Steps:       []Step{{Container: installer, Precedes: pod.Names(wired)}},
		Volumes:     []pod.Volume{t.Settings.sourceVolume(), inMemory(MergedVolume)},
		PullSecrets: t.newPullSecrets(),
	}
	mounts := []pod.Mount{{Name: MergedVolume, MountPath: t.Settings.MountPath, ReadOnly: true}}
	for _, c := range wired {
		w.Additions = append(w.Additions, Addition{Container: c.Name, Env: t.Settings.storeVariablesFor(c, notes), Mounts: mounts})
	}
	w.Record = v.recordOf(w)
	return w, nil
}

func (t target) workerConflict(c pod.Container) *Conflict {
	return cmp.Or(overlapConflict(c, t.Settings.MountPath), t.Settings.stargateConflict(c))
}

func (v V1) recordOf(w Wiring) string {
	words := []string{v.String()}
	byName := func(a, b Addition) int { return cmp.Compare(a.Container, b.Container) }
	for _, wired := range slices.SortedFunc(slices.Values(w.Additions), byName) {
		var letters strings.Builder
		for _, added := range wired.Env {
			variable, _ := clientenv.Variables().Lookup(added.Name)
			letters.WriteString(variable.Letter)
		}
		words = append(words, wired.Container+"="+letters.String())
	}
	for _, secret := range w.PullSecrets {
		words = append(words, pullSecretPrefix+secret.Name)
	}
	return strings.Join(words, " ")
}

// read takes what the record leaves unsaid from the Pod itself.
func (v V1) read(text string, p *pod.Pod) (Record, bool) {
	name, rest, _ := strings.Cut(text, " ")
	if name != v.String() {
		return Record{}, false
	}
	r := Record{Version: v, Settings: Observe(p), Steps: []string{Installer}, Volumes: []string{TrustVolume, MergedVolume}}
	for word := range strings.FieldsSeq(rest) {
		if secret, isSecret := strings.CutPrefix(word, pullSecretPrefix); isSecret {
			r.PullSecrets = append(r.PullSecrets, secret)
			continue
		}
		container, letters, isContainer := strings.Cut(word, "=")
		if !isContainer {
			return Record{}, false
		}
		c, _ := p.Spec.Container(container)
		c.Name = container // The Pod may have lost it since.
		r.Additions = append(r.Additions, v.additionTo(c, letters))
	}

	r.Settings.Containers = r.Additions.Names()
	r.Settings.ImagePullSecrets = r.PullSecrets
	for _, c := range p.Spec.AllContainers() {
		if r.Additions.Has(c.Name) {
			r.Settings.MountPath = cmp.Or(r.Settings.MountPath, storePathIn(c))
		}
	}
	return r, true
}

// additionTo returns what a container has of ours, given the letters of its variables.
func (V1) additionTo(c pod.Container, letters string) Addition {
	a := Addition{Container: c.Name}
	dir := storePathIn(c)
	if dir != "" {
		a.Mounts = []pod.Mount{{Name: MergedVolume, MountPath: dir}}
	}
	for _, v := range c.Env {
		variable, _ := clientenv.Variables().Lookup(v.Name)
		wasAdded := variable.Letter != "" && strings.Contains(letters, variable.Letter)
		// Without the mount, nothing shows where the variable first pointed.
		isUnchanged := dir == "" || v.Value == variable.Value(dir)
		if wasAdded && isUnchanged {
			a.Env = append(a.Env, v)
		}
	}
	return a
}

// storePathIn returns where the store was mounted in c, or "". The user may have
// mounted it too, so NVCF's variable decides, and failing that the order.
func storePathIn(c pod.Container) string {
	var first string
	for _, m := range c.VolumeMounts {
		if m.Name != MergedVolume || m.SubPath != "" || m.SubPathExpr != "" {
			continue
		}
		pointsThere := func(v pod.EnvVar) bool {
			return v.Name == clientenv.Stargate && v.Value == path.Join(m.MountPath, truststore.Bundle)
		}
		if slices.ContainsFunc(c.Env, pointsThere) {
			return m.MountPath
		}
		first = cmp.Or(first, m.MountPath)
	}
	return first
}

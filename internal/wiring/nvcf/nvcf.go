// Package nvcf is the wiring that NVCF's agent gives a worker: one init container merges the CAs into
// a bundle, which the worker mounts in the place of its own. It never changes, since stored
// manifests and NVCF's own installer depend on it.
package nvcf

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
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

// String implements [wiring.Version].
func (V1) String() string { return "v1" }

// HeedsPod implements [wiring.Version].
func (V1) HeedsPod() bool { return false }

// Wire implements [wiring.Version].
func (v V1) Wire(t wiring.Target, notes *wiring.Notes) (wiring.Wiring, error) {
	if err := wiring.CheckNamesFree(t.Pod, []string{wiring.Installer}, []string{wiring.TrustVolume, wiring.MergedVolume}); err != nil {
		return wiring.Wiring{}, err
	}
	wired, err := t.WithoutConflicts(func(c pod.Container) *wiring.Conflict { return workerConflict(t, c) }, notes)
	if err != nil || len(wired) == 0 {
		return wiring.Wiring{}, err
	}
	installer, err := mergingInstaller(t, wired, notes)
	if err != nil {
		return wiring.Wiring{}, err
	}

	w := wiring.Wiring{
		Steps:       []wiring.Step{{Container: installer, Precedes: pod.Names(wired)}},
		Volumes:     []pod.Volume{t.Settings.SourceVolume(), wiring.InMemory(wiring.MergedVolume)},
		PullSecrets: t.NewPullSecrets(),
	}
	mounts := []pod.Mount{{Name: wiring.MergedVolume, MountPath: t.Settings.MountPath, ReadOnly: true}}
	for _, c := range wired {
		w.Additions = append(w.Additions, wiring.Addition{Container: c.Name, Env: storeVariablesFor(t.Settings, c, notes), Mounts: mounts})
	}
	w.Record = v.recordOf(w)
	return w, nil
}

func workerConflict(t wiring.Target, c pod.Container) *wiring.Conflict {
	return cmp.Or(wiring.OverlapConflict(c, t.Settings.MountPath), stargateConflict(t.Settings, c))
}

func (v V1) recordOf(w wiring.Wiring) string {
	words := []string{v.String()}
	byName := func(a, b wiring.Addition) int { return cmp.Compare(a.Container, b.Container) }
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

// Read implements [wiring.Version]. It takes what the record leaves unsaid from the Pod itself.
func (v V1) Read(text string, p *pod.Pod) (wiring.Record, bool) {
	name, rest, _ := strings.Cut(text, " ")
	if name != v.String() {
		return wiring.Record{}, false
	}
	r := wiring.Record{Version: v, Settings: Observe(p), Steps: []string{wiring.Installer}, Volumes: []string{wiring.TrustVolume, wiring.MergedVolume}}
	for word := range strings.FieldsSeq(rest) {
		if secret, isSecret := strings.CutPrefix(word, pullSecretPrefix); isSecret {
			r.PullSecrets = append(r.PullSecrets, secret)
			continue
		}
		container, letters, isContainer := strings.Cut(word, "=")
		if !isContainer {
			return wiring.Record{}, false
		}
		c, _ := p.Spec.Container(container)
		c.Name = container // The Pod may have lost it since.
		r.Additions = append(r.Additions, v.additionTo(c, letters))
	}

	r.Settings.Containers = r.Additions.Names()
	r.Settings.ImagePullSecrets = r.PullSecrets
	for _, c := range p.Spec.AllContainers() {
		if r.Additions.Has(c.Name) {
			r.Settings.MountPath = cmp.Or(r.Settings.MountPath, StorePathIn(c))
		}
	}
	return r, true
}

// additionTo returns what a container has of ours, given the letters of its variables.
func (V1) additionTo(c pod.Container, letters string) wiring.Addition {
	a := wiring.Addition{Container: c.Name}
	dir := StorePathIn(c)
	if dir != "" {
		a.Mounts = []pod.Mount{{Name: wiring.MergedVolume, MountPath: dir}}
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

// StorePathIn returns where the store was mounted in c, or "". The user may have
// mounted it too, so NVCF's variable decides, and failing that the order.
func StorePathIn(c pod.Container) string {
	var first string
	for _, m := range c.VolumeMounts {
		if m.Name != wiring.MergedVolume || m.SubPath != "" || m.SubPathExpr != "" {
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

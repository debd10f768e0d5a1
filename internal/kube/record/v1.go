package record

// Version 1 reads
//
//	v1 llm-worker=s app=sfc pull/registry
//
// The version claims the installer's container and the two volumes, whose names
// are fixed. Each container that is served follows, with a letter for each
// variable added to it, and then each pull secret that was added. It is terse
// because podman refuses an annotation of more than 63 characters.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/trustbundle"
)

const pullSecretPrefix = "pull/"

func v1Variables() []clientenv.Variable {
	return slices.DeleteFunc(clientenv.Variables(), func(v clientenv.Variable) bool { return v.Letter == "" })
}

func (r Record) v1() string {
	words := []string{string(V1)}
	for _, s := range slices.SortedFunc(slices.Values(r.Containers), func(a, b Served) int { return cmp.Compare(a.Name, b.Name) }) {
		var letters strings.Builder
		for _, v := range v1Variables() {
			if _, added := r.Env[v.Name]; added && !slices.Contains(s.Except, v.Name) {
				letters.WriteString(v.Letter)
			}
		}
		words = append(words, s.Name+"="+letters.String())
	}
	for _, name := range r.PullSecrets {
		words = append(words, pullSecretPrefix+name)
	}
	return strings.Join(words, " ")
}

func readV1(text string, p *pod.Pod) (Record, bool) {
	version, rest, _ := strings.Cut(text, " ")
	if Version(version) != V1 {
		return Record{}, false
	}
	r := Record{Version: V1, Settings: Observe(p), Installers: []string{Installer}, Volumes: []string{TrustVolume, MergedVolume}}
	r.Settings.Containers = nil
	for word := range strings.FieldsSeq(rest) {
		if secret, isSecret := strings.CutPrefix(word, pullSecretPrefix); isSecret {
			r.PullSecrets = append(r.PullSecrets, secret)
			continue
		}
		name, letters, isContainer := strings.Cut(word, "=")
		if !isContainer {
			return Record{}, false
		}
		served := Served{Name: name}
		for _, v := range v1Variables() {
			if !strings.Contains(letters, v.Letter) {
				served.Except = append(served.Except, v.Name)
			}
		}
		r.Containers, r.Settings.Containers = append(r.Containers, served), append(r.Settings.Containers, name)
	}
	r.Settings.ImagePullSecrets = r.PullSecrets
	for _, c := range slices.Backward(p.Spec.AllContainers()) {
		if r.Serves(c.Name) {
			r.Settings.MountPath = cmp.Or(v1MountPath(c), r.Settings.MountPath)
		}
	}
	return r, true
}

// v1MountPath returns where the volume was mounted in c, or "". The user may
// have mounted it too, so the variables decide, and failing them the order.
func v1MountPath(c pod.Container) string {
	var first string
	for _, m := range c.VolumeMounts {
		if m.Name != MergedVolume || m.SubPath+m.SubPathExpr != "" {
			continue
		}
		pointsThere := func(v pod.EnvVar) bool {
			return v.Name == clientenv.Stargate && v.Value == m.MountPath+"/"+clientenv.Bundle
		}
		if slices.ContainsFunc(c.Env, pointsThere) {
			return m.MountPath
		}
		first = cmp.Or(first, m.MountPath)
	}
	return first
}

func isV1Variable(c pod.Container, v pod.EnvVar) bool {
	return slices.ContainsFunc(v1Variables(), func(ours clientenv.Variable) bool {
		if ours.Name != v.Name {
			return false
		}
		dir := v1MountPath(c)
		return dir == "" || ours.Value(dir) == v.Value
	})
}

// Observe works out settings from the installer and its volume, for a Pod with
// a record of version 1 or one that NVCF's agent wired.
func Observe(p *pod.Pod) Settings {
	installer, _ := p.Spec.InitContainer(Installer)
	s := Settings{
		Source: observeSource(p.Spec), Image: installer.Image, RunAsUser: observeUser(p.Spec, installer),
		Store: len(installer.FlagValues("--output-dir")) > 0, Watch: slices.Contains(installer.Args, "--watch"),
	}
	s.Pins = PinsOf(installer)
	lender, _ := p.Spec.InitContainer(ImageLender)
	if lender.Image == installer.Image && lender.ImagePullPolicy == installer.ImagePullPolicy && !s.Store && !s.Watch {
		s.Image = ""
	}
	for _, c := range p.Spec.AllContainers() {
		if c.Name != Installer && v1MountPath(c) != "" {
			s.Containers = append(s.Containers, c.Name)
		}
	}
	return s
}

// PinsOf returns the pins in an installer's arguments. A malformed one is zero,
// which matches nothing.
func PinsOf(installer pod.Container) (pins []trustbundle.BundleFingerprint) {
	for _, text := range installer.FlagValues("--expected-fingerprint") {
		pin, _ := trustbundle.ParseBundleFingerprint(text)
		pins = append(pins, pin)
	}
	return pins
}

func observeSource(spec *pod.Spec) Source {
	v, _ := spec.Volume(TrustVolume)
	var source Source
	var items []pod.Item
	switch {
	case v.ConfigMap != nil:
		source, items = Source{Kind: OwnConfigMap, Name: v.ConfigMap.Name}, v.ConfigMap.Items
	case v.Secret != nil:
		source, items = Source{Kind: Secret, Name: v.Secret.SecretName}, v.Secret.Items
	}
	if len(items) > 0 {
		source.Key, source.File = items[0].Key, items[0].Path
	}
	return source
}

// observeUser returns 0 for the UID that the installer would get by default.
func observeUser(spec *pod.Spec, installer pod.Container) int64 {
	var usual int64 = DefaultUID
	if inherited := spec.SecurityContext.RunAsUser; inherited != nil && *inherited != 0 {
		usual = *inherited
	}
	switch s := installer.SecurityContext; {
	case s == nil:
		return 0
	case s.RunAsUser == nil:
		return NoUID
	case *s.RunAsUser == usual:
		return 0
	default:
		return *s.RunAsUser
	}
}

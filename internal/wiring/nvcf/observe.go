package nvcf

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Observe works out settings from the installer and its volume. It is for a Pod
// with a record of version 1, and for one that NVCF's agent wired and left no record in.
func Observe(p *pod.Pod) wiring.Settings {
	installer, _ := p.Spec.InitContainer(wiring.Installer)
	s := wiring.Settings{
		Source:    observeSource(p.Spec),
		Pins:      wiring.PinsOf(installer),
		Image:     installer.Image,
		RunAsUser: observeUser(p.Spec, installer),
		Store:     len(installer.FlagValues("--output-dir")) > 0,
		Watch:     slices.Contains(installer.Args, "--watch"),
	}
	for _, name := range installer.FlagValues(wiring.ClientFlag) {
		s.ForClients = append(s.ForClients, trustbundle.Client(name))
	}
	lender, _ := p.Spec.InitContainer(wiring.ImageLender)
	hasLendersImage := lender.Image == installer.Image && lender.ImagePullPolicy == installer.ImagePullPolicy
	needsOwnImage := s.Store || s.Watch
	if hasLendersImage && !needsOwnImage {
		s.Image = ""
	}
	return s
}

func observeSource(spec *pod.Spec) wiring.Source {
	v, _ := spec.Volume(wiring.TrustVolume)
	var source wiring.Source
	var items []pod.Item
	switch {
	case v.ConfigMap != nil:
		source, items = wiring.Source{Kind: wiring.OwnConfigMap, Name: v.ConfigMap.Name}, v.ConfigMap.Items
	case v.Secret != nil:
		source, items = wiring.Source{Kind: wiring.Secret, Name: v.Secret.SecretName}, v.Secret.Items
	}
	if len(items) > 0 {
		source.Key, source.File = items[0].Key, items[0].Path
	}
	return source
}

// observeUser returns 0 for the UID that the installer would get by default.
func observeUser(spec *pod.Spec, installer pod.Container) int64 {
	context := installer.SecurityContext
	switch {
	case context == nil:
		return 0
	case context.RunAsUser == nil:
		return wiring.NoUID
	case *context.RunAsUser == wiring.UsualUID(spec):
		return 0
	}
	return *context.RunAsUser
}

package wiring

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Observe works out settings from the installer and its volume. It is for a Pod
// with a record of version 1, and for one that NVCF's agent wired and left no record in.
func Observe(p *pod.Pod) Settings {
	installer, _ := p.Spec.InitContainer(Installer)
	s := Settings{
		Source:    observeSource(p.Spec),
		Pins:      PinsOf(installer),
		Image:     installer.Image,
		RunAsUser: observeUser(p.Spec, installer),
		Store:     len(installer.FlagValues("--output-dir")) > 0,
		Watch:     slices.Contains(installer.Args, "--watch"),
	}
	for _, name := range installer.FlagValues(clientFlag) {
		s.ForClients = append(s.ForClients, trustbundle.Client(name))
	}
	lender, _ := p.Spec.InitContainer(ImageLender)
	hasLendersImage := lender.Image == installer.Image && lender.ImagePullPolicy == installer.ImagePullPolicy
	needsOwnImage := s.Store || s.Watch
	if hasLendersImage && !needsOwnImage {
		s.Image = ""
	}
	return s
}

// PinsOf returns the pins in an installer's arguments. A malformed one is zero,
// which matches nothing.
func PinsOf(installer pod.Container) (pins []trustbundle.BundleFingerprint) {
	for _, text := range installer.FlagValues(pinFlag) {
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
	context := installer.SecurityContext
	switch {
	case context == nil:
		return 0
	case context.RunAsUser == nil:
		return NoUID
	case *context.RunAsUser == usualUID(spec):
		return 0
	}
	return *context.RunAsUser
}

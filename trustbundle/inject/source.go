package inject

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// A source is where a Pod gets its private CAs.
type source interface {
	// check validates its names and its size.
	check() error
	// volume projects the CAs as file. It projects nothing that is not needed, so
	// a Secret's tls.key never reaches the Pod.
	volume(file string) pod.Volume
	describe() record.Source
}

// source returns the one trust source of a Config that has its defaults.
func (c Config) source() (source, error) {
	all := c.sources()
	switch {
	case len(all) == 0:
		return nil, hint.With(ErrNoTrustSource, "give the private CAs; to take the wiring out, set trustMode: system")
	case c.Bundle.Len() > 0 && c.Secret.Name != "":
		return nil, settingError(keySecretName, "two trust sources at once: a Secret and a PEM bundle", "blank one of the two")
	case len(all) > 1:
		return nil, settingError("trust source", "two trust sources at once", "give one of a bundle, a ConfigMap, a Secret and a ClusterTrustBundle")
	case c.QUICInsecure:
		return nil, settingError(keyInsecure, "is true, so the trust bundle would never be checked", "set it to false")
	case c.Inline && c.Bundle.Len() == 0:
		return nil, settingError("Inline", "there is no bundle to put into the Pod", "give the CAs as a bundle")
	case c.HashConfigMapName && (c.Bundle.Len() == 0 || c.Inline):
		return nil, settingError("HashConfigMapName", "there is no ConfigMap to name with this trust source", "give the CAs as a bundle in a ConfigMap, or do without the hash")
	}
	if err := all[0].check(); err != nil {
		return nil, err
	}
	return all[0], c.checkPins()
}

func (c Config) sources() (all []source) {
	switch {
	case c.Bundle.Len() == 0:
	case c.Inline:
		all = append(all, inline{string(c.Bundle.PEM())})
	default:
		own := ownConfigMap{bundle: c.Bundle, name: c.ConfigMapName, key: c.ConfigMapKey, immutable: c.HashConfigMapName, withPin: c.Watch}
		if c.HashConfigMapName {
			own.name += hashSuffix(c.Bundle.Fingerprint())
		}
		all = append(all, own)
	}
	if ref := c.Secret; ref.Name != "" {
		all = append(all, secret{ref.Name, cmp.Or(ref.Key, defaultSourceKey), keySecretName, keySecretKey})
	}
	if ref := c.FromSecret; ref.Name != "" {
		all = append(all, secret{ref.Name, cmp.Or(ref.Key, defaultSourceKey), "FromSecret", "FromSecret"})
	}
	if ref := c.FromConfigMap; ref.Name != "" {
		all = append(all, foreignConfigMap{ref.Name, cmp.Or(ref.Key, defaultSourceKey)})
	}
	if c.FromClusterTrustBundle != "" {
		all = append(all, clusterTrustBundle(c.FromClusterTrustBundle))
	}
	return all
}

// pins returns those that were given, in a fixed order.
func (c Config) pins() []trustbundle.BundleFingerprint {
	pins := slices.Clone(c.Pins)
	if c.Fingerprint != (trustbundle.BundleFingerprint{}) {
		pins = append(pins, c.Fingerprint)
	}
	slices.SortFunc(pins, func(a, b trustbundle.BundleFingerprint) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(pins)
}

func (c Config) checkPins() error {
	pinned, hasBundle := len(c.pins()) > 0, c.Bundle.Len() > 0
	switch {
	case slices.Contains(c.Pins, trustbundle.BundleFingerprint{}):
		return settingError("Pins", "a pin of all zeros is the fingerprint of no bundle", `give what "trustctl fingerprint" prints`)
	case c.Unpinned && (pinned || hasBundle):
		return settingError("Unpinned", "this trust source has a pin", "it is only for a source that someone else keeps, with no pin given")
	case !pinned && !hasBundle && !c.Unpinned && c.Secret.Name == "":
		return settingError("Pins", "a source that someone else keeps needs a pin", `give what "trustctl fingerprint" prints for it, or say that it is unpinned`)
	case !pinned || !hasBundle:
		return nil
	}
	setting := keyBundleFingerprint
	if len(c.Pins) > 0 {
		setting = "Pins"
	}
	if err := c.Bundle.Verify(c.pins()...); err != nil {
		return &SettingError{Setting: setting, Err: err, fix: hint.Of(err)}
	}
	return nil
}

const fixTooBig = "give only the private CAs; the public roots come from the installer's image"

// An ownConfigMap is the one that [Injector.ConfigMap] returns.
type ownConfigMap struct {
	bundle    trustbundle.Bundle
	name, key string
	immutable bool
	withPin   bool // a sidecar reads its pin there too
}

func (s ownConfigMap) check() error {
	const limit = 1 << 20
	size := len(s.bundle.PEM()) + len(s.bundle.Fingerprint().String())
	if size > limit {
		return settingError(keyPEM, fmt.Sprintf("the bundle is too big for a ConfigMap: %d bytes, of at most %d", size, limit), fixTooBig)
	}
	return nil
}

func (s ownConfigMap) volume(file string) pod.Volume {
	items := []pod.Item{{Key: s.key, Path: file}}
	if s.withPin {
		items = append(items, pod.Item{Key: pinKey, Path: pinKey})
	}
	return pod.Volume{ConfigMap: &pod.Keys{Name: s.name, Items: items}}
}

func (s ownConfigMap) describe() record.Source {
	return record.Source{Kind: record.OwnConfigMap, Name: s.name, Key: s.key}
}

// inline CAs travel in an annotation of the Pod.
type inline struct{ pem string }

func (s inline) check() error {
	const limit = 128 << 10 // half of what a Pod's annotations may have
	if len(s.pem) > limit {
		return settingError("Inline", fmt.Sprintf("the bundle is too big for an annotation: %d bytes, of at most %d (128 KiB)", len(s.pem), limit), fixTooBig)
	}
	return nil
}

func (inline) volume(file string) pod.Volume {
	field := pod.FieldRef{FieldPath: "metadata.annotations['" + record.CAAnnotation + "']"}
	return pod.Volume{DownwardAPI: &pod.Keys{Items: []pod.Item{{Path: file, FieldRef: field}}}}
}

func (inline) describe() record.Source { return record.Source{Kind: record.Inline} }

type foreignConfigMap struct{ name, key string }

func (s foreignConfigMap) check() error {
	if err := checkName("FromConfigMap", "ConfigMap", s.name, maxName); err != nil {
		return err
	}
	return checkKey("FromConfigMap", s.key)
}

func (s foreignConfigMap) volume(file string) pod.Volume {
	return pod.Volume{ConfigMap: &pod.Keys{Name: s.name, Items: []pod.Item{{Key: s.key, Path: file}}}}
}

func (s foreignConfigMap) describe() record.Source {
	return record.Source{Kind: record.ConfigMap, Name: s.name, Key: s.key}
}

type secret struct {
	name, key               string
	nameSetting, keySetting string // what errors call the two
}

func (s secret) check() error {
	if s.key == "tls.key" {
		return settingError(s.keySetting, "tls.key is a private key, and is never mounted", "use ca.crt")
	}
	if err := checkName(s.nameSetting, "Secret", s.name, maxName); err != nil {
		return err
	}
	return checkKey(s.keySetting, s.key)
}

func (s secret) volume(file string) pod.Volume {
	return pod.Volume{Secret: &pod.Keys{SecretName: s.name, Items: []pod.Item{{Key: s.key, Path: file}}}}
}

func (s secret) describe() record.Source {
	return record.Source{Kind: record.Secret, Name: s.name, Key: s.key}
}

// A clusterTrustBundle is the name of one. That of a signer's has colons.
type clusterTrustBundle string

func (s clusterTrustBundle) check() error {
	for part := range strings.SplitSeq(string(s), ":") {
		if err := checkName("FromClusterTrustBundle", "ClusterTrustBundle", part, maxName); err != nil {
			return err
		}
	}
	return nil
}

func (s clusterTrustBundle) volume(file string) pod.Volume {
	bundle := &pod.BundleProjection{Name: string(s), Path: file}
	return pod.Volume{Projected: &pod.Projected{Sources: []pod.Projection{{ClusterTrustBundle: bundle}}}}
}

func (s clusterTrustBundle) describe() record.Source {
	return record.Source{Kind: record.ClusterTrustBundle, Name: string(s)}
}

package inject

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// ownSource returns the one for the Bundle of a Config with its defaults, or the zero Source.
func (c Config) ownSource() wiring.Source {
	switch {
	case c.Bundle.Len() == 0:
		return wiring.Source{}
	case c.Inline:
		return wiring.Source{Kind: wiring.Inline}
	case c.HashConfigMapName:
		return wiring.Source{Kind: wiring.OwnConfigMap, Name: c.ConfigMapName + hashSuffix(c.Bundle.Fingerprint()), Key: c.ConfigMapKey}
	}
	return wiring.Source{Kind: wiring.OwnConfigMap, Name: c.ConfigMapName, Key: c.ConfigMapKey}
}

// A foreignSource is one that someone else keeps, and the setting that names it.
type foreignSource struct {
	wiring.Source
	setting string
}

// foreignSources returns each of them once, in a fixed order.
func (c Config) foreignSources() (all []foreignSource) {
	add := func(setting string, kind wiring.SourceKind, name, key string) {
		if kind != wiring.ClusterTrustBundle {
			key = cmp.Or(key, defaultSourceKey)
		}
		all = append(all, foreignSource{wiring.Source{Kind: kind, Name: name, Key: key}, setting})
	}
	add(keySecretName, wiring.Secret, c.Secret.Name, c.Secret.Key)
	add("FromSecret", wiring.Secret, c.FromSecret.Name, c.FromSecret.Key)
	add("FromConfigMap", wiring.ConfigMap, c.FromConfigMap.Name, c.FromConfigMap.Key)
	add("FromClusterTrustBundle", wiring.ClusterTrustBundle, c.FromClusterTrustBundle, "")
	all = slices.DeleteFunc(all, func(s foreignSource) bool { return s.Name == "" })
	for _, ref := range c.FromSecrets {
		add("FromSecrets", wiring.Secret, ref.Name, ref.Key)
	}
	for _, ref := range c.FromConfigMaps {
		add("FromConfigMaps", wiring.ConfigMap, ref.Name, ref.Key)
	}
	for _, name := range c.FromClusterTrustBundles {
		add("FromClusterTrustBundles", wiring.ClusterTrustBundle, name, "")
	}
	slices.SortStableFunc(all, func(a, b foreignSource) int { return cmp.Compare(a.NameAmongOthers(), b.NameAmongOthers()) })
	return slices.CompactFunc(all, func(a, b foreignSource) bool { return a.Source == b.Source })
}

// hasSeveralSources is for a Config with its defaults.
func (c Config) hasSeveralSources() bool { return min(c.Bundle.Len(), 1)+len(c.foreignSources()) > 1 }

// checkSource requires a trust source, and settings that suit each one.
func (c Config) checkSource() error {
	own, foreign := c.ownSource(), c.foreignSources()
	hasBundle := c.Bundle.Len() > 0
	switch {
	case !hasBundle && (len(foreign) == 0 || c.needsBundle):
		return hint.With(ErrNoTrustSource, "give the private CAs; to take the wiring out, set trustMode: system")
	case hasBundle && c.Secret.Name != "":
		return settingError(keySecretName, "two trust sources at once: a Secret and a PEM bundle", "blank one of the two")
	case c.Secret.Name != "" && c.hasForeignSource():
		return settingError(keySecretName, "two trust sources at once, and NVCF's Secret stands alone", "give it as one of the other sources")
	case c.QUICInsecure:
		return settingError(keyInsecure, "is true, so the trust bundle would never be checked", "set it to false")
	case c.Inline && !hasBundle:
		return settingError("Inline", "there is no bundle to put into the Pod", "give the CAs as a bundle")
	case c.HashConfigMapName && own.Kind != wiring.OwnConfigMap:
		return settingError("HashConfigMapName", "there is no ConfigMap to name with this trust source",
			"give the CAs as a bundle in a ConfigMap, or do without the hash")
	}
	for _, source := range foreign {
		if err := cmp.Or(source.check(), c.checkAmongOthers(source)); err != nil {
			return err
		}
	}
	if c.Inline {
		return c.checkFitsVariable()
	}
	return checkFitsConfigMap(c.Bundle)
}

func (s foreignSource) check() error {
	keySetting := s.setting
	if s.setting == keySecretName {
		keySetting = keySecretKey
	}
	switch {
	case s.Kind == wiring.ClusterTrustBundle:
		return checkBundleName(s.setting, s.Name)
	case s.Kind == wiring.ConfigMap:
		return cmp.Or(checkName(s.setting, "ConfigMap", s.Name, maxName), checkKey(keySetting, s.Key))
	case s.Key == "tls.key":
		return settingError(keySetting, "tls.key is a private key, and is never mounted", "use ca.crt")
	}
	return cmp.Or(checkName(s.setting, "Secret", s.Name, maxName), checkKey(keySetting, s.Key))
}

func (c Config) checkAmongOthers(s foreignSource) error {
	const longestFileName = 255
	own := c.ownSource()
	switch {
	case c.hasSeveralSources() && len(s.NameAmongOthers()) > longestFileName:
		return settingError(s.setting, fmt.Sprintf("%q and its key are too long for one of several sources", s.Name), "shorten its name or its key")
	case s.Kind == wiring.ConfigMap && own.Kind == wiring.OwnConfigMap && s.Name == own.Name:
		return settingError(s.setting, fmt.Sprintf("%q is also the ConfigMap that is written for the bundle", s.Name), "give that one another name")
	}
	return nil
}

const fixTooBig = "give only the private CAs; the public roots come from the installer's image"

func checkFitsConfigMap(bundle trustbundle.Bundle) error {
	const limit = 1 << 20
	size := len(bundle.PEM()) + len(bundle.Fingerprint().String())
	if size > limit {
		return settingError(
			keyPEM,
			fmt.Sprintf("the bundle is too big for a ConfigMap: %d bytes, of at most %d", size, limit),
			fixTooBig,
		)
	}
	return nil
}

// checkBundleName allows colons, which the name of a signer's ClusterTrustBundle has.
func checkBundleName(setting, name string) error {
	for part := range strings.SplitSeq(name, ":") {
		if err := checkName(setting, "ClusterTrustBundle", part, maxName); err != nil {
			return err
		}
	}
	return nil
}

// isMixed reports whether there is a Bundle along with sources that others keep.
func (c Config) isMixed() bool { return c.Bundle.Len() > 0 && c.hasForeignSource() }

// pins returns those that were given, in a fixed order. Beside other sources, Fingerprint is only the Bundle's.
func (c Config) pins() []trustbundle.BundleFingerprint {
	pins := slices.Clone(c.Pins)
	if c.Fingerprint != (trustbundle.BundleFingerprint{}) && !c.isMixed() {
		pins = append(pins, c.Fingerprint)
	}
	slices.SortFunc(pins, func(a, b trustbundle.BundleFingerprint) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(pins)
}

func (c Config) checkPins() error {
	isPinned, hasOnlyBundle := len(c.pins()) > 0, c.Bundle.Len() > 0 && !c.isMixed()
	switch {
	case slices.Contains(c.Pins, trustbundle.BundleFingerprint{}):
		return settingError("Pins", "a pin of all zeros is the fingerprint of no bundle", `give what "trustctl fingerprint" prints`)
	case c.Unpinned && (isPinned || hasOnlyBundle):
		return settingError(
			"Unpinned",
			"this trust source has a pin",
			"it is only for a source that someone else keeps, with no pin given",
		)
	case c.hasForeignSource() && !isPinned && !c.Unpinned:
		return settingError("Pins", "a source that someone else keeps needs a pin",
			`give what "trustctl fingerprint" prints for all such sources together, or say that they are unpinned`)
	case c.isMixed() && c.Fingerprint != (trustbundle.BundleFingerprint{}):
		return asSettingError(keyBundleFingerprint, c.Bundle.Verify(c.Fingerprint))
	case !isPinned || !hasOnlyBundle:
		return nil
	}
	setting := keyBundleFingerprint
	if len(c.Pins) > 0 {
		setting = "Pins"
	}
	return asSettingError(setting, c.Bundle.Verify(c.pins()...))
}

// hasForeignSource reports whether one of the From fields is set.
func (c Config) hasForeignSource() bool {
	return slices.ContainsFunc(c.foreignSources(), func(s foreignSource) bool { return s.setting != keySecretName })
}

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

// sources returns every trust source that a Config with its defaults names.
func (c Config) sources() (all []wiring.Source) {
	add := func(kind wiring.SourceKind, name, key string) {
		if name != "" {
			all = append(all, wiring.Source{Kind: kind, Name: name, Key: key})
		}
	}
	switch {
	case c.Bundle.Len() == 0:
	case c.Inline:
		all = append(all, wiring.Source{Kind: wiring.Inline})
	case c.HashConfigMapName:
		add(wiring.OwnConfigMap, c.ConfigMapName+hashSuffix(c.Bundle.Fingerprint()), c.ConfigMapKey)
	default:
		add(wiring.OwnConfigMap, c.ConfigMapName, c.ConfigMapKey)
	}
	add(wiring.Secret, c.Secret.Name, cmp.Or(c.Secret.Key, defaultSourceKey))
	add(wiring.Secret, c.FromSecret.Name, cmp.Or(c.FromSecret.Key, defaultSourceKey))
	add(wiring.ConfigMap, c.FromConfigMap.Name, cmp.Or(c.FromConfigMap.Key, defaultSourceKey))
	add(wiring.ClusterTrustBundle, c.FromClusterTrustBundle, "")
	return all
}

// checkSource requires one trust source, and settings that suit it.
func (c Config) checkSource() error {
	all := c.sources()
	hasBundle := c.Bundle.Len() > 0
	switch {
	case len(all) == 0:
		return hint.With(ErrNoTrustSource, "give the private CAs; to take the wiring out, set trustMode: system")
	case hasBundle && c.Secret.Name != "":
		return settingError(keySecretName, "two trust sources at once: a Secret and a PEM bundle", "blank one of the two")
	case len(all) > 1:
		return settingError("trust source", "two trust sources at once",
			"give one of a bundle, a ConfigMap, a Secret and a ClusterTrustBundle")
	case c.QUICInsecure:
		return settingError(keyInsecure, "is true, so the trust bundle would never be checked", "set it to false")
	case c.Inline && !hasBundle:
		return settingError("Inline", "there is no bundle to put into the Pod", "give the CAs as a bundle")
	case c.HashConfigMapName && all[0].Kind != wiring.OwnConfigMap:
		return settingError("HashConfigMapName", "there is no ConfigMap to name with this trust source",
			"give the CAs as a bundle in a ConfigMap, or do without the hash")
	}

	switch source := all[0]; source.Kind {
	case wiring.OwnConfigMap:
		return checkFitsConfigMap(c.Bundle)
	case wiring.Inline:
		return c.checkFitsVariable()
	case wiring.ConfigMap:
		return cmp.Or(checkName("FromConfigMap", "ConfigMap", source.Name, maxName), checkKey("FromConfigMap", source.Key))
	case wiring.Secret:
		return c.checkSecret(source)
	default:
		return checkBundleName(source.Name)
	}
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

func (c Config) checkSecret(source wiring.Source) error {
	nameSetting, keySetting := "FromSecret", "FromSecret"
	if c.Secret.Name != "" {
		nameSetting, keySetting = keySecretName, keySecretKey
	}
	if source.Key == "tls.key" {
		return settingError(keySetting, "tls.key is a private key, and is never mounted", "use ca.crt")
	}
	return cmp.Or(checkName(nameSetting, "Secret", source.Name, maxName), checkKey(keySetting, source.Key))
}

// checkBundleName allows colons, which the name of a signer's ClusterTrustBundle has.
func checkBundleName(name string) error {
	for part := range strings.SplitSeq(name, ":") {
		if err := checkName("FromClusterTrustBundle", "ClusterTrustBundle", part, maxName); err != nil {
			return err
		}
	}
	return nil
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
	isPinned, hasBundle := len(c.pins()) > 0, c.Bundle.Len() > 0
	switch {
	case slices.Contains(c.Pins, trustbundle.BundleFingerprint{}):
		return settingError("Pins", "a pin of all zeros is the fingerprint of no bundle", `give what "trustctl fingerprint" prints`)
	case c.Unpinned && (isPinned || hasBundle):
		return settingError(
			"Unpinned",
			"this trust source has a pin",
			"it is only for a source that someone else keeps, with no pin given",
		)
	case c.hasForeignSource() && !isPinned && !c.Unpinned:
		return settingError("Pins", "a source that someone else keeps needs a pin",
			`give what "trustctl fingerprint" prints for it, or say that it is unpinned`)
	case !isPinned || !hasBundle:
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
	return c.FromConfigMap.Name != "" || c.FromSecret.Name != "" || c.FromClusterTrustBundle != ""
}

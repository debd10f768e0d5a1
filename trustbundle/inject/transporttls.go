package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/trustbundle"
)

// The keys of NVCF's values, as [SettingError] names them.
const (
	keyMode              = "trustMode"
	keyPEM               = "trustBundlePem"
	keyBundleFingerprint = "trustBundleFingerprint"
	keyConfigMapName     = "trustBundleConfigMapName"
	keyConfigMapKey      = "trustBundleKey"
	keyMountPath         = "installedBundleMountPath"
	keyInstallerImage    = "installerImage"
	keyFingerprint       = "fingerprint"
	keySecretName        = "trustBundle.secretKeyRef.name"
	keySecretKey         = "trustBundle.secretKeyRef.key"
	keyInsecure          = "stargateQUICInsecure"
)

// TransportTLS is a transportTLS block of NVCF's values, in either of its
// shapes: the agent's, with a PEM bundle, or the operator's, with a Secret.
type TransportTLS struct {
	TrustMode                Mode   `json:"trustMode,omitempty"`
	TrustBundlePEM           string `json:"trustBundlePem,omitempty"`
	TrustBundleFingerprint   string `json:"trustBundleFingerprint,omitempty"`
	TrustBundleConfigMapName string `json:"trustBundleConfigMapName,omitempty"`
	TrustBundleKey           string `json:"trustBundleKey,omitempty"`

	TrustBundle struct {
		SecretKeyRef SecretKeyRef `json:"secretKeyRef"`
	} `json:"trustBundle,omitzero"`
	Fingerprint string `json:"fingerprint,omitempty"`

	InstalledBundleMountPath string `json:"installedBundleMountPath,omitempty"`

	// InstallerImage is obsolete but is still found in old values. It has no
	// effect, which callers should tell their users.
	InstallerImage string `json:"installerImage,omitempty"`
}

func (t *TransportTLS) fields() map[string]*string {
	return map[string]*string{
		keyMode: (*string)(&t.TrustMode), keyPEM: &t.TrustBundlePEM, keyBundleFingerprint: &t.TrustBundleFingerprint,
		keyConfigMapName: &t.TrustBundleConfigMapName, keyConfigMapKey: &t.TrustBundleKey,
		keySecretName: &t.TrustBundle.SecretKeyRef.Name, keySecretKey: &t.TrustBundle.SecretKeyRef.Key,
		keyFingerprint: &t.Fingerprint, keyMountPath: &t.InstalledBundleMountPath, keyInstallerImage: &t.InstallerImage,
	}
}

// UnmarshalJSON sets the keys that are present, so that one block can be laid
// over another; null blanks a key. Letter case does not matter, as it does not
// to NVCF. An unknown key is a [*SettingError], because a misspelt pin must not
// pass for no pin.
func (t *TransportTLS) UnmarshalJSON(data []byte) error {
	return decodeSettings(t.fields(), "", data)
}

// decodeSettings reads the object whose keys all start with prefix.
func decodeSettings(fields map[string]*string, prefix string, data []byte) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) != nil {
		return settingError(cmp.Or(strings.TrimSuffix(prefix, "."), "transportTLS"), "must be a mapping", "check its indentation")
	}
	known := slices.Sorted(maps.Keys(fields))
	for _, key := range known {
		if object == nil && strings.HasPrefix(key, prefix) {
			*fields[key] = ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		key := spelledAs(known, prefix+name)
		var err error
		switch field := fields[key]; {
		case field != nil && !strings.Contains(name, "."):
			*field = ""
			if json.Unmarshal(object[name], field) != nil {
				err = settingError(key, "must be a string", "put it in quotes")
			}
		case strings.HasPrefix(keySecretName, key+"."):
			err = decodeSettings(fields, key+".", object[name])
		default:
			err = settingError(key, "unknown key under transportTLS", "the keys are "+strings.Join(known, ", "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spelledAs returns key in the letter case of the known key that is or starts with it.
func spelledAs(known []string, key string) string {
	for _, k := range known {
		if len(k) >= len(key) && strings.EqualFold(k[:len(key)], key) && (len(k) == len(key) || k[len(key)] == '.') {
			return k[:len(key)]
		}
	}
	return key
}

// Config parses the bundle and the pin, and returns the settings as a [Config]
// for the caller to complete.
func (t TransportTLS) Config() (Config, error) {
	cfg := Config{
		Mode: t.TrustMode, Secret: t.TrustBundle.SecretKeyRef, MountPath: t.InstalledBundleMountPath,
		ConfigMapName: t.TrustBundleConfigMapName, ConfigMapKey: t.TrustBundleKey,
	}
	if cfg.Mode == ModeSystem {
		return cfg, nil
	}
	if strings.TrimSpace(t.TrustBundlePEM) != "" {
		var err error
		cfg.Bundle, err = trustbundle.Parse([]byte(t.TrustBundlePEM))
		if err != nil {
			return Config{}, &SettingError{Setting: keyPEM, Err: err, fix: hint.Of(err)}
		}
	}
	var none trustbundle.BundleFingerprint
	for _, key := range []string{keyBundleFingerprint, keyFingerprint} {
		text := *t.fields()[key]
		if strings.TrimSpace(text) == "" {
			continue
		}
		pin, err := trustbundle.ParseBundleFingerprint(text)
		switch {
		case err != nil:
		case cfg.Bundle.Len() > 0 && cfg.Secret.Name == "":
			err = cfg.Bundle.Verify(pin)
		case pin == none:
			err = fmt.Errorf("%v is the fingerprint of no bundle", pin)
		case cfg.Bundle.Len() == 0 && cfg.Fingerprint != none && cfg.Fingerprint != pin:
			err = fmt.Errorf("differs from %s", keyBundleFingerprint)
		}
		if err != nil {
			return Config{}, &SettingError{
				Setting: key,
				Err:     err,
				fix:     cmp.Or(hint.Of(err), `set it to what "trustctl fingerprint" prints`),
			}
		}
		cfg.Fingerprint = pin
	}
	return cfg, nil
}

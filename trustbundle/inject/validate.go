package inject

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"strings"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// The API server's rules.
const (
	maxName          = 253
	maxConfigMapData = 1 << 20
)

var (
	dnsSubdomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	dataKey      = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)
)

// Validate checks all that can be checked without a Pod. It allows a Secret
// without a fingerprint, which NVCF's operator computes for itself.
func (c Config) Validate() error {
	switch c.Mode {
	case ModeSystem:
		return nil
	case ModeBundle, "":
		c = c.withDefaults()
		return cmp.Or(c.checkSource(), c.checkNames(), checkMountPath(c.MountPath), c.checkInstaller())
	}
	return settingError(keyMode, fmt.Sprintf("%q is not a mode", c.Mode), `use "bundle", or "system" for no wiring`)
}

func (c Config) checkSource() error {
	hasBundle, hasSecret := c.Bundle.Len() > 0, c.Secret.Name != ""
	switch {
	case !hasBundle && !hasSecret:
		return hint.With(ErrNoTrustSource, "give the private CAs; to take the wiring out, set trustMode: system")
	case hasBundle && hasSecret:
		return settingError(keySecretName, "two trust sources at once: a Secret and a PEM bundle", "blank one of the two")
	case c.QUICInsecure:
		return settingError(keyInsecure, "is true, so the trust bundle would never be checked", "set it to false")
	case hasSecret && c.HashConfigMapName:
		return settingError("HashConfigMapName", "there is no ConfigMap to name with secretKeyRef", "give the CAs as a bundle, or do without the hash")
	case hasSecret:
		return nil
	}
	if c.Fingerprint != (trustbundle.BundleFingerprint{}) {
		if err := c.Bundle.Verify(c.Fingerprint); err != nil {
			return &SettingError{Setting: keyBundleFingerprint, Err: err, fix: hint.Of(err)}
		}
	}
	if size := len(c.Bundle.PEM()) + len(c.Fingerprint.String()); size > maxConfigMapData {
		return settingError(keyPEM, fmt.Sprintf("the bundle is too big for a ConfigMap: %d bytes, of at most %d", size, maxConfigMapData),
			"give only the router's CAs; the public roots come from the installer's image")
	}
	return nil
}

func (c Config) checkNames() error {
	room := maxName
	if c.HashConfigMapName {
		room -= len("-") + 2*hashSuffixBytes
	}
	err := cmp.Or(checkName(keyConfigMapName, "ConfigMap", c.ConfigMapName, room), checkKey(keyConfigMapKey, c.ConfigMapKey))
	if c.ConfigMapKey == pinKey {
		err = settingError(keyConfigMapKey, `"fingerprint" is reserved for the pin`, "choose another key")
	}
	if c.Secret.Name != "" {
		err = cmp.Or(err, checkName(keySecretName, "Secret", c.Secret.Name, maxName), checkKey(keySecretKey, c.Secret.Key))
		if c.Secret.Key == "tls.key" {
			err = settingError(keySecretKey, "tls.key is a private key, and is never mounted", "use ca.crt")
		}
	}
	for _, name := range c.ImagePullSecrets {
		err = cmp.Or(err, checkName("ImagePullSecrets", "Secret", name, maxName))
	}
	for _, name := range c.Containers {
		if err = cmp.Or(err, checkName("Containers", "container", name, maxName)); name == installerName {
			err = settingError("Containers", "the installer cannot serve itself", "name the workload's container")
		}
	}
	return err
}

func checkName(setting, kind, name string, room int) error {
	if len(name) <= room && dnsSubdomain.MatchString(name) {
		return nil
	}
	return settingError(setting, fmt.Sprintf("%q is not a valid %s name", name, kind),
		fmt.Sprintf("use at most %d lower-case letters, digits, hyphens and dots, with a letter or digit at each end", room))
}

func checkKey(setting, key string) error {
	if len(key) <= maxName && dataKey.MatchString(key) && key != "." && !strings.HasPrefix(key, "..") {
		return nil
	}
	return settingError(setting, fmt.Sprintf("%q is not a valid key", key), `use letters, digits, "-", "_" and ".", and do not start with ".."`)
}

func checkMountPath(dir string) error {
	refuse := func(why, fix string) error { return settingError(keyMountPath, fmt.Sprintf("%q %s", dir, why), fix) }
	const example = "use a directory of its own, such as /nvcf/transport-tls"
	switch {
	case !path.IsAbs(dir):
		return refuse("is not an absolute path", example)
	case path.Clean(dir) != dir:
		return refuse("is not canonical", fmt.Sprintf("write it as %q", path.Clean(dir)))
	case dir == "/":
		return refuse("is the root directory, and would hide the whole image", example)
	case isWithin(dir, mergedDir):
		return refuse("is reserved: the installer writes to "+mergedDir, example)
	case isWithin(dir, trustDir):
		return refuse("is reserved: the installer reads from "+trustDir, example)
	case strings.Contains(dir, ":"), strings.Contains(dir, "$("), printable.String(dir) != dir, strings.TrimSpace(dir) != dir:
		return refuse(`has a ":", a "$(", a trailing space or a character that does not print`, example)
	}
	return nil
}

// isWithin compares cleaned paths by element: /etc/ssl/certs2 is not within
// /etc/ssl/certs.
func isWithin(p, dir string) bool { return p == dir || dir == "/" || strings.HasPrefix(p, dir+"/") }

func (c Config) checkInstaller() error {
	const needsImage = `the installer in the image of "init" may be too old for that; give an image with this one (--image)`
	switch {
	case c.RunAsUser < NoUID || c.RunAsUser > math.MaxInt32:
		return settingError("RunAsUser", fmt.Sprintf("%d is not a UID", c.RunAsUser), "use 1 to 2147483647")
	case strings.ContainsFunc(c.Image, func(r rune) bool { return r <= ' ' || r > '~' }):
		return settingError("Image", fmt.Sprintf("%q is not an image reference", c.Image), "write it as registry/name:tag")
	case c.Watch && (c.HashConfigMapName || c.Secret.Name != ""):
		return settingError("Watch", "needs a ConfigMap of a fixed name to follow", "give the CAs as a bundle, without --configmap-hash")
	case c.Image != "":
		return nil
	case c.Watch:
		return settingError("Watch", "needs an image", needsImage)
	case c.Store:
		return settingError("Store", "needs an image", needsImage)
	}
	for cert := range c.Bundle.All() {
		if _, err := cert.X509(); err != nil {
			return settingError(keyPEM, fmt.Sprintf(`Go cannot parse "%s" (%v), so it needs an image`, cert.Subject(), err), needsImage)
		}
	}
	return nil
}

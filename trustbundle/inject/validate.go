package inject

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// maxName is the API server's limit.
const maxName = 253

var (
	dnsSubdomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	labelValue   = regexp.MustCompile(`^[a-zA-Z0-9]([-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`)
	dataKey      = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)
)

// Validate checks all that can be checked without a Pod. It allows a Secret
// without a fingerprint, which NVCF's operator computes for itself.
func (c Config) Validate() error {
	switch c.Mode {
	case ModeSystem:
		return nil
	case ModeBundle, "":
	default:
		return settingError(keyMode, fmt.Sprintf("%q is not a mode", c.Mode), `use "bundle", or "system" for no wiring`)
	}
	c = c.withDefaults()
	checks := []func() error{
		c.checkSource, c.checkPins, c.checkNames, c.checkContainers, c.checkVariables, c.checkMountPath,
		c.checkAdditive, c.checkProfile, c.checkInstaller, c.checkImage, c.checkClients,
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) checkNames() error {
	room := maxName
	if c.HashConfigMapName {
		room -= len(hashSuffix(c.Fingerprint))
	}
	if err := checkName(keyConfigMapName, "ConfigMap", c.ConfigMapName, room); err != nil {
		return err
	}
	if c.ConfigMapKey == wiring.PinKey {
		return settingError(keyConfigMapKey, `"fingerprint" is reserved for the pin`, "choose another key")
	}
	for _, name := range c.ImagePullSecrets {
		if err := checkName("ImagePullSecrets", "Secret", name, maxName); err != nil {
			return err
		}
	}
	return checkKey(keyConfigMapKey, c.ConfigMapKey)
}

func (c Config) checkContainers() error {
	if c.AllContainers && len(c.Containers) > 0 {
		return settingError("AllContainers", "cannot be used along with named containers", "name the containers to exclude instead")
	}
	for _, name := range c.Containers {
		if name == wiring.Installer || c.IsAdditive() && strings.HasPrefix(name, wiring.StepPrefix) {
			return settingError("Containers", "the installer cannot wire itself", "name the workload's container")
		}
		if err := checkName("Containers", "container", name, maxName); err != nil {
			return err
		}
	}
	for _, name := range c.Exclude {
		if err := checkName("Exclude", "container", name, maxName); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) checkVariables() error {
	for _, name := range c.WithEnv {
		if err := clientenv.CheckPointable(name); err != nil {
			return asSettingError("WithEnv", err)
		}
		if slices.Contains(c.WithoutEnv, name) {
			return settingError("WithEnv", name+" is also to be left out", "choose one of the two")
		}
	}
	for _, name := range c.WithoutEnv {
		if !wiring.IsKnownVariable(name) {
			return settingError("WithoutEnv", fmt.Sprintf("%q is not a variable that the wiring sets", name), "check its spelling")
		}
	}
	return nil
}

func checkName(setting, kind, name string, room int) error {
	if len(name) <= room && dnsSubdomain.MatchString(name) {
		return nil
	}
	return settingError(setting, fmt.Sprintf("%q is not a valid %s name", name, kind),
		fmt.Sprintf("use at most %d lower-case letters, digits, hyphens and dots, with a letter or digit at each end", room))
}

func checkKey(setting, key string) error {
	isReserved := key == "." || strings.HasPrefix(key, "..")
	if len(key) <= maxName && dataKey.MatchString(key) && !isReserved {
		return nil
	}
	return settingError(
		setting,
		fmt.Sprintf("%q is not a valid key", key),
		`use letters, digits, "-", "_" and ".", and do not start with ".."`,
	)
}

func (c Config) checkMountPath() error {
	switch {
	case !c.IsAdditive():
		return asSettingError(keyMountPath, wiring.CheckMountPath(c.MountPath))
	case c.MountPath != "":
		return asSettingError(keyMountPath, wiring.CheckExtraStorePath(c.MountPath))
	}
	return nil
}

func (c Config) checkProfile() error {
	switch {
	case c.Profile == "":
		return nil
	case !c.Admission:
		return settingError("Profile", "only admission serves a profile", "leave it out")
	case c.Profile == wiring.Disabled || !labelValue.MatchString(c.Profile):
		return settingError("Profile", fmt.Sprintf("%q cannot name a profile", c.Profile),
			`use a label value other than "disabled": at most 63 letters, digits, "-", "_" and "."`)
	}
	return nil
}

func (c Config) checkInstaller() error {
	hasOnlyNVCFsSecret := c.Secret.Name != "" && !c.IsAdditive()
	switch {
	case c.RunAsUser < NoUID || c.RunAsUser > math.MaxInt32:
		return settingError("RunAsUser", fmt.Sprintf("%d is not a UID", c.RunAsUser), "use 1 to 2147483647")
	case c.Watch && c.Inline && !c.isMixed():
		return settingError("Inline", "the CAs in a Pod never change, so there is nothing to watch", "do without one of the two")
	case c.Watch && (c.HashConfigMapName && !c.isMixed() || hasOnlyNVCFsSecret):
		return settingError(
			"Watch",
			"needs a ConfigMap of a fixed name to follow",
			"give the CAs as a bundle, and do not name the ConfigMap by its pin",
		)
	}
	if err := c.checkSidecarQuantity("SidecarCPU", c.SidecarCPU, "1m"); err != nil {
		return err
	}
	return c.checkSidecarQuantity("SidecarMemory", c.SidecarMemory, "16Mi")
}

func (c Config) checkSidecarQuantity(setting, value, least string) error {
	switch {
	case value == "":
		return nil
	case !c.Watch:
		return settingError(setting, "there is no sidecar unless the source is watched", "watch it, or leave this out")
	case pod.Quote(value).Milli() < pod.Quote(least).Milli():
		return settingError(
			setting,
			fmt.Sprintf("%q is not a quantity of at least %s", value, least),
			"write it as in a Pod, such as 100m or 64Mi",
		)
	}
	return nil
}

func (c Config) checkClients() error {
	for _, client := range c.ForClients {
		if err := client.UnmarshalText([]byte(client)); err != nil {
			return asSettingError("ForClients", err)
		}
	}
	wiresWorker := !c.IsAdditive() || slices.Contains(c.Containers, wiring.Worker)
	return asSettingError(keyPEM, c.Bundle.CheckClients(wiring.ClientsThatMatter(c.ForClients, wiresWorker)...))
}

func (c Config) checkImage() error {
	needsImage := func(setting string, cause error) error {
		return &SettingError{
			Setting: setting,
			Err:     cause,
			fix:     `the installer in the image of "init" may be too old for that; give an image with this one`,
		}
	}
	switch {
	case strings.ContainsFunc(c.Image, func(r rune) bool { return r <= ' ' || r > '~' }):
		return settingError("Image", fmt.Sprintf("%q is not an image reference", c.Image), "write it as registry/name:tag")
	case c.Image != "":
		return nil
	case c.IsAdditive():
		return &SettingError{Setting: c.additiveField(), Err: ErrNeedsImage, fix: "give the installer's image, of release 4 or later"}
	case c.Watch:
		return needsImage("Watch", ErrNeedsImage)
	case c.Store:
		return needsImage("Store", ErrNeedsImage)
	}
	for cert := range c.Bundle.All() {
		if _, err := cert.X509(); err != nil {
			//nolint:staticcheck // Go is a name.
			return needsImage(keyPEM, fmt.Errorf(`Go cannot parse "%s" (%w), so it %w`, cert.Subject(), err, ErrNeedsImage))
		}
	}
	return nil
}

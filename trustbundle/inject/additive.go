package inject

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
)

// checkAdditive refuses the settings that belong to the other kind of wiring.
func (c Config) checkAdditive() error {
	if !c.Additive {
		return c.checkNothingNeedsAdditive()
	}
	switch {
	case c.Watch:
		return settingError(
			"Additive",
			"its steps run once, so it cannot watch the CAs",
			"restart Pods after a rotation, or do without one of the two",
		)
	case c.KeepImageRoots:
		return settingError("KeepImageRoots", "the additive wiring always keeps them", "leave this out")
	case c.MountPath != ownMountPath:
		return settingError(keyMountPath, "the additive wiring keeps its files at "+ownMountPath, "leave the path out")
	case slices.Contains(c.WithEnv, clientenv.JavaOptions):
		return settingError(
			"WithEnv",
			clientenv.JavaOptions+" would hide the image's own value",
			"for Java 8, mirror the JDK's lib/security",
		)
	}
	for _, dir := range c.WithDirs {
		if err := clientenv.CheckMirror(dir); err != nil {
			return asSettingError("WithDirs", err)
		}
	}
	usual := clientenv.Mirrors(nil, nil)
	for _, dir := range c.WithoutDirs {
		if !slices.Contains(usual, dir) {
			return settingError("WithoutDirs", fmt.Sprintf("%q is not mirrored", dir), fmt.Sprintf("choose from %q", usual))
		}
	}
	return asSettingError("WithDirs", wiring.CheckMirrors(c.WithDirs, c.WithoutDirs))
}

func (c Config) checkNothingNeedsAdditive() error {
	var setting string
	switch {
	case c.ImageVolume:
		setting = "ImageVolume"
	case len(c.WithDirs) > 0:
		setting = "WithDirs"
	case len(c.WithoutDirs) > 0:
		setting = "WithoutDirs"
	case c.CopyResources:
		setting = "CopyResources"
	default:
		return nil
	}
	return settingError(setting, "only the additive wiring has this", "choose that wiring, or leave this out")
}

// checkFitsVariable applies Linux's limit, which counts the name, "=" and a final zero.
func (c Config) checkFitsVariable() error {
	const limit = 128<<10 - len(wiring.CAVariable) - 2
	if size := len(c.Bundle.PEM()); size > limit {
		return settingError(
			"Inline",
			fmt.Sprintf("the bundle is too big for a variable: %d bytes, of at most %d", size, limit),
			fixTooBig,
		)
	}
	return nil
}

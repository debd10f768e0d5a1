package inject

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// checkAdditive checks the settings that only the additive wiring has.
func (c Config) checkAdditive() error {
	if c.Slots < 0 || c.Slots > trustbundle.MaxSlots {
		return settingError("Slots", fmt.Sprintf("%d is not from 1 to %d", c.Slots, trustbundle.MaxSlots), "give a number in that range")
	}
	for _, dir := range c.WithDirs {
		if err := clientenv.CheckDir(dir); err != nil {
			return asSettingError("WithDirs", err)
		}
	}
	for _, dir := range c.WithoutDirs {
		if err := clientenv.CheckDir(dir); err != nil {
			return asSettingError("WithoutDirs", err)
		}
	}
	for cert := range c.Bundle.All() {
		standsFor := func(id trustbundle.Identity) bool { return id.Covers(cert.Identity()) }
		if slices.Contains(c.Distrust, cert.Fingerprint()) || slices.ContainsFunc(c.DistrustIdentities, standsFor) {
			return settingError("Distrust", fmt.Sprintf(`"%s" is also among the CAs to trust`, cert.Subject()), "take it out of those")
		}
	}
	return nil
}

func (c Config) checkFitsVariable() error {
	if size := len(c.Bundle.PEM()); size > wiring.MaxInline {
		reason := fmt.Sprintf("the bundle is too big for a variable: %d bytes, of at most %d", size, wiring.MaxInline)
		return settingError("Inline", reason, fixTooBig)
	}
	return nil
}

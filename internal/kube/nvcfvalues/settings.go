package nvcfvalues

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// Settings are the trust settings of some layers, later ones winning. The zero
// value has none.
type Settings struct {
	tls      inject.TransportTLS
	insecure bool
	// ca stands in the place of the files' PEM, if it is not empty.
	ca trustbundle.Bundle
	// Both shapes have a mount path, so each one's is kept: blanking one must not
	// undo the other.
	mountPaths mountPaths
	places     map[string]string // where each key, in lower case, was last set
}

// mountPaths has the mount path that each shape was given, which may be "".
type mountPaths map[shape]string

func (s *Settings) placeOf(key string) string { return s.places[strings.ToLower(key)] }

// IsEmpty reports whether no layer has given any of NVCF's settings.
func (s *Settings) IsEmpty() bool { return len(s.places) == 0 }

// Apply lays layers over the settings.
func (s *Settings) Apply(layers ...Layer) error {
	if s.places == nil {
		s.places, s.mountPaths = map[string]string{}, mountPaths{}
	}
	for _, l := range layers {
		sections, err := l.sections()
		if err != nil {
			return err
		}
		before, given := s.tls.InstalledBundleMountPath, mountPaths{}
		for _, sec := range sections {
			if err := s.readSection(sec, given); err != nil {
				return err
			}
		}
		s.tls.InstalledBundleMountPath = s.chooseMountPath(before, given)
	}
	return nil
}

// chooseMountPath takes the path that one layer gives, preferring the shape that
// has the trust source.
func (s *Settings) chooseMountPath(current string, given mountPaths) string {
	for shape, path := range given {
		if path == "" && s.mountPaths[shape] == current {
			current = ""
		}
		s.mountPaths[shape] = path
	}
	if s.hasSecret() {
		return cmp.Or(given[operatorShape], given[agentShape], current)
	}
	return cmp.Or(given[agentShape], given[operatorShape], current)
}

func (s *Settings) readSection(sec section, given mountPaths) error {
	if yamldoc.IsNull(sec.node) {
		s.blank(sec.shape, given)
		s.insecure = s.insecure && sec.shape == operatorShape
	}
	for _, entry := range entriesNamed(sec.node, keyInsecure) {
		place := sec.layer.place(entry.Value)
		s.places[strings.ToLower(keyInsecure)], s.insecure = place, false
		if json.Unmarshal(yamldoc.JSON(entry.Value), &s.insecure) != nil {
			return hint.With(fmt.Errorf("%s: %s: must be true or false", place, keyInsecure), "write it without quotes")
		}
	}
	for _, block := range entriesNamed(sec.node, keyTransportTLS) {
		if err := s.readBlock(sec, block, given); err != nil {
			return err
		}
	}
	return nil
}

// blank clears the settings of one shape.
func (s *Settings) blank(which shape, given mountPaths) {
	given[which] = ""
	if which == agentShape {
		s.tls = inject.TransportTLS{TrustBundle: s.tls.TrustBundle, Fingerprint: s.tls.Fingerprint}
	} else {
		s.tls.TrustBundle.SecretKeyRef, s.tls.Fingerprint = inject.SecretKeyRef{}, ""
	}
}

// readBlock decodes key by key, to know the line of each.
func (s *Settings) readBlock(sec section, block yamldoc.Pair, given mountPaths) error {
	if yamldoc.IsNull(block.Value) {
		s.blank(sec.shape, given)
		return nil
	}
	if !yamldoc.IsMapping(block.Value) {
		return fmt.Errorf("%s: %w", sec.layer.place(block.Key), s.tls.UnmarshalJSON(yamldoc.JSON(block.Value)))
	}
	for _, p := range yamldoc.Pairs(block.Value) {
		key, place := yamldoc.Text(p.Key), sec.layer.place(p.Key)
		if err := s.tls.UnmarshalJSON(yamldoc.JSON(yamldoc.Mapping(p))); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		isMountPath := strings.EqualFold(key, keyMountPath)
		if isMountPath {
			given[sec.shape] = s.tls.InstalledBundleMountPath
		}
		if !isMountPath || given[sec.shape] != "" {
			s.places[strings.ToLower(key)] = place
		}
	}
	return nil
}

func (s *Settings) hasBundle() bool {
	return s.ca.Len() > 0 || strings.TrimSpace(s.tls.TrustBundlePEM) != ""
}
func (s *Settings) hasSecret() bool { return s.tls.TrustBundle.SecretKeyRef.Name != "" }
func (s *Settings) hasSource() bool { return s.hasBundle() || s.hasSecret() }

// The codes of the warnings about settings.
const (
	WarnIgnoredSetting  trustbundle.WarningCode = "ignored-setting"
	WarnPinBlanked      trustbundle.WarningCode = "pin-blanked"
	WarnTrustSwitchedOn trustbundle.WarningCode = "trust-switched-on"
	WarnDefaultDropped  trustbundle.WarningCode = "chart-default-dropped"
)

// Warnings returns what the user should know about the settings.
func (s *Settings) Warnings() (warnings []trustbundle.Warning) {
	if s.tls.InstallerImage != "" {
		warnings = append(warnings, s.ignored("installerImage", "is obsolete and is ignored"))
	}
	if s.tls.TrustMode == inject.ModeSystem && s.hasSource() {
		warnings = append(warnings, s.ignored("trustMode", "is system, so the PEM or Secret in the settings is not used"))
	}
	return warnings
}

func (s *Settings) ignored(key, why string) trustbundle.Warning {
	return trustbundle.Warning{Code: WarnIgnoredSetting, Message: s.placeOf(key) + ": " + key + " " + why}
}

// Flags are the settings that win over every file, where they are not empty.
type Flags struct {
	CA                       trustbundle.Bundle
	MountPath, ConfigMapName string
}

// Override applies flags. A bundle from the files gives way to the CA, and its
// pin with it; a pin that the files give for no bundle of theirs must match.
func (s *Settings) Override(flags Flags) {
	set := func(key string, field *string, value string) {
		if value != "" {
			*field = value
			delete(s.places, strings.ToLower(key))
		}
	}
	if flags.CA.Len() > 0 {
		if s.hasBundle() {
			s.tls.TrustBundleFingerprint = ""
		}
		s.ca, s.tls.TrustMode, s.tls.TrustBundlePEM = flags.CA, inject.ModeBundle, ""
		delete(s.places, strings.ToLower(keyPEM))
	}
	set(keyMountPath, &s.tls.InstalledBundleMountPath, flags.MountPath)
	set(keyConfigMapName, &s.tls.TrustBundleConfigMapName, flags.ConfigMapName)
}

// Config returns the settings for the caller to complete.
func (s *Settings) Config() (inject.Config, error) {
	cfg, err := s.tls.Config()
	if err == nil && s.ca.Len() > 0 {
		cfg.Bundle, err = s.ca, s.checkPinOfCA(cfg)
	}
	cfg.QUICInsecure = s.insecure
	return cfg, s.Locate(err)
}

// checkPinOfCA holds the CA to a pin in the files, unless that is a Secret's.
func (s *Settings) checkPinOfCA(cfg inject.Config) error {
	if cfg.Fingerprint == (trustbundle.BundleFingerprint{}) || s.hasSecret() {
		return nil
	}
	key := "fingerprint"
	if strings.TrimSpace(s.tls.TrustBundleFingerprint) != "" {
		key = "trustBundleFingerprint"
	}
	if err := s.ca.Verify(cfg.Fingerprint); err != nil {
		return hint.With(&inject.SettingError{Setting: key, Err: err}, hint.Of(err))
	}
	return nil
}

// Locate adds the file and line to an error about a setting that came from one.
func (s *Settings) Locate(err error) error {
	var bad *inject.SettingError
	if !errors.As(err, &bad) {
		return err
	}
	key, _, _ := strings.Cut(bad.Setting, ".")
	if place := s.placeOf(key); place != "" {
		return fmt.Errorf("%s: %w", place, err)
	}
	return err
}

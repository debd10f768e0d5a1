package nvcfvalues

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// Settings are the trust settings of some layers, later ones winning. The zero
// value has none.
type Settings struct {
	tls      inject.TransportTLS
	insecure bool
	// Both shapes have a mount path, so each one's is kept: blanking one must not
	// undo the other.
	paths  map[shape]string
	places map[string]string // where each key was last set
}

type shape int

const (
	agentShape shape = iota
	operatorShape
)

// Apply lays layers over the settings.
func (s *Settings) Apply(layers ...Layer) error {
	if s.places == nil {
		s.places, s.paths = map[string]string{}, map[shape]string{}
	}
	for _, l := range layers {
		if err := s.apply(l); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) apply(l Layer) error {
	agent, err := l.agent()
	if err != nil {
		return err
	}
	mountPath, paths := s.tls.InstalledBundleMountPath, map[shape]string{}
	for _, at := range []struct {
		layer  Layer
		parent node
		shape  shape
	}{
		{l, l.lookup(operatorPath()...), operatorShape},
		{agent, agent.lookup(keyWorkload), agentShape},
		{agent, agent.root, agentShape},
		{l, l.lookup(keyWorkload), agentShape},
		{l, l.root, agentShape},
	} {
		if yamldoc.IsNull(at.parent) {
			s.blank(at.shape, paths)
			s.insecure = s.insecure && at.shape == operatorShape
		}
		if err := s.readInsecure(at.layer, yamldoc.Get(at.parent, keyInsecure)); err != nil {
			return err
		}
		for _, block := range blocks(at.parent) {
			if err := s.readBlock(at.layer, block, at.shape, paths); err != nil {
				return err
			}
		}
	}
	s.tls.InstalledBundleMountPath = s.chooseMountPath(mountPath, paths)
	return nil
}

// chooseMountPath takes the path that one layer sets, preferring the shape that
// has the trust source.
func (s *Settings) chooseMountPath(current string, set map[shape]string) string {
	for shape, path := range set {
		if path == "" && s.paths[shape] == current {
			current = ""
		}
		s.paths[shape] = path
	}
	if s.tls.TrustBundle.SecretKeyRef.Name != "" {
		return cmp.Or(set[operatorShape], set[agentShape], current)
	}
	return cmp.Or(set[agentShape], set[operatorShape], current)
}

func (s *Settings) blank(which shape, paths map[shape]string) {
	operator := inject.TransportTLS{TrustBundle: s.tls.TrustBundle, Fingerprint: s.tls.Fingerprint}
	if paths[which] = ""; which == agentShape {
		s.tls = operator
	} else {
		s.tls.TrustBundle.SecretKeyRef, s.tls.Fingerprint = inject.SecretKeyRef{}, ""
	}
}

func (s *Settings) readInsecure(l Layer, value node) error {
	if value == nil {
		return nil
	}
	s.places[keyInsecure], s.insecure = l.place(value), false
	if json.Unmarshal(yamldoc.JSON(value), &s.insecure) != nil {
		return hint.With(fmt.Errorf("%s: %s: must be true or false", l.place(value), keyInsecure), "write it without quotes")
	}
	return nil
}

// readBlock decodes key by key, to know the line of each.
func (s *Settings) readBlock(l Layer, block yamldoc.Pair, which shape, paths map[shape]string) error {
	if yamldoc.IsNull(block.Value) {
		s.blank(which, paths)
		return nil
	}
	if !yamldoc.IsMapping(block.Value) {
		return fmt.Errorf("%s: %w", l.place(block.Key), s.tls.UnmarshalJSON(yamldoc.JSON(block.Value)))
	}
	for _, p := range yamldoc.Pairs(block.Value) {
		key := yamldoc.Text(p.Key)
		if err := s.tls.UnmarshalJSON(yamldoc.JSON(yamldoc.Mapping(p))); err != nil {
			return fmt.Errorf("%s: %w", l.place(p.Key), err)
		}
		if key == keyMountPath {
			paths[which] = s.tls.InstalledBundleMountPath
		}
		if key != keyMountPath || paths[which] != "" {
			s.places[key] = l.place(p.Key)
		}
	}
	return nil
}

// Warnings returns what the user should know about the settings.
func (s *Settings) Warnings() (warnings []string) {
	if s.tls.InstallerImage != "" {
		warnings = append(warnings, s.places["installerImage"]+": installerImage is obsolete and is ignored")
	}
	if s.tls.TrustMode == inject.ModeSystem && s.hasSource() {
		warnings = append(warnings, s.places["trustMode"]+": trustMode is system, so the PEM or Secret in the settings is not used")
	}
	return warnings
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
			delete(s.places, key)
		}
	}
	if flags.CA.Len() > 0 {
		if s.tls.TrustMode = inject.ModeBundle; strings.TrimSpace(s.tls.TrustBundlePEM) != "" {
			s.tls.TrustBundleFingerprint = ""
		}
	}
	set(keyPEM, &s.tls.TrustBundlePEM, string(flags.CA.PEM()))
	set(keyMountPath, &s.tls.InstalledBundleMountPath, flags.MountPath)
	set(keyConfigMapName, &s.tls.TrustBundleConfigMapName, flags.ConfigMapName)
}

// Config returns the settings for the caller to complete.
func (s *Settings) Config() (inject.Config, error) {
	cfg, err := s.tls.Config()
	cfg.QUICInsecure = s.insecure
	return cfg, s.Locate(err)
}

// Locate adds the file and line to an error about a setting that came from one.
func (s *Settings) Locate(err error) error {
	var bad *inject.SettingError
	if errors.As(err, &bad) {
		if key, _, _ := strings.Cut(bad.Setting, "."); s.places[key] != "" {
			return fmt.Errorf("%s: %w", s.places[key], err)
		}
	}
	return err
}

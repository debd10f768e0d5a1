package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A change is what becomes of one object.
type change struct {
	*facts
	// pods has an entry for each of its templates.
	pods []podChange
	// addBefore are the ConfigMaps to put before it, which is the order to apply them in.
	addBefore []*setup
	// A ConfigMap is rewritten for some Pods, or is removed, or stays.
	rewriteFor *setup
	isRemoved  bool
}

// A podChange is what becomes of one Pod or template.
type podChange struct {
	*template
	edits []edit
	// isSkipped is whether the settings leave it alone.
	isSkipped bool
	// wired counts the containers that trust the CAs afterwards, and setup is what
	// they are wired with.
	wired int
	setup *setup

	podWarnings []trustbundle.Warning
	notes       []string
}

func (c *podChange) warn(code trustbundle.WarningCode, message string) {
	c.podWarnings = append(c.podWarnings, trustbundle.Warning{Code: code, Message: message})
}

// warnings returns those about its Pods and then more, each once and with its place.
func (c change) warnings(more []trustbundle.Warning) (placed []trustbundle.Warning) {
	var all []trustbundle.Warning
	for _, pod := range c.pods {
		all = append(all, pod.podWarnings...)
	}
	for _, w := range append(all, more...) {
		w.Message = printable.String(c.place + ": " + w.Message)
		if !slices.Contains(placed, w) {
			placed = append(placed, w)
		}
	}
	return placed
}

// A setup is a valid configuration.
type setup struct {
	inject.Config
	injector *inject.Injector
	// ownConfigMap names the ConfigMap that the manifest must have, or is "".
	ownConfigMap string
}

func newSetup(cfg inject.Config) (*setup, error) {
	injector, err := inject.New(cfg)
	if err != nil {
		return nil, err
	}
	s := &setup{Config: cfg, injector: injector}
	if configMap := injector.ConfigMap(""); configMap != nil {
		s.ownConfigMap = Object{Node: yamldoc.FromJSON(configMap)}.Name()
	}
	return s, nil
}

// A planner decides what becomes of a manifest.
type planner struct {
	Options
	survey survey
	// common is for every Pod, unless each is updated from its own settings.
	common *setup
	rename rename
}

func newPlanner(opts Options) (*planner, error) {
	if opts.Update != nil {
		return &planner{Options: opts}, nil
	}
	common, err := newSetup(opts.Config)
	return &planner{Options: opts, common: common}, err
}

// plan returns a change for each object.
func (p *planner) plan() ([]change, error) {
	changes := make([]change, len(p.survey.objects))
	err := inParallel(len(changes), func(i int) (err error) {
		changes[i], err = p.planObject(p.survey.objects[i])
		return err
	})
	if err != nil {
		return nil, err
	}

	p.rename = p.survey.renameFor(changes)
	for i, c := range changes {
		if p.rename.appliesIn(c.id.namespace) {
			changes[i], err = p.planObject(c.facts)
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, p.survey.planConfigMaps(changes)
}

func (p *planner) planObject(f *facts) (change, error) {
	c := change{facts: f, pods: make([]podChange, len(f.templates))}
	for i := range f.templates {
		c.pods[i].template = &f.templates[i]
		if err := p.planPod(f, &c.pods[i]); err != nil {
			return change{}, fmt.Errorf("%s: %w", f.place, err)
		}
	}
	return c, nil
}

func (p *planner) planPod(f *facts, c *podChange) error {
	s, err := p.setupFor(f.id.namespace, c)
	if err != nil {
		return err
	}
	plan, err := s.injector.Plan(c.json)
	if err != nil {
		return err
	}
	c.edits, c.podWarnings = editsOf(plan.Patch), plan.Warnings
	c.isSkipped, c.wired = plan.State == inject.StateSkipped, len(plan.Served)
	if c.wired > 0 {
		c.setup = s
		p.warnOfSurroundings(f, c)
	}
	return nil
}

// ErrNoCAs reports an update of a Pod whose CAs are not at hand.
var ErrNoCAs = errors.New("the CAs that it was wired with are missing from the manifest, or do not match its pin")

// ErrRetired reports a Pod that can be changed only by moving it to today's wiring, for
// which the settings have no image.
var ErrRetired = errors.New("it has the wiring of an earlier release, whose installer cannot run today's steps")

// isRetired reports whether the settings that were read from a Pod are those of such a wiring.
func isRetired(cfg inject.Config) bool { return cfg.Additive && cfg.Image == "" }

func (p *planner) setupFor(namespace string, c *podChange) (*setup, error) {
	isRenamed := p.rename.appliesIn(namespace)
	if p.Update == nil && !isRenamed {
		return p.common, nil
	}
	cfg := p.Config
	if p.Update != nil {
		var err error
		cfg, err = p.updatedConfig(namespace, c)
		if err != nil {
			return nil, err
		}
	}
	if isRenamed {
		cfg.ConfigMapName = withHelmSuffix(cmp.Or(cfg.ConfigMapName, wiring.TrustVolume))
	}

	s, err := newSetup(cfg)
	missesOwnPin := cfg.Fingerprint != p.Config.Fingerprint && errors.As(err, new(*trustbundle.MismatchError))
	if errors.Is(err, inject.ErrNoTrustSource) || missesOwnPin {
		return nil, ErrNoCAs
	}
	return s, err
}

// updatedConfig returns a Pod's own settings with the changes that were asked
// for. For an unwired Pod it returns settings that leave it alone.
func (p *planner) updatedConfig(namespace string, c *podChange) (inject.Config, error) {
	if !bytes.Contains(c.json, []byte(wiring.Annotation)) {
		return inject.Config{Mode: inject.ModeSystem}, nil
	}
	cfg, err := inject.ConfigOf(c.json)
	if err != nil || cfg.Mode == inject.ModeSystem {
		return cfg, err
	}
	hadForeignSource := cfg.ConfigMapName == "" && !cfg.Inline
	if cfg.ConfigMapName != "" {
		cfg.Bundle = p.survey.bundleFor(namespace, c.template)
	}
	wasRetired := isRetired(cfg)
	cfg = p.Update(cfg)
	if wasRetired && cfg.Image == "" {
		return cfg, ErrRetired
	}
	if keepsOthers := len(cfg.Pins) > 0 || cfg.Unpinned; hadForeignSource && cfg.Bundle.Len() > 0 && !keepsOthers {
		c.notes = append(c.notes, "its CAs no longer come from a source that someone else keeps, but from the ones given")
	}
	return cfg, nil
}

// bundleFor returns the CAs that a Pod finds in a ConfigMap of its own namespace, if any.
func (s survey) bundleFor(namespace string, t *template) trustbundle.Bundle {
	configMap := s.sources[configMapID(namespace, t.trustConfigMap)]
	if configMap == nil {
		return trustbundle.Bundle{}
	}
	for _, key := range t.trustKeys {
		if bundle, err := trustbundle.Parse([]byte(configMap.keys[key])); err == nil {
			return bundle
		}
	}
	return trustbundle.Bundle{}
}

package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// findings are what a visit has learnt of one part.
type findings struct {
	warnings                       []trustbundle.Warning
	notes                          []string
	matched, containers, leftWired int
	names                          []string  // of containers that the settings name
	paths                          []PodPath // that were given, and led to a template

	needs []need
	// The ConfigMaps that it has, that its wiring used before, that it still uses
	// in any way, and that a Pod uses whose wiring was left as it is.
	has, usedBefore, usedAfter, usedIdly []objectID
}

// A visitor wires the objects of one part.
type visitor struct {
	*run
	findings
	index  int
	part   yamldoc.Part
	doc    *yamldoc.Document
	object Object     // the one at hand, as it came in
	placed []objectID // the ConfigMaps that it has added
}

func (r *run) visit(i int) error {
	part := r.output.Parts()[i]
	d, err := part.Parse()
	if err != nil {
		return err
	}
	v := &visitor{run: r, index: i, part: part, doc: d}
	nodes := replaceObjects(d.Root, impliedKind(part.List()), func(o Object) []node {
		if err != nil {
			return nil
		}
		var nodes []node
		nodes, err = v.visitObject(o)
		return nodes
	})
	if err != nil {
		return fmt.Errorf("%s: %w", v.place(), err)
	}
	r.learnt[i] = v.findings
	return r.output.Put(i, d, nodes...)
}

func (v *visitor) place() string {
	return fmt.Sprintf("%s:%d: %s %q", v.part.Name(), v.doc.LineOf(v.object.Node), v.object.Kind, v.object.Name())
}

func (v *visitor) warn(code trustbundle.WarningCode, message string) {
	w := trustbundle.Warning{Code: code, Message: printable.String(v.place() + ": " + message)}
	if !slices.Contains(v.warnings, w) {
		v.warnings = append(v.warnings, w)
	}
}

func (v *visitor) note(message string) { v.notes = append(v.notes, v.place()+": "+message) }

func (v *visitor) visitObject(o Object) ([]node, error) {
	v.object = o
	if o.Kind == "ConfigMap" {
		v.has = append(v.has, o.id())
		return v.configMaps.revise(o), nil
	}
	edited, rest, earlierNeeds := o.Node, o.Node, len(v.needs)
	for _, t := range o.Templates(v.PodPaths...) {
		wired, err := v.visitPod(t.Node)
		if err != nil {
			return nil, err
		}
		edited, rest = yamldoc.Set(edited, t.steps, wired), yamldoc.Set(rest, t.steps, yamldoc.Mapping())
		if slices.Contains(v.PodPaths, t.path) {
			v.paths = append(v.paths, t.path)
		}
	}
	v.checkOutOfReach(rest)
	if len(v.sources) > 0 {
		v.noteConfigMapsUsed(edited)
	}
	return append(v.missingConfigMaps(v.needs[earlierNeeds:]), edited), nil
}

func (v *visitor) visitPod(pod node) (node, error) {
	podJSON := yamldoc.JSON(pod)
	for _, c := range containersOf(pod) {
		v.noteName(nameIn(c))
	}
	if name := trustConfigMap(pod); name != "" {
		v.usedBefore = append(v.usedBefore, configMapID(v.object.Namespace(), name))
	}
	injector, err := v.injectorFor(podJSON)
	if err != nil {
		return nil, err
	}
	plan, err := injector.Plan(podJSON)
	if err != nil {
		return nil, err
	}
	for _, w := range plan.Warnings {
		v.warn(w.Code, w.Message)
	}
	if plan.State == inject.StateSkipped {
		return v.visitIdlePod(pod, podJSON)
	}

	wired := v.patcher.apply(pod, plan.Patch)
	v.matched++
	v.containers += len(plan.Served)
	if len(plan.Served) > 0 {
		v.noteNeed(injector, wired)
		v.checkKnative()
		v.checkEnvFrom(wired, plan.Served)
	}
	return wired, nil
}

func (v *visitor) noteName(name string) {
	named := slices.Contains(v.Config.Containers, name) || slices.Contains(v.Config.Exclude, name)
	if named && !slices.Contains(v.names, name) {
		v.names = append(v.names, name)
	}
}

// ErrNoCAs reports an update of a Pod whose CAs are not at hand.
var ErrNoCAs = errors.New("the CAs that it was wired with are missing from the manifest, or do not match its pin")

func (v *visitor) injectorFor(podJSON []byte) (*inject.Injector, error) {
	rename := v.rename != nil && v.rename(v.object.Namespace())
	cfg := v.Config
	switch {
	case v.Update != nil:
		var err error
		cfg, err = v.updatedConfig(podJSON)
		if err != nil {
			return nil, err
		}
	case !rename:
		return v.injector, nil
	}
	if rename {
		cfg.ConfigMapName = withHelmSuffix(cfg.ConfigMapName)
	}
	injector, err := inject.New(cfg)
	if errors.Is(err, inject.ErrNoTrustSource) || cfg.Fingerprint != v.Config.Fingerprint && errors.As(err, new(*trustbundle.MismatchError)) {
		return nil, ErrNoCAs
	}
	return injector, err
}

// updatedConfig returns settings that leave an unwired Pod alone.
func (v *visitor) updatedConfig(podJSON []byte) (inject.Config, error) {
	if !strings.Contains(string(podJSON), inject.Annotation) {
		return inject.Config{Mode: inject.ModeSystem}, nil
	}
	cfg, err := inject.ConfigOf(podJSON)
	if err != nil || cfg.Mode == inject.ModeSystem {
		return cfg, err
	}
	foreign := cfg.ConfigMapName == "" && !cfg.Inline
	if cfg.ConfigMapName != "" {
		cfg.Bundle = v.bundleIn(yamldoc.FromJSON(podJSON))
	}
	cfg = v.Update(cfg)
	if foreign && cfg.Bundle.Len() > 0 {
		v.note("its CAs no longer come from a source that someone else keeps, but from the ones given")
	}
	return cfg, nil
}

// bundleIn returns the CAs that a Pod finds in the manifest's ConfigMap, if any.
func (v *visitor) bundleIn(pod node) trustbundle.Bundle {
	keys := v.sources[configMapID(v.object.Namespace(), trustConfigMap(pod))]
	for _, item := range yamldoc.Items(yamldoc.Get(trustVolume(pod), "configMap", "items")) {
		bundle, err := trustbundle.Parse([]byte(keys[yamldoc.Text(yamldoc.Get(item, "key"))]))
		if err == nil {
			return bundle
		}
	}
	return trustbundle.Bundle{}
}

func trustVolume(pod node) node {
	for _, volume := range yamldoc.Items(yamldoc.Get(pod, "spec", "volumes")) {
		if nameIn(volume) == wiring.TrustVolume {
			return volume
		}
	}
	return nil
}

func trustConfigMap(pod node) string { return nameIn(yamldoc.Get(trustVolume(pod), "configMap")) }

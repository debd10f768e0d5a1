package policy

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A model is the values that the templates are filled with.
type model struct {
	Options
	Settings wiring.Settings
	Profile  string
	Names    names

	// CAs are the inline PEM in pieces, and CAsExpression is the CEL that joins them.
	CAs           []string
	CAsExpression string

	// Volumes are those that every wired Pod has.
	Volumes []volume
	// RecordPrefix is the record, up to what differs from Pod to Pod.
	RecordPrefix string
	Slots        int
	Step         stepModel
}

type volume struct{ Name, CEL string }

func newModel(opts Options) (model, error) {
	request, w, err := wireModelPod(opts.Config)
	if err != nil {
		return model{}, err
	}
	opts.SkipNamespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{"kube-system"}, opts.SkipNamespaces...))))
	m := model{
		Options:      opts,
		Settings:     request.Settings,
		Profile:      cmp.Or(opts.Config.Profile, wiring.Enabled),
		Names:        allNames(),
		RecordPrefix: wiring.V4{}.RecordPrefix(request),
		Slots:        cmp.Or(request.Settings.Slots, wiring.DefaultSlots),
	}
	if m.Settings.Source.Kind == wiring.Inline {
		m.addCAs(string(request.CAs.PEM()))
	}
	for _, v := range w.Volumes {
		if !strings.HasPrefix(v.Name, wiring.StepPrefix) {
			m.Volumes = append(m.Volumes, volume{Name: v.Name, CEL: celValue(v, nil)})
		}
	}
	m.Step = m.stepsLike(w.Steps)
	return m, nil
}

func (m *model) addCAs(pem string) {
	const linesPerPiece = 1000 // An expression may have 100,000 characters.
	m.CAsExpression = "variables.privateCAs"
	for lines := range slices.Chunk(slices.Collect(strings.Lines(pem)), linesPerPiece) {
		if len(m.CAs) > 0 {
			m.CAsExpression += " + variables.privateCAs" + strconv.Itoa(len(m.CAs))
		}
		m.CAs = append(m.CAs, strings.Join(lines, ""))
	}
}

// BindingName keeps the ending that the API server demands of what it loads from files.
func (m model) BindingName(purpose string) string {
	const static = ".static.k8s.io"
	if base, isStatic := strings.CutSuffix(m.Name, static); isStatic {
		return base + "-" + purpose + static
	}
	return m.Name + "-" + purpose
}

// wireModelPod returns the request that a Config makes, and what that gives a Pod
// of two plain containers.
func wireModelPod(cfg inject.Config) (wiring.Request, wiring.Wiring, error) {
	cfg.Admission, cfg.Additive = true, true
	injector, err := inject.New(cfg)
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	isNotExcluded := func(name string) bool { return !slices.Contains(cfg.Exclude, name) }
	if !cfg.AllContainers && !slices.ContainsFunc(cfg.Containers, isNotExcluded) {
		return wiring.Request{}, wiring.Wiring{}, errors.New("no container is left to wire")
	}
	request := injector.Request()

	containers := []pod.Container{{Name: "First", Image: "model"}, {Name: "Second", Image: "model"}}
	plain := versions.Find(&pod.Pod{Spec: &pod.Spec{Containers: containers}})
	outcome, err := request.Decide(plain, wiring.Selection{Action: wiring.Wire, Containers: pod.Names(containers)})
	return request, outcome.Wiring, err
}

package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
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
	// InlineAnnotation is whether they go into an annotation.
	InlineAnnotation bool
	// AnnotationRoom is what is left for the record and the Pod's own annotations.
	AnnotationRoom int

	// Installer is the CEL of the container that runs in the installer's own image.
	Installer string
	// Volumes are those that every wired Pod has.
	Volumes []volume
	Env     []pod.EnvVar
	Mounts  []string
	Hiding  []distro.MountPoint
	Yields  []yield
	// RecordPrefix is the record, up to what differs from Pod to Pod.
	RecordPrefix string

	// Only that of the chosen wiring is set.
	Replacing wiring.RecordParts
	Additive  additive
}

type volume struct{ Name, CEL string }

// A yield is some variables, and the mounts that they give way to. Each of At ends in a slash.
type yield struct {
	Names []string
	clientenv.OwnTrust
}

func newModel(opts Options) (model, error) {
	request, w, err := wireModelPod(opts.Config)
	if err != nil {
		return model{}, err
	}
	opts.SkipNamespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{"kube-system"}, opts.SkipNamespaces...))))
	m := model{
		Options:          opts,
		Settings:         request.Settings,
		Profile:          cmp.Or(opts.Config.Profile, wiring.Enabled),
		Names:            allNames(),
		InlineAnnotation: w.InlineCAs != "",
		AnnotationRoom:   wiring.MaxAnnotations - len(wiring.Annotation) - len(wiring.CAAnnotation) - len(w.InlineCAs),
		Env:              w.Served[0].Env,
	}
	if m.Settings.Source.Kind == wiring.Inline {
		m.addCAs(string(request.CAs.PEM()))
	}
	for _, v := range w.Volumes {
		if !strings.HasPrefix(v.Name, wiring.StepPrefix) {
			m.Volumes = append(m.Volumes, volume{Name: v.Name, CEL: celValue(v, nil)})
		}
	}
	for _, mount := range w.Served[0].Mounts {
		m.Mounts = append(m.Mounts, mount.MountPath)
	}
	if m.Settings.AllClients {
		m.addSystemStores()
	}

	if opts.Config.Additive {
		m.addAdditive(request, w)
	} else {
		m.Replacing = wiring.V2{}.RecordParts(w)
		m.RecordPrefix = m.Replacing.Prefix
		m.Installer = installerCEL(w.Steps[0].Container, map[string]string{"resources": "variables.resources"})
	}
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

// addSystemStores adds the rules for a container's own mounts in those.
func (m *model) addSystemStores() {
	for _, system := range distro.MountPoints() {
		if system.Hides != "" {
			m.Hiding = append(m.Hiding, system)
		}
	}
	for _, target := range []clientenv.Target{clientenv.TheBundle, clientenv.TheDirectory, clientenv.TheJavaStore} {
		y := yield{OwnTrust: target.OwnTrust()}
		for i := range y.At {
			y.At[i] += "/"
		}
		for _, v := range clientenv.Variables() {
			if v.Target == target && v.ReplacesSystemRoots() {
				y.Names = append(y.Names, v.Name)
			}
		}
		m.Yields = append(m.Yields, y)
	}
}

// installerCEL returns a container of the installer's own image, with the Pod's choice of a user.
func installerCEL(c pod.Container, expressions map[string]string) string {
	// An expression can replace only a field that is there.
	c.Resources.Limits.CPU, c.SecurityContext.RunAsUser = "0", new(int64)
	expressions["runAsUser"] = "variables.user"
	return celValue(c, expressions)
}

// EnvNames returns the names of the variables.
func (m model) EnvNames() (all []string) {
	for _, v := range m.Env {
		all = append(all, v.Name)
	}
	return all
}

// VolumeNames returns the names of the volumes.
func (m model) VolumeNames() (all []string) {
	for _, v := range m.Volumes {
		all = append(all, v.Name)
	}
	return all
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
	cfg.Admission = true
	injector, err := inject.New(cfg)
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	isExcluded := func(name string) bool { return slices.Contains(cfg.Exclude, name) }
	served := slices.DeleteFunc(slices.Clone(cfg.Containers), isExcluded)
	if cfg.AllContainers {
		served = []string{"Model"} // No container can have this name, so no setting excludes it.
	}
	if len(served) == 0 {
		return wiring.Request{}, wiring.Wiring{}, errors.New("no container is left to serve")
	}
	wiredJSON, err := injector.Apply(fmt.Appendf(nil, `{"spec": {"containers": [{"name": %q}]}}`, served[0]))
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	wired, err := pod.Decode(wiredJSON)
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	request := wiring.Find(wired).Record.Request()
	request.CAs = cfg.Bundle

	containers := []pod.Container{{Name: "First"}, {Name: "Second"}}
	plain := wiring.Find(&pod.Pod{Spec: &pod.Spec{Containers: containers}})
	outcome, err := request.Decide(plain, wiring.Selection{Action: wiring.Wire, Containers: pod.Names(containers)})
	return request, outcome.Wiring, err
}

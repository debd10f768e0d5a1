// Package policy writes a MutatingAdmissionPolicy that wires Pods as package
// inject does. It has inject wire a model Pod, and takes every value from that.
package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

//go:embed policy.yaml.tmpl
var policyTemplate string

// ErrNeedsWebhook is the cause of a [*inject.SettingError] about a setting that
// a policy cannot carry out.
var ErrNeedsWebhook = errors.New("a policy's CEL cannot express this")

// An APIVersion is a version of admissionregistration.k8s.io.
type APIVersion string

// The versions that have MutatingAdmissionPolicy.
const (
	V1      APIVersion = "v1"
	V1beta1 APIVersion = "v1beta1"
)

// Options describe a policy.
type Options struct {
	Config     inject.Config
	APIVersion APIVersion
	Name       string
	// SkipNamespaces are left alone, as kube-system always is.
	SkipNamespaces []string
}

// Write writes the policy and its bindings as YAML.
func Write(w io.Writer, opts Options) error {
	switch {
	case opts.Config.Watch:
		return &inject.SettingError{Setting: "Watch", Err: ErrNeedsWebhook}
	case opts.Config.KeepImageRoots:
		return &inject.SettingError{Setting: "KeepImageRoots", Err: ErrNeedsWebhook}
	}
	m, err := newModel(opts)
	if err != nil {
		return err
	}
	functions := template.FuncMap{"cel": celString, "celList": celList, "indent": indent, "hiddenBy": clientenv.HiddenBy, "pointer": pointer}
	return template.Must(template.New("policy").Funcs(functions).Parse(policyTemplate)).Execute(w, m)
}

// A model is the values that the template is filled with.
type model struct {
	Options
	Settings wiring.Settings
	Names    names

	CAs          []string // the inline PEM, in pieces
	Installer    string   // CEL
	Volumes      []string // CEL
	VolumeNames  []string
	Env          []pod.EnvVar
	Mounts       []string
	RecordPrefix string // the record, up to what differs from Pod to Pod
}

type names struct {
	Label, Enabled, Disabled, Record, CA, Exclude, Mirror, OS string
	Installer, Store                                          string
	JavaOptions, JavaLauncherOptions, JavaProperty            string
	DefaultUID, NoUID                                         int64
}

func newModel(opts Options) (model, error) {
	request, w, err := wireModelPod(opts.Config)
	if err != nil {
		return model{}, err
	}
	opts.SkipNamespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{"kube-system"}, opts.SkipNamespaces...))))
	m := model{
		Options: opts, Settings: request.Settings, Env: w.Served[0].Env, RecordPrefix: wiring.V2{}.RecordPrefix(w),
		Names: names{
			Label: wiring.Label, Enabled: wiring.Enabled, Disabled: wiring.Disabled, Record: wiring.Annotation, CA: wiring.CAAnnotation,
			Exclude: wiring.ExcludeAnnotation, Mirror: wiring.MirrorAnnotation, OS: pod.OSLabel, Installer: wiring.Installer, Store: wiring.MergedVolume,
			JavaOptions: clientenv.JavaOptions, JavaLauncherOptions: clientenv.JavaLauncherOptions, JavaProperty: clientenv.JavaProperty + "=",
			DefaultUID: wiring.DefaultUID, NoUID: wiring.NoUID,
		},
	}
	const linesPerPiece = 1000 // an expression may have 100,000 characters
	for lines := range slices.Chunk(slices.Collect(strings.Lines(w.InlineCAs)), linesPerPiece) {
		m.CAs = append(m.CAs, strings.Join(lines, ""))
	}

	installer := w.Steps[0].Container
	installer.Resources.Limits.CPU, installer.SecurityContext.RunAsUser = "0", new(int64) // so that there is something to replace
	m.Installer = celValue(installer, map[string]string{"resources": "variables.resources", "runAsUser": "variables.user"})
	for _, v := range w.Volumes {
		m.VolumeNames = append(m.VolumeNames, v.Name)
		m.Volumes = append(m.Volumes, celValue(v, nil))
	}
	for _, mount := range w.Served[0].Mounts {
		m.Mounts = append(m.Mounts, mount.MountPath)
	}
	return m, nil
}

// wireModelPod returns the request that a Config makes, and what that gives a Pod
// of one plain container.
func wireModelPod(cfg inject.Config) (wiring.Request, wiring.Wiring, error) {
	cfg.Admission = true
	injector, err := inject.New(cfg)
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	names := slices.DeleteFunc(slices.Clone(cfg.Containers), func(name string) bool { return slices.Contains(cfg.Exclude, name) })
	if cfg.AllContainers {
		names = []string{"Model"} // No container can have this name, so no setting excludes it.
	}
	if len(names) == 0 {
		return wiring.Request{}, wiring.Wiring{}, errors.New("no container is left to serve")
	}
	wiredJSON, err := injector.Apply(fmt.Appendf(nil, `{"spec": {"containers": [{"name": %q}]}}`, names[0]))
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	wired, err := pod.Decode(wiredJSON)
	if err != nil {
		return wiring.Request{}, wiring.Wiring{}, err
	}
	found := wiring.Find(wired)
	request := found.Record.Request()
	request.CAs = cfg.Bundle
	outcome, err := request.Decide(found, request.Select(found))
	return request, outcome.Wiring, err
}

// LastEnvFirst is the order to remove variables in, so that indexes hold.
func (m model) LastEnvFirst() []pod.EnvVar { return reversed(m.Env) }

// LastMountFirst is the same for mounts.
func (m model) LastMountFirst() []string { return reversed(m.Mounts) }

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

// Package policy writes a MutatingAdmissionPolicy that wires Pods as package
// inject does. It has inject wire a model Pod, and takes every value from that.
package policy

import (
	"embed"
	"errors"
	"io"
	"text/template"

	"github.com/trustbundle/installer/trustbundle/inject"
)

//go:embed *.yaml.tmpl
var templates embed.FS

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
	const shared = "policy.yaml.tmpl"
	ofWiring := "replacing.yaml.tmpl"
	if opts.Config.Additive {
		ofWiring = "additive.yaml.tmpl"
	}
	functions := template.FuncMap{"cel": celString, "celList": celList, "indent": indent, "listIn": celListIn, "pointer": pointer}
	return template.Must(template.New(shared).Funcs(functions).ParseFS(templates, shared, ofWiring)).Execute(w, m)
}

// Package policy writes a MutatingAdmissionPolicy that wires Pods as package
// inject does. It has inject wire a model Pod, and takes every value from that.
package policy

import (
	"embed"
	"io"
	"strings"
	"text/template"

	"github.com/trustbundle/installer/trustbundle/inject"
)

//go:embed *.yaml.tmpl
var templates embed.FS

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
	// AllNamespaces wires those too that have no label, but for their system-critical Pods.
	AllNamespaces bool
}

// Write writes the policy and its bindings as YAML.
func Write(w io.Writer, opts Options) error {
	m, err := newModel(opts)
	if err != nil {
		return err
	}
	functions := template.FuncMap{
		"cel": celString, "celList": celList, "listIn": celListIn, "indent": indent, "pointer": pointer, "join": strings.Join,
	}
	return template.Must(template.New("policy.yaml.tmpl").Funcs(functions).ParseFS(templates, "*")).Execute(w, m)
}

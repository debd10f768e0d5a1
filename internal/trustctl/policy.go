package trustctl

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/kube/policy"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

type policyFlags struct {
	admissionFlags
	name, apiVersion string
}

func (a *app) policyCommand() *cobra.Command {
	f := new(policyFlags)
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print an admission policy that wires every Pod of a labelled namespace",
		Long: `Print a MutatingAdmissionPolicy and its bindings, with the CAs and their pin in it. It wires each
new Pod that has the label trustbundle.github.io/inject=enabled, or whose namespace has it.
It needs Kubernetes 1.36.`,
		Example: `  trustctl policy --ca corp-ca.pem --image registry.example/installer:5 | kubectl apply -f -
  kubectl label namespace team trustbundle.github.io/inject=enabled`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.policy(f) },
	}
	f.register(cmd.Flags())
	cmd.Flags().StringVar(&f.name, "name", "trustbundle", "call the policy `NAME`; with --profile, the default ends in that")
	cmd.Flags().StringVar(
		&f.apiVersion,
		"api-version",
		string(policy.V1),
		"write for the API `VERSION`; v1beta1 is for Kubernetes 1.34 and 1.35",
	)
	return cmd
}

func (a *app) policy(f *policyFlags) error {
	if f.cfg.Profile != wiring.Enabled && !f.set.Changed("name") {
		f.name += "-" + strings.ToLower(strings.ReplaceAll(f.cfg.Profile, "_", "-"))
	}
	opts := policy.Options{
		APIVersion: policy.APIVersion(f.apiVersion), Name: f.name, SkipNamespaces: f.skipNamespaces, AllNamespaces: f.allNamespaces,
	}
	switch {
	case opts.APIVersion != policy.V1 && opts.APIVersion != policy.V1beta1:
		return usageError("--api-version must be v1 or v1beta1")
	case !objectName.MatchString(f.name) && f.set.Changed("name"):
		return usageError(fmt.Sprintf("--name: %q is not a valid name", f.name))
	}
	var err error
	opts.Config, err = a.admissionConfig(&f.admissionFlags)
	if err != nil {
		return err
	}
	var warnings []trustbundle.Warning
	opts.Config.Bundle, warnings, err = a.loadCA(f.cas)
	if err != nil {
		return err
	}
	a.warn(warnings)

	var text bytes.Buffer
	if err := policy.Write(&text, opts); err != nil {
		return err
	}
	if !a.json {
		a.document(text.Bytes())
		return nil
	}
	docs, err := yamldoc.Parse("policy", text.Bytes())
	for _, d := range docs {
		a.document(append(yamldoc.JSON(d.Root), '\n'))
	}
	return err
}

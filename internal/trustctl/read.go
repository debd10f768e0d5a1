package trustctl

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// load reads CA files by installing them to nowhere. So it reads exactly what
// the installer does, and has the same warnings.
func (a *app) load(ctx context.Context, paths ...string) (trustbundle.Report, error) {
	report, err := trustbundle.Install(ctx, trustbundle.Options{TrustBundles: paths, OutputBundle: "-", Stdin: a.stdin, Stdout: io.Discard})
	report.Warnings = slices.DeleteFunc(report.Warnings, func(w trustbundle.Warning) bool { return w.Code == trustbundle.WarnUnpinned })
	return report, err
}

// loadBundle is load for a command that does not show warnings. It still names
// the certificates that are left out.
func (a *app) loadBundle(ctx context.Context, paths ...string) (trustbundle.Bundle, error) {
	report, err := a.load(ctx, paths...)
	a.warn(slices.DeleteFunc(report.Warnings, func(w trustbundle.Warning) bool { return w.Code != trustbundle.WarnNotForServers }))
	return report.Bundle, err
}

// loadCA is load for CAs on their way into a cluster, where they are read again
// only when it is too late to warn. With no paths it returns the empty Bundle.
func (a *app) loadCA(ctx context.Context, paths []string) (trustbundle.Bundle, error) {
	if len(paths) == 0 {
		return trustbundle.Bundle{}, nil
	}
	report, err := a.load(ctx, paths...)
	a.warn(report.Warnings)
	printable.List(report.Skipped, skippedLine, a.remark)
	return report.Bundle, err
}

func (a *app) warn(warnings []trustbundle.Warning) { printable.List(warnings, warningLine, a.remark) }

func warningLine(w trustbundle.Warning) string { return "warning: " + w.String() }
func skippedLine(s trustbundle.Skipped) string {
	return fmt.Sprintf("skipped %s: %s", s.Source, s.Reason)
}

// readFile returns a file or stdin, and the name to call it by.
func (a *app) readFile(path string) (name string, data []byte, err error) {
	r := input.Reader{Stdin: a.stdin}
	data, err = r.ReadFile(path)
	return r.Name(path), data, err
}

func (a *app) readValues(paths ...string) (layers []nvcfvalues.Layer, err error) {
	for _, path := range paths {
		name, data, err := a.readFile(path)
		if err != nil {
			return nil, err
		}
		more, err := nvcfvalues.Parse(name, data)
		if err != nil {
			return nil, err
		}
		layers = append(layers, more...)
	}
	return layers, nil
}

func checkStdin(paths ...[]string) error {
	if err := input.CheckStdin(slices.Concat(paths...)); err != nil {
		return usageError(err.Error())
	}
	return nil
}

package trustbundle

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Install merges the system's roots with the private CAs and writes the result.
//
// The write is atomic and durable: after a crash, a full disk or an I/O error
// at any step, the output is the old one or the new one. An output that is
// already right is left alone, and concurrent calls are safe, also from other
// processes. Files get mode 0644 and new directories 0755.
//
// After an error the old output stands, and only the Report's Warnings have a
// meaning.
//
// With [Options.AddTo] all this holds for each of the image's stores by itself, and
// their files keep their rights. If a store turns out not to be writable, an error may
// come after other stores have changed.
func Install(ctx context.Context, opts Options) (Report, error) {
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	if err := opts.validate(); err != nil {
		return Report{}, err
	}
	distrusted, err := readDistrusted(&opts)
	if err != nil {
		return Report{}, err
	}
	if opts.AddTo != "" {
		return installInImage(ctx, &opts, distrusted)
	}
	in, err := readInputs(&opts, distrusted)
	if err != nil {
		return Report{}, err
	}
	p, err := newPlan(in, &opts)
	var shell imagetrust.ShellPlan
	if err == nil && opts.SetsVariables {
		shell, err = p.planVariables()
	}
	if err == nil && opts.BeforeWrite != nil {
		err = opts.BeforeWrite(p.report)
	}
	if err == nil {
		p.report.Changed, err = publish(ctx, p)
	}
	if err == nil {
		err = shell.Write(ctx)
	}
	if err != nil {
		return Report{Warnings: p.report.Warnings}, err
	}
	return p.report, nil
}

func publish(ctx context.Context, p *plan) (changed bool, err error) {
	writePEM := func(w io.Writer) error { return certfile.WritePEM(w, p.all.ders()) }
	switch {
	case p.opts.toStdout():
		if err := writePEM(p.opts.Stdout); err != nil {
			return false, fmt.Errorf("cannot write the bundle to stdout: %w", err)
		}
		return true, nil
	case p.opts.OutputDir != "":
		privateID := p.private.Fingerprint()
		tree, err := truststore.Layout(truststore.Content{
			ID:  fmt.Sprintf("%x%x", p.report.BundleFingerprint[:6], privateID[:6]),
			All: p.all.ders(), Private: p.private.ders(), DistributionPaths: p.opts.DistributionPaths,
		})
		if err != nil {
			return false, err
		}
		return atomicfs.WriteTree(ctx, input.Clean(p.opts.OutputDir), tree)
	}
	return atomicfs.WriteFile(ctx, input.Clean(p.opts.OutputBundle), writePEM)
}

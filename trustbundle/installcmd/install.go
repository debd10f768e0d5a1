package installcmd

import (
	"bytes"
	"context"
	"os"

	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/internal/receipt"
	"github.com/trustbundle/installer/trustbundle"
)

const warnNoReceipt trustbundle.WarningCode = "no-receipt"

// install is one install, with what the command adds to the library's.
func install(ctx context.Context, opts trustbundle.Options, cfg *config) (trustbundle.Report, error) {
	report, err := trustbundle.Install(ctx, opts)
	nameFlags(report.Warnings)
	if err != nil || cfg.receipt == "" {
		return report, err
	}
	// The bundle is in place, so this cannot fail the run.
	if err := writeReceipt(cfg.receipt, report); err != nil {
		report.Warnings = append(report.Warnings, trustbundle.Warning{Code: warnNoReceipt, Message: printable.String(err.Error())})
	}
	return report, nil
}

// writeReceipt writes in place, because the termination log is a bind-mounted file.
func writeReceipt(path string, report trustbundle.Report) error {
	var line bytes.Buffer
	if err := printable.JSON(&line, receipt.Of(report)); err != nil {
		return err
	}
	return os.WriteFile(path, line.Bytes(), 0o644)
}

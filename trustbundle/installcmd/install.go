package installcmd

import (
	"context"
	"os"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/trustbundle"
)

const warnNoReceipt trustbundle.WarningCode = "no-receipt"

// install is one install, with what the command adds to the library's.
func install(ctx context.Context, opts trustbundle.Options, cfg *config) (trustbundle.Report, error) {
	report, err := trustbundle.Install(ctx, opts)
	nameFlags(report.Warnings)
	if !cfg.setsVariables() {
		report.Warnings = append(report.Warnings, unsetWarnings(report)...)
	}
	if err != nil || cfg.receipt == "" {
		return report, err
	}
	// The bundle is in place, so this cannot fail the run.
	if err := writeReceipt(cfg.receipt, report); err != nil {
		report.Warnings = append(report.Warnings, trustbundle.Warning{Code: warnNoReceipt, Message: printable.String(err.Error())})
	}
	return report, nil
}

// unsetWarnings are for a run that cannot change the image's variables.
func unsetWarnings(report trustbundle.Report) (warnings []trustbundle.Warning) {
	for _, v := range report.Variables {
		if v.Replaces {
			message := v.Name + " names a bundle that lacks the private CAs; set it to " + v.Value + ", which has both"
			warnings = append(warnings, trustbundle.Warning{Code: trustbundle.WarnVariableKept, Message: printable.String(message)})
		}
	}
	return warnings
}

// writeReceipt writes in place, because the termination log is a bind-mounted file.
func writeReceipt(path string, report trustbundle.Report) error {
	return os.WriteFile(path, receipt.Of(report).Line(), 0o644)
}

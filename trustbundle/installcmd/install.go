package installcmd

import (
	"context"
	"fmt"
	"os"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/trustbundle"
)

const warnNoReceipt trustbundle.WarningCode = "no-receipt"

// install is one install, with what the command adds to the library's.
func install(ctx context.Context, opts trustbundle.Options, cfg *config) (trustbundle.Report, error) {
	var foreseen []trustbundle.Warning
	if callersCheck := opts.BeforeWrite; cfg.strict {
		opts.BeforeWrite = func(report trustbundle.Report) error {
			foreseen = foreseeWarnings(cfg)
			if err := refuseWarnings(foreseen); err != nil || callersCheck == nil {
				return err
			}
			return callersCheck(report)
		}
	}
	report, err := trustbundle.Install(ctx, opts)
	nameFlags(report.Warnings)
	report.Warnings = append(report.Warnings, foreseen...)
	if err != nil {
		return report, err
	}

	var late []trustbundle.Warning
	if cfg.receipt != "" {
		// It is written in place, because the termination log is a bind-mounted file.
		late = receiptWarnings(os.WriteFile(cfg.receipt, receipt.Of(report, cfg.overlay.Slots > 0).Line(), 0o644))
	}
	report.Warnings = append(report.Warnings, late...)
	if cfg.strict {
		return report, refuseWarnings(late)
	}
	return report, nil
}

// foreseeWarnings returns those that the command would add after the install, so that
// --strict can refuse it while the old output stands.
func foreseeWarnings(cfg *config) (warnings []trustbundle.Warning) {
	if cfg.receipt != "" {
		f, err := os.OpenFile(cfg.receipt, os.O_WRONLY|os.O_CREATE, 0o644)
		if err == nil {
			err = f.Close()
		}
		warnings = append(warnings, receiptWarnings(err)...)
	}
	return warnings
}

func refuseWarnings(warnings []trustbundle.Warning) error {
	if len(warnings) == 0 {
		return nil
	}
	return fmt.Errorf("%w for %s: [%s]", trustbundle.ErrStrict, printable.Count(len(warnings), "warning"), warnings[0].Code)
}

func receiptWarnings(err error) []trustbundle.Warning {
	if err == nil {
		return nil
	}
	return []trustbundle.Warning{{Code: warnNoReceipt, Message: printable.String(err.Error())}}
}

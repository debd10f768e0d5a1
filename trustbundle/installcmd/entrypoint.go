package installcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"syscall"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// becomeCommand prints the report, and runs the command after "--" with the
// clients' variables set.
func becomeCommand(cfg *config, env Env, ui terminal, report trustbundle.Report) int {
	ui.report(report)
	environ := clientenv.Environ(env.Environ)
	for _, v := range report.Variables {
		if v.Value != "" {
			environ = environ.With(v.Name, v.Value)
		}
	}
	err := env.Exec(cfg.command, environ)
	if err == nil {
		return exitOK
	}
	if lookup := (*exec.Error)(nil); errors.As(err, &lookup) {
		err = lookup.Err
	}
	err = fmt.Errorf("cannot run %s: %w", cfg.command[0], err)
	ui.exit(hint.With(err, "the bundle is installed; check the command after -- and PATH"))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotExecute
}

// replaceProcess keeps the PID, so signals and the exit status need no relay.
func replaceProcess(argv, environ []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, environ)
}

package installcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
)

// becomeCommand runs the command after "--" with the clients' variables set.
// Their paths are absolute, since the command may change its directory.
func becomeCommand(cfg *config, env Env, ui terminal) int {
	output, err := filepath.Abs(cfg.output())
	if err == nil {
		vars := clientenv.ForBundle(output)
		if cfg.outputDir != "" {
			vars = clientenv.ForStore(output)
		}
		if err = env.Exec(cfg.command, clientenv.Apply(env.Environ, vars)); err == nil {
			return exitOK
		}
	}
	if lookup := (*exec.Error)(nil); errors.As(err, &lookup) {
		err = lookup.Err
	}
	ui.exit(hint.With(fmt.Errorf("cannot run %s: %w", cfg.command[0], err), "the bundle is installed; check the command after -- and PATH"))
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

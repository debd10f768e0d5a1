package installcmd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

// copySelf puts this program and its system bundle into a directory, from which
// it can run in an image that has neither a shell nor cp.
func copySelf(ctx context.Context, cfg *config, env Env) error {
	if len(cfg.trustVariables) > 0 {
		if err := copyCAs(ctx, cfg, env); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program := filepath.Join(cfg.copyTo, name)
	content := contentOf(self)
	if cfg.isSubcommand {
		content = withCopyMark(content)
	}
	if _, err := atomicfs.WriteFile(ctx, program, content); err != nil {
		return err
	}
	if err := os.Chmod(program, 0o755); err != nil {
		return err
	}
	if _, err := os.Stat(cfg.systemBundle); errors.Is(err, fs.ErrNotExist) {
		return nil // an install that needs it will warn
	}
	_, err = atomicfs.WriteFile(ctx, filepath.Join(cfg.copyTo, truststore.Bundle), contentOf(cfg.systemBundle))
	return err
}

// copyCAs hands on those in the environment, so that a Pod has to carry them only once.
func copyCAs(ctx context.Context, cfg *config, env Env) error {
	opts, err := cfg.options(env)
	if err != nil {
		return err
	}
	opts.SystemBundle, opts.OutputBundle, opts.OutputDir = "", filepath.Join(cfg.copyTo, truststore.TrustBundle), ""
	_, err = trustbundle.Install(ctx, opts)
	return err
}

func contentOf(path string) atomicfs.Content {
	return func(w io.Writer) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	}
}

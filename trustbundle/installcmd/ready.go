package installcmd

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// bundlePath returns where the merged PEM file is.
func (c *config) bundlePath() string {
	if c.outputDir != "" {
		return filepath.Join(c.outputDir, clientenv.Bundle)
	}
	return c.outputBundle
}

// checkReady returns nil if a complete output exists and parses.
func checkReady(cfg *config) error {
	files := []string{cfg.bundlePath()}
	if cfg.outputDir != "" {
		for _, name := range clientenv.StoreFiles() {
			files = append(files, filepath.Join(cfg.outputDir, name))
		}
	}
	for _, path := range files {
		switch info, err := os.Stat(path); {
		case err != nil:
			return fmt.Errorf("not ready: %w", err)
		case !info.Mode().IsRegular() || info.Size() == 0:
			return fmt.Errorf("not ready: %s is empty or not a regular file", path)
		}
	}
	if _, err := trustbundle.Load(cfg.bundlePath()); err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	return nil
}

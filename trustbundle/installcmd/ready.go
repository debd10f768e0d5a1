package installcmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/store/imagetrust/overlay"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

// bundlePath returns where the merged PEM file is.
func (c *config) bundlePath() string {
	if c.outputDir != "" {
		return filepath.Join(input.Clean(c.outputDir), truststore.Bundle)
	}
	return c.outputBundle
}

// awaitReady is checkReady, over and over until --wait has passed.
func awaitReady(ctx context.Context, cfg *config) error {
	const pause = 10 * time.Millisecond
	deadline := time.Now().Add(cfg.wait)
	for {
		err := checkReady(cfg)
		if err == nil || ctx.Err() != nil || !time.Now().Before(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// checkReady returns nil if a complete output exists and parses.
func checkReady(cfg *config) error {
	if cfg.overlay.Dir != "" {
		if !overlay.IsComplete(cfg.overlay.Dir) {
			return fmt.Errorf("not ready: %s is no complete overlay", cfg.overlay.Dir)
		}
		return nil
	}
	files := []string{cfg.bundlePath()}
	if cfg.outputDir != "" {
		for _, name := range truststore.Files() {
			files = append(files, filepath.Join(input.Clean(cfg.outputDir), name))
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

//go:build linux

// Package setup puts the wrapper before a machine's runtimes, and takes it away again. Each file is
// replaced atomically, and in an order in which every engine works after each step.
//
// The wrapper's home has this program, its settings, and links to it under the runtimes' names. One
// more link stands first on the engines' PATH, and a drop-in of Podman's names the others.
package setup

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

const settingsName = "settings.json"

// Settings say what each container gets. They are stored, so their fields are only ever added to.
type Settings struct {
	// CAs are in DER.
	CAs         [][]byte `json:"cas"`
	WithEnv     []string `json:"withEnv,omitempty"`
	WithoutEnv  []string `json:"withoutEnv,omitempty"`
	WithoutDirs []string `json:"withoutDirs,omitempty"`
}

// HasSettings reports whether the wrapper in a home adds CAs. Without settings it only undoes.
func HasSettings(home string) bool {
	_, err := os.Stat(filepath.Join(home, settingsName))
	return err == nil
}

// ReadSettings returns those in a home.
func ReadSettings(home string) (settings Settings, err error) {
	file := filepath.Join(home, settingsName)
	text, err := os.ReadFile(file)
	if err != nil {
		return Settings{}, err
	}
	if err := json.Unmarshal(text, &settings); err != nil {
		return Settings{}, fmt.Errorf("%s is damaged: %w", file, err)
	}
	return settings, nil
}

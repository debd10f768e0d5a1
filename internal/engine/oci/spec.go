package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
)

// A Spec is the part of a container's settings that a wrapper reads.
type Spec struct {
	Process     Process           `json:"process"`
	Mounts      []Mount           `json:"mounts"`
	Annotations map[string]string `json:"annotations"`
	Root        struct {
		Path string `json:"path"`
	} `json:"root"`
	Linux struct {
		UIDMappings IDMappings `json:"uidMappings"`
		GIDMappings IDMappings `json:"gidMappings"`
	} `json:"linux"`

	// Bundle is the absolute path of the spec's directory.
	Bundle string `json:"-"`
	text   []byte
}

// A Process is what a runtime starts in a container.
type Process struct {
	Args []string          `json:"args"`
	Env  clientenv.Environ `json:"env"`
	Cwd  string            `json:"cwd"`
	User struct {
		UID int `json:"uid"`
	} `json:"user"`
}

// A Mount is one that a runtime makes in a container.
type Mount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options"`
}

// IDMappings say which users or groups of the runtime's those of a container are.
type IDMappings []struct {
	ContainerID int `json:"containerID"`
	HostID      int `json:"hostID"`
}

// OfRoot returns the ID that the container's root has for the runtime.
func (m IDMappings) OfRoot() int {
	for _, mapping := range m {
		if mapping.ContainerID == 0 {
			return mapping.HostID
		}
	}
	return 0
}

const specName = "config.json"

// ReadSpec reads the one in a bundle.
func ReadSpec(bundle string) (spec Spec, err error) {
	if spec.Bundle, err = filepath.Abs(bundle); err != nil {
		return Spec{}, err
	}
	if spec.text, err = readJSON(filepath.Join(spec.Bundle, specName), &spec); err != nil {
		return Spec{}, err
	}
	if spec.Root.Path == "" {
		return Spec{}, errors.New("the container's spec names no root")
	}
	return spec, nil
}

func readJSON[T Spec | Process](file string, into *T) ([]byte, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return text, nil
}

// RootPath returns the absolute path of the container's root file system.
func (s Spec) RootPath() string {
	if filepath.IsAbs(s.Root.Path) {
		return s.Root.Path
	}
	return filepath.Join(s.Bundle, s.Root.Path)
}

// An object is one of JSON, whose fields stay as they were written.
type object map[string]json.RawMessage

// Rewrite gives the spec's file other variables, and more mounts after the ones that it has.
func (s Spec) Rewrite(environ clientenv.Environ, moreMounts []Mount) error {
	var whole object
	if err := json.Unmarshal(s.text, &whole); err != nil {
		return err
	}
	process, err := withEnviron(whole["process"], environ)
	if err != nil {
		return err
	}
	whole["process"] = process
	if len(moreMounts) > 0 {
		var mounts []json.RawMessage
		_ = json.Unmarshal(whole["mounts"], &mounts) // It has been read as a list, or is missing.
		for _, mount := range moreMounts {
			text, _ := json.Marshal(mount) // Strings always encode.
			mounts = append(mounts, text)
		}
		whole["mounts"], _ = json.Marshal(mounts) // Each is valid JSON.
	}
	text, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	return replace(filepath.Join(s.Bundle, specName), text)
}

// EditProcess changes the variables in the file that [Exec] is given.
func EditProcess(file string, edit func(clientenv.Environ) clientenv.Environ) error {
	var process Process
	text, err := readJSON(file, &process)
	if err != nil {
		return err
	}
	if text, err = withEnviron(text, edit(process.Env)); err != nil {
		return err
	}
	// The engine has made the file for this one call, in a directory that other calls share.
	return os.WriteFile(file, text, 0)
}

func withEnviron(process []byte, environ clientenv.Environ) ([]byte, error) {
	var fields object
	if err := json.Unmarshal(process, &fields); err != nil || fields == nil {
		return nil, errors.New("the container's spec has no process")
	}
	fields["env"], _ = json.Marshal(environ) // Strings always encode.
	return json.Marshal(fields)
}

// replace leaves the old file if the disk is full, since the container can still start with that.
func replace(file string, text []byte) error {
	old, err := os.Open(file)
	if err != nil {
		return err
	}
	defer old.Close()
	rights, err := access.Of(old)
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	return atomicfs.Apply(dir, filepath.Base(file), atomicfs.Replace(text, rights.Keep))
}

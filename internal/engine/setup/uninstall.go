//go:build linux

package setup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Records are what the wrapper remembers, for all users.
type Records interface {
	// Live counts the containers that have the CAs.
	Live() int
	Remove() error
}

// Remains says what an uninstall has had to leave.
type Remains struct {
	// Containers have the CAs. The wrapper stays for them, and only undoes.
	Containers int `json:"containers"`
	// PodmansLinks is a directory of links to the real runtimes, which a running Podman may still use.
	PodmansLinks string `json:"podmansLinks,omitempty"`
}

// Uninstall gives no container the CAs any more, and takes the wrapper away once none has them.
func (m Machine) Uninstall(ctx context.Context, records Records) (Remains, error) {
	unlock, err := m.lock(ctx)
	if err != nil {
		return Remains{}, err
	}
	defer unlock()
	if err := removeIfThere(filepath.Join(m.Home(), settingsName)); err != nil {
		return Remains{}, err
	}
	return m.finish(records)
}

// FinishUninstall takes the wrapper away if it has been uninstalled, and no container has the CAs.
func (m Machine) FinishUninstall(ctx context.Context, records Records) error {
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if HasSettings(m.Home()) {
		return nil
	}
	_, err = m.finish(records)
	return err
}

func (m Machine) finish(records Records) (Remains, error) {
	if live := records.Live(); live > 0 {
		return Remains{Containers: live}, nil
	}
	for _, step := range []func() error{m.leavePath, m.leadPodmanPast, m.removeDropIn, records.Remove} {
		if err := step(); err != nil {
			return Remains{}, err
		}
	}
	if exists(m.podmansDir()) && m.isPodmanRunning() {
		err := errors.Join(removeIfThere(m.program()), os.RemoveAll(filepath.Join(m.Home(), ForInnerEngines)))
		return Remains{PodmansLinks: m.podmansDir()}, err
	}
	return Remains{}, os.RemoveAll(m.Home())
}

// leavePath puts back the runtime that was moved aside. One that someone has put there since stays.
func (m Machine) leavePath() error {
	place, aside := m.OnPath(), m.OnPath()+realSuffix
	switch {
	case exists(place) && !isWrapper(place):
		return nil
	case exists(aside):
		return os.Rename(aside, place)
	}
	return removeIfThere(place)
}

func (m Machine) removeDropIn() error {
	if err := removeIfThere(m.DropIn()); err != nil {
		return err
	}
	// These go only if they are empty.
	_ = os.Remove(filepath.Dir(m.DropIn()))
	_ = os.Remove(filepath.Dir(filepath.Dir(m.DropIn())))
	return nil
}

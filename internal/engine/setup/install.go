//go:build linux

package setup

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/hint"
)

// Install puts a program in the wrapper's place with some settings. It may be there already.
func (m Machine) Install(ctx context.Context, program []byte, settings Settings) error {
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := m.checkRoomAside(); err != nil {
		return err
	}
	runtimes := m.podmansRuntimes()
	if err := change(m.program(), atomicfs.Replace(program, m.labelAsRuntime(runtimes))); err != nil {
		return err
	}
	for _, name := range []string{runc, buildkitsRunc} {
		if err := change(filepath.Join(m.Home(), ForInnerEngines, name), atomicfs.Link("../"+programName)); err != nil {
			return err
		}
	}
	text, _ := json.MarshalIndent(settings, "", "  ") // Strings and bytes always encode.
	if err := writeText(filepath.Join(m.Home(), settingsName), append(text, '\n')); err != nil {
		return err
	}
	if err := m.standOnPath(); err != nil {
		return err
	}
	return m.standBeforePodman(m.podmansRuntimes()) // One of them may have been moved aside by now.
}

// lock keeps an install and an uninstall apart.
func (m Machine) lock(ctx context.Context) (unlock func(), err error) {
	if err := makeDirs(filepath.Dir(m.Home())); err != nil {
		return nil, err
	}
	return atomicfs.Lock(ctx, filepath.Dir(m.Home()))
}

// labelAsRuntime gives the wrapper the SELinux label by which a policy knows a runtime.
func (m Machine) labelAsRuntime(runtimes map[string]string) func(*os.File) error {
	const attribute, longestLabel = "security.selinux", 4096
	return func(f *os.File) error {
		for _, name := range []string{runc, crun} {
			label := make([]byte, longestLabel)
			if size, err := unix.Getxattr(runtimes[name], attribute, label); err == nil {
				if err := unix.Fsetxattr(int(f.Fd()), attribute, label[:size], 0); err != nil {
					return fmt.Errorf("give it the SELinux label of %s: %w", runtimes[name], err)
				}
				break
			}
		}
		return f.Chmod(openToAll)
	}
}

// checkRoomAside refuses to choose between two runtimes. Someone has put one in the wrapper's place.
func (m Machine) checkRoomAside() error {
	place, aside := m.OnPath(), m.OnPath()+realSuffix
	inPlace, err := os.Lstat(place)
	movedAside, asideErr := os.Lstat(aside)
	if areBothThere := err == nil && asideErr == nil; !areBothThere || isWrapper(place) || os.SameFile(inPlace, movedAside) {
		return nil
	}
	return hint.With(fmt.Errorf("%s has been replaced since the last install, which moved an older one to %s", place, aside),
		"delete the one that you no longer need, and install again")
}

// standOnPath gives a runtime that stands in our place a second name first, so that the place is never empty.
func (m Machine) standOnPath() error {
	place, aside := m.OnPath(), m.OnPath()+realSuffix
	if exists(place) && !isWrapper(place) && !exists(aside) {
		if err := os.Link(place, aside); err != nil {
			return err
		}
	}
	return change(place, atomicfs.Link(m.program()))
}

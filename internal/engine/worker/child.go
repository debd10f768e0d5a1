//go:build linux

package worker

// This file is the child. It opens the few directories that it needs, confines itself, and only
// then reads anything of the image.

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/temporary"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// Main does the job on the standard input, and returns the exit code.
func Main(ctx context.Context) int {
	var job Job
	if gob.NewDecoder(os.Stdin).Decode(&job) != nil {
		return 1
	}
	result, err := do(ctx, job)
	if err != nil {
		result = Result{Failure: err.Error()}
	}
	if gob.NewEncoder(os.Stdout).Encode(result) != nil {
		return 1
	}
	return 0
}

func do(ctx context.Context, job Job) (Result, error) {
	record, err := records.OpenRecord(job.Record)
	if err != nil {
		return Result{}, err
	}
	journal, err := record.Journal()
	if err != nil {
		return Result{}, err
	}
	root := temporary.Root{Save: record.SaveJournal}
	if job.Root.Upper != "" {
		if root.Upper, err = rootfs.Open(job.Root.Upper, rootfs.Options{AvoidsMounts: true}); err != nil {
			return Result{}, err
		}
	}
	switch job.Action {
	case Add:
		return add(ctx, job, root, journal)
	case Suspend:
		return Result{}, suspend(ctx, job, root, journal)
	}
	return Result{}, undo(ctx, job, root, journal)
}

// confine makes the container's root this process's own, and opens that.
func confine(dir string, mounts []string) (*rootfs.FS, error) {
	const mostMemory = 1 << 30
	debug.SetMemoryLimit(mostMemory / 2)
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: mostMemory, Max: mostMemory}); err != nil {
		return nil, fmt.Errorf("limit the memory: %w", err)
	}
	if err := unix.Chroot(dir); err != nil {
		return nil, fmt.Errorf("enter its root: %w", err)
	}
	if err := unix.Chdir("/"); err != nil {
		return nil, fmt.Errorf("enter its root: %w", err)
	}
	return rootfs.Open("/", rootfs.Options{Mounts: mounts, AvoidsMounts: true})
}

func add(ctx context.Context, job Job, root temporary.Root, earlier temporary.Journal) (result Result, err error) {
	layers, machinesRoots := openLayers(job), readMachinesRoots()
	mount, wasCutOff := pickOverlay(job, root), len(earlier.Files)+len(earlier.Dropping) > 0
	if wasCutOff {
		// An undo may have dropped directories, and overlayfs forgets only those that nobody has open.
		if err := mount.forgetPaths(); err != nil {
			return Result{}, err
		}
	}
	if root.Files, err = confine(job.Root.Path, job.Container.Mounts); err != nil {
		return Result{}, err
	}
	if wasCutOff {
		// Whoever has looked at a file that was half-way out has made overlayfs remember it as missing.
		earlier, err = root.Suspend(ctx, earlier)
		if err := cmp.Or(err, mount.forgetPaths()); err != nil {
			return Result{}, err
		}
	}
	added, err := root.Add(ctx, temporary.Request{
		Container: job.Container, Owner: job.Owner, IsStep: job.IsStep,
		CAs: job.Settings.CAs, PublicRoots: machinesRoots.public,
		Search:    finder.Options{WithoutDirs: job.Settings.WithoutDirs, Index: layers.index(ctx, root.Upper)},
		Variables: variables.Selection{With: job.Settings.WithEnv, Without: job.Settings.WithoutEnv},
	}, earlier)
	for _, store := range added.Unreached {
		result.Unreached = append(result.Unreached, printable.String(store.Path)+": "+store.Reason())
	}
	result.Variables = added.Variables
	return result, err
}

func suspend(ctx context.Context, job Job, root temporary.Root, journal temporary.Journal) (err error) {
	if root.Files, err = confine(job.Root.Path, nil); err != nil {
		return err
	}
	if journal, err = root.Suspend(ctx, journal); err != nil {
		return err
	}
	return root.Save(journal)
}

func undo(ctx context.Context, job Job, root temporary.Root, journal temporary.Journal) (err error) {
	mount := pickOverlay(job, root) // Buildah runs its next step on the same mount.
	if root.Files, err = confine(job.Root.Path, nil); err != nil {
		return err
	}
	err = root.Undo(ctx, journal, mount.isPicked)
	root.Files.Close()
	return cmp.Or(mount.forgetPaths(), err)
}

// An overlayMount is a container's root, if that is on overlayfs and this user may configure it.
type overlayMount struct {
	descriptor int
	isPicked   bool
}

func pickOverlay(job Job, root temporary.Root) overlayMount {
	descriptor, err := unix.Fspick(unix.AT_FDCWD, job.Root.Path, unix.FSPICK_CLOEXEC)
	return overlayMount{descriptor: descriptor, isPicked: root.Upper != nil && err == nil}
}

// forgetPaths applies no options to the mount. That changes nothing, but that the kernel forgets
// the paths which it has looked up there.
func (m overlayMount) forgetPaths() error {
	if !m.isPicked {
		return nil
	}
	if err := unix.FsconfigReconfigure(m.descriptor); err != nil {
		return fmt.Errorf("have overlayfs look at its layers afresh: %w", err)
	}
	return nil
}

//go:build linux

// Package wrapper stands before an OCI runtime. It gives each container the CAs before the runtime
// starts it, and takes them out once it has ended.
//
// It never stops a container that would have started, and prints nothing but the reason why a
// build step fails. Whatever else goes wrong is noted in the records.
package wrapper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/message/printable"
)

// IsCalled reports whether a program was started under a runtime's name.
func IsCalled(program string) bool {
	return slices.Contains(setup.RuntimeNames(), filepath.Base(program))
}

// A wrapper is one call.
type wrapper struct {
	call    oci.Call
	runtime realRuntime
	store   records.Store
	// home is the directory with this program and its settings.
	home string
}

// Main takes the whole command line, and returns the exit code unless it becomes the real runtime.
func Main(ctx context.Context, commandLine []string) int {
	runtime.LockOSThread() // A child is killed when the thread that has started it ends.
	path, err := setup.RealRuntime(commandLine[0], os.Getenv("PATH"))
	if err != nil {
		return complain(err)
	}
	w := wrapper{call: oci.ParseCall(commandLine[1:]), runtime: realRuntime{path, commandLine[1:]}}
	self, err := os.Executable()
	if err != nil || w.call.ID == "" || os.Getenv(calledByUs) != "" {
		return w.runtime.become()
	}
	w.home, w.store = filepath.Dir(self), records.OfThisUser(records.UsualDir)

	switch w.call.Command {
	case oci.Create, oci.Run, oci.Restore:
		return w.start(ctx)
	case oci.Exec, oci.Pause, oci.Resume, oci.Delete:
		if record, hasCAs := w.store.Find(w.call); hasCAs {
			return w.actOn(ctx, record)
		}
	}
	return w.runtime.become()
}

func (w wrapper) start(ctx context.Context) int {
	record, hasCAs := w.add(ctx)
	// Sockets from systemd are for the process that has this one's ID.
	if !hasCAs || os.Getenv("LISTEN_FDS") != "" {
		return w.runtime.become()
	}
	code := w.runtime.run()
	if isRunning := code == 0 && w.call.Detaches; isRunning {
		return code
	}
	return w.end(ctx, record, code)
}

func (w wrapper) actOn(ctx context.Context, record records.Record) int {
	switch w.call.Command {
	case oci.Exec:
		w.note("a process in it lacks the variables", w.giveVariables(record))
		return w.runtime.become()
	case oci.Resume:
		w.note("it goes on without the CAs", w.addAgain(ctx, record))
		return w.runtime.become()
	}
	if code := w.runtime.run(); code != 0 {
		return code // The container may still be running.
	}
	if w.call.Command == oci.Pause {
		w.note("a copy of it may have the CAs", w.suspend(ctx, record))
		return 0
	}
	return w.end(ctx, record, 0)
}

// end undoes, and returns the runtime's exit code unless a layer would keep the CAs.
func (w wrapper) end(ctx context.Context, record records.Record, code int) int {
	container, _ := record.Container() // What is not known to be a step is a container.
	err := w.undo(ctx, record)
	w.note("it may still have the CAs", err)
	if err != nil && container.IsStep {
		return complain(fmt.Errorf("cannot take the CAs out of this step: %w; TRUSTBUNDLE=off leaves a step alone", err))
	}
	w.note("the wrapper stays", w.finishUninstall(ctx, container))
	return code
}

func (w wrapper) note(consequence string, err error) {
	if err != nil {
		w.store.NoteFailure(w.call.ID, fmt.Errorf("%s: %w", consequence, err))
	}
}

func complain(err error) (code int) {
	fmt.Fprintln(os.Stderr, "trustctl engine:", printable.String(err.Error()))
	return 1
}

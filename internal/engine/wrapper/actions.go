//go:build linux

package wrapper

// This file has what the wrapper does to a container. Each action holds the record's lock.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/engine/rootmount"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/engine/worker"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/temporary"
)

const startsWithout = "it has started without the CAs"

// errUninstalled is no failure. A wrapper without settings only undoes.
var errUninstalled = errors.New("the wrapper is being uninstalled")

// add gives a container that is about to start the CAs, or leaves it as it would be without us.
func (w wrapper) add(ctx context.Context) (record records.Record, hasCAs bool) {
	spec, err := oci.ReadSpec(w.call.Bundle)
	if err != nil || isLeftAlone(spec) {
		w.note(startsWithout, err)
		return record, false
	}
	if _, isKnown := w.store.Find(w.call); !isKnown && !setup.HasSettings(w.home) {
		return record, false
	}
	root, err := rootmount.Inspect(spec.RootPath())
	if err == nil {
		record, err = w.store.Begin(w.call)
	}
	if err != nil {
		w.note(startsWithout, err)
		return record, false
	}
	w.store.Tidy()
	if err := w.addTo(ctx, record, spec, root); err != nil {
		if !errors.Is(err, errUninstalled) {
			w.note(startsWithout, err)
		}
		rollbackErr := w.undo(ctx, record)
		w.note("it may have some of the CAs", rollbackErr)
		return record, rollbackErr != nil
	}
	return record, true
}

func (w wrapper) addTo(ctx context.Context, record records.Record, spec oci.Spec, root rootmount.Root) error {
	unlock, err := record.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// The record is there before the settings are read, so an uninstall either counts this
	// container or has taken the settings away.
	settings, settingsErr := setup.ReadSettings(w.home)
	if earlier, err := record.Container(); err == nil && earlier.Root.Place() != root.Place() {
		if err := record.ForgetJournal(); err != nil {
			return err
		}
	}
	container := records.Container{ID: w.call.ID, Bundle: spec.Bundle, Root: root, IsStep: isStep(w.call, spec), Settings: settings}
	if err := record.SaveContainer(container); err != nil {
		return err
	}
	if errors.Is(settingsErr, fs.ErrNotExist) {
		return errUninstalled
	}
	if settingsErr != nil {
		return settingsErr
	}

	added, err := worker.Run(ctx, w.jobToAdd(record, container, spec))
	if err := cmp.Or(err, record.SaveVariables(added.Variables)); err != nil {
		return err
	}
	if len(added.Unreached) > 0 {
		w.note("a store in use lacks the CAs", errors.New(strings.Join(added.Unreached, "; ")))
	}
	environ := added.Variables.Apply(spec.Process.Env)
	var mounts []oci.Mount
	if startsAnEngine(spec) && !container.IsStep {
		if err = checkStatic(); err == nil {
			environ, mounts, err = withWrapperInside(spec, environ, w.home)
		}
		w.note("the engine in it is not reached", err)
	}
	return spec.Rewrite(environ, mounts)
}

func (w wrapper) jobToAdd(record records.Record, container records.Container, spec oci.Spec) worker.Job {
	return worker.Job{
		Action: worker.Add, Root: container.Root, Store: w.store, Record: record.Path(),
		Settings: container.Settings, Container: containerOf(spec), IsStep: container.IsStep,
		Owner: temporary.Owner{UID: spec.Linux.UIDMappings.OfRoot(), GID: spec.Linux.GIDMappings.OfRoot()},
	}
}

func (w wrapper) giveVariables(record records.Record) error {
	if w.call.ProcessFile == "" {
		return nil // The runtime takes the variables from the spec.
	}
	return oci.EditProcess(w.call.ProcessFile, func(environ clientenv.Environ) clientenv.Environ {
		if isSwitchedOff(environ) {
			return environ
		}
		return record.Variables().Apply(environ)
	})
}

// onItsRoot calls act with the record locked, if the container's root is still where it was.
func onItsRoot(ctx context.Context, record records.Record, act func(records.Container) error) error {
	unlock, err := record.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	container, err := record.Container()
	if errors.Is(err, fs.ErrNotExist) {
		return record.Remove() // Nothing was written.
	}
	if err != nil {
		return err
	}
	root, err := rootmount.Inspect(container.Root.Path)
	if err == nil && root.Place() != container.Root.Place() {
		err = errors.New("another file system is there")
	}
	if err != nil {
		return fmt.Errorf("its root is not at %s any more, so its next start mends it: %w", container.Root.Path, err)
	}
	container.Root = root
	return act(container)
}

func (w wrapper) suspend(ctx context.Context, record records.Record) error {
	return onItsRoot(ctx, record, func(c records.Container) error {
		_, err := worker.Run(ctx, worker.Job{Action: worker.Suspend, Root: c.Root, Record: record.Path()})
		return err
	})
}

// addAgain is for a paused container, whose processes have their variables already.
func (w wrapper) addAgain(ctx context.Context, record records.Record) error {
	return onItsRoot(ctx, record, func(c records.Container) error {
		spec, err := oci.ReadSpec(c.Bundle)
		if err != nil {
			return err
		}
		spec.Process.Env = record.Variables().Revert(spec.Process.Env)
		_, err = worker.Run(ctx, w.jobToAdd(record, c, spec))
		return err
	})
}

func (w wrapper) undo(ctx context.Context, record records.Record) error {
	return onItsRoot(ctx, record, func(c records.Container) error {
		if _, err := worker.Run(ctx, worker.Job{Action: worker.Undo, Root: c.Root, Record: record.Path()}); err != nil {
			return err
		}
		return record.Remove()
	})
}

// finishUninstall takes the wrapper away with the last container that had the CAs.
func (w wrapper) finishUninstall(ctx context.Context, ended records.Container) error {
	machine := setup.Machine{Root: "/"}
	if w.home != machine.Home() || setup.HasSettings(w.home) || !w.store.IsRoots() {
		return nil
	}
	if !ended.IsStep { // A build goes on after its step.
		machine.FinishingPodman = os.Getppid()
	}
	return machine.FinishUninstall(ctx, records.Census{Dir: records.UsualDir})
}

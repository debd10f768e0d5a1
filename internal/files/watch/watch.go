// Package watch follows inputs on disk: it notices a change, waits for it to
// settle, has it loaded, and says what came of that.
//
// It polls. That follows symlink swaps, renames and edits alike, works on any
// file system, and cannot run out of inotify instances. A load gets the very
// bytes that settled and never reads an input itself, so it can neither see half
// a file nor block on one.
package watch

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/printable"
)

// DefaultInterval is the time between polls unless one is chosen.
const DefaultInterval = time.Second

// A ReadFunc returns the settled content of one of the watched paths, as the
// caller's own.
type ReadFunc = func(path string) ([]input.File, error)

// Config says what to follow, and what to do about it.
type Config[T any] struct {
	Paths    []string
	Interval time.Duration
	// Load decodes the inputs and commits the result. After an error it is called
	// again at each poll.
	Load func(context.Context, ReadFunc) (T, error)
	// Due, if set, is called at each poll, and asks for a Load although no input
	// has changed.
	Due func() bool
}

// An Event is something that a caller may want to tell its user.
type Event[T any] struct {
	Kind  Kind
	Value T     // what Load returned; not for Restless
	Err   error // for Refused and Restless
}

// A Kind is a kind of [Event].
type Kind int

// The kinds.
const (
	Loaded    Kind = iota
	Recovered      // loaded, after a refusal
	Refused        // once for each bad update, however long it lasts
	Restless       // an input does not settle, and is no longer waited for
)

// A Watcher follows a fixed list of files and directories.
type Watcher[T any] struct {
	cfg    Config[T]
	inputs []*tracker

	pending  bool   // what has settled is not loaded
	refusing bool   // the last outcome reported was a refusal
	refusal  string // its text, until an input changes
}

// New reads the inputs for the first time, and takes them as they are.
func New[T any](cfg Config[T]) (*Watcher[T], error) {
	w := &Watcher[T]{cfg: cfg}
	w.cfg.Paths = slices.Compact(slices.Sorted(slices.Values(cfg.Paths)))
	for _, path := range w.cfg.Paths {
		if input.IsStream(path) {
			return nil, fmt.Errorf("cannot watch %s: it is a stream, which can be read only once", printable.String(path))
		}
	}
	for _, v := range observe(w.cfg.Paths) {
		w.inputs = append(w.inputs, &tracker{settled: v, latest: v})
	}
	return w, nil
}

// First makes the first load. If that fails and the caller goes on,
// [Watcher.Events] tries again and reports the failure.
func (w *Watcher[T]) First(ctx context.Context) (T, error) { return w.load(ctx) }

func (w *Watcher[T]) load(ctx context.Context) (T, error) {
	value, err := w.cfg.Load(ctx, func(path string) ([]input.File, error) {
		settled := w.inputs[slices.Index(w.cfg.Paths, path)].settled
		return slices.Clone(settled.files), settled.err
	})
	w.pending = err != nil
	return value, err
}

// Events polls until ctx ends. Polling waits while the caller handles an event.
func (w *Watcher[T]) Events(ctx context.Context) iter.Seq[Event[T]] {
	return func(yield func(Event[T]) bool) {
		timer := time.NewTimer(w.cfg.Interval)
		defer timer.Stop()
		if w.pending {
			timer.Reset(0)
		}
		for {
			select {
			case <-ctx.Done():
				return
			case <-timer.C:
			}
			events, pause := w.poll(ctx)
			for _, e := range events {
				if !yield(e) {
					return
				}
			}
			timer.Reset(pause)
		}
	}
}

// poll returns what happened, and the time to the next poll.
func (w *Watcher[T]) poll(ctx context.Context) (events []Event[T], pause time.Duration) {
	waiting := false
	for i, v := range observe(w.cfg.Paths) {
		switch w.inputs[i].update(v) {
		case settledNow:
			w.pending, w.refusal = true, ""
		case unsettled:
			waiting = true
		case gaveUp:
			err := fmt.Errorf("%s keeps changing; its last settled content is used until it stops", printable.String(w.cfg.Paths[i]))
			events = append(events, Event[T]{Kind: Restless, Err: err})
		case nothingNew:
		}
	}
	if waiting {
		// The writer may not be done, with this file or its pin. The next poll comes
		// a little early, to leave time for the load within two intervals.
		return events, w.cfg.Interval - w.cfg.Interval/10
	}
	if due := w.cfg.Due != nil && w.cfg.Due(); !due && !w.pending {
		return events, w.cfg.Interval
	}

	value, err := w.load(ctx)
	switch {
	case err == nil && w.refusing:
		events = append(events, Event[T]{Kind: Recovered, Value: value})
		w.refusing, w.refusal = false, ""
	case err == nil:
		events = append(events, Event[T]{Kind: Loaded, Value: value})
	case err.Error() != w.refusal && ctx.Err() == nil:
		events = append(events, Event[T]{Kind: Refused, Value: value, Err: err})
		w.refusing, w.refusal = true, err.Error()
	}
	return events, w.cfg.Interval
}

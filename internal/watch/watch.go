// Package watch notices when inputs change and decides when to load them.
//
// It polls. That follows symlink swaps, renames and edits alike, works on any
// file system, and cannot run out of inotify instances.
package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/printable"
)

// DefaultInterval is the time between polls unless one is chosen.
const DefaultInterval = time.Second

// ErrUnsteady is returned by [Watcher.Steady].
var ErrUnsteady = errors.New("an input changed while it was being read")

// A Watcher follows a fixed list of files and directories.
type Watcher struct {
	looker   looker
	interval time.Duration
	seen     state // at the last poll

	pending bool   // what was seen has not been loaded
	refusal string // the error last reported, while it lasts
}

// New looks at the inputs for the first time. The caller then loads them, and
// [Watcher.Run] takes up whatever has changed since this look.
func New(paths []string, interval time.Duration) (*Watcher, error) {
	for _, path := range paths {
		if input.IsStream(path) {
			return nil, fmt.Errorf("cannot watch %s: it is a stream, which can be read only once", printable.String(path))
		}
	}
	w := &Watcher{looker: newLooker(paths), interval: interval}
	w.seen = w.looker.look()
	return w, nil
}

// Steady returns ErrUnsteady if an input has been edited since the last poll.
// A load calls it between reading and acting, or it might act on half a file.
func (w *Watcher) Steady() error {
	if w.looker.look().since(w.seen) == edited {
		return ErrUnsteady
	}
	return nil
}

// Refused tells the Watcher that the caller's first load failed and that the
// caller has reported it, so that Run tries again without reporting it twice.
func (w *Watcher) Refused(err error) { w.pending, w.refusal = true, err.Error() }

// Handlers are what [Watcher.Run] calls, one at a time.
type Handlers struct {
	// Load reads the inputs and acts on them. After an error it is called again
	// at each poll.
	Load func() error
	// Refused gets each error of Load once, however long it lasts.
	Refused func(error)
	// Due, if set, asks for a Load although no input has changed.
	Due func() bool
}

// Run polls until ctx ends.
func (w *Watcher) Run(ctx context.Context, h Handlers) {
	timer := time.NewTimer(w.interval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(w.poll(ctx, h))
		}
	}
}

// poll returns the time to the next one.
func (w *Watcher) poll(ctx context.Context, h Handlers) time.Duration {
	now := w.looker.look()
	change := now.since(w.seen)
	if !now.sameContent(w.seen) {
		w.refusal = ""
	}
	w.seen, w.pending = now, w.pending || change != unchanged
	if change == edited {
		// The writer may not be done, so a second poll must agree. It comes a
		// little early, to leave time for the load within two intervals.
		return w.interval - w.interval/10
	}
	if !w.pending && (h.Due == nil || !h.Due()) {
		return w.interval
	}

	err := h.Load()
	w.pending = err != nil
	switch {
	case err == nil:
		w.refusal = ""
	case err.Error() == w.refusal, errors.Is(err, ErrUnsteady), ctx.Err() != nil:
	case w.looker.look().since(w.seen) == unchanged: // otherwise the error is out of date
		w.refusal = err.Error()
		h.Refused(err)
	}
	return w.interval
}

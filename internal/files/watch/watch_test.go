package watch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
)

// A rig drives a Watcher poll by poll, with no clock.
type rig struct {
	t      *testing.T
	w      *Watcher[string]
	fail   error  // what a load returns
	during func() // runs at the start of a load
	due    bool
}

func newRig(t *testing.T, paths ...string) *rig {
	t.Helper()
	r := &rig{t: t, during: func() {}}
	load := func(_ context.Context, read ReadFunc) (string, error) {
		r.during()
		var contents []string
		for _, path := range paths {
			files, err := read(path)
			if err != nil {
				return "", err
			}
			contents = append(contents, string(files[0].Data))
		}
		return strings.Join(contents, "+"), r.fail
	}
	var err error
	r.w, err = New(Config[string]{Paths: paths, Interval: time.Second, Load: load, Due: func() bool { return r.due }})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) poll(want ...string) {
	r.t.Helper()
	names := map[Kind]string{Loaded: "loaded ", Recovered: "recovered ", Refused: "refused ", Restless: "restless"}
	events, _ := r.w.poll(r.t.Context())
	var got []string
	for _, e := range events {
		got = append(got, names[e.Kind]+e.Value)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

// writeAt writes a file with a chosen modification time.
func writeAt(t *testing.T, dir, name, content string, seconds int) string {
	t.Helper()
	path, when := testca.WriteFile(t, dir, name, content), time.Unix(int64(seconds), 0)
	if err := os.Chtimes(path, when, when); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnEditIsTakenOnceTwoPollsAgree(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, writeAt(t, dir, "in", "old", 1))
	r.poll()
	writeAt(t, dir, "in", "ha", 1) // the time alone would not show these
	r.poll()
	writeAt(t, dir, "in", "new", 1)
	r.poll()
	r.poll("loaded new")
	r.poll()
}

func TestALoadGetsWhatSettled(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, writeAt(t, dir, "in", "old", 1))
	writeAt(t, dir, "in", "new", 2)
	r.poll()
	r.during = func() { writeAt(t, dir, "in", "torn", 3) }
	r.poll("loaded new")
}

func TestAWriterCaughtTwiceAtOnePointIsNotTaken(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, writeAt(t, dir, "in", "old", 1))
	for second := 2; second < 4; second++ {
		writeAt(t, dir, "in", "half", second)
		r.poll()
	}
}

func TestATouchedInputHoldsNothingUp(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, writeAt(t, dir, "a", "a", 1), writeAt(t, dir, "b", "old", 1))
	writeAt(t, dir, "b", "new", 2)
	writeAt(t, dir, "a", "a", 2)
	r.poll()
	writeAt(t, dir, "a", "a", 3)
	r.poll("loaded a+new")
}

func TestARestlessInputIsReportedAndLeftBehind(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, writeAt(t, dir, "a", "a", 1), writeAt(t, dir, "b", "old", 1))
	writeAt(t, dir, "b", "new", 2)
	for i := 1; i < patience; i++ {
		writeAt(t, dir, "a", strconv.Itoa(i), i)
		r.poll()
	}
	writeAt(t, dir, "a", "last", 9)
	r.poll("restless", "loaded a+new")
	r.poll("loaded last+new")
}

func TestASwapIsTakenAtOnceAndARefusalIsReportedOnce(t *testing.T) {
	dir := t.TempDir()
	testca.Project(t, dir, map[string]string{"in": "old"})
	r := newRig(t, filepath.Join(dir, "in"))
	r.fail = errors.New("bad")
	testca.Project(t, dir, map[string]string{"in": "one"})
	r.poll("refused one")
	r.poll()
	testca.Project(t, dir, map[string]string{"in": "two"})
	r.poll("refused two")
	r.fail = nil
	r.poll("recovered two")
	r.poll()
	r.due = true
	r.poll("loaded two")
}

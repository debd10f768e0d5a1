package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/testca"
)

// A rig drives a Watcher poll by poll, with no clock.
type rig struct {
	t      *testing.T
	w      *Watcher
	path   string
	fail   error  // what a load returns
	during func() // runs in the middle of a load
}

func newRig(t *testing.T, path string) *rig {
	t.Helper()
	w, err := New([]string{path}, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, w: w, path: path, during: func() {}}
}

func (r *rig) poll(want ...string) {
	r.t.Helper()
	var got []string
	r.w.poll(r.t.Context(), Handlers{
		Load: func() error {
			r.during()
			data, _ := os.ReadFile(r.path)
			if err := r.w.Steady(); err != nil {
				return err
			}
			got = append(got, "load "+string(data))
			return r.fail
		},
		Refused: func(err error) { got = append(got, "refuse "+err.Error()) },
	})
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnEditIsTakenOnceTwoPollsAgree(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, testca.WriteFile(t, dir, "in", "old"))
	r.poll()
	testca.WriteFile(t, dir, "in", "ha")
	r.poll()
	testca.WriteFile(t, dir, "in", "half and half")
	r.poll()
	r.poll("load half and half")
	r.poll()
}

func TestAnEditDuringALoadIsNotTaken(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, testca.WriteFile(t, dir, "in", "old"))
	testca.WriteFile(t, dir, "in", "new")
	r.poll()
	r.during = func() { testca.WriteFile(t, dir, "in", "torn") }
	r.poll()
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	dir := t.TempDir()
	write := func(content string) string {
		path := testca.WriteFile(t, dir, "in", content)
		if err := os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	r := newRig(t, write("old"))
	write("new")
	r.poll()
	r.poll("load new")
}

func TestASwapIsTakenAtOnceAndARefusalIsReportedOnce(t *testing.T) {
	dir := t.TempDir()
	testca.Project(t, dir, map[string]string{"in": "old"})
	r := newRig(t, filepath.Join(dir, "in"))
	r.fail = errors.New("bad")
	testca.Project(t, dir, map[string]string{"in": "one"})
	r.poll("load one", "refuse bad")
	r.poll("load one")
	testca.Project(t, dir, map[string]string{"in": "two"})
	r.poll("load two", "refuse bad")
	r.fail = nil
	r.poll("load two")
	r.poll()
}

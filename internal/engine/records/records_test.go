//go:build linux

package records

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/engine/rootmount"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
)

func newStore(t *testing.T) Store {
	store, err := Prepare(t.TempDir() + "/records")
	check(t, err)
	return store
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAContainerCountsUntilItsRootHasGone(t *testing.T) {
	store, upper, call := newStore(t), t.TempDir(), oci.Call{ID: "../id", StateDir: "/run/a"}
	record, err := store.Begin(call)
	check(t, err)
	if store.Live() != 1 {
		t.Error("a container that is starting does not count")
	}
	check(t, record.SaveContainer(Container{Root: rootmount.Root{Path: "/unmounted", Upper: upper}}))
	if _, isFound := store.Find(oci.Call{ID: call.ID, StateDir: "/run/b"}); isFound || store.Live() != 1 {
		t.Errorf("another engine's container is found: %v, and %d count", isFound, store.Live())
	}
	check(t, os.Remove(upper))
	if live := store.Live(); live != 0 {
		t.Errorf("%d count", live)
	}
	if _, isFound := store.Find(call); isFound {
		t.Error("it is still remembered")
	}
}

func TestAStoreThatOthersCanWriteIsNotUsed(t *testing.T) {
	store, call := newStore(t), oci.Call{ID: "id"}
	_, err := store.Begin(call)
	check(t, err)
	check(t, os.Chmod(store.Dir, 0o777))
	_, err = store.Begin(call)
	if _, isFound := store.Find(call); isFound || err == nil {
		t.Errorf("a record is found: %v, and beginning one gives %v", isFound, err)
	}
}

func TestWhatIsRememberedIsBounded(t *testing.T) {
	store := newStore(t)
	layers, err := store.Layers()
	check(t, err)
	for i := range mostLayers + 5 {
		layers.Remember(LayerKey(strconv.Itoa(i)), finder.LayerSummary{Dirs: []string{"/etc"}, Entries: leastEntries})
	}
	for i := range mostFailures + 5 {
		store.NoteFailure(strconv.Itoa(i), errors.New("failed"))
	}
	if kept := len(namesIn(layers.dir)); kept != mostLayers {
		t.Errorf("%d layers are remembered", kept)
	}
	if kept, _ := os.ReadDir(store.Dir + "/" + failuresDir); len(kept) != mostFailures || store.Failures()[0].Container != "5" {
		t.Errorf("the failures are %v", store.Failures())
	}
}

func TestAnotherLayerAtTheSamePathHasAnotherKey(t *testing.T) {
	dir := t.TempDir()
	var keys []LayerKey
	for _, name := range []string{"/first", "/second"} {
		check(t, os.Mkdir(dir+"/fs", 0o755))
		key, err := KeyOf(dir + "/fs")
		check(t, errors.Join(err, os.Rename(dir+"/fs", dir+name)))
		keys = append(keys, key)
	}
	if keys[0] == keys[1] {
		t.Error("the keys are equal")
	}
}

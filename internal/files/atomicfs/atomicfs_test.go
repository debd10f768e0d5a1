//go:build unix

package atomicfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

func text(s string) Content {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// treeOf has a file for each name, at the top and in a directory.
func treeOf(names ...string) Tree {
	tree := Tree{ID: strings.Join(names, ""), Owns: func(name string) bool { return strings.HasSuffix(name, ".0") }}
	for _, name := range names {
		tree.Files = append(tree.Files, File{Name: name + ".0", Content: text(name)},
			File{Name: "sub/" + name + ".0", Link: "../" + name + ".0"})
	}
	return tree
}

func write(t *testing.T, dir string, tree Tree, wantChange bool) {
	t.Helper()
	if changed, err := WriteTree(t.Context(), dir, tree); err != nil || changed != wantChange {
		t.Fatalf("changed = %v, err = %v", changed, err)
	}
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path, failure := testca.WriteFile(t, dir, "out", "old"), errors.New("half-way")
	_, err := WriteFile(t.Context(), path, func(w io.Writer) error { return errors.Join(text("new")(w), failure) })
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 || testca.ReadFile(t, path) != "old" {
		t.Errorf("err = %v, and the directory has %v", err, entries)
	}
}

func TestATreeLosesWhatItNoLongerHas(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, treeOf("a", "b"), true)
	write(t, dir, treeOf("a", "b"), false)
	write(t, dir, treeOf("a"), true)
	if exists(dir, "b.0") || exists(dir, "sub", "b.0") || testca.ReadFile(t, dir, "sub", "a.0") != "a" {
		t.Error("the old version shows")
	}
}

func TestAnExtraFileInAGenerationIsNotIgnored(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, treeOf("a"), true)
	before := StampOf(dir)
	testca.WriteFile(t, dir, "sub/extra.0", "a CA that no one asked for")
	if StampOf(dir) == before {
		t.Error("the stamp did not change")
	}
	write(t, dir, treeOf("a"), true)
	if exists(dir, "sub", "extra.0") {
		t.Error("it is still there")
	}
	for _, name := range []string{"sub/theirs.pem", "theirs.pem"} {
		path := testca.WriteFile(t, dir, name, "someone's")
		if _, err := WriteTree(t.Context(), dir, treeOf("a")); !errors.Is(err, ErrForeign) || os.Remove(path) != nil {
			t.Errorf("with %s: err = %v", name, err)
		}
	}
}

func TestTheLockIsExclusive(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []error{nil, errLockHeld} {
		f, err := os.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if err := tryLock(f); !errors.Is(err, want) {
			t.Errorf("err = %v, want %v", err, want)
		}
	}
}

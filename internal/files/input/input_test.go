//go:build unix

package input_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/test/testca"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachEntryOfADirectoryIsReadOrSkipped(t *testing.T) {
	for _, want := range []map[string]bool{
		{"a.pem": true, "B.CRT": true, "second-ca": false, ".hidden.pem": false, "store.p12": false},
		{"store.p12": true, "password": false},
	} {
		dir := t.TempDir()
		for name := range want {
			testca.WriteFile(t, dir, name, "content")
		}
		files, err := new(input.Reader).Read(dir)
		check(t, err)
		got := map[string]bool{}
		for _, f := range files {
			got[filepath.Base(f.Name)] = f.Skip == "" && f.InDirectory && string(f.Data) == "content"
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestASnapshotIsOfOneVersion(t *testing.T) {
	dir, r := t.TempDir(), new(input.Reader)
	testca.Project(t, dir, map[string]string{"ca": "1", "pin": "1"})
	paths, seen, swapped := []string{filepath.Join(dir, "ca"), filepath.Join(dir, "pin")}, "", false
	check(t, r.Snapshot(paths, func() error {
		ca, _ := r.ReadFile(paths[0])
		if !swapped {
			testca.Project(t, dir, map[string]string{"ca": "2", "pin": "2"})
			swapped = true
		}
		pin, err := r.ReadFile(paths[1])
		seen = string(ca) + string(pin)
		return err
	}))
	if seen != "22" {
		t.Errorf("it saw versions %s", seen)
	}
}

func TestWhatCouldBlockOrNeverEndIsRefused(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	for _, path := range []string{fifo, "/dev/zero"} {
		if _, err := (&input.Reader{RegularOnly: true}).Read(path); err == nil || errors.Is(err, input.ErrTooLarge) {
			t.Errorf("%s: err = %v", path, err)
		}
	}
}

func TestTheLimitIsForAllInputsTogether(t *testing.T) {
	half, r := testca.WriteFile(t, t.TempDir(), "half", ""), new(input.Reader)
	check(t, os.Truncate(half, input.MaxSize/2+1))
	_, err := r.ReadFile(half)
	check(t, err)
	if _, err := r.ReadFile(half); !errors.Is(err, input.ErrTooLarge) {
		t.Errorf("err = %v", err)
	}
}

func TestLinks(t *testing.T) {
	dir := t.TempDir()
	in, store := filepath.Join(dir, "in"), filepath.Join(dir, "store")
	own := testca.WriteFile(t, in, "own.pem", "")
	check(t, os.Symlink("../store/trust-bundle.pem", filepath.Join(in, "linked.pem")))
	if _, err := new(input.Reader).Read(in); err == nil || !strings.Contains(err.Error(), "store/trust-bundle.pem") {
		t.Errorf("a dangling link: err = %v", err)
	}
	testca.WriteFile(t, store, "trust-bundle.pem", "")
	if !input.Overlaps(in, store, true) || input.Overlaps(own, store, true) {
		t.Error("it does not tell which input leads into the output")
	}
}

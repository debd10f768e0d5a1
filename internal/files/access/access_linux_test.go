package access

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"
)

func create(t *testing.T, isDir bool) *os.File {
	t.Helper()
	name := t.TempDir()
	if !isDir {
		name += "/file"
		_ = os.WriteFile(name, nil, 0o600) // Opening it reports a failure.
	}
	f, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestWhichModeANewFileGets(t *testing.T) {
	const privileged = fs.ModeSetuid | fs.ModeSetgid
	tests := []struct {
		name       string
		isDir      bool
		give       func(Rights, *os.File) error
		mode, want fs.FileMode
	}{
		{name: "a replacement keeps all", give: Rights.Keep, mode: 0o750 | privileged, want: 0o750 | privileged},
		{name: "a copy keeps its permissions", give: Rights.GiveToCopy, mode: 0o640, want: 0o640},
		{name: "a copy is never privileged", give: Rights.GiveToCopy, mode: 0o755 | privileged, want: 0o755},
		{name: "a directory still hands down its group", isDir: true, give: Rights.GiveToCopy, mode: 0o775 | privileged, want: 0o775 | fs.ModeSetgid},
		{name: "a private copy", give: func(r Rights, f *os.File) error { return r.Private().GiveToCopy(f) }, mode: 0o644, want: 0o600},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			old, next := create(t, test.isDir), create(t, test.isDir)
			chmodErr := old.Chmod(test.mode)
			rights, err := Of(old)
			if err := errors.Join(chmodErr, err, test.give(rights, next)); err != nil {
				t.Fatal(err)
			}
			if info, _ := next.Stat(); info.Mode()&^fs.ModeDir != test.want {
				t.Errorf("it has the mode %v, want %v", info.Mode(), test.want)
			}
		})
	}
}

func TestWhichAttributesACopyGets(t *testing.T) {
	for name, want := range map[string]bool{
		"system.posix_acl_access": true, "user.comment": true,
		"security.capability": false, "security.selinux": false, "trusted.overlay.redirect": false, "user.overlay.opaque": false,
		"user.fuseoverlayfs.opaque": false, "user.containers.override_stat": false,
	} {
		if got := isForCopy(name); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhenAFileIsKnownToBeOlder(t *testing.T) {
	fine, whole := time.Unix(100, 5), time.Unix(100, 0)
	earlier, later := time.Unix(50, 5), time.Unix(150, 5)
	tests := []struct {
		name        string
		file, other Age
		want        bool
	}{
		{name: "both times are earlier", file: Age{earlier, earlier}, other: Age{fine, fine}, want: true},
		{name: "both are in one step of the clock", file: Age{fine, fine}, other: Age{fine, fine}, want: true},
		{name: "a later copy has kept an old date", file: Age{earlier, later}, other: Age{fine, fine}},
		{name: "a later file was unpacked first", file: Age{later, earlier}, other: Age{fine, fine}},
		{name: "a build has given both one date", file: Age{whole, earlier}, other: Age{whole, fine}},
		{name: "its age is unknown", other: Age{fine, fine}},
	}
	for _, test := range tests {
		if got := test.file.IsOlderThan(test.other); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

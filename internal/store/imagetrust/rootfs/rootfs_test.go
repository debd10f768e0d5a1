//go:build unix

package rootfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/test/testimage"
)

func open(t *testing.T, img testimage.Image, opts rootfs.Options) *rootfs.FS {
	t.Helper()
	files, err := rootfs.Open(img.Dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return files
}

func budgetWith(change func(*rootfs.Budget)) rootfs.Options {
	budget := rootfs.UsualBudget()
	change(&budget)
	return rootfs.Options{Budget: budget}
}

func TestALinkIsResolvedAsInTheContainer(t *testing.T) {
	tests := []struct {
		name, target string
		want         string
		wantErr      error
	}{
		{name: "a relative one", target: "../srv/file", want: "/srv/file"},
		{name: "an absolute one", target: "/srv/file", want: "/srv/file"},
		{name: "one that climbs above the root", target: "../../../../srv/file", want: "/srv/file"},
		{name: "one through another link", target: "/up/file", want: "/srv/file"},
		{name: "one to what is missing", target: "/srv/missing/file", want: "/srv/missing/file"},
		{name: "one that comes back out of a missing directory", target: "/missing/../up/file", wantErr: fs.ErrNotExist},
		{name: "one to itself", target: "link", wantErr: syscall.ELOOP},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := testimage.New(t)
			img.Write("/srv/file", "", 0o644)
			img.Link("/up", "srv")
			img.Link("/etc/link", test.target)
			if got, err := open(t, img, rootfs.Options{}).Resolve("/etc/link"); got != test.want || !errors.Is(err, test.wantErr) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestOnlyARegularFileIsRead(t *testing.T) {
	img := testimage.New(t)
	img.Write("/volume/file", "", 0o644)
	img.Write("/large", "", 0o644)
	if err := errors.Join(syscall.Mkfifo(img.Path("/pipe"), 0o644), os.Truncate(img.Path("/large"), 20<<20)); err != nil {
		t.Fatal(err)
	}
	img.Link("/link", "/volume/file")
	files := open(t, img, rootfs.Options{Mounts: []string{"/volume"}})
	for name, want := range map[string]error{
		"/pipe": rootfs.ErrNotRegular, "/pipe/file": syscall.ENOTDIR, "/": rootfs.ErrNotRegular, "/large": rootfs.ErrTooLarge,
		"/volume/file": rootfs.ErrMounted, "/link": rootfs.ErrMounted,
	} {
		if _, err := files.Read(name); !errors.Is(err, want) {
			t.Errorf("%s: err = %v, want %v", name, err, want)
		}
	}
	if _, err := files.List("/pipe"); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("listing a pipe gives %v", err)
	}
}

func TestEachLimitOfTheBudget(t *testing.T) {
	readThrice := func(files *rootfs.FS) error {
		_, first := files.Read("/a/b/c/file")
		_, second := files.Read("/a/b/c/file")
		_, third := files.Read("/a/b/c/file")
		return errors.Join(first, second, third)
	}
	tests := []struct {
		name  string
		limit func(*rootfs.Budget)
		do    func(*rootfs.FS) error
	}{
		{name: "the bytes of all reads together", limit: func(b *rootfs.Budget) { b.BytesRead = 25 }, do: readThrice},
		{name: "the steps along paths", limit: func(b *rootfs.Budget) { b.Lookups = 30 }, do: readThrice},
		{name: "the depth", limit: func(b *rootfs.Budget) { b.Depth = 2 }, do: readThrice},
		{
			name: "the certificates of all stores together", limit: func(b *rootfs.Budget) { b.Certificates = 3 },
			do: func(files *rootfs.FS) error {
				return errors.Join(files.SpendCertificates(2), files.SpendCertificates(2))
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := testimage.New(t)
			img.Write("/a/b/c/file", "ten bytes.", 0o644)
			if err := test.do(open(t, img, rootfs.Options{})); err != nil {
				t.Errorf("within the usual budget, err = %v", err)
			}
			files := open(t, img, budgetWith(test.limit))
			if err := test.do(files); !errors.Is(err, rootfs.ErrOverBudget) || files.TakeRefusal() == nil {
				t.Errorf("err = %v", err)
			}
		})
	}
}

// walkAll returns every path that a walk sees, if it goes into the directories that enters allows.
func walkAll(t *testing.T, files *rootfs.FS, enters func(name string) bool) (seen []string, unseen rootfs.Unseen) {
	var mu sync.Mutex
	unseen = files.Walk(t.Context(), "/", func(dir *rootfs.Directory) (subdirectories []string) {
		mu.Lock()
		defer mu.Unlock()
		for entry := range dir.Entries() {
			seen = append(seen, strings.TrimSuffix(dir.Path, "/")+"/"+entry.Name())
			if enters(entry.Name()) {
				subdirectories = append(subdirectories, entry.Name())
			}
		}
		return subdirectories
	})
	return seen, unseen
}

func everything(string) bool { return true }

func TestAWalkSeesEveryEntryOfALargeDirectory(t *testing.T) {
	const count = 1300
	img := testimage.New(t)
	for i := range count {
		img.Link(fmt.Sprint("/", i), "/")
	}
	if seen, unseen := walkAll(t, open(t, img, rootfs.Options{}), everything); len(seen) != count || unseen.CutOff != nil {
		t.Errorf("it has seen %d entries, and ended with %v", len(seen), unseen.CutOff)
	}
}

func TestAWalkStaysOnOneFileSystem(t *testing.T) {
	// This only lists the names in the machine's "/". Its /dev is another file system wherever tests run.
	files := open(t, testimage.Image{TB: t, Dir: "/"}, rootfs.Options{})
	seen, _ := walkAll(t, files, func(name string) bool { return name == "dev" })
	if !slices.Contains(seen, "/dev") || slices.Contains(seen, "/dev/null") {
		t.Errorf("it has seen %q", seen)
	}
}

func TestAMountIsEnteredOnlyIfItIsAskedFor(t *testing.T) {
	machine := testimage.Image{TB: t, Dir: "/"}
	if _, _, err := open(t, machine, rootfs.Options{AvoidsMounts: true}).Stat("/dev/null"); !errors.Is(err, rootfs.ErrOtherMount) {
		t.Errorf("err = %v", err)
	}
	if _, _, err := open(t, machine, rootfs.Options{AvoidsMounts: true, AskedFor: []string{"/dev/shm"}}).Stat("/dev/null"); err != nil {
		t.Error(err)
	}
}

func TestAWalkThatIsCutOffSaysWhy(t *testing.T) {
	img := testimage.New(t)
	img.Write("/a/b/c/d/file", "", 0o644)
	for want, limit := range map[string]func(*rootfs.Budget){
		"after 2 entries":              func(b *rootfs.Budget) { b.Entries = 2 },
		"more than 2 directories deep": func(b *rootfs.Budget) { b.Depth = 2 },
	} {
		if _, unseen := walkAll(t, open(t, img, budgetWith(limit)), everything); !strings.Contains(fmt.Sprint(unseen.CutOff), want) {
			t.Errorf("it ended with %v, want %q", unseen.CutOff, want)
		}
	}
}

func TestWhichDateAReplacedFileHas(t *testing.T) {
	future, past := time.Now().AddDate(10, 0, 0).Truncate(time.Second), time.Now().AddDate(-1, 0, 0)
	tests := []struct {
		name, content string
		old, want     time.Time
	}{
		{name: "a seal stays", content: "longer text", old: future, want: future},
		{name: "a seal of whole seconds stays at the same size", content: "new", old: future, want: future},
		{name: "a finer seal moves by its last digit at the same size", content: "new", old: future.Add(5), want: future.Add(6)},
		{name: "any other date moves on", content: "longer text", old: past},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := testimage.New(t)
			img.Write("/file", "old", 0o640)
			if err := errors.Join(os.Chtimes(img.Path("/file"), test.old, test.old), open(t, img, rootfs.Options{}).Write("/file", []byte(test.content))); err != nil {
				t.Fatal(err)
			}
			info, _ := os.Stat(img.Path("/file"))
			isRight := info.ModTime().Equal(test.want) || test.want.IsZero() && info.ModTime().After(past.Add(time.Hour))
			if !isRight || info.Mode() != 0o640 {
				t.Errorf("it has the date %v and the mode %v", info.ModTime(), info.Mode())
			}
		})
	}
}

func TestTheDirectoriesThatWereMadeGoAgain(t *testing.T) {
	img := testimage.New(t)
	files := open(t, img, rootfs.Options{})
	if err := errors.Join(files.Write("/a/b/c/ours", nil), files.Remove("/a/b/c/ours")); err != nil {
		t.Fatal(err)
	}
	img.Write("/a/theirs", "", 0o644)
	if err := files.UnmakeDirs([]string{"/a/b/c"}); err != nil {
		t.Fatal(err)
	}
	if names, _ := files.List("/a"); !slices.Equal(names, []string{"theirs"}) {
		t.Errorf("/a has %q", names)
	}
}

func TestOnlyTheCopiesOfAnOverlayAreWritten(t *testing.T) {
	img, overlay := testimage.New(t), testimage.New(t)
	img.Write("/copied/file", "the image's", 0o644)
	img.Write("/other/file", "the image's", 0o644)
	overlay.Write("/copied/file", "the copy's", 0o644)
	view, err := open(t, img, rootfs.Options{}).WithCopies(open(t, overlay, rootfs.Options{}), []rootfs.Copy{{Path: "/copied"}})
	if err != nil {
		t.Fatal(err)
	}
	defer view.Close()
	if text, _ := view.Read("/copied/file"); string(text) != "the copy's" {
		t.Errorf("it reads %q", text)
	}
	if err := view.Write("/other/file", nil); !errors.Is(err, rootfs.ErrNotCopied) {
		t.Errorf("err = %v", err)
	}
	if err := view.Write("/copied/file", []byte("new")); err != nil || overlay.Read("/copied/file") != "new" || img.Read("/copied/file") == "new" {
		t.Errorf("the wrong file was written, or err = %v", err)
	}
}

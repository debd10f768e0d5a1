package finder_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

func finderFor(t *testing.T, img testimage.Image, container finder.Container, budget rootfs.Budget) *finder.Finder {
	t.Helper()
	files, err := rootfs.Open(img.Dir, rootfs.Options{Budget: budget})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return finder.New(files, container, finder.Options{})
}

func storeAt(found finder.Findings, path string) (finder.Store, bool) {
	i := slices.IndexFunc(found.Stores, func(s finder.Store) bool { return s.Path == path })
	if i < 0 {
		return finder.Store{}, false
	}
	return found.Stores[i], true
}

func TestWhatAClientHasBeenToldOfIsFollowed(t *testing.T) {
	const chosen, property = "/srv/roots", "-Djavax.net.ssl.trustStore=/srv/roots"
	public := testimage.PublicRoots()
	tests := []struct {
		name, file, text string
		container        finder.Container
		isKeystore       bool
	}{
		{name: "git's system file", file: "/etc/gitconfig", text: "[http]\n\tsslCAInfo = /srv/roots\n"},
		{name: "git's file of root's", file: "/root/.gitconfig", text: "[http \"https://a\"]\nsslcainfo=\"/srv/roots\"\n"},
		{name: "a file that git includes", file: "/etc/gitconfig", text: "[include]\npath = more\n"},
		{name: "another user's pip", file: "/home/app/.config/pip/pip.conf", text: "[global]\ncert = /srv/roots\n", container: finder.Container{UID: 1000}},
		{name: "npm in the working directory", file: "/srv/.npmrc", text: "cafile=./roots\n", container: finder.Container{WorkingDir: "/srv"}},
		{name: "conda", file: "/etc/conda/condarc.d/a.yaml", text: "ssl_verify: /srv/roots # ours\n"},
		{name: "curl", file: "/srv/.curlrc", text: "--cacert ~/roots\n", container: finder.Container{Environ: []string{"HOME=/srv"}}},
		{name: "pip in the command", container: finder.Container{Command: []string{"sh", "-c", "pip3 install --cert=/srv/roots x"}}},
		{name: "Java in any variable", container: finder.Container{Environ: []string{"MAVEN_OPTS=-Xmx1g " + property}}, isKeystore: true},
		{name: "Java in the command", container: finder.Container{Command: []string{"java", property}}, isKeystore: true},
		{name: "Java in a file of options", file: "/options", text: property, container: finder.Container{Command: []string{"java", "@options"}}, isKeystore: true},
	}
	for _, test := range tests {
		for kind, roots := range map[string][]*testca.Cert{"a general set": public, "a pin": public[:1]} {
			t.Run(test.name+" names "+kind, func(t *testing.T) {
				img := testimage.New(t)
				img.Write("/etc/passwd", "root:x:0:0::/root:\napp:x:1000:1000::/home/app:\n", 0o644)
				img.Write("/etc/more", "[http]\nsslCAInfo = /srv/roots\n", 0o644)
				img.Write(cmp.Or(test.file, "/unused"), test.text, 0o644)
				img.Write(chosen, testca.PEM(roots...), 0o644)
				if test.isKeystore {
					img.Write(chosen, testimage.Cacerts(roots...), 0o644)
				}

				found := finderFor(t, img, test.container, rootfs.Budget{}).Find(t.Context())
				store, isStore := storeAt(found, chosen)
				if isStore != (len(roots) > 1) || isStore && !store.InUse {
					t.Errorf("it is a store: %v, and in use: %v", isStore, store.InUse)
				}
				if len(found.Choices) != 1 || found.Choices[0].Path != chosen {
					t.Errorf("the choices are %+v", found.Choices)
				}
			})
		}
	}
}

func TestWhatTheWalkFinds(t *testing.T) {
	const collection, shell = "/opt/rh/python/root", "/ms-playwright/chromium_headless_shell-1/chrome-linux/headless_shell"
	const inCollection = collection + "/usr/lib/botocore/cacert.pem"
	tests := []struct {
		name, path string
		wantStore  string
		want       bool
	}{
		{name: "a nested root is another image", wantStore: inCollection},
		{name: "unless PATH leads into it", path: collection + "/usr/bin", wantStore: inCollection, want: true},
		{name: "Debian's Firefox reads the policy beside it", wantStore: "/usr/share/firefox-esr/distribution", want: true},
		{name: "and gets none in /etc, which would hide that", wantStore: "/etc/firefox/policies"},
		{name: "a headless shell", wantStore: shell, want: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := testimage.New(t)
			img.Mkdir(collection + "/etc")
			img.Write(inCollection, testca.PEM(testimage.PublicRoots()...), 0o644)
			img.Write(shell, "", 0o755)
			img.Write("/usr/lib/firefox-esr/firefox-esr", "", 0o755)
			img.Mkdir("/usr/share/firefox-esr/distribution")
			img.Link("/usr/lib/firefox-esr/distribution", "../../share/firefox-esr/distribution")

			found := finderFor(t, img, finder.Container{Environ: []string{"PATH=" + test.path}}, rootfs.Budget{}).Find(t.Context())
			store, isStore := storeAt(found, test.wantStore)
			if isStore != test.want || store.InUse || (store.Err != nil) != (test.wantStore == shell) {
				t.Errorf("it is a store: %v, in use: %v, with the error %v", isStore, store.InUse, store.Err)
			}
		})
	}
}

func TestAStorePastTheBudgetIsReportedWithTheReason(t *testing.T) {
	bundle, keystore := testca.PEM(testimage.PublicRoots()...), testca.PKCS12(pkcs12.Modern2023, "changeit", testca.Root("Root"))
	tests := []struct {
		name, file, content string
		limit               func(*rootfs.Budget)
	}{
		{name: "bytes", file: "/cacert.pem", content: bundle, limit: func(b *rootfs.Budget) { b.BytesRead = int64(len(bundle) * 2) }},
		{name: "certificates", file: "/cacert.pem", content: bundle, limit: func(b *rootfs.Budget) { b.Certificates = 120 }},
		{name: "key derivation", file: "/lib/security/cacerts", content: keystore, limit: func(b *rootfs.Budget) { b.KeyRounds = 20_000 }},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, budget := testimage.New(t), rootfs.UsualBudget()
			for _, dir := range []string{"/a", "/b", "/c", "/d"} {
				img.Write(dir+test.file, test.content, 0o644)
			}
			test.limit(&budget)
			found := finderFor(t, img, finder.Container{}, budget).Find(t.Context())
			first, _ := storeAt(found, "/a"+test.file)
			last, _ := storeAt(found, "/d"+test.file)
			if first.Err != nil || !errors.Is(last.Err, rootfs.ErrOverBudget) || last.OnlyLoses {
				t.Errorf("the first has the error %v, and the last %v", first.Err, last.Err)
			}
		})
	}
}

func TestACopyIsFoundWhereverItStandsInAFile(t *testing.T) {
	const chunk = 128 << 10
	img, corp := testimage.New(t), testca.Root("Corp")
	offsets := []int{0, chunk - 70, chunk - 30, chunk - 5, chunk - 1, chunk, 2*chunk - 66, 2*chunk - 5}
	for _, offset := range offsets {
		img.Write(fmt.Sprint("/der/", offset), strings.Repeat("\x00", offset)+string(corp.DER), 0o644)
		img.Write(fmt.Sprint("/pem/", offset), strings.Repeat("\n", offset)+corp.PEM(), 0o644)
	}
	img.Write("/other", "MIT License", 0o644)
	if copies := finderFor(t, img, finder.Container{}, rootfs.Budget{}).FindCopies(t.Context()); len(copies.Files) != 2*len(offsets) {
		t.Errorf("it has found %q", slices.Sorted(maps.Keys(copies.Files)))
	}
}

func TestALaterCallLeavesEarlierFindingsAsTheyAre(t *testing.T) {
	img := testimage.New(t)
	img.Alpine(testca.Root("Root"))
	f := finderFor(t, img, finder.Container{}, rootfs.Budget{})
	found := f.Find(t.Context())
	img.Write(found.Main.Path, "", 0o644)
	if again := f.Reread(found); len(again.Main.Entries) != 0 || len(found.Main.Entries) != 1 || len(found.Stores[0].Entries) != 1 {
		t.Errorf("it had %d certificates, and has %d", len(found.Main.Entries), len(again.Main.Entries))
	}
}

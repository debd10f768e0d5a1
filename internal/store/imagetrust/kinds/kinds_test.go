package kinds_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// memory is a file system. A content that starts with linkTo is a link in the same directory.
type memory map[string]string

const linkTo = "-> "

func (m memory) Resolve(name string) (string, error) {
	for m.IsLink(name) {
		name = path.Join(path.Dir(name), strings.TrimPrefix(m[name], linkTo))
	}
	return name, nil
}

func (m memory) IsLink(name string) bool { return strings.HasPrefix(m[name], linkTo) }
func (memory) KeyRounds() *int           { return new(int) }

func (m memory) Read(name string) ([]byte, error) {
	name, _ = m.Resolve(name)
	if content, exists := m[name]; exists {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

func (m memory) List(dir string) (names []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

// edited returns the files once a store has gained some CAs, and lost the copies that are unwanted.
func (m memory) edited(format kinds.Format, store string, wanted []*testca.Cert, isUnwanted func(kinds.Certificate) bool) (memory, error) {
	content, err := format.Read(m, store)
	if err != nil {
		return m, err
	}
	edit := kinds.Edit{Unwanted: map[kinds.Copy]bool{}}
	for _, ca := range wanted {
		edit.Wanted = append(edit.Wanted, kinds.CAsOf([][]byte{ca.DER}, truststore.ImageMark)...)
	}
	for _, c := range content.Certificates {
		if edit.Has = append(edit.Has, c.Entry); isUnwanted(c) {
			edit.Unwanted[c.Copy] = true
		}
	}
	writes, err := format.Edit(m, store, edit)
	after := maps.Clone(m)
	for _, w := range writes {
		switch w.Action {
		case kinds.PutFile:
			after[w.Path] = string(w.Data)
		case kinds.PutLink:
			after[w.Path] = linkTo + w.Other
		case kinds.Rename:
			after[w.Path] = after[w.Other]
			delete(after, w.Other)
		case kinds.Remove:
			delete(after, w.Path)
		}
	}
	return after, err
}

func nothing(kinds.Certificate) bool  { return false }
func marked(c kinds.Certificate) bool { return c.IsMarked() }

func copiesOf(ca *testca.Cert) func(kinds.Certificate) bool {
	return func(c kinds.Certificate) bool { return slices.Equal(c.DER, ca.DER) }
}

func hashOf(ca *testca.Cert) string {
	hash, _ := truststore.SubjectHash(ca.DER)
	return hash
}

func TestEachKindGainsACAAndGivesBackItsBytes(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	tests := []struct {
		name, store string
		format      kinds.Format
		files       memory
	}{
		{name: "a bundle", format: kinds.PEMBundle{}, store: "/f", files: memory{"/f": "# Root\n" + root.PEM()}},
		{name: "a bundle whose last line has no end", format: kinds.PEMBundle{}, store: "/f", files: memory{"/f": strings.TrimSpace(root.PEM())}},
		{name: "a main bundle that is missing", format: kinds.MainBundle{}, store: "/f", files: memory{}},
		{name: "hash names", format: kinds.HashNames{}, store: "/d", files: memory{"/d/" + hashOf(corp) + ".0": testca.Root("Corp").PEM()}},
		{name: "anchors", format: kinds.AnchorsDirectory{Suffix: ".crt"}, store: "/d", files: memory{"/d/own.crt": root.PEM()}},
		{name: "a keystore", format: kinds.Keystore{}, store: "/f", files: memory{"/f": testimage.Cacerts(root)}},
		{
			name: "Chromium's policies", format: kinds.ChromiumPolicies{}, store: "/d",
			files: memory{"/d/z.json": `{"CACertificates": ["` + base64.StdEncoding.EncodeToString(root.DER) + `",]} // ours`},
		},
		{name: "no policy of Firefox's", format: kinds.FirefoxPolicies{}, store: "/d", files: memory{}},
		{name: "a policy of Firefox's", format: kinds.FirefoxPolicies{}, store: "/d", files: memory{"/d/policies.json": `{ "policies": {"A": 1} }`}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			added, err := test.files.edited(test.format, test.store, []*testca.Cert{corp}, nothing)
			content, _ := test.format.Read(added, test.store)
			if err != nil || !slices.ContainsFunc(content.Certificates, copiesOf(corp)) {
				t.Fatalf("it lacks the CA, or err = %v", err)
			}
			if again, _ := added.edited(test.format, test.store, []*testca.Cert{corp}, nothing); !maps.Equal(again, added) {
				t.Error("a second edit changes it")
			}
			undone, err := added.edited(test.format, test.store, nil, copiesOf(corp))
			if diff := cmp.Diff(test.files, undone); err != nil || diff != "" {
				t.Errorf("err = %v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestWhatADirectoryLoses(t *testing.T) {
	root, corp, twin := testca.Root("Root"), testca.Root("Corp"), testca.Root("Corp")
	ours, withMark := truststore.ImageMark.NameOf(corp.DER)+".pem", truststore.ImageMark.Comment()+corp.PEM()
	first, second := "/d/"+hashOf(corp)+".0", "/d/"+hashOf(corp)+".1"
	const parameters = "-----BEGIN DH PARAMETERS-----\nAAAA\n-----END DH PARAMETERS-----\n"
	tests := []struct {
		name        string
		format      kinds.Format
		isUnwanted  func(kinds.Certificate) bool
		files, want memory
	}{
		{
			name: "no gap is left among the hash names", format: kinds.HashNames{}, isUnwanted: marked,
			files: memory{"/d/" + ours: withMark, first: linkTo + ours, second: twin.PEM()}, want: memory{first: twin.PEM()},
		},
		{
			name: "a hash name is turned to someone else's copy", format: kinds.HashNames{}, isUnwanted: marked,
			files: memory{"/d/" + ours: withMark, first: linkTo + ours, "/d/own.pem": corp.PEM()},
			want:  memory{first: linkTo + "own.pem", "/d/own.pem": corp.PEM()},
		},
		{
			name: "a hash name that leads to the bundle for our CA's sake", format: kinds.HashNames{}, isUnwanted: marked,
			files: memory{"/d/ca-certificates.crt": root.PEM() + withMark, first: linkTo + "ca-certificates.crt"},
			want:  memory{"/d/ca-certificates.crt": root.PEM() + withMark},
		},
		{name: "a hash name whose file someone has deleted", format: kinds.HashNames{}, isUnwanted: marked, files: memory{first: linkTo + ours}, want: memory{}},
		{
			name: "a key stays", format: kinds.HashNames{}, isUnwanted: copiesOf(corp),
			files: memory{"/d/server.pem": corp.KeyPEM() + corp.PEM(), first: linkTo + "server.pem"}, want: memory{"/d/server.pem": corp.KeyPEM()},
		},
		{
			name: "a key in an anchor stays", format: kinds.AnchorsDirectory{}, isUnwanted: copiesOf(corp),
			files: memory{"/d/own.crt": corp.PEM() + corp.KeyPEM()}, want: memory{"/d/own.crt": corp.KeyPEM()},
		},
		{
			name: "any other block stays", format: kinds.HashNames{}, isUnwanted: copiesOf(corp),
			files: memory{"/d/server.pem": corp.PEM() + parameters}, want: memory{"/d/server.pem": parameters},
		},
		{name: "an anchor in DER", format: kinds.AnchorsDirectory{}, isUnwanted: copiesOf(corp), files: memory{"/d/own.der": string(corp.DER)}, want: memory{}},
		{name: "a copy of our anchor", format: kinds.AnchorsDirectory{}, isUnwanted: marked, files: memory{"/d/copy.crt": withMark}, want: memory{}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, err := test.files.edited(test.format, "/d", nil, test.isUnwanted)
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Errorf("err = %v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestAStoreThatWouldCostWithoutBoundIsRefused(t *testing.T) {
	const tinyBlock = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	manyLinks, manyPolicies := memory{"/d/file": strings.Repeat(tinyBlock, 1000)}, memory{}
	for i := range 30 {
		manyLinks[fmt.Sprint("/d/", i)] = linkTo + "file"
		manyPolicies[fmt.Sprint("/d/", i)] = `{"CACertificates": [` + strings.Repeat(`"",`, 1000) + `]}`
	}
	tests := []struct {
		name, store string
		format      kinds.Format
		files       memory
	}{
		{name: "very many blocks", format: kinds.PEMBundle{}, store: "/f", files: memory{"/f": strings.Repeat(tinyBlock, 30_000)}},
		{name: "many hash names for one large file", format: kinds.HashNames{}, store: "/d", files: manyLinks},
		{name: "many anchors for one large file", format: kinds.AnchorsDirectory{}, store: "/d", files: manyLinks},
		{name: "a deep policy", format: kinds.ChromiumPolicies{}, store: "/d", files: memory{"/d/p": `{"CACertificates":` + strings.Repeat("[", 20_000)}},
		{name: "many policies that each stay under the limit", format: kinds.ChromiumPolicies{}, store: "/d", files: manyPolicies},
		{name: "a deep policy of Firefox's", format: kinds.FirefoxPolicies{}, store: "/d", files: memory{"/d/policies.json": strings.Repeat("[", 20_000)}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if _, err := test.format.Read(test.files, test.store); !errors.Is(err, rootfs.ErrOverBudget) || !kinds.HidesContent(err) {
				t.Errorf("err = %v", err)
			}
		})
	}
}

func TestACertificateShowsInAFileOfAnyFormat(t *testing.T) {
	corp := testca.Root("Corp")
	oneLine := base64.StdEncoding.EncodeToString(corp.DER)
	tests := []struct {
		name, content string
		want          bool
	}{
		{name: "PEM", content: corp.PEM(), want: true},
		{name: "PEM from Windows", content: strings.ReplaceAll(corp.PEM(), "\n", "\r\n"), want: true},
		{name: "PEM that is indented", content: "ca: |\n  " + strings.ReplaceAll(corp.PEM(), "\n", "\n  "), want: true},
		{name: "PEM in JSON with escaped slashes", content: strings.ReplaceAll(strconv.Quote(corp.PEM()), "/", `\/`), want: true},
		{name: "one line of base64", content: "MIX=" + oneLine + ";", want: true},
		{name: "DER among other data", content: "\x30\x82\x00" + string(corp.DER) + "\x82", want: true},
		{name: "a keystore", content: testimage.Cacerts(corp), want: true},
		{name: "base64 that is cut off", content: oneLine[:200]},
		{name: "words", content: "MIT License, MIME"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := slices.ContainsFunc(kinds.CertificatesInAnyFormat([]byte(test.content)), copiesOf(corp))
			if got != test.want || test.want && !kinds.MayHoldCertificate([]byte(test.content)) {
				t.Errorf("it shows: %v", got)
			}
		})
	}
}

// fuzzPolicy requires that a policy which can gain a CA then has it, and gives back its bytes.
func fuzzPolicy(f *testing.F, format kinds.Format, file string, seeds ...string) {
	corp := testca.Root("Corp")
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.HasPrefix(text, linkTo) {
			return
		}
		added, err := memory{file: text}.edited(format, "/d", []*testca.Cert{corp}, nothing)
		if err != nil {
			return
		}
		if content, err := format.Read(added, "/d"); err != nil || !slices.ContainsFunc(content.Certificates, copiesOf(corp)) {
			t.Fatalf("it lacks the CA, or err = %v: %q", err, added[file])
		}
		const madeByUs = "{}\t\n"
		if undone, err := added.edited(format, "/d", nil, copiesOf(corp)); text != madeByUs && (err != nil || !maps.Equal(undone, memory{file: text})) {
			t.Errorf("an undo gives %q, %v", undone, err)
		}
	})
}

func FuzzChromiumPolicy(f *testing.F) {
	fuzzPolicy(f, kinds.ChromiumPolicies{}, "/d/zz.json", `{}`, `{"CACertificates": ["AAAA", "!",], /* a */}`, "\ufeff{\"CACertificates\": null}")
}

func FuzzFirefoxPolicy(f *testing.F) {
	fuzzPolicy(f, kinds.FirefoxPolicies{}, "/d/policies.json",
		`{}`, `{"policies": {"Certificates": {"Install": ["/a"]}}}`, "{\t\"policies\":\t{}}", `{"policies": null}`, `{"Policies": {"certificates": {}}}`)
}

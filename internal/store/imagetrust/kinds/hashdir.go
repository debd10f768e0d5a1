package kinds

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A HashNames directory has a name HASH.N for each certificate. OpenSSL counts N from 0, and
// stops at the first gap. Go and rustls trust every file in the directory, whatever its name.
//
// Our hash names are links to a .pem file beside them, as the distributions' own are.
// Fedora's tool fails on a hash name that is no link, and Photon's reads the .pem files.
type HashNames struct{}

// Read implements [Format].
func (HashNames) Read(files Files, dir string) (content Content, err error) {
	names, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Content{}, err
	}
	byTarget := map[string][]Certificate{}
	lookedAt := 0
	for _, name := range names {
		file := path.Join(dir, name)
		target, err := files.Resolve(file)
		isBundle := isDistributionsBundle(target)
		if err != nil || isBundle && !truststore.IsHashName(name) {
			continue // A link that leads nowhere holds nothing, and a bundle is a store by itself.
		}
		if _, isRead := byTarget[target]; !isRead {
			text, _ := files.Read(target) // What cannot be read is not trusted either.
			if byTarget[target], err = CertificatesInText(text, target); err != nil {
				return Content{}, err
			}
		}
		certificates, maker := byTarget[target], SomeoneElse
		if lookedAt += len(certificates); lookedAt > maxCertificates {
			return Content{}, errTooMany
		}
		if isBundle {
			// Such a link is there for the sake of the certificates that have its hash.
			certificates = slices.DeleteFunc(slices.Clone(certificates), func(c Certificate) bool { return !isHashNameOf(file, c.DER) })
		}
		if isBundle || distro.IsExtracted(target) {
			maker = TheStore
		}
		content.Certificates = append(content.Certificates, inFile(certificates, file, func(Certificate) Maker { return maker })...)
	}
	return content, nil
}

func isDistributionsBundle(file string) bool {
	hasName := func(bundle string) bool { return path.Base(bundle) == path.Base(file) && path.Base(file) != "cert.pem" }
	return slices.ContainsFunc(distro.Bundles(), hasName) || slices.ContainsFunc(distro.TrustedBundles(), hasName)
}

func isHashNameOf(file string, der []byte) bool {
	hash, _ := splitHashName(file)
	ofCertificate, err := truststore.SubjectHash(der)
	return err == nil && hash == ofCertificate
}

// Edit implements [Format]. It adds the new CAs first, so that no moment has neither the old
// nor the new.
func (HashNames) Edit(files Files, dir string, edit Edit) ([]Write, error) {
	listed, _ := files.List(dir) // Reading the store has reported what is wrong.
	d := hashDirEdit{files: files, edit: edit, names: newHashNumbers(dir, listed), kept: map[Sum][]Entry{}}
	for _, entry := range edit.Has {
		if !edit.Unwanted[entry.Copy] {
			d.kept[entry.Sum] = append(d.kept[entry.Sum], entry)
		}
	}
	for _, ca := range edit.Wanted {
		if err := d.add(ca); err != nil {
			return d.writes, err
		}
	}
	err := d.takeOutUnwanted()
	return d.writes, err
}

// A hashDirEdit gathers the writes of one edit.
type hashDirEdit struct {
	files Files
	edit  Edit
	names hashNumbers
	// kept has the copies of each certificate that stay.
	kept   map[Sum][]Entry
	writes []Write
}

func (d *hashDirEdit) link(name, target string) {
	d.names.taken[name] = true
	d.writes = append(d.writes, Write{Action: PutLink, Path: name, Other: path.Base(target)})
}

// add gives a CA a hash name, unless OpenSSL finds the CA already.
func (d *hashDirEdit) add(ca CA) error {
	hash, err := truststore.SubjectHash(ca.DER)
	if err != nil {
		return err
	}
	present := d.kept[ca.Sum]
	name := d.names.nextFree(hash)
	if i := slices.IndexFunc(present, func(e Entry) bool { return d.names.isFound(e.File, hash) }); i >= 0 {
		name = present[i].File
		if isOurPlainFile := present[i].Mark == ca.Mark && !d.files.IsLink(name); !isOurPlainFile {
			return nil
		}
	}
	file := path.Join(d.names.dir, ca.name()+".pem")
	if !slices.ContainsFunc(present, func(e Entry) bool { return e.File == file }) {
		d.writes = append(d.writes, putFile(file, ca.appendPEM(nil, "")))
	}
	d.link(name, file)
	return nil
}

// takeOutUnwanted also finds the names that the distribution's tool has given our CAs.
func (d *hashDirEdit) takeOutUnwanted() error {
	loseAll, loseSome := d.edit.filesToChange()
	canGo := func(file string) bool {
		isOnlyALink := truststore.IsHashName(path.Base(file)) && d.files.IsLink(file)
		return isOnlyALink || holdsOnlyCertificates(d.files, file)
	}
	toGo, holdMore := splitBy(loseAll, canGo)
	toGo = append(toGo, d.danglingLinksOfOurs()...)
	// The hash names go first, since they are links to the other files. The highest number of
	// a hash goes first, so that a name which is moved is one that stays.
	rank := func(file string) int {
		if _, number := splitHashName(file); truststore.IsHashName(path.Base(file)) {
			return -1 - number
		}
		return 0
	}
	slices.SortStableFunc(toGo, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })

	// A bundle that a link leads to is another store, with an edit of its own.
	edits, err := d.edit.editEachInPlace(d.files, slices.Concat(holdMore, slices.DeleteFunc(loseSome, d.files.IsLink)))
	d.writes = append(d.writes, edits...)
	sumIn := map[string]Sum{}
	for _, entry := range d.edit.Has {
		sumIn[entry.File] = entry.Sum
	}
	for _, file := range toGo {
		d.remove(file, sumIn[file])
	}
	return err
}

// danglingLinksOfOurs returns the links to a file of ours that someone has deleted.
func (d *hashDirEdit) danglingLinksOfOurs() (links []string) {
	isAccountedFor := map[string]bool{}
	for _, entry := range d.edit.Has {
		isAccountedFor[entry.File] = true
	}
	for _, w := range d.writes {
		isAccountedFor[w.Path] = true
	}
	for _, file := range slices.Sorted(maps.Keys(d.names.taken)) {
		if isAccountedFor[file] {
			continue
		}
		target, err := d.files.Resolve(file)
		if err != nil || isAccountedFor[target] || !strings.HasPrefix(path.Base(target), truststore.MarkPrefix) {
			continue
		}
		if _, err := d.files.Read(target); errors.Is(err, fs.ErrNotExist) {
			links = append(links, file)
		}
	}
	return links
}

// remove leaves no gap among the hash names: the last of the same hash takes the file's place.
// A hash name that OpenSSL still needs for someone else's copy is turned to that copy.
func (d *hashDirEdit) remove(file string, sum Sum) {
	hash, _ := splitHashName(file)
	if !d.names.isFound(file, hash) {
		d.writes = append(d.writes, remove(file))
		return
	}
	others := d.kept[sum]
	if len(others) > 0 && !slices.ContainsFunc(others, func(e Entry) bool { return d.names.isFound(e.File, hash) }) {
		d.link(file, others[0].File)
		d.kept[sum] = append(others, Entry{Copy: Copy{Sum: sum, File: file}})
		return
	}
	if last := d.names.releaseLast(hash); last == file {
		d.writes = append(d.writes, remove(file))
	} else {
		d.writes = append(d.writes, Write{Action: Rename, Path: file, Other: last})
	}
}

package imagetrust

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A hashDirectory has a name HASH.N for each certificate. OpenSSL counts N from 0, and
// stops at the first gap. Go and rustls trust every file in it, whatever its name.
//
// Our hash names are links to a .pem file beside them, as the distributions' own are.
// Fedora's tool fails on a hash name that is no link, and Photon's reads the .pem files.
type hashDirectory struct{}

func (hashDirectory) read(t *tree, p *place) (entries []entry, err error) {
	if t.isMounted(p.path) {
		return nil, errMounted
	}
	names, err := t.list(p.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byTarget := map[string][]entry{}
	for _, name := range names {
		file := path.Join(p.path, name)
		target, err := t.resolve(file)
		if err != nil || isDistributionsBundle(target) {
			continue // A link that leads nowhere holds nothing, and a bundle is a store by itself.
		}
		if _, isRead := byTarget[target]; !isRead {
			text, _ := t.read(target) // What cannot be read is not trusted either.
			byTarget[target] = entriesIn(text)
		}
		for _, e := range byTarget[target] {
			hasOurName := strings.HasPrefix(path.Base(target), nameOf(e.der)+".")
			e.file, e.isLoose = file, !hasOurName && !distro.IsExtracted(target)
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func isDistributionsBundle(file string) bool {
	hasName := func(bundle string) bool { return path.Base(bundle) == path.Base(file) && path.Base(file) != "cert.pem" }
	return slices.ContainsFunc(distro.Bundles(), hasName) || slices.ContainsFunc(distro.TrustedBundles(), hasName)
}

// hashNames are the names that a hash directory has.
type hashNames struct {
	dir   string
	taken map[string]bool
	// counts has, for each hash, the number of its names before the first gap.
	counts map[string]int
}

func (n hashNames) nameAt(hash string, i int) string {
	return path.Join(n.dir, hash+"."+strconv.Itoa(i))
}

func (n hashNames) count(hash string) int {
	for n.taken[n.nameAt(hash, n.counts[hash])] {
		n.counts[hash]++
	}
	return n.counts[hash]
}

func splitHashName(file string) (hash string, i int) {
	hash, number, _ := strings.Cut(path.Base(file), ".")
	i, _ = strconv.Atoi(number) // It is zero for any other name.
	return hash, i
}

// isFound reports whether OpenSSL comes to a file when it looks for a hash.
func (n hashNames) isFound(file, hash string) bool {
	ofFile, i := splitHashName(file)
	return truststore.IsHashName(path.Base(file)) && ofFile == hash && i < n.count(hash)
}

// update adds the new CAs first, so that no moment has neither the old nor the new.
func (d hashDirectory) update(t *tree, c change) error {
	listed, _ := t.list(c.path) // Reading it has reported what is wrong.
	names := hashNames{dir: c.path, taken: map[string]bool{}, counts: map[string]int{}}
	for _, name := range listed {
		names.taken[path.Join(c.path, name)] = true
	}
	bySum := map[Sum][]entry{}
	for _, e := range c.entries {
		bySum[e.sum] = append(bySum[e.sum], e)
	}
	for _, ca := range c.gains(nil) {
		if err := d.add(t, names, ca, bySum[ca.sum]); err != nil {
			return err
		}
	}
	return d.retire(t, c, names)
}

// add gives a CA a hash name, unless one of the entries that have it is one already.
func (hashDirectory) add(t *tree, names hashNames, ca entry, present []entry) error {
	hash, err := truststore.SubjectHash(ca.der)
	if err != nil {
		return err
	}
	link := names.nameAt(hash, names.count(hash))
	if i := slices.IndexFunc(present, func(e entry) bool { return names.isFound(e.file, hash) }); i >= 0 {
		link = present[i].file
		if isOurPlainFile := present[i].isMarked && !t.isLink(link); !isOurPlainFile {
			return nil
		}
	}
	file := path.Join(names.dir, nameOf(ca.der)+".pem")
	if !slices.ContainsFunc(present, func(e entry) bool { return e.file == file }) {
		if err := t.write(file, appendMarked(nil, "", ca.der)); err != nil {
			return err
		}
	}
	names.taken[link] = true
	return t.put(link, atomicfs.Link(path.Base(file)))
}

// retire also finds the names that the distribution's tool has given our CAs.
func (d hashDirectory) retire(t *tree, c change, names hashNames) error {
	toGo, toEdit := filesToChange(c)
	// The hash names go first, since they are links to the others. The highest number of
	// a hash goes first, so that a name which is moved is one that stays.
	rank := func(file string) int {
		if _, i := splitHashName(file); truststore.IsHashName(path.Base(file)) {
			return -1 - i
		}
		return 0
	}
	slices.SortStableFunc(toGo, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	for _, file := range toGo {
		if err := d.remove(t, names, file); err != nil {
			return err
		}
	}
	// What a link leads to is another place's to edit.
	return editFiles(t, c, slices.DeleteFunc(toEdit, t.isLink))
}

// remove leaves no gap among the hash names: the last of the same hash takes the file's place.
func (hashDirectory) remove(t *tree, names hashNames, file string) error {
	hash, _ := splitHashName(file)
	if !names.isFound(file, hash) {
		return t.remove(file)
	}
	last := names.nameAt(hash, names.count(hash)-1)
	names.counts[hash]--
	delete(names.taken, last)
	if last == file {
		return t.remove(file)
	}
	return t.rename(last, file)
}

// filesToChange returns the files of a directory that lose all their certificates, and
// those that lose some.
func filesToChange(c change) (toGo, toEdit []string) {
	loses, keeps := map[string]bool{}, map[string]bool{}
	for _, e := range c.entries {
		if c.drops(e) {
			loses[e.file] = true
		} else {
			keeps[e.file] = true
		}
	}
	for _, file := range slices.Sorted(maps.Keys(loses)) {
		if keeps[file] {
			toEdit = append(toEdit, file)
		} else {
			toGo = append(toGo, file)
		}
	}
	return toGo, toEdit
}

// editFiles takes out of each file the certificates that are to go.
func editFiles(t *tree, c change, files []string) error {
	for _, file := range files {
		text, err := t.read(file)
		if err != nil {
			return err
		}
		drops := func(e entry) bool { return c.img.distrusted[e.sum] || e.isMarked && c.drops(e) }
		if err := t.write(file, editBundle(text, nil, drops)); err != nil {
			return err
		}
	}
	return nil
}

package imagetrust

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A hashDirectory has a file or a link HASH.N for each certificate. OpenSSL counts N
// from 0, and stops at the first gap.
type hashDirectory struct{}

// namesFor returns the paths that have a hash, up to the first gap, and that of the gap.
func (hashDirectory) namesFor(t *tree, dir, hash string) (taken []string, free string) {
	for n := 0; ; n++ {
		name := path.Join(dir, hash+"."+strconv.Itoa(n))
		if _, err := t.lstat(name); err != nil {
			return taken, name
		}
		taken = append(taken, name)
	}
}

// find returns the block of a certificate, or else the next free name for it.
func (d hashDirectory) find(t *tree, dir string, der []byte) (found *block, free string, err error) {
	hash, err := truststore.SubjectHash(der)
	if err != nil {
		return nil, "", err
	}
	taken, free := d.namesFor(t, dir, hash)
	for _, name := range taken {
		text, _ := t.read(name) // A link that leads nowhere holds nothing.
		for _, b := range blocksIn(text) {
			if bytes.Equal(b.der, der) {
				return &b, "", nil
			}
		}
	}
	return nil, free, nil
}

func (d hashDirectory) holds(t *tree, p place, der []byte) bool {
	found, _, _ := d.find(t, p.path, der)
	return found != nil && !found.isMarked
}

func (d hashDirectory) update(t *tree, c change) error {
	if t.isMounted(c.path) {
		return errMounted
	}
	// The new CAs come first, so that no moment has neither the old nor the new.
	for _, der := range c.wanted {
		found, free, err := d.find(t, c.path, der)
		if err == nil && found == nil {
			err = t.write(free, appendMarked(nil, "", der))
		}
		if err != nil {
			return err
		}
	}
	if !c.retires {
		return nil
	}
	return d.retire(t, c)
}

// retire also finds the names that the distribution's tool has given our CAs. The hash
// names go first, since they are links to the others.
func (d hashDirectory) retire(t *tree, c change) error {
	names, err := t.list(c.path)
	if err != nil && !isMissing(err) {
		return err
	}
	// The highest number of a hash goes first, so that a name which is moved is one that stays.
	slices.Reverse(names)
	var others []string
	for _, name := range names {
		file := path.Join(c.path, name)
		switch {
		case !d.isToGo(t, c, file):
		case truststore.IsHashName(name):
			if err := d.removeHashName(t, file); err != nil {
				return err
			}
		default:
			others = append(others, file)
		}
	}
	for _, file := range others {
		if err := t.remove(file); err != nil {
			return err
		}
	}
	return nil
}

func (hashDirectory) isToGo(t *tree, c change, file string) bool {
	name := path.Base(file)
	// Without an anchor that is retiring, only a file that we wrote can be ours. The
	// hundreds of links then need not be followed.
	hasRetiringAnchor := slices.ContainsFunc(c.anchors.ours, func(a anchor) bool { return c.drops(a.der, true) })
	if !hasRetiringAnchor {
		info, err := t.lstat(file)
		if err != nil || !info.Mode().IsRegular() || !truststore.IsHashName(name) {
			return false
		}
	}
	// p11-kit names a file for the certificate, and ends that name in .pem.
	if !truststore.IsHashName(name) && (!strings.HasSuffix(name, ".pem") || slices.Contains(distro.Bundles(), file)) {
		return false
	}
	text, _ := t.read(file)
	blocks := blocksIn(text)
	return len(blocks) == 1 && c.drops(blocks[0].der, blocks[0].isMarked)
}

// removeHashName leaves no gap: the last name of the same hash takes its place.
func (d hashDirectory) removeHashName(t *tree, file string) error {
	hash, _, _ := strings.Cut(path.Base(file), ".")
	taken, _ := d.namesFor(t, path.Dir(file), hash)
	if i := slices.Index(taken, file); i >= 0 && i < len(taken)-1 {
		return t.rename(taken[len(taken)-1], file)
	}
	return t.remove(file)
}

// nextName returns the name after HASH.N, and for any other name one that differs.
func nextName(name string) string {
	extension := path.Ext(name)
	n, err := strconv.Atoi(strings.TrimPrefix(extension, "."))
	if err != nil {
		return name + ".1"
	}
	return strings.TrimSuffix(name, extension) + "." + strconv.Itoa(n+1)
}

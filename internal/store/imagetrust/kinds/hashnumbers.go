package kinds

import (
	"path"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/store/truststore"
)

// hashNumbers keeps track of the names HASH.N in a directory, while that is being edited.
type hashNumbers struct {
	dir   string
	taken map[string]bool
	// counts has, for each hash, the number of its names before the first gap.
	counts map[string]int
}

func newHashNumbers(dir string, names []string) hashNumbers {
	n := hashNumbers{dir: dir, taken: map[string]bool{}, counts: map[string]int{}}
	for _, name := range names {
		n.taken[path.Join(dir, name)] = true
	}
	return n
}

func (n hashNumbers) nameAt(hash string, number int) string {
	return path.Join(n.dir, hash+"."+strconv.Itoa(number))
}

func (n hashNumbers) count(hash string) int {
	for n.taken[n.nameAt(hash, n.counts[hash])] {
		n.counts[hash]++
	}
	return n.counts[hash]
}

func (n hashNumbers) nextFree(hash string) string { return n.nameAt(hash, n.count(hash)) }

// releaseLast returns the last name of a hash, which is free from then on.
func (n hashNumbers) releaseLast(hash string) string {
	last := n.nameAt(hash, n.count(hash)-1)
	n.counts[hash]--
	delete(n.taken, last)
	return last
}

// isFound reports whether OpenSSL comes to a file when it looks for a hash.
func (n hashNumbers) isFound(file, hash string) bool {
	ofFile, number := splitHashName(file)
	return truststore.IsHashName(path.Base(file)) && ofFile == hash && number < n.count(hash)
}

func splitHashName(file string) (hash string, number int) {
	hash, digits, _ := strings.Cut(path.Base(file), ".")
	number, _ = strconv.Atoi(digits) // It is zero for any other name.
	return hash, number
}

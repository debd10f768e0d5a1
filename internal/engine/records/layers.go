//go:build linux

package records

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/message/version"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
)

// The limits of what is remembered of layers.
const (
	mostLayers    = 500
	mostBytesEach = 64 << 10
	// leastEntries keeps out the layers that are looked at as quickly as they are remembered.
	leastEntries = 200
)

// Layers remembers what the finder has seen in the layers of images, which never change.
type Layers struct{ dir *os.Root }

// Layers opens the store's, for the rest of the process.
func (s Store) Layers() (Layers, error) {
	dir, err := s.part("layers")
	return Layers{dir}, err
}

// A LayerKey stands for one layer. An engine may give its path to another one later.
type LayerKey string

// KeyOf returns that of the layer in a directory. Another release may look for other names.
func KeyOf(layer string) (LayerKey, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(layer, &stat); err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Appendln(nil, layer, stat.Ino, stat.Ctim, version.String()))
	return LayerKey(hex.EncodeToString(sum[:16])), nil
}

// Recall returns what was seen in a layer. A file that is being written counts as none.
func (l Layers) Recall(key LayerKey) (summary finder.LayerSummary, ok bool) {
	data, err := readSmall(l.dir, string(key))
	return summary, err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&summary) == nil
}

// Remember keeps what was seen in a layer, and forgets the oldest ones. A failure only costs time.
func (l Layers) Remember(key LayerKey, summary finder.LayerSummary) {
	var data bytes.Buffer
	if summary.Entries < leastEntries || gob.NewEncoder(&data).Encode(summary) != nil || data.Len() > mostBytesEach {
		return
	}
	_ = l.dir.WriteFile(string(key), data.Bytes(), privateFile)
	names := namesIn(l.dir)
	if len(names) <= mostLayers {
		return
	}
	dates := map[string]int64{}
	for _, name := range names {
		if info, err := l.dir.Lstat(name); err == nil {
			dates[name] = info.ModTime().UnixNano()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(dates[a], dates[b]) })
	for _, name := range names[:len(names)-mostLayers] {
		_ = l.dir.Remove(name)
	}
}

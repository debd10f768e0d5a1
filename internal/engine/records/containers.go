//go:build linux

package records

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/engine/rootmount"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/temporary"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

const (
	containersDir = "containers"

	containerFile = "container.json"
	journalFile   = "journal"
	variablesFile = "variables.json"
)

// A Container is one that has the CAs, or may. It outlives an upgrade of the wrapper, so its
// fields are only ever added to.
type Container struct {
	ID     string         `json:"id"`
	Bundle string         `json:"bundle"`
	Root   rootmount.Root `json:"root"`
	IsStep bool           `json:"isStep,omitempty"`
	// Settings are the ones that it was started with, which it gets again after a pause.
	Settings setup.Settings `json:"settings"`
}

// A Record is the directory with all that is known of one container.
type Record struct{ dir *os.Root }

func recordName(call oci.Call) string {
	sum := sha256.Sum256([]byte(call.StateDir + "\x00" + call.ID))
	return hex.EncodeToString(sum[:16])
}

// Begin returns the record of a call's container, which is made if there is none.
func (s Store) Begin(call oci.Call) (Record, error) {
	containers, err := s.part(containersDir)
	if err != nil {
		return Record{}, err
	}
	defer containers.Close()
	if err := containers.Mkdir(recordName(call), privateDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return Record{}, err
	}
	return OpenRecord(filepath.Join(s.Dir, containersDir, recordName(call)))
}

// Find returns the record of a call's container, if there is one.
func (s Store) Find(call oci.Call) (Record, bool) {
	if s.checkOwn() != nil {
		return Record{}, false
	}
	record, err := OpenRecord(filepath.Join(s.Dir, containersDir, recordName(call)))
	return record, err == nil
}

// OpenRecord opens the one at a [Record.Path]. It stays open for the rest of the process.
func OpenRecord(dir string) (Record, error) {
	root, err := os.OpenRoot(dir)
	return Record{root}, err
}

// Path returns that of the record's directory.
func (r Record) Path() string { return r.dir.Name() }

// Lock keeps other calls away from the container.
func (r Record) Lock(ctx context.Context) (unlock func(), err error) {
	return atomicfs.Lock(ctx, r.Path())
}

// Remove forgets the container. The journal goes first, since nothing else makes a wrapper write.
func (r Record) Remove() error {
	return errors.Join(r.ForgetJournal(), os.RemoveAll(r.Path()))
}

// Container returns what [Record.SaveContainer] has saved.
func (r Record) Container() (Container, error) { return containerIn(r.dir, ".") }

func containerIn(dir *os.Root, record string) (c Container, err error) {
	text, err := readSmall(dir, path.Join(record, containerFile))
	if err != nil {
		return Container{}, err
	}
	return c, json.Unmarshal(text, &c)
}

// SaveContainer is called before the container's root is written.
func (r Record) SaveContainer(c Container) error {
	text, _ := json.Marshal(c) // Strings and flags always encode.
	return writeDurably(r.dir, containerFile, text)
}

// Journal returns the last one that was saved, or an empty one.
func (r Record) Journal() (journal temporary.Journal, err error) {
	data, err := r.dir.ReadFile(journalFile)
	if errors.Is(err, fs.ErrNotExist) {
		return journal, nil
	}
	if err != nil {
		return journal, err
	}
	return journal, gob.NewDecoder(bytes.NewReader(data)).Decode(&journal)
}

// SaveJournal makes a journal durable.
func (r Record) SaveJournal(journal temporary.Journal) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(journal); err != nil {
		return err
	}
	return writeDurably(r.dir, journalFile, data.Bytes())
}

// ForgetJournal is for a journal whose root has gone.
func (r Record) ForgetJournal() error { return r.dir.RemoveAll(journalFile) }

// Variables returns the changes that each process in the container is to get.
func (r Record) Variables() (changes variables.Changes) {
	text, _ := readSmall(r.dir, variablesFile) // Without the file, there are none.
	_ = json.Unmarshal(text, &changes)
	return changes
}

// SaveVariables need not be durable, since no process outlives a reboot.
func (r Record) SaveVariables(changes variables.Changes) error {
	text, _ := json.Marshal(changes) // Strings always encode.
	return r.dir.WriteFile(variablesFile, text, privateFile)
}

// Live counts the containers that have the CAs. It forgets the ones that an engine has removed
// without a word to the runtime, as it does after a power loss.
func (s Store) Live() (count int) {
	containers, err := s.existingPart(containersDir)
	if err != nil {
		return 0
	}
	defer containers.Close()
	for _, name := range namesIn(containers) {
		if hasGone(containers, name) {
			_ = containers.RemoveAll(name) // If it stays, it only takes room.
		} else {
			count++
		}
	}
	return count
}

func hasGone(containers *os.Root, name string) bool {
	const longestStart = time.Minute
	c, err := containerIn(containers, name)
	if err != nil {
		info, err := containers.Lstat(name)
		return err != nil || time.Since(info.ModTime()).Abs() > longestStart
	}
	_, err = os.Lstat(c.Root.Place())
	return errors.Is(err, fs.ErrNotExist)
}

// Tidy forgets the containers that have gone, at most once an hour.
func (s Store) Tidy() {
	stamp := filepath.Join(s.Dir, "tidied")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < time.Hour {
		return
	}
	if os.WriteFile(stamp, []byte("\n"), privateFile) == nil {
		s.Live()
	}
}

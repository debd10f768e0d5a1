//go:build linux

package records

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const (
	failuresDir  = "failures"
	mostFailures = 20
)

// A Failure is something that the wrapper could not do for a container.
type Failure struct {
	Time      time.Time `json:"time"`
	Container string    `json:"container"`
	Message   string    `json:"message"`
}

// NoteFailure keeps a failure, and forgets the oldest ones. It has nobody to tell if that fails too.
func (s Store) NoteFailure(container string, failure error) {
	const longestMessage = 1000
	dir, err := s.part(failuresDir)
	if err != nil {
		return
	}
	defer dir.Close()
	now, message := time.Now(), failure.Error()
	text, _ := json.Marshal(Failure{now, container, message[:min(len(message), longestMessage)]})
	_ = dir.WriteFile(fmt.Sprintf("%020d-%d", now.UnixNano(), os.Getpid()), text, privateFile)
	names := namesIn(dir)
	for _, name := range names[:max(0, len(names)-mostFailures)] {
		_ = dir.Remove(name)
	}
}

// Failures returns the recent ones, the oldest first.
func (s Store) Failures() (failures []Failure) {
	dir, err := s.existingPart(failuresDir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names := namesIn(dir)
	for _, name := range names[max(0, len(names)-mostFailures):] {
		var failure Failure
		if text, err := readSmall(dir, name); err == nil && json.Unmarshal(text, &failure) == nil {
			failures = append(failures, failure)
		}
	}
	return failures
}

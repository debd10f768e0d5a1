//go:build !linux

package access

import (
	"io/fs"
	"os"
	"time"
)

// Images are Linux's, so attributes are read only there.

func attributesOf(*os.File) (map[string][]byte, error) { return nil, nil }
func setAttribute(*os.File, string, []byte) error      { return nil }
func removeAttribute(*os.File, string) error           { return nil }

func changeTimeOf(fs.FileInfo) time.Time { return time.Time{} }

//go:build linux

package status

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// An image is the one that the engines are tried with. dir is its context for a build.
type image struct{ dir, name string }

func (i image) archive() string { return filepath.Join(i.dir, "image.tar") }
func (i image) context() string { return filepath.Join(i.dir, "context") }

// write leaves a Dockerfile with the image's files, and the same as an archive in Docker's format.
func (i image) write() error {
	files, err := ownFiles()
	if err != nil {
		return err
	}
	layer := archiveOf(files)
	config := fmt.Sprintf(`{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}`,
		runtime.GOARCH, sumOf(layer))
	manifest := fmt.Sprintf(`[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, i.name)
	dockerfile := fmt.Sprintf("FROM scratch\nADD layer.tar /\nRUN [%q, %q]\n", "/"+WitnessName, inStep)
	if err := os.Mkdir(i.context(), 0o700); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		i.archive():                              archiveOf(map[string][]byte{"layer.tar": layer, "config.json": []byte(config), "manifest.json": []byte(manifest)}),
		filepath.Join(i.context(), "layer.tar"):  layer,
		filepath.Join(i.context(), "Dockerfile"): []byte(dockerfile),
	} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func archiveOf(files map[string][]byte) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive) // A write to memory cannot fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755, Size: int64(len(files[name]))})
		_, _ = w.Write(files[name])
	}
	_ = w.Close()
	return archive.Bytes()
}

// ownFiles returns this program, and the libraries that it needs if it was built with cgo.
func ownFiles() (map[string][]byte, error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{WitnessName: program}
	for _, name := range librariesOf(program) {
		if files[name], err = os.ReadFile(name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func librariesOf(program []byte) (paths []string) {
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil
	}
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, _ := io.ReadAll(segment.Open()) // It is in memory.
			paths = append(paths, strings.TrimRight(string(loader), "\x00"))
		}
	}
	mapped, _ := os.ReadFile("/proc/self/maps") // Without it, the engine says what is missing.
	for word := range strings.FieldsSeq(string(mapped)) {
		if filepath.IsAbs(word) && strings.Contains(filepath.Base(word), ".so") {
			paths = append(paths, word)
		}
	}
	return paths
}

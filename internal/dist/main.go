// Command dist builds the release archives and their SHA256SUMS into the
// directory that it is given. One commit and one Go version give the same bytes
// on any machine, which the system's tar and zip would not.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: dist DIR")
	}
	if err := release(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

type target struct{ program, os, arch string }

func release(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, t := range []target{
		{"nvcf-trust-bundle-install", "linux", "amd64"}, {"nvcf-trust-bundle-install", "linux", "arm64"},
		{"trustctl", "darwin", "amd64"}, {"trustctl", "darwin", "arm64"},
		{"trustctl", "linux", "amd64"}, {"trustctl", "linux", "arm64"},
		{"trustctl", "windows", "amd64"},
	} {
		binary, err := t.build(ctx)
		if err != nil {
			return fmt.Errorf("build %v: %w", t, err)
		}
		name, pack := t.program+"_"+t.os+"_"+t.arch+".tar.gz", packTar
		if t.os == "windows" {
			name, pack = t.program+"_"+t.os+"_"+t.arch+".zip", packZip
		}
		var archive bytes.Buffer
		if err := pack(&archive, t.program, binary); err != nil {
			return fmt.Errorf("pack %s: %w", name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), archive.Bytes(), 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

func (t target) build(ctx context.Context) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, t.program)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", out, "./cmd/"+t.program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

// epoch dates every member. Zip cannot go back further.
func epoch() time.Time { return time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC) }

func packTar(w *bytes.Buffer, program string, binary []byte) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	if err := archive.WriteHeader(&tar.Header{Name: program, Mode: 0o755, Size: int64(len(binary)), ModTime: epoch()}); err != nil {
		return err
	}
	_, err := archive.Write(binary)
	return cmp.Or(err, archive.Close(), compressed.Close())
}

func packZip(w *bytes.Buffer, program string, binary []byte) error {
	archive := zip.NewWriter(w)
	member, err := archive.CreateHeader(&zip.FileHeader{Name: program + ".exe", Method: zip.Deflate, Modified: epoch()})
	if err != nil {
		return err
	}
	_, err = member.Write(binary)
	return cmp.Or(err, archive.Close())
}

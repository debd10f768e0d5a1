// Command dist builds the release archives, their SBOMs and SHA256SUMS into the
// directory that it is given. One commit and one Go version give the same bytes
// on any machine, which the system's tar and zip would not.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal(`usage: dist DIR PATH-OF-CYCLONEDX-GOMOD TAG, where TAG is "" unless this is a release`)
	}
	if err := release(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

type target struct{ program, os, arch string }

func release(ctx context.Context, dir, sbomTool, tag string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var sums []byte
	write := func(name string, data []byte) error {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
		return os.WriteFile(filepath.Join(dir, name), data, 0o644)
	}
	publish := func(name string, pack packer, members ...member) error {
		var archive bytes.Buffer
		if err := pack(&archive, members); err != nil {
			return fmt.Errorf("pack %s: %w", name, err)
		}
		return write(name, archive.Bytes())
	}
	for _, t := range []target{
		{"nvcf-trust-bundle-install", "linux", "amd64"}, {"nvcf-trust-bundle-install", "linux", "arm64"},
		{"trustctl", "darwin", "amd64"}, {"trustctl", "darwin", "arm64"},
		{"trustctl", "linux", "amd64"}, {"trustctl", "linux", "arm64"},
		{"trustctl", "windows", "amd64"},
	} {
		binary, sbom, err := t.build(ctx, sbomTool)
		if err != nil {
			return fmt.Errorf("build %v: %w", t, err)
		}
		if err := checkBuild(tag, binary); err != nil {
			return err
		}
		name := t.program + "_" + t.os + "_" + t.arch
		if t.os == "windows" {
			err = publish(name+".zip", packZip, member{t.program + ".exe", 0o755, binary})
		} else {
			err = publish(name+".tar.gz", packTar, member{t.program, 0o755, binary})
		}
		if err := errors.Join(err, write(name+".cdx.json", sbom)); err != nil {
			return err
		}
	}
	name, files, err := readChart()
	if err != nil {
		return err
	}
	if err := publish(name, packTar, files...); err != nil {
		return err
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

// build returns the program, and the list of the modules that it was linked from.
func (t target) build(ctx context.Context, sbomTool string) (binary, sbom []byte, err error) {
	scratch, err := os.MkdirTemp("", "dist")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, t.program)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", out, "./cmd/"+t.program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, nil, err
	}
	if binary, err = os.ReadFile(out); err != nil {
		return nil, nil, err
	}
	cmd = exec.CommandContext(ctx, sbomTool, "bin", "-json", "-std", "-noserial", "-notimestamp", out)
	cmd.Stderr = os.Stderr
	sbom, err = cmd.Output()
	return binary, sbom, err
}

// readChart returns the chart's files, and the name that "helm package" would
// give their archive.
func readChart() (name string, files []member, err error) {
	const chart = "trustbundle-injector"
	charts := os.DirFS("charts")
	err = fs.WalkDir(charts, chart, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(charts, path)
		files = append(files, member{path, 0o644, data})
		if _, rest, found := strings.Cut(string(data), "\nversion: "); found && entry.Name() == "Chart.yaml" {
			name = chart + "-" + strings.Fields(rest)[0] + ".tgz"
		}
		return err
	})
	return name, files, err
}

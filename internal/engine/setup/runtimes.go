//go:build linux

package setup

// This file says where the real runtimes are.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	programName = "trustctl"
	// realSuffix follows a link's name, for the runtime that this link stands before.
	realSuffix = ".before-trustbundle"

	runc, crun, buildkitsRunc = "runc", "crun", "buildkit-runc"

	// usualPath is searched last, since Podman gives some calls no PATH.
	usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// RuntimeNames returns those under which engines call the wrapper.
func RuntimeNames() []string { return []string{runc, crun, buildkitsRunc} }

// RealRuntime returns the program that an engine would have called without the wrapper.
// calledAs is the wrapper's name or path, and searchPath is the engine's PATH.
func RealRuntime(calledAs, searchPath string) (string, error) {
	name := filepath.Base(calledAs)
	var candidates []string
	if strings.Contains(calledAs, "/") {
		candidates = append(candidates, calledAs)
	}
	names := []string{name}
	if name == buildkitsRunc {
		names = append(names, runc) // BuildKit takes that one if it has none of its own.
	}
	for _, name := range names {
		for _, dir := range filepath.SplitList(searchPath + ":" + usualPath) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	if found, ok := firstRuntime(candidates); ok {
		return found, nil
	}
	return "", fmt.Errorf("this machine has no %s but the wrapper; install one", name)
}

// firstRuntime passes over each wrapper, to the runtime that it has moved aside.
func firstRuntime(candidates []string) (path string, ok bool) {
	for _, candidate := range candidates {
		if isWrapper(candidate) {
			candidate += realSuffix
		}
		if _, err := exec.LookPath(candidate); err == nil && !isWrapper(candidate) {
			return candidate, true
		}
	}
	return "", false
}

// isWrapper is true for a link of ours, also if the program that it leads to has gone.
func isWrapper(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target, _ = os.Readlink(path) // What is no link is no wrapper.
	}
	return filepath.Base(target) == programName
}

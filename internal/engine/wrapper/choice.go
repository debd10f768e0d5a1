//go:build linux

package wrapper

// This file says what a container is, by its spec.

import (
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
)

func isSwitchedOff(environ clientenv.Environ) bool { return environ.Get("TRUSTBUNDLE") == "off" }

// isLeftAlone knows the annotations of containerd, and those of CRI-O and Podman.
func isLeftAlone(spec oci.Spec) bool {
	either := func(value string, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return spec.Annotations[name] == value })
	}
	isSandbox := either("sandbox", "io.kubernetes.cri.container-type", "io.kubernetes.cri-o.ContainerType")
	isTheClustersOwn := either("kube-system", "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace")
	return isSandbox || isTheClustersOwn || isSwitchedOff(spec.Process.Env)
}

// isStep is true for a step of BuildKit's or of Buildah's. Neither has annotations.
func isStep(call oci.Call, spec oci.Spec) bool {
	return path.Base(path.Dir(spec.Bundle)) == "executor" || strings.HasPrefix(call.ID, "buildah-")
}

// startsAnEngine reports whether a command names BuildKit's or Docker's daemon, or a script for one.
func startsAnEngine(spec oci.Spec) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(spec.Process.Args, " ")), func(word string) bool {
		program := path.Base(word)
		return strings.HasPrefix(program, "buildkitd") || strings.HasPrefix(program, "dockerd") || program == "buildctl-daemonless.sh"
	})
}

func containerOf(spec oci.Spec) finder.Container {
	process := spec.Process
	c := finder.Container{Root: "/", Environ: process.Env, Command: process.Args, WorkingDir: process.Cwd, UID: process.User.UID}
	for _, mount := range spec.Mounts {
		c.Mounts = append(c.Mounts, mount.Destination)
	}
	return c
}

//go:build linux

package status

// This file says why the wrapper would not reach an engine.

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/files/subpath"
)

// An obstacle keeps the wrapper from an engine. One that is not certain is only what is left.
type obstacle struct {
	cause, fix string
	isCertain  bool
}

const withoutTheWrapper = "add the CAs in the Dockerfile or in an entrypoint"

func askDocker(ctx context.Context, m setup.Machine) (obstacle, error) {
	text, err := query(ctx, "docker", "info", "--format", "{{json .}}")
	if err != nil {
		return obstacle{}, err
	}
	var info dockerInfo
	if err := json.Unmarshal([]byte(text), &info); err != nil {
		return obstacle{}, err
	}
	if len(info.ServerErrors) > 0 {
		return obstacle{}, fmt.Errorf("docker has failed: %s", info.ServerErrors[0])
	}
	info.address, _ = query(ctx, "docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}") // An old client has no contexts.
	return info.obstacle(m), nil
}

type dockerInfo struct {
	ServerErrors                                   []string
	OperatingSystem, DefaultRuntime, DockerRootDir string
	address                                        string
}

func (d dockerInfo) obstacle(m setup.Machine) obstacle {
	switch {
	case strings.Contains(d.OperatingSystem, "Docker Desktop"):
		return obstacle{"it is Docker Desktop, whose engine runs in a closed virtual machine", withoutTheWrapper, true}
	case d.address != "" && !strings.HasPrefix(d.address, "unix://"):
		return obstacle{"the client's context leads to " + d.address, "install the wrapper on that machine", true}
	case strings.HasPrefix(d.DockerRootDir, "/var/snap/"):
		return obstacle{"it is the snap of Docker, which has a runc of its own", "use the packages of Docker or of your distribution", true}
	case d.DefaultRuntime != "" && d.DefaultRuntime != "nvidia" && !strings.Contains(d.DefaultRuntime, "runc"):
		return otherRuntime(d.DefaultRuntime)
	}
	return ownRunc(m)
}

func otherRuntime(name string) obstacle {
	switch {
	case strings.Contains(name, "runsc"):
		name = "gVisor"
	case strings.Contains(name, "kata"):
		name = "Kata"
	}
	return obstacle{"its runtime is " + name + ", which does not call runc", withoutTheWrapper, true}
}

func ownRunc(m setup.Machine) obstacle {
	if !m.IsOnPath() {
		return obstacle{m.OnPath() + " has been replaced or removed", "install the wrapper again", true}
	}
	return obstacle{
		cause: "it has a runc of its own, or the wrapper has failed",
		fix:   "see the recent failures; if there is none, put " + filepath.Dir(m.OnPath()) + " first on the daemon's PATH, and name no runc by its path",
	}
}

// PodmansRuntime returns the path of the runtime that Podman uses, or "" if Podman does not answer.
func PodmansRuntime(ctx context.Context) string {
	info, _ := readPodmanInfo(ctx)
	return info.Host.OCIRuntime.Path
}

type podmanInfo struct {
	Host struct {
		ServiceIsRemote bool
		OCIRuntime      struct{ Name, Path string }
	}
}

func readPodmanInfo(ctx context.Context) (info podmanInfo, err error) {
	text, err := query(ctx, "podman", "info", "--format", "json")
	if err != nil {
		return info, err
	}
	return info, json.Unmarshal([]byte(text), &info)
}

func askPodman(ctx context.Context, m setup.Machine) (obstacle, error) {
	info, err := readPodmanInfo(ctx)
	return info.obstacle(m), err
}

func (p podmanInfo) obstacle(m setup.Machine) obstacle {
	name, path := filepath.Base(p.Host.OCIRuntime.Name), p.Host.OCIRuntime.Path
	switch {
	case p.Host.ServiceIsRemote:
		return obstacle{"the client leads to a remote Podman, or to Podman's machine", "install the wrapper on that machine", true}
	case name != "runc" && name != "crun":
		return otherRuntime(name)
	case !subpath.IsWithin(path, m.Home()):
		o := ownConfiguration(m)
		o.cause, o.isCertain = "it runs "+path+": "+o.cause, true
		return o
	}
	return obstacle{cause: "the wrapper has failed, or the build uses no runtime", fix: "see the recent failures, and unset BUILDAH_ISOLATION"}
}

func ownConfiguration(m setup.Machine) obstacle {
	if os.Getenv("CONTAINERS_CONF") != "" {
		return obstacle{cause: "CONTAINERS_CONF hides the wrapper's drop-in", fix: "copy the lines of " + m.DropIn() + " into that file"}
	}
	return obstacle{cause: "a containers.conf outranks the wrapper's drop-in", fix: "name the runtimes there as " + m.DropIn() + " does"}
}

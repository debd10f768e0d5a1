//go:build linux

package status

// This file has the commands of each engine's client.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/engine/setup"
)

var errNoClient = errors.New("its client is not installed")

// A driver works one engine.
type driver struct {
	name     string
	canBuild bool
	// ask fails if the engine does not answer. It returns the likeliest reason why the wrapper
	// would not reach that engine.
	ask    func(context.Context, setup.Machine) (obstacle, error)
	make   func(context.Context, image) error
	run    func(ctx context.Context, i image, variable string) (output string, err error)
	remove func(context.Context, image)
}

func drivers() []driver {
	return []driver{likeDocker("docker", askDocker), likeDocker("podman", askPodman), buildah(), containerd()}
}

func likeDocker(client string, ask func(context.Context, setup.Machine) (obstacle, error)) driver {
	return driver{
		name: client, canBuild: true, ask: ask,
		make: func(ctx context.Context, i image) error { return build(ctx, client, i) },
		run: func(ctx context.Context, i image, variable string) (string, error) {
			return call(ctx, client, "run", "--rm", "--network=none", "--env", variable, i.name, "/"+WitnessName)
		},
		remove: func(ctx context.Context, i image) { _, _ = call(ctx, client, "rmi", i.name) },
	}
}

func build(ctx context.Context, client string, i image) error {
	_, err := call(ctx, client, "build", "--no-cache", "--force-rm", "--network=none", "--tag", i.name, i.context())
	return err
}

// buildah is tried only where Podman is missing, since the two share their settings and their code.
func buildah() driver {
	d := likeDocker("buildah", func(ctx context.Context, m setup.Machine) (obstacle, error) {
		if _, err := exec.LookPath("podman"); err == nil {
			return obstacle{}, errNoClient
		}
		_, err := query(ctx, "buildah", "info")
		return ownConfiguration(m), err
	})
	d.run = func(ctx context.Context, i image, variable string) (string, error) {
		container, err := call(ctx, "buildah", "from", "--pull=false", i.name)
		if err != nil {
			return "", err
		}
		defer call(ctx, "buildah", "rm", container) //nolint:errcheck // The result does not depend on it.
		return call(ctx, "buildah", "run", "--network=none", "--env", variable, container, "/"+WitnessName)
	}
	return d
}

// containerd is for a node. It works in a namespace that no Pod is in.
func containerd() driver {
	const namespace = "trustbundle-status"
	ctr := func(ctx context.Context, args ...string) (string, error) {
		return call(ctx, "ctr", append([]string{"--namespace", namespace}, args...)...)
	}
	return driver{
		name: "containerd",
		ask: func(ctx context.Context, m setup.Machine) (obstacle, error) {
			_, err := query(ctx, "ctr", "--connect-timeout=1s", "version")
			return ownRunc(m), err
		},
		make: func(ctx context.Context, i image) error {
			_, err := ctr(ctx, "images", "import", i.archive())
			return err
		},
		run: func(ctx context.Context, i image, variable string) (string, error) {
			_, tag, _ := strings.Cut(i.name, ":")
			return ctr(ctx, "run", "--rm", "--env", variable, i.name, tag, "/"+WitnessName)
		},
		remove: func(ctx context.Context, i image) {
			_, _ = ctr(ctx, "images", "remove", "--sync", i.name)
			_, _ = ctr(ctx, "namespaces", "remove", namespace)
		},
	}
}

// query is a call that an engine answers at once, if it runs.
func query(ctx context.Context, client string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return call(ctx, client, args...)
}

func call(ctx context.Context, client string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, client, args...)
	cmd.Stderr, cmd.WaitDelay = &complaints, time.Second
	output, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errNoClient
	case err != nil:
		return "", fmt.Errorf("%s has failed: %s", client, cmp.Or(lastComplaint(complaints.String()), err.Error()))
	}
	return strings.TrimSpace(string(output)), nil
}

// lastComplaint passes over a client's advice on where to find help.
func lastComplaint(text string) (last string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, "-help") {
			last = line
		}
	}
	return last
}

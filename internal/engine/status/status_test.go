//go:build linux

package status

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/engine/setup"
)

func TestAnEnginePassesOnlyIfEachCAWasSeenAndNoneWasKept(t *testing.T) {
	cas := [][]byte{{1}, {2}}
	both, one := []string{sumOf(cas[0]), sumOf(cas[1])}, []string{sumOf(cas[0])}
	tests := map[string]struct {
		with, without sight
		want          bool
	}{
		"all is well":           {sight{Now: both}, sight{InBuild: both}, true},
		"a container lacks one": {sight{Now: one}, sight{InBuild: both}, false},
		"a step lacks one":      {sight{Now: both}, sight{InBuild: one}, false},
		"the image has traces":  {sight{Now: both}, sight{InBuild: both, HasTraces: true}, false},
	}
	for name, test := range tests {
		engine, err := try(t.Context(), driver{
			canBuild: true, make: func(context.Context, image) error { return nil }, remove: func(context.Context, image) {},
			run: func(_ context.Context, _ image, variable string) (string, error) {
				text, err := json.Marshal(map[string]sight{"TRUSTBUNDLE=on": test.with, "TRUSTBUNDLE=off": test.without}[variable])
				return string(text), err
			},
		}, image{}, cas)
		if err != nil || engine.HasPassed() != test.want {
			t.Errorf("%s gives %+v and %v", name, engine, err)
		}
	}
}

func TestEachObstacleHasItsName(t *testing.T) {
	machine := setup.Machine{Root: t.TempDir()}
	if err := machine.Install(t.Context(), nil, setup.Settings{}); err != nil {
		t.Fatal(err)
	}
	podman := func(text string) (info podmanInfo) {
		if err := json.Unmarshal([]byte(text), &info.Host); err != nil {
			t.Fatal(err)
		}
		return info
	}
	for want, got := range map[string]obstacle{
		"Docker Desktop":    dockerInfo{OperatingSystem: "Docker Desktop"}.obstacle(machine),
		"ssh://builder":     dockerInfo{address: "ssh://builder"}.obstacle(machine),
		"snap":              dockerInfo{DockerRootDir: "/var/snap/docker/common"}.obstacle(machine),
		"gVisor":            dockerInfo{DefaultRuntime: "runsc"}.obstacle(machine),
		"Kata":              dockerInfo{DefaultRuntime: "io.containerd.kata.v2"}.obstacle(machine),
		"a runc of its own": dockerInfo{DefaultRuntime: "runc", address: "unix:///run/docker.sock"}.obstacle(machine),
		"has been replaced": dockerInfo{DefaultRuntime: "runc"}.obstacle(setup.Machine{Root: t.TempDir()}),
		"a remote Podman":   podman(`{"serviceIsRemote": true}`).obstacle(machine),
		"it runs /opt/crun": podman(`{"ociRuntime": {"name": "crun", "path": "/opt/crun"}}`).obstacle(machine),
	} {
		if !strings.Contains(got.cause, want) || got.fix == "" {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}

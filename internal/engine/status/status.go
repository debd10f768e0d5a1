//go:build linux

// Package status shows whether the wrapper reaches a machine's engines. Each engine that answers
// builds and runs an image that has nothing but this program, with no network.
package status

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/engine/setup"
)

// An Engine is what one has shown.
type Engine struct {
	Name string `json:"name"`
	// Container and Build say whether each saw all the CAs. Build is nil for an engine that cannot build.
	Container bool  `json:"container"`
	Build     *bool `json:"build,omitempty"`
	// LayersClean is whether the image was left without a trace of them.
	LayersClean bool `json:"layersClean"`
	// Cause and Fix are for an engine that has not passed.
	Cause string `json:"cause,omitempty"`
	Fix   string `json:"fix,omitempty"`
}

// HasPassed reports whether all is as it should be.
func (e Engine) HasPassed() bool { return e.Container && (e.Build == nil || *e.Build) && e.LayersClean }

// A Silent engine has a client on this machine, and did not answer.
type Silent struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Check tries each engine. The CAs are in DER.
func Check(ctx context.Context, machine setup.Machine, cas [][]byte) (engines []Engine, silent []Silent, err error) {
	dir, err := os.MkdirTemp("", "trustbundle-status")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	image := image{dir: dir, name: "localhost/trustbundle-status:" + strings.ToLower(rand.Text())}
	if err := image.write(); err != nil {
		return nil, nil, fmt.Errorf("make an image to try the engines with: %w", err)
	}
	for _, d := range drivers() {
		obstacle, err := d.ask(ctx, machine)
		if errors.Is(err, errNoClient) {
			continue
		}
		if err != nil {
			silent = append(silent, Silent{d.name, err.Error()})
			continue
		}
		engine, err := try(ctx, d, image, cas)
		switch {
		case engine.HasPassed():
		case err != nil && !obstacle.isCertain:
			engine.Cause, engine.Fix = err.Error(), "mend the engine, so that it runs a container without a network"
		case err == nil && engine.Container && !engine.LayersClean:
			engine.Cause, engine.Fix = "the image has kept files of the wrapper's", "see the recent failures"
		default:
			engine.Cause, engine.Fix = obstacle.cause, obstacle.fix
		}
		engines = append(engines, engine)
	}
	return engines, silent, nil
}

func try(ctx context.Context, d driver, image image, cas [][]byte) (Engine, error) {
	defer d.remove(context.WithoutCancel(ctx), image)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	engine := Engine{Name: d.name}
	if d.canBuild {
		engine.Build = new(bool)
	}
	if err := d.make(ctx, image); err != nil {
		return engine, err
	}
	look := func(variable string) (s sight, err error) {
		output, err := d.run(ctx, image, variable)
		if err != nil {
			return s, err
		}
		return s, json.Unmarshal([]byte(output), &s)
	}
	with, err := look("TRUSTBUNDLE=on")
	if err != nil {
		return engine, err
	}
	without, err := look("TRUSTBUNDLE=off")
	if err != nil {
		return engine, err
	}
	hasAll := func(seen []string) bool {
		return !slices.ContainsFunc(cas, func(der []byte) bool { return !slices.Contains(seen, sumOf(der)) })
	}
	engine.Container, engine.LayersClean = hasAll(with.Now), !without.HasTraces
	if d.canBuild {
		*engine.Build = hasAll(without.InBuild)
	}
	return engine, nil
}

// Package manifest applies package inject to streams of Kubernetes objects.
//
// It works in three passes, each on one object's tree at a time: a survey of the
// ConfigMaps and Secrets, the wiring, and a revisit of the few objects that the
// ConfigMaps of the whole manifest have a bearing on.
package manifest

import (
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type node = yamldoc.Node

// Options say what to do to a manifest.
type Options struct {
	// Config is for every workload, unless Update is set.
	Config inject.Config
	// Update, if set, changes the settings of each workload that is wired already.
	// No other is touched.
	Update func(inject.Config) inject.Config
	// PodPaths add to the places where Pod templates are looked for.
	PodPaths []PodPath
	// JSON asks for one line of JSON for each document, whatever came in.
	JSON bool
}

// A Result is a manifest after injection.
type Result struct {
	Warnings []trustbundle.Warning
	// Notes say what was changed beyond what was asked for.
	Notes []string
	// Matched counts the Pods and templates that are served or were unwired, and
	// Containers their served containers.
	Matched, Containers int
	// LeftWired counts the wired ones that the settings did not match.
	LeftWired int
	// UnknownNames are the containers, to serve or to exclude, that no object has.
	UnknownNames []string
	// UnusedPaths are the PodPaths that led to no Pod template.
	UnusedPaths []PodPath

	output *yamldoc.Output
}

// Write writes the manifest.
func (r *Result) Write(w io.Writer) error { return r.output.Join(w) }

// A run is one injection into some streams.
type run struct {
	Options
	injector *inject.Injector // nil with Update
	output   *yamldoc.Output
	patcher  patcher
	sources  map[objectID]keyedObject
	// rename is for Helm: see [run.separateNamespaces].
	rename     func(namespace string) bool
	configMaps *configMapPlan // nil until the last pass
	learnt     []findings     // by part
}

// Inject wires every workload, and sees to the ConfigMaps that they need.
func Inject(opts Options, streams ...*yamldoc.Stream) (*Result, error) {
	r := &run{Options: opts, output: yamldoc.NewOutput(opts.JSON, streams...)}
	r.learnt = make([]findings, len(r.output.Parts()))
	if opts.Update == nil {
		var err error
		r.injector, err = inject.New(opts.Config)
		if err != nil {
			return nil, err
		}
	}
	if err := r.survey(); err != nil {
		return nil, err
	}
	if err := r.eachPart(r.visit); err != nil {
		return nil, err
	}
	if r.separateNamespaces() {
		if err := r.eachPart(r.visit); err != nil {
			return nil, err
		}
	}
	r.configMaps = r.planConfigMaps()
	if err := r.eachPart(r.revisit); err != nil {
		return nil, err
	}
	return r.result(), nil
}

func (r *run) revisit(i int) error {
	if !r.configMaps.concerns(i, r.learnt[i]) {
		return nil
	}
	return r.visit(i)
}

// eachPart runs f on a few processors, and returns the error of the earliest part.
func (r *run) eachPart(f func(i int) error) error {
	const mostWorkers = 4 // each holds a tree
	errs := make([]error, len(r.learnt))
	var next atomic.Int64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), mostWorkers) {
		workers.Go(func() {
			for !failed.Load() {
				i := int(next.Add(1)) - 1
				if i >= len(errs) {
					return
				}
				errs[i] = f(i)
				if errs[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) result() *Result {
	result := &Result{output: r.output, UnknownNames: r.namesGiven(), UnusedPaths: slices.Clone(r.PodPaths)}
	for _, f := range r.learnt {
		result.Warnings = append(result.Warnings, f.warnings...)
		result.Notes = append(result.Notes, f.notes...)
		result.Matched += f.matched
		result.Containers += f.containers
		result.LeftWired += f.leftWired
		result.UnknownNames = slices.DeleteFunc(result.UnknownNames, func(name string) bool { return slices.Contains(f.names, name) })
		result.UnusedPaths = slices.DeleteFunc(result.UnusedPaths, func(p PodPath) bool { return slices.Contains(f.paths, p) })
	}
	if r.rename != nil {
		result.Notes = append(result.Notes, "only some objects name their namespace, and Helm refuses one ConfigMap both with and without it, "+
			"so the name of one of the two ends in "+helmSuffix)
	}
	return result
}

func (r *run) namesGiven() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Config.Containers, r.Config.Exclude))))
}

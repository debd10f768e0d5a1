// Package manifest applies package inject to streams of Kubernetes objects.
//
// It works in three passes. The survey turns each object into plain facts. The
// plan decides on those facts what becomes of each object. The last pass writes
// that into the text. A tree takes thirty times the memory of its text, so an
// object is one only while it is surveyed or written.
package manifest

import (
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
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
	// Matched counts the Pods and templates that are wired or were unwired, and
	// Containers their wired containers.
	Matched, Containers int
	// Templates counts them all, and HasWorker is whether any has NVCF's container.
	Templates int
	HasWorker bool
	// LeftWired counts the wired ones that the settings did not match.
	LeftWired int
	// UnknownNames are the containers, to wire or to exclude, that no object has.
	UnknownNames []string
	// UnusedPaths are the PodPaths that led to no Pod template.
	UnusedPaths []PodPath

	output *yamldoc.Output
}

// Write writes the manifest.
func (r *Result) Write(w io.Writer) error { return r.output.Join(w) }

// Inject wires every workload, and sees to the ConfigMaps that they need.
func Inject(opts Options, streams ...*yamldoc.Stream) (*Result, error) {
	p, err := newPlanner(opts)
	if err != nil {
		return nil, err
	}
	output := yamldoc.NewOutput(opts.JSON, streams...)
	p.survey, err = takeSurvey(output.Parts(), opts.PodPaths)
	if err != nil {
		return nil, err
	}
	changes, err := p.plan()
	if err != nil {
		return nil, err
	}
	if err := write(output, changes); err != nil {
		return nil, err
	}
	result := p.summarize(changes)
	result.output = output
	return result, nil
}

func (p *planner) summarize(changes []change) *Result {
	named := slices.Concat(p.Config.Containers, p.Config.Exclude)
	result := &Result{
		UnknownNames: slices.Compact(slices.Sorted(slices.Values(named))),
		UnusedPaths:  slices.Clone(p.PodPaths),
	}
	for _, c := range changes {
		result.Warnings = append(result.Warnings, c.warnings(p.strayWarnings(c.facts))...)
		result.UnknownNames = slices.DeleteFunc(result.UnknownNames, c.hasContainer)
		result.Templates += len(c.pods)
		result.HasWorker = result.HasWorker || c.hasContainer(wiring.Worker)
		for _, t := range c.pods {
			result.UnusedPaths = slices.DeleteFunc(result.UnusedPaths, func(path PodPath) bool { return path == t.path })
			for _, note := range t.notes {
				result.Notes = append(result.Notes, c.place+": "+note)
			}
			switch {
			case !t.isSkipped:
				result.Matched++
				result.Containers += t.wired
			case t.isMarked:
				result.LeftWired++
			}
		}
	}
	if p.rename != renameNone {
		result.Notes = append(result.Notes, renameNote)
	}
	return result
}

// inParallel calls f for each number below count, on a few processors. It returns
// the error of the lowest number that failed.
func inParallel(count int, f func(i int) error) error {
	const mostWorkers = 4 // Each may hold a tree.
	errs := make([]error, count)
	var next atomic.Int64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), mostWorkers) {
		workers.Go(func() {
			for !failed.Load() {
				i := int(next.Add(1)) - 1
				if i >= count {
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

package apply

import (
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// A Job is a container that has been looked at, and what its user has asked for.
type Job struct {
	Files     *rootfs.FS
	Container finder.Container
	Search    finder.Options
	Found     finder.Findings
	Variables variables.Selection
}

// Finder returns one that looks at the job's files.
func (j *Job) Finder() *finder.Finder { return finder.New(j.Files, j.Container, j.Search) }

// VariablesRequest reads what the container's variables name, and returns all that their planner needs.
func (j *Job) VariablesRequest(form variables.Form, trust plan.Trust, hasCAs map[string]bool, place variables.Place) variables.Request {
	return variables.Request{
		Form: form, Selection: j.Variables, Environ: j.Container.Environ, Found: j.Found, HasCAs: hasCAs,
		Clients: j.Finder().Clients(j.Variables.Table(form), j.Found.Choices, hasCAs),
		Trust:   trust, Distrust: j.Search.Distrust, Place: place,
	}
}

// A Result says what became of a container, or what would.
type Result struct {
	Changed bool
	plan.Outcomes
	// Own is what became of our own store. RefusedOwn is its usual place, if it had to go elsewhere.
	Own        plan.Outcome
	RefusedOwn *plan.Outcome

	Assignments []variables.Assignment
	// Copies are the paths that an overlay has a copy of, and NotCopied words what those copies lack.
	Copies, NotCopied []string
}

package apply

import (
	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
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
	// KeepsSystemsDir is set if a shell's clients are to keep what the system's directory has beside
	// its bundle. Those of a command always do.
	KeepsSystemsDir bool
}

// Finder returns one that looks at the job's files.
func (j *Job) Finder() *finder.Finder { return finder.New(j.Files, j.Container, j.Search) }

// VariablesRequest reads what the container's variables name, and returns all that their planner needs.
func (j *Job) VariablesRequest(form variables.Form, trust plan.Trust, hasCAs map[string]bool, place variables.Place) variables.Request {
	container := j.Container
	systemsDir, hasSystemsDir := j.Files.Find(distro.UsualDir)
	isDirImplied := (j.KeepsSystemsDir || form == variables.Command) &&
		hasSystemsDir && !hasCAs[systemsDir] && container.Environ.Get(clientenv.CertDir) == ""
	if isDirImplied {
		container.Environ = container.Environ.With(clientenv.CertDir, distro.UsualDir)
	}
	return variables.Request{
		Form: form, Selection: j.Variables, Environ: container.Environ, IsDirImplied: isDirImplied, Found: j.Found, HasCAs: hasCAs,
		Clients: finder.New(j.Files, container, j.Search).Clients(j.Variables.Table(form), j.Found.Choices, hasCAs),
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
	// Leftovers are known only of an overlay.
	Leftovers []Leftover
}

// A Leftover is a file of the container's own that a client has chosen, or that may have a distrusted certificate.
type Leftover struct {
	// NamedBy and Client are as in [finder.OwnFile].
	Name, NamedBy string
	Client        clientconfig.Client
	// LacksCAs is only known of a client's choice.
	LacksCAs, IsUnseen bool
	Distrusted         []distrust.Sum
}

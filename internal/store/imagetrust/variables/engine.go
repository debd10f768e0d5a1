package variables

// This file has what is particular to a container that an engine's wrapper starts. Its variables
// name the image's live bundle, which the container may make afresh.

import (
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// ChangesFile is where such a container has its [Changes], as JSON.
const ChangesFile = truststore.EngineDir + "/variables.json"

// InEngine returns the place for such a container.
func InEngine(main finder.Store) Place {
	return Place{Dir: truststore.EngineDir, DirInImage: truststore.EngineDir, Bundle: main.Name, PrivateBundle: truststore.TrustBundle}
}

// isLeftAloneByEngine is true for a variable that has no value, and whose clients would lose by one.
func (p *planner) isLeftAloneByEngine(v clientenv.Definition) bool {
	preset, _ := v.Preset(p.Environ)
	switch {
	case v.Target != clientenv.TheBundle:
		return true // Those clients read the stores, which have changed in place.
	case preset != "", v.OnlyAdds:
		return false
	case v.Name == clientenv.Stargate:
		return !slices.Contains(p.With, v.Name) // NVCF's router takes it for its own certificate.
	}
	return !p.HasCAs[p.Found.Main.Path]
}

// A Change is a new value for a variable. Was is "" if the variable had none.
type Change struct {
	Name  string `json:"name"`
	Was   string `json:"was,omitempty"`
	Value string `json:"value"`
}

// Changes are what a wrapper has made of a container's variables.
type Changes []Change

// ChangesIn returns the ones that a plan makes to some variables.
func ChangesIn(p Plan, environ clientenv.Environ) (changes Changes) {
	for _, a := range p.Assignments {
		if was := environ.Get(a.Name); a.Value != "" && a.Value != was {
			changes = append(changes, Change{Name: a.Name, Was: was, Value: a.Value})
		}
	}
	return changes
}

// Apply returns some variables with the changes. One that has been given another value keeps that.
func (c Changes) Apply(environ clientenv.Environ) clientenv.Environ {
	for _, change := range c {
		if environ.Get(change.Name) == change.Was {
			environ = environ.With(change.Name, change.Value)
		}
	}
	return environ
}

// Revert is the reverse of [Changes.Apply].
func (c Changes) Revert(environ clientenv.Environ) clientenv.Environ {
	for _, change := range c {
		if environ.Get(change.Name) == change.Value {
			environ = environ.With(change.Name, change.Was)
		}
	}
	return environ
}

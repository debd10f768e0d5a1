package inject

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/pod"
)

func isKnownVariable(name string) bool {
	_, known := clientenv.Lookup(name)
	return known
}

// variables returns those that a served container is to have.
func (pl *planner) variables() (all []pod.EnvVar) {
	s := pl.settings
	level := clientenv.Plain
	if s.AllClients {
		level = clientenv.AllClients
	} else if s.Store {
		level = clientenv.Store
	}
	table := clientenv.Variables()
	for _, name := range s.WithEnv {
		if !isKnownVariable(name) {
			table = append(table, clientenv.Variable{Name: name})
		}
	}
	for _, v := range table {
		if (v.Pod <= level || slices.Contains(s.WithEnv, v.Name)) && !slices.Contains(s.WithoutEnv, v.Name) {
			all = append(all, pod.EnvVar{Name: v.Name, Value: v.Value(s.MountPath)})
		}
	}
	return all
}

func (pl *planner) ownVariables(c pod.Container) []pod.EnvVar {
	return slices.DeleteFunc(slices.Clone(c.Env), func(v pod.EnvVar) bool { return pl.existing.OwnsEnv(c, v) })
}

// variableConflict is for a wiring whose whole point may be NVCF's one variable.
func (pl *planner) variableConflict(c pod.Container) *ConflictError {
	if pl.settings.AllClients || pl.admission || slices.Contains(pl.settings.WithoutEnv, clientenv.Stargate) {
		return nil
	}
	ours := pl.settings.MountPath + "/" + clientenv.Bundle
	for _, v := range pl.ownVariables(c) {
		if v.Name == clientenv.Stargate && v.Value != ours {
			return &ConflictError{
				Kind: ConflictVariable, Container: c.Name,
				reason: fmt.Sprintf("%s is already set to something other than %s", v.Name, ours),
				fix:    "remove the variable, or choose the mount path that it points into",
			}
		}
	}
	return nil
}

// variablesFor returns those of wanted to add to c, and the names of the ones
// that give way to its own.
func (pl *planner) variablesFor(c pod.Container, wanted []pod.EnvVar, mounts []pod.Mount) (add []pod.EnvVar, leftOut []string) {
	own := pl.ownVariables(c)
	for _, v := range wanted {
		if slices.ContainsFunc(own, func(theirs pod.EnvVar) bool { return theirs.Name == v.Name || overridesJavaStore(v, theirs) }) {
			leftOut = append(leftOut, v.Name)
		} else {
			add = append(add, v)
		}
	}
	for _, v := range own {
		matters := slices.Contains(leftOut, v.Name) || pl.settings.Store && namesOtherRoots(v)
		if matters && !slices.Contains(pl.settings.WithoutEnv, v.Name) && !pl.leadsToStore(v, mounts) {
			pl.warn(WarnVariableKept, fmt.Sprintf("container %q: its own %s is kept, so a client that reads it will not see the private CAs", c.Name, v.Name))
		}
	}
	return add, leftOut
}

// overridesJavaStore reports whether ours would take a JVM from a store that it
// was given in the other variable, which the launcher reads earlier.
func overridesJavaStore(ours, theirs pod.EnvVar) bool {
	return ours.Name == clientenv.JavaLauncherOptions && theirs.Name == clientenv.JavaOptions && namesOtherRoots(theirs)
}

// namesOtherRoots reports whether a variable tells some client where its roots are.
func namesOtherRoots(v pod.EnvVar) bool {
	known, ok := clientenv.Lookup(v.Name)
	if known.Target == clientenv.TheJavaStore {
		return strings.Contains(v.Value, clientenv.JavaProperty+"=")
	}
	return ok && (v.Value != "" || v.ValueFrom != nil)
}

// leadsToStore reports whether a container's own variable names what we mount.
func (pl *planner) leadsToStore(v pod.EnvVar, mounts []pod.Mount) bool {
	files := []string{clientenv.Bundle}
	if pl.settings.Store {
		files = append(clientenv.StoreFiles(), "")
	}
	if pl.settings.AllClients {
		for _, link := range clientenv.DistributionLinks() {
			files = append(files, link.Name)
		}
	}
	for word := range strings.FieldsFuncSeq(v.Value, func(r rune) bool { return r == ':' || r == '=' || r == ' ' }) {
		for _, m := range mounts {
			rest, inside := strings.CutPrefix(word+"/", m.MountPath+"/")
			if inside && slices.Contains(files, strings.Trim(rest, "/")) {
				return true
			}
		}
	}
	return false
}

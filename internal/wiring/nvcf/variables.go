package nvcf

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// stargateConflict is for a wiring whose whole point is NVCF's one variable.
func stargateConflict(s wiring.Settings, c pod.Container) *wiring.Conflict {
	ours := path.Join(s.MountPath, truststore.Bundle)
	for _, v := range c.Env {
		if v.Name == clientenv.Stargate && v.Value != ours {
			return &wiring.Conflict{
				Kind:      wiring.ConflictVariable,
				Container: c.Name,
				Reason:    fmt.Sprintf("%s is already set to something other than %s", v.Name, ours),
				Fix:       "remove the variable, or choose the mount path that it points into",
			}
		}
	}
	return nil
}

// storeVariablesFor returns those that lead a container's clients to our store, but for any
// that it sets itself.
func storeVariablesFor(s wiring.Settings, c pod.Container, notes *wiring.Notes) (env []pod.EnvVar) {
	isWanted := func(v clientenv.Definition) bool { return v.Name == clientenv.Stargate || s.Store && v.Letter != "" }
	isOurs := func(place string) bool { return isInStore(s, place) }
	for _, own := range c.Env {
		v, isKnown := clientenv.Variables().Lookup(own.Name)
		mayNameRoots := v.Places(own.Value) != nil || own.ValueFrom != nil && v.Target != clientenv.TheJavaStore
		if isKnown && (isWanted(v) || s.Store && mayNameRoots) && !slices.ContainsFunc(v.Places(own.Value), isOurs) {
			notes.WarnVariableKept(c, own)
		}
	}
	for _, v := range clientenv.Variables() {
		if _, isOwn := wiring.LastVariable(c, v.Name); isWanted(v) && !isOwn {
			env = append(env, pod.EnvVar{Name: v.Name, Value: v.Value(s.MountPath)})
		}
	}
	return env
}

// isInStore reports whether a path is one of our store's that a variable can have.
func isInStore(s wiring.Settings, place string) bool {
	name, isInside := strings.CutPrefix(place+"/", s.MountPath+"/")
	names := []string{truststore.Bundle}
	if s.Store {
		names = append(truststore.Files(), "") // The empty name is the directory itself.
	}
	return isInside && slices.Contains(names, strings.Trim(name, "/"))
}

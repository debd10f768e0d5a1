package wiring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// IsKnownVariable reports whether some wiring can set a variable.
func IsKnownVariable(name string) bool { return clientenv.Variables().Has(name) }

// storeVariables returns those that lead a container's clients to our store.
func (s Settings) storeVariables() (env []pod.EnvVar) {
	level := clientenv.Plain
	switch {
	case s.AllClients:
		level = clientenv.AllClients
	case s.Store:
		level = clientenv.CommonClients
	}
	for _, v := range clientenv.ReplacingVariables().Choose(level, s.WithEnv, s.WithoutEnv) {
		env = append(env, pod.EnvVar{Name: v.Name, Value: v.Value(s.MountPath)})
	}
	return env
}

// stargateConflict is for a wiring whose whole point may be NVCF's one variable.
func (t target) stargateConflict(c pod.Container) *Conflict {
	if t.Settings.AllClients || t.Admission || slices.Contains(t.Settings.WithoutEnv, clientenv.Stargate) {
		return nil
	}
	ours := path.Join(t.Settings.MountPath, truststore.Bundle)
	for _, v := range c.Env {
		if v.Name == clientenv.Stargate && v.Value != ours {
			return &Conflict{
				Kind:      ConflictVariable,
				Container: c.Name,
				Reason:    fmt.Sprintf("%s is already set to something other than %s", v.Name, ours),
				Fix:       "remove the variable, or choose the mount path that it points into",
			}
		}
	}
	return nil
}

// variablesFor returns those of wanted that do not give way to the container's own.
func (t target) variablesFor(c pod.Container, wanted []pod.EnvVar, mounts []pod.Mount, notes *Notes) []pod.EnvVar {
	for _, own := range c.Env {
		isOneOfOurs := slices.ContainsFunc(wanted, func(ours pod.EnvVar) bool { return ours.Name == own.Name })
		matters := isOneOfOurs || t.Settings.Store && namesOtherRoots(own)
		isKeptOnPurpose := slices.Contains(t.Settings.WithoutEnv, own.Name)
		if matters && !isKeptOnPurpose && !t.Settings.leadsToStore(own, mounts) {
			notes.warnVariableKept(c, own)
		}
	}
	return without(wanted, func(ours pod.EnvVar) bool {
		v := clientenv.Variables().Define(ours.Name)
		wouldOverride := func(own pod.EnvVar) bool { return own.Name == v.Name || v.OverridesJavaStore(own.Name, own.Value) }
		return slices.ContainsFunc(c.Env, wouldOverride)
	})
}

func (n *Notes) warnVariableKept(c pod.Container, own pod.EnvVar) {
	n.warn(WarnVariableKept,
		fmt.Sprintf("container %q: its own %s is kept, so a client that reads it will not see the private CAs", c.Name, own.Name))
}

// withoutHidingOwnTrust leaves out the variables that would lead clients away from a CA
// or a bundle that the container mounts into a system store.
func withoutHidingOwnTrust(c pod.Container, env []pod.EnvVar, notes *Notes) []pod.EnvVar {
	for _, mountPath := range ownPaths(c) {
		mayHoldRoots := subpath.IsWithin(mountPath, "/etc") || subpath.IsWithin(mountPath, "/var/lib/ca-certificates")
		if !mayHoldRoots {
			continue
		}
		var hiding []string
		for _, v := range clientenv.Variables() {
			isSet := slices.ContainsFunc(env, func(ours pod.EnvVar) bool { return ours.Name == v.Name })
			if isSet && v.ReplacesSystemRoots() && v.Target.OwnTrust().Includes(mountPath) {
				hiding = append(hiding, v.Name)
			}
		}
		if len(hiding) > 0 {
			notes.warn(WarnOwnTrustKept, fmt.Sprintf("container %q: its own mount at %q may hold roots, so it does not get %s; "+
				"add the private CAs to what it mounts, or mount that elsewhere", c.Name, mountPath, strings.Join(hiding, ", ")))
			env = without(env, func(ours pod.EnvVar) bool { return slices.Contains(hiding, ours.Name) })
		}
	}
	return env
}

// namesOtherRoots reports whether a variable tells some client where its roots are.
func namesOtherRoots(v pod.EnvVar) bool {
	known, isKnown := clientenv.ReplacingVariables().Lookup(v.Name)
	mayNameRoots := v.ValueFrom != nil && known.Target != clientenv.TheJavaStore
	return isKnown && (known.Places(v.Value) != nil || mayNameRoots)
}

// leadsToStore reports whether a container's own variable names something that we mount.
func (s Settings) leadsToStore(v pod.EnvVar, mounts []pod.Mount) bool {
	for _, place := range clientenv.Variables().Define(v.Name).Places(v.Value) {
		for _, m := range mounts {
			name, isInside := strings.CutPrefix(place+"/", m.MountPath+"/")
			if isInside && slices.Contains(s.storeFiles(), strings.Trim(name, "/")) {
				return true
			}
		}
	}
	return false
}

// storeFiles returns the names in our store that a variable can have. The empty
// one is the directory itself.
func (s Settings) storeFiles() []string {
	if !s.Store {
		return []string{truststore.Bundle}
	}
	files := append(truststore.Files(), "")
	if s.AllClients {
		for _, link := range truststore.DistributionLinks() {
			files = append(files, link.Name)
		}
	}
	return files
}

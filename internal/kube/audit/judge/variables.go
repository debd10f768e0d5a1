package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// An ownVariable is one that a container sets itself, or its command, and that may name roots which lack the CAs.
type ownVariable struct {
	container string
	problem
	// isSeenByStep is whether the step has the same value, so that its receipt tells.
	isSeenByStep bool
}

// ownVariablesIn returns those of a Pod with the additive wiring.
func ownVariablesIn(f wiring.Found, chosen wiring.Settings) (variables []ownVariable) {
	for _, name := range f.Record.Additions.Names() {
		c, _ := f.Pod.Spec.Container(name)
		step, _ := f.Pod.Spec.InitContainer(wiring.StepName(name))
		for _, own := range slices.Concat(chosen.VariablesNamingOtherRoots(c), javasOwnVariables(c, chosen)) {
			inStep, _ := wiring.LastVariable(step, own.Name)
			isSeen := wiring.IsSeenByStep(own) && inStep.Value == own.Value
			variables = append(variables, ownVariable{container: name, problem: problemWith(name, own), isSeenByStep: isSeen})
		}
	}
	return variables
}

func problemWith(container string, own pod.EnvVar) problem {
	hasItsOwn := fmt.Sprintf("container %q has its own %s", container, own.Name)
	switch {
	case own.Name == wiring.CommandVariable:
		store := clientenv.JavaProperties(own.Value)[""]
		return problem{fmt.Sprintf("the command of container %q names %s as Java's trustStore", container, store), fixForFile(store)}
	case own.ValueFrom != nil:
		return problem{hasItsOwn, orAccept("give its value plainly or by envFrom, and not by valueFrom", wiring.WithoutEnvAnnotation, own.Name)}
	}
	return problem{hasItsOwn, fixForVariable(own.Name)}
}

// javasOwnVariables returns those that may name a store for Java, and that the table of variables does not account for.
func javasOwnVariables(c pod.Container, chosen wiring.Settings) (variables []pod.EnvVar) {
	for _, own := range append(slices.Clip(c.Env), wiring.CommandAsVariable(c)) {
		isUnseen := own.ValueFrom != nil && clientenv.MayHoldJavaOptions(own.Name)
		namesStore := strings.Contains(own.Value, clientenv.JavaProperty) && !clientenv.Variables().Has(own.Name) &&
			isProgramsStore(clientenv.JavaProperties(own.Value)[""], c, chosen)
		if (isUnseen || namesStore) && !slices.Contains(chosen.WithoutEnv, own.Name) {
			variables = append(variables, own)
		}
	}
	return variables
}

// isProgramsStore is false for a keystore that every step reports on, and for one that is left out on purpose.
func isProgramsStore(store string, c pod.Container, chosen wiring.Settings) bool {
	isOurs := subpath.IsWithin(store, truststore.OwnDir) || chosen.MountPath != "" && subpath.IsWithin(store, chosen.MountPath)
	isJDKsOwn := slices.Contains(distro.Keystores(), store) || strings.HasSuffix(store, "/lib/security/cacerts")
	isMounted := subpath.IsWithinAny(store, wiring.OwnPaths(c))
	return store != "" && !isOurs && !subpath.IsWithinAny(store, chosen.WithoutDirs) && (isMounted || !isJDKsOwn)
}

// unseenDirectoryIn tells of a directory of roots that a step does not know of. Its clients also read
// the bundle, and so have the CAs. But they may have a distrusted one too.
func unseenDirectoryIn(f wiring.Found) problem {
	for _, a := range f.Record.Additions {
		c, _ := f.Pod.Spec.Container(a.Container)
		if own, isSet := wiring.LastVariable(c, clientenv.CertDir); isSet && !a.HasEnv(own) && !wiring.IsSeenByStep(own) {
			return problem{
				fmt.Sprintf("container %q has its own %s, which its step cannot follow, and which may have a distrusted CA", c.Name, own.Name),
				"give its value plainly or by envFrom",
			}
		}
	}
	return problem{}
}

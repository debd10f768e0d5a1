package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
)

// addReceipt passes over the variables that were declined on purpose.
func (f *facts) addReceipt(step string, r receipt.Receipt) {
	container := strings.TrimPrefix(step, wiring.StepPrefix)
	if r.IsCutOff {
		f.doubt = problem{
			fmt.Sprintf("the kubelet has cut off the receipt of %q, so nothing shows which stores it reached", step),
			orAccept("give the Pod fewer containers, which share the room for such messages", wiring.ExcludeAnnotation, container),
		}
	}
	if r.TrustFingerprint != noPin {
		if f.installed.pin != noPin && f.installed.pin != r.TrustFingerprint {
			f.gap = cmp.Or(f.gap, problem{"its steps have installed different CAs", fixRecreate})
		}
		f.installed = installation{r.TrustFingerprint, r.EarliestExpiry.UTC()}
	}
	f.versions = withItems(f.versions, cmp.Or(r.Version, unknownVersion))
	if !f.needsReceipts {
		return
	}

	f.addStores(container, step, r)
	for _, name := range r.KeptFromCAs {
		// Whoever reads a directory of roots also reads the bundle.
		if !slices.Contains(f.declined, name) && clientenv.Variables().Define(name).Target != clientenv.TheDirectory {
			reason := fmt.Sprintf("%s names roots that lack the CAs, for the clients of container %q", name, container)
			f.gap = cmp.Or(f.gap, problem{reason, fixForVariable(name)})
		}
	}
	for _, file := range r.Files {
		f.addFile(container, file)
	}
	if r.MoreFiles > 0 {
		f.notes = withItems(f.notes, fmt.Sprintf("the log of %s lists %d more files of the container's own", step, r.MoreFiles))
	}
	f.lacksEvidence = f.lacksEvidence || r.TakenOut == nil && !r.IsCutOff
	for _, id := range f.distrusted {
		if stores, wasSeen := r.TakenOut[receipt.Key(id.Fingerprint)]; wasSeen {
			f.sightings = append(f.sightings, sighting{Identity: id, wasTakenOut: stores > 0})
		}
	}
}

func (f *facts) addStores(container, step string, r receipt.Receipt) {
	if r.Verdict == receipt.Partial {
		f.gap = cmp.Or(f.gap, problem{fmt.Sprintf("a store that container %q uses was not reached", container), fixUnreached})
	}
	for _, store := range r.Stores {
		if !store.Reached {
			f.unreached = append(f.unreached, fmt.Sprintf("%s: %s (%s): %s", container, store.Path, store.Kind, store.Reason))
		}
	}
	if r.MoreStores > 0 {
		f.unreached = append(f.unreached, fmt.Sprintf("%s: %d more, which the log of %s lists", container, r.MoreStores, step))
	}
}

func (f *facts) addFile(container string, file receipt.File) {
	namedBy := file.NamedBy
	if namedBy == "$"+wiring.CommandVariable {
		namedBy = "the command"
	}
	what := fmt.Sprintf("%s, which %s names in container %q,", file.Path, cmp.Or(namedBy, "nothing"), container)
	switch file.Fault {
	case receipt.LacksCAs:
		if variable, isVariable := strings.CutPrefix(namedBy, "$"); !isVariable || !slices.Contains(f.declined, variable) {
			f.gap = cmp.Or(f.gap, problem{what + " lacks the CAs", fixForFile(file.Path)})
		}
	case receipt.Distrusted:
		f.kept = cmp.Or(f.kept, problem{what + " still has a distrusted CA", "take the CA out of that file, in its image or on its volume, and restart it"})
	case receipt.Unnamed:
		f.notes = withItems(f.notes, what+" has a distrusted CA")
	default: // It could not be read, or has a fault that only a later release knows.
		f.mayKeep = cmp.Or(f.mayKeep, problem{
			what + " could not be read by its step, and may have a distrusted CA",
			fixUnseenFile,
		})
	}
}

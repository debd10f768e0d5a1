package judge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// facts are all that is kept of a Pod or a template. The Pods of one workload
// mostly have the same.
type facts struct {
	traits
	pins []trustbundle.BundleFingerprint // in the installer's arguments
	// unreached says what the receipts list as not reached, and versions who wrote them.
	unreached, versions []string
	// distrusted are the certificates that every one of its steps takes out.
	distrusted []trustbundle.Fingerprint
	// sidecars name its steps that run, and whose logs can say more.
	sidecars []string
	// declined are the variables that it leaves out on purpose.
	declined []string
}

type traits struct {
	isTemplate, isLive bool
	// isDryRun is for a template as the API server would store its next Pod.
	isDryRun   bool
	label      string
	isCritical bool
	leftAlone  string // why admission would
	unreadable string

	wired, watches, readsPinFile bool
	// isRetired is for a wiring that is no longer made.
	isRetired      bool
	installerImage string
	source         wiring.Source
	// An inline source is text at first, and its content once it is in an inventory.
	inlineText string
	inline     content
	// gap is what it lacks of its wiring, and doubt what nothing shows either way.
	gap, doubt string
	// byAdmission is whether admission wired it, and wiredContainer names a container that got the CAs.
	byAdmission    bool
	wiredContainer string
	// needsReceipts is for the additive wiring, in which only they show what was reached.
	needsReceipts bool
	// refusal is why the workload of a template gets no Pods.
	refusal string
	// share is only known of a Pod.
	share share

	// started is whether the Pod's containers have, and isWaiting whether an install has yet to finish.
	started, isWaiting bool
	installed          installation
	failure            string
	// pullFailure says why the installer's image cannot be pulled.
	pullFailure string
	// podName is kept only to read the logs of sidecars.
	podName string
}

// An installation is what an installer has reported.
type installation struct {
	pin    trustbundle.BundleFingerprint
	expiry time.Time
}

func (f facts) equal(other facts) bool {
	return f.traits == other.traits && slices.Equal(f.pins, other.pins) &&
		slices.Equal(f.unreached, other.unreached) && slices.Equal(f.versions, other.versions) &&
		slices.Equal(f.distrusted, other.distrusted)
}

// factsOf passes over the init containers that have finished their work.
func factsOf(found wiring.Found, finished ...string) facts {
	p, r := found.Pod, found.Record
	f := facts{traits: traits{label: p.Meta().Labels.Get(wiring.Label)}}
	f.isCritical = wiring.IsCritical(p)
	switch {
	case found.RecordErr != nil:
		f.unreadable = found.RecordErr.Error()
		return f
	case !found.HasInstaller():
		f.leftAlone = wiring.Exemption(p)
		return f
	}
	var installer pod.Container // The last one has all the arguments.
	for _, c := range p.Spec.InitContainers {
		if wiring.IsStep(c.Name) {
			installer = c
		}
	}
	if !r.Exists() && installer.Name != wiring.Installer {
		f.unreadable = "it has our init containers but no record of its wiring, like a copy by kubectl debug"
		return f
	}
	if !r.Exists() {
		r.Settings = nvcf.Observe(p) // NVCF's agent keeps no record.
	}

	f.wired, f.source, f.watches = true, r.Settings.Source, installer.IsSidecar()
	f.readsPinFile = len(installer.FlagValues("--expected-fingerprint-file")) > 0
	f.pins = wiring.PinsOf(installer)
	f.isRetired, f.installerImage = r.IsRetired(), r.Settings.Image
	if own, ok := p.Spec.InitContainer(wiring.Installer); ok {
		f.installerImage = own.Image // A registry's mirror may have changed it.
	}
	if files := installer.FlagValues("--trust-bundle"); len(files) > 0 && f.source.Kind == wiring.OwnConfigMap {
		f.source.Key = cmp.Or(f.source.Key, path.Base(files[0]))
	}
	f.inlineText, f.gap = r.InlineCAs, gapIn(found, finished...)
	f.byAdmission, f.needsReceipts = r.Admission, r.Version == wiring.V4{}
	if len(r.Settings.Containers) > 0 {
		f.wiredContainer = r.Settings.Containers[0]
	}
	if f.needsReceipts {
		f.distrusted = distrustedByAll(p.Spec.InitContainers)
		f.addOwnVariables(ownVariablesIn(found), finished)
	}
	return f
}

func distrustedByAll(initContainers []pod.Container) (common []trustbundle.Fingerprint) {
	isFirst := true
	for _, c := range initContainers {
		if !strings.HasPrefix(c.Name, wiring.StepPrefix) {
			continue
		}
		own := distrustedBy(c)
		if isFirst {
			common, isFirst = own, false
		}
		common = slices.DeleteFunc(common, func(sum trustbundle.Fingerprint) bool { return !slices.Contains(own, sum) })
	}
	return common
}

// addOwnVariables notes the containers' own variables. Where a step sees one, its receipt settles the doubt.
func (f *facts) addOwnVariables(variables []ownVariable, finished []string) {
	for _, d := range variables {
		what := fmt.Sprintf("container %q has its own %s", d.Container, d.Variable)
		switch {
		case slices.Contains(finished, d.Container):
		case d.IsSeenByStep:
			f.doubt = cmp.Or(f.doubt, what+", and only a Pod that has run shows whether that has the CAs")
		default:
			f.gap = cmp.Or(f.gap, what+", which its step cannot follow")
		}
	}
}

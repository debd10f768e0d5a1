package audit

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/wiring"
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
}

type traits struct {
	isTemplate, isLive bool
	label              string
	leftAlone          string // why admission would
	unreadable         string

	wired, watches, readsPinFile bool
	source                       wiring.Source
	// An inline source is text at first, and its content once it is in an inventory.
	inlineText string
	inline     content
	// gap is what it lacks of its wiring.
	gap string
	// byAdmission is whether admission wired it, and served names a container that got the CAs.
	byAdmission bool
	served      string
	// needsReceipts is for the additive wiring, in which only they show what was reached.
	needsReceipts, lacksReceipt bool
	// refusal is why the workload of a template gets no Pods.
	refusal string

	// started is whether the Pod's containers have, and isWaiting whether an install has yet to finish.
	started, isWaiting bool
	installed          installation
	failure            string
	sidecar            sidecar // whose log can say more
}

// An installation is what an installer has reported.
type installation struct {
	pin    trustbundle.BundleFingerprint
	expiry time.Time
}

type sidecar struct {
	pod, container string
}

func (f facts) equal(other facts) bool {
	return f.traits == other.traits && slices.Equal(f.pins, other.pins) &&
		slices.Equal(f.unreached, other.unreached) && slices.Equal(f.versions, other.versions)
}

func factsOf(found wiring.Found) facts {
	p, r := found.Pod, found.Record
	f := facts{traits: traits{label: p.Meta().Labels.Get(wiring.Label)}}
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
		r.Settings = wiring.Observe(p) // NVCF's agent keeps no record.
	}

	f.wired, f.source, f.watches = true, r.Settings.Source, installer.IsSidecar()
	f.readsPinFile = len(installer.FlagValues("--expected-fingerprint-file")) > 0
	f.pins = wiring.PinsOf(installer)
	f.sidecar = sidecar{container: installer.Name}
	if files := installer.FlagValues("--trust-bundle"); len(files) > 0 && f.source.Kind == wiring.OwnConfigMap {
		f.source.Key = cmp.Or(f.source.Key, path.Base(files[0]))
	}
	f.inlineText, f.gap = r.InlineCAs, found.Gap()
	f.byAdmission, f.needsReceipts = r.Admission, r.Version == wiring.V4{}
	if len(r.Settings.Containers) > 0 {
		f.served = r.Settings.Containers[0]
	}
	return f
}

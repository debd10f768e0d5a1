package judge

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/message/hint"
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
	// others are its sources beside the first, and otherPins are theirs.
	others    []wiring.Source
	otherPins []trustbundle.BundleFingerprint
	// distrusted are the certificates that every one of its steps takes out.
	distrusted []trustbundle.Identity
	sightings  []sighting
	optOuts    []OptOut
	// notes are worth a reader's while, but change no state.
	notes []string
	// pods counts the running ones that have just these facts.
	pods int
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
	unreadable problem
	// isCopy is for a Pod that kubectl debug has made of a wired one.
	isCopy, isUnderKata bool
	// isByCallersRights is for a dry run that was admitted only because of who asked.
	isByCallersRights bool

	wired, watches, readsPinFile bool
	// isRetired is for a wiring that is no longer made.
	isRetired      bool
	installerImage string
	source         wiring.Source
	// An inline source is text at first, and its content once it is in an inventory.
	inlineText string
	inline     content
	// gap is what it lacks of its wiring, and doubt what nothing shows either way.
	gap, doubt problem
	// kept is where a container still has a distrusted certificate, and mayKeep where it could not be seen.
	kept, mayKeep problem
	// lacksEvidence is for a receipt that says nothing of either. mountsTrust is whether only a receipt could.
	lacksEvidence, mountsTrust bool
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
		slices.Equal(f.others, other.others) && slices.Equal(f.otherPins, other.otherPins) &&
		slices.Equal(f.distrusted, other.distrusted) && slices.Equal(f.sightings, other.sightings) &&
		slices.Equal(f.optOuts, other.optOuts) && slices.Equal(f.notes, other.notes)
}

// factsOf passes over the init containers that have finished their work.
func factsOf(found wiring.Found, finished ...string) facts {
	p, r := found.Pod, found.Record
	f := facts{traits: traits{label: p.Meta().Labels.Get(wiring.Label)}}
	f.isCritical, f.isUnderKata = wiring.IsCritical(p), wiring.RunsUnderKata(p)
	chosen := found.ChosenSettings()
	switch {
	case found.RecordErr != nil:
		f.unreadable = problem{found.RecordErr.Error(), hint.Of(found.RecordErr)}
		return f
	case !found.HasInstaller():
		f.leftAlone, f.optOuts = wiring.Exemption(p), optOutsIn(found, chosen)
		return f
	}
	var installer pod.Container // The last one has all the arguments.
	for _, c := range p.Spec.InitContainers {
		if wiring.IsStep(c.Name) {
			installer = c
		}
	}
	if !r.Exists() && installer.Name != wiring.Installer {
		f.unreadable = problem{"it has our init containers but no record of its wiring", "restore its annotation " + wiring.Annotation + ", or wire it afresh"}
		return f
	}
	if !r.Exists() {
		r.Settings = nvcf.Observe(p) // NVCF's agent keeps no record.
	}

	f.wired, f.source, f.watches = true, r.Settings.Source, installer.IsSidecar()
	f.readsPinFile = len(installer.FlagValues("--expected-fingerprint-file")) > 0
	f.pins, f.others, f.otherPins = wiring.PinsOf(installer), r.Settings.Others, r.Settings.OtherPins
	f.isRetired, f.installerImage = r.IsRetired(), r.Settings.Image
	if own, ok := p.Spec.InitContainer(wiring.Installer); ok {
		f.installerImage = own.Image // A registry's mirror may have changed it.
	}
	if files := installer.FlagValues("--trust-bundle"); len(files) > 0 && f.source.Kind == wiring.OwnConfigMap {
		f.source.Key = cmp.Or(f.source.Key, path.Base(files[0]))
	}
	f.inlineText, f.gap = r.InlineCAs, gapIn(found, chosen, finished...)
	f.byAdmission, f.needsReceipts = r.Admission, r.Version == wiring.V4{}
	if len(r.Settings.Containers) > 0 {
		f.wiredContainer = r.Settings.Containers[0]
	}
	if f.needsReceipts {
		f.distrusted, f.optOuts, f.mountsTrust = distrustedByAll(p.Spec.InitContainers), optOutsIn(found, chosen), mountsTrust(found)
		f.mayKeep = unseenDirectoryIn(found)
		f.addOwnVariables(ownVariablesIn(found, chosen), finished)
	}
	return f
}

func mountsTrust(found wiring.Found) bool {
	return slices.ContainsFunc(found.Record.Additions, func(a wiring.Addition) bool {
		c, _ := found.Pod.Spec.Container(a.Container)
		return slices.ContainsFunc(c.VolumeMounts, func(m pod.Mount) bool {
			return !wiring.IsOurMount(m) && wiring.IsPlaceOfTrust(path.Join("/", m.MountPath))
		})
	})
}

// addOwnVariables notes the containers' own variables. Where a step sees one, its receipt settles the doubt.
func (f *facts) addOwnVariables(variables []ownVariable, finished []string) {
	for _, v := range variables {
		switch {
		case slices.Contains(finished, v.container):
		case v.isSeenByStep:
			f.doubt = cmp.Or(f.doubt, problem{v.reason + ", and only a Pod that has run shows whether that has the CAs", "start one; or " + v.fix})
		default:
			f.gap = cmp.Or(f.gap, problem{v.reason + ", which its step cannot follow", v.fix})
		}
	}
}

package judge

import (
	"fmt"

	"github.com/trustbundle/installer/internal/wiring"
)

// A problem is why something is not proved, and what mends that. The zero problem is none.
type problem struct{ reason, fix string }

func (p problem) exists() bool { return p.reason != "" }

// The fixes that several problems share, and each that names a flag. They are a part of the report.
const (
	fixRewire = `run "trustctl inject --update" on its manifest, or create the Pod again so that admission wires it; ` +
		"if that comes back, another webhook changes the Pod after ours"
	fixRecreate      = "create the Pod again"
	fixNewCAs        = `restart it once its next Pod has the right CAs, from the policy, the chart or "trustctl inject --update --ca FILE"`
	fixGiveCAs       = "give the CAs that it should trust with --ca, and include its ConfigMaps in the input"
	fixAdmission     = "install the policy or the webhook for that profile, and label the namespace or the Pod for it"
	fixUnwiredDryRun = `run "trustctl inject" on its manifest, which says what is in the wiring's way`
	fixUnreached     = "see the line for that store: raise the annotation " + wiring.SlotsAnnotation + " if no slot was left, " +
		"or accept it with the annotation " + wiring.WithoutDirAnnotation
	fixRefusal    = "mend what the refusal names; for a LimitRange's minimum, wire it with --copy-resources"
	fixSidecarLog = "audit the cluster itself with the right to get pods/log, where a sidecar's report is"
	fixDistrust   = "give the same --distrust FILE to the policy, the chart or inject, and restart it"

	fixWait          = "wait for it, as --wait does"
	fixRetiredWiring = `run "trustctl inject --update --image IMAGE", or upgrade admission, and restart it`
	fixOtherPin      = "wire it with --expected-fingerprint for those, and restart it"
	fixUnseenSecret  = "start one Pod with that source and pin, or accept less than proof with --allow-unseen"
	fixCallersRights = "run this as an account that may use no more security context constraints than the Pod's, or add --allow-unseen"
	fixUnseenFile    = "mount it from a ConfigMap or a Secret and restart it with today's wiring, or check it yourself and add --allow-unseen"
	fixNoPodYet      = "start one, or add --allow-unseen"
	fixPull          = "push that image, or wire it with another --image or with --image-pull-secret"
	fixPin           = `restore the CAs, or pin the new ones with "trustctl inject --update" or in admission`
)

// orAccept returns a fix, and the annotation that accepts the problem in its place.
func orAccept(fix, annotation, value string) string {
	return fmt.Sprintf(`%s; or accept it with the annotation %s: "%s"`, fix, annotation, value)
}

func fixForVariable(name string) string {
	return orAccept("add the CAs to what it names, or unset it", wiring.WithoutEnvAnnotation, name)
}

func fixForFile(file string) string {
	return orAccept("add the CAs to that file, or name the system's store in its place", wiring.WithoutDirAnnotation, file)
}

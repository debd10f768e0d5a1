package wiring

import "github.com/trustbundle/installer/internal/wiring/pod"

// A Version is one kind of wiring, with its form of the record.
type Version interface {
	// String returns the name that records give it.
	String() string

	// heedsPod reports whether a Pod's label and annotations count.
	heedsPod() bool
	// wire returns what the target should have.
	wire(t target, notes *Notes) (Wiring, error)
	// read returns the record of a Pod, if its text is a sound one of this version.
	read(text string, p *pod.Pod) (Record, bool)
}

// versions returns them all, the oldest first.
func versions() []Version { return []Version{V1{}, V2{}, V3{}} }

// A target is a Pod to wire.
type target struct {
	Request
	// pod has nothing of ours.
	pod *pod.Pod
	// asked are those of its containers that are to be served.
	asked []pod.Container
	// found is the Pod as it came in.
	found Found
}

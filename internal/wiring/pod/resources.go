package pod

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Scalar is a JSON value as it was written, such as a quantity, which may be a
// number or a string. The empty Scalar is absent.
type Scalar string

// Quote returns the Scalar for a string of printable ASCII.
func Quote(s string) Scalar { return Scalar(strconv.Quote(s)) }

// MarshalJSON returns s as it is.
func (s Scalar) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(s, "null")), nil }

// UnmarshalJSON keeps data as it is.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*s = Scalar(data)
	}
	return nil
}

func (s Scalar) String() string { return strings.Trim(string(s), `"`) }

var quantity = regexp.MustCompile(`^(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$`)

// Milli returns a quantity in thousandths, and 0 if s is none.
func (s Scalar) Milli() int64 {
	parts := quantity.FindStringSubmatch(s.String())
	if parts == nil {
		return 0
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // too large a one is capped below
	switch suffix := parts[2]; len(suffix) {
	case 1:
		number *= math.Pow(1000, float64(strings.Index("num kMGTPE", suffix)-len("num")))
	case 2:
		number *= math.Pow(1024, float64(strings.Index(" KMGTPE", suffix[:1])))
	}
	const most = 1 << 56 // 65 TiB, which leaves room for sums
	return int64(min(math.Round(number*1000), most))
}

// Resources are those of a container or a Pod. GPUs and every other resource are
// left out on purpose.
type Resources struct {
	Requests Quantities `json:"requests,omitzero"`
	Limits   Quantities `json:"limits,omitzero"`
}

// Quantities are requests or limits.
type Quantities struct {
	CPU    Scalar `json:"cpu,omitempty"`
	Memory Scalar `json:"memory,omitempty"`
}

// A Resource is CPU or memory.
type Resource string

// The resources.
const (
	CPU    Resource = "cpu"
	Memory Resource = "memory"
)

// An Amount is what is asked for of one resource.
type Amount struct{ Request, Limit Scalar }

// Requested returns the request in thousandths. It defaults to the limit.
func (a Amount) Requested() int64 { return cmp.Or(a.Request, a.Limit).Milli() }

// Of returns the amount of one resource.
func (r Resources) Of(resource Resource) Amount {
	if resource == CPU {
		return Amount{r.Requests.CPU, r.Limits.CPU}
	}
	return Amount{r.Requests.Memory, r.Limits.Memory}
}

// NewResources is the inverse of [Resources.Of].
func NewResources(cpu, memory Amount) Resources {
	return Resources{Quantities{cpu.Request, memory.Request}, Quantities{cpu.Limit, memory.Limit}}
}

// Requested returns what the scheduler sets aside for the containers of s, in thousandths.
func (s *Spec) Requested(resource Resource) int64 { return s.Peak(resource, Amount.Requested) }

// Peak returns the greatest sum, over the containers that run at one time, of a part of their amounts.
func (s *Spec) Peak(resource Resource, part func(Amount) int64) int64 {
	var running, peak int64
	for _, c := range s.InitContainers {
		need := running + part(c.Resources.Of(resource))
		peak = max(peak, need)
		if c.IsSidecar() {
			running = need
		}
	}
	for _, c := range s.Containers {
		running += part(c.Resources.Of(resource))
	}
	return max(peak, running)
}

// A QoS is a Pod's class of service.
type QoS string

// The classes.
const (
	BestEffort QoS = "BestEffort"
	Burstable  QoS = "Burstable"
	Guaranteed QoS = "Guaranteed"
)

// QoS returns the class that the Pod gets.
func (s *Spec) QoS() QoS {
	all := []Resources{s.Resources}
	if s.Resources == (Resources{}) {
		all = nil
		for _, c := range s.AllContainers() {
			all = append(all, c.Resources)
		}
	}
	var amounts []Amount
	for _, r := range all {
		amounts = append(amounts, r.Of(CPU), r.Of(Memory))
	}
	isSet := func(a Amount) bool { return a.Requested() > 0 || a.Limit.Milli() > 0 }
	mayBurst := func(a Amount) bool { return a.Limit.Milli() == 0 || a.Requested() != a.Limit.Milli() }
	switch {
	case !slices.ContainsFunc(amounts, isSet):
		return BestEffort
	case slices.ContainsFunc(amounts, mayBurst):
		return Burstable
	}
	return Guaranteed
}

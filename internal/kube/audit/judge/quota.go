package judge

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A share is what a Pod takes of a quota, in thousandths.
type share struct{ cpuRequest, cpuLimit, memoryRequest, memoryLimit int64 }

func shareOf(spec *pod.Spec) share {
	limit := func(a pod.Amount) int64 { return a.Limit.Milli() }
	ofPod := func(resource pod.Resource, part func(pod.Amount) int64) int64 {
		return cmp.Or(part(spec.Resources.Of(resource)), spec.Peak(resource, part))
	}
	return share{
		cpuRequest: ofPod(pod.CPU, pod.Amount.Requested), cpuLimit: ofPod(pod.CPU, limit),
		memoryRequest: ofPod(pod.Memory, pod.Amount.Requested), memoryLimit: ofPod(pod.Memory, limit),
	}
}

// of returns the share in a resource that a quota names. The wiring changes no other than these.
func (s share) of(resource string) (amount int64, isKnown bool) {
	switch resource {
	case "cpu", "requests.cpu":
		return s.cpuRequest, true
	case "memory", "requests.memory":
		return s.memoryRequest, true
	case "limits.cpu":
		return s.cpuLimit, true
	case "limits.memory":
		return s.memoryLimit, true
	}
	return 0, false
}

var exceededQuota = regexp.MustCompile(`exceeded quota: .*, requested: (\S+), used: (\S+), limited: (\S+)`)

// fitsInPlaceOf reports whether a Pod that a quota has refused would fit once a running one is gone.
func fitsInPlaceOf(running share, refusal string) bool {
	match := exceededQuota.FindStringSubmatch(refusal)
	if match == nil {
		return false
	}
	used, limited := quantitiesIn(match[2]), quantitiesIn(match[3])
	for resource, requested := range quantitiesIn(match[1]) {
		freed, isKnown := running.of(resource)
		if !isKnown {
			freed = requested
		}
		if used[resource]-freed+requested > limited[resource] {
			return false
		}
	}
	return true
}

// quantitiesIn reads a list such as "limits.cpu=500m,pods=1".
func quantitiesIn(list string) map[string]int64 {
	quantities := map[string]int64{}
	for item := range strings.SplitSeq(list, ",") {
		resource, quantity, _ := strings.Cut(item, "=")
		quantities[resource] = pod.Quote(quantity).Milli()
	}
	return quantities
}

package pod

import "slices"

// OSLabel is the label of a node that names its operating system.
const OSLabel = "kubernetes.io/os"

// placement is what a Pod says about the node that it needs.
type placement struct {
	OS           Reference `json:"os"`
	NodeSelector Strings   `json:"nodeSelector"`
	Affinity     struct {
		NodeAffinity struct {
			Required struct {
				Terms []nodeTerm `json:"nodeSelectorTerms"`
			} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `json:"nodeAffinity"`
	} `json:"affinity"`
}

type nodeTerm struct {
	MatchExpressions []struct {
		Key      string   `json:"key"`
		Operator string   `json:"operator"`
		Values   []Scalar `json:"values"`
	} `json:"matchExpressions"`
}

// IsWindows reports whether the Pod can run only on Windows.
func (p placement) IsWindows() bool {
	terms := p.Affinity.NodeAffinity.Required.Terms
	return p.OS.Name == "windows" || p.NodeSelector.Get(OSLabel) == "windows" ||
		len(terms) > 0 && !slices.ContainsFunc(terms, nodeTerm.allowsOtherThanWindows)
}

func (t nodeTerm) allowsOtherThanWindows() bool {
	for _, e := range t.MatchExpressions {
		if e.Key == OSLabel && e.Operator == "In" && slices.Equal(e.Values, []Scalar{Quote("windows")}) {
			return false
		}
	}
	return true
}

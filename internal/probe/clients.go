package probe

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/cert/clientfit"
)

// A Verdict is what another client than Go would make of the chain and the bundle.
type Verdict struct {
	Client  clientfit.Client `json:"client"`
	Accepts bool             `json:"accepts"`
	// Reasons say why not.
	Reasons []string `json:"reasons,omitempty"`
	// Unchecked is set where it accepts on condition of a signature that Go cannot check.
	Unchecked bool `json:"unchecked,omitempty"`
}

// OtherClients returns those that a [Result] has a [Verdict] for.
func OtherClients() []clientfit.Client {
	return []clientfit.Client{clientfit.OpenSSL, clientfit.StrictOpenSSL, clientfit.Rustls, clientfit.GnuTLS, clientfit.Java}
}

func (e *examination) verdictOf(client clientfit.Client, anchored [][]*cert) Verdict {
	v := Verdict{Client: client}
	for _, c := range e.trusted {
		if faults := client.LoadFaults(c.Fields); len(faults) > 0 {
			v.Reasons = append(v.Reasons, fmt.Sprintf(`it loses the whole bundle over "%s": %s`, c.Subject, faults))
			break
		}
	}

	faults := clientfit.Faults{"the chain does not reach the bundle"}
	if len(anchored) > 0 {
		faults = clientfit.Faults{"the chain does not reach a root in the bundle"}
	}
	for _, path := range slices.Backward(anchored) { // so that the faults of the best one stay
		if client.NeedsRoot() && !path[len(path)-1].isRoot() {
			continue
		}
		links := make([]clientfit.Link, len(path))
		for i, c := range path {
			links[i] = c.Link
		}
		faults = client.ChainFaults(links, e.name, e.now)
		if len(faults) == 0 {
			v.Unchecked = hasUncheckedSignature(path)
			break
		}
	}
	v.Reasons = append(v.Reasons, faults...)
	v.Accepts = len(v.Reasons) == 0
	return v
}

func hasUncheckedSignature(path []*cert) bool {
	for i := 1; i < len(path); i++ {
		if checkSignature(path[i-1], path[i]) == uncheckable {
			return true
		}
	}
	return false
}

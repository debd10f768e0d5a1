package probe_test

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testgolden"
)

func examine(t *testing.T, chain testca.Chain) probe.Result {
	var sent []*x509.Certificate
	for _, c := range chain.Sent {
		sent = append(sent, c.X509())
	}
	return probe.Chain(sent, bundleOf(t, chain.Trusted...), "localhost", time.Now())
}

// The golden file has each chain's problem, and below it each client that refuses the chain.
// In the end-to-end tests, the real clients confirm who refuses.
func TestTheVerdictsOnOddChains(t *testing.T) {
	chains := testca.OddChains()
	var got strings.Builder
	for _, name := range slices.Sorted(maps.Keys(chains)) {
		result := examine(t, chains[name])
		if result.Verified {
			fmt.Fprintf(&got, "%s: verified\n", name)
		} else {
			fmt.Fprintf(&got, "%s: %s\n", name, result.Problem.Code)
		}
		for _, verdict := range result.Clients {
			if !verdict.Accepts {
				fmt.Fprintf(&got, "\t%s: %s\n", verdict.Client, strings.Join(verdict.Reasons, "; "))
			}
		}
	}
	testgolden.Compare(t, "testdata/chains.txt", got.String())
}

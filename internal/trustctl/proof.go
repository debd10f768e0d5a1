package trustctl

// This file has what audit and preview share: their flags, their verdict and their waiting.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/kube/audit/cluster"
	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

type clusterFlags struct {
	cluster     cluster.Cluster
	cas         []string
	distrust    distrustFlag
	wait        time.Duration
	allowUnseen bool
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.cluster.Namespace, "namespace", "n", "", "look only at the namespace `NAME` (default all)")
	flags.StringArrayVar(&f.cas, "ca", nil, "require exactly the CAs in `FILE`; repeatable")
	flags.DurationVar(&f.wait, "wait", 0, "ask the cluster again until all is well, and end within `DURATION`")
	flags.Var(&f.distrust, "distrust", "require that nothing trusts the CAs in `FILE`, or the one with this SHA-256; repeatable")
	flags.BoolVar(&f.allowUnseen, "allow-unseen", false, "do not fail on what this account may not see or try, or on an empty result")
	flags.StringVarP(&f.cluster.Selector, "selector", "l", "", "look only at workloads that match `SELECTOR`, or whose Pods do")
	flags.StringVar(&f.cluster.Context, "context", "", "use kubectl's context `NAME`")
}

func (a *app) demandOf(f clusterFlags) (demand judge.Demand, err error) {
	demand.AllowsUnseen = f.allowUnseen
	demand.Distrust, err = a.loadDistrusted(f.distrust)
	for _, sum := range f.distrust.sums {
		demand.Distrust = append(demand.Distrust, trustbundle.Identity{Fingerprint: sum})
	}
	if err == nil && len(f.cas) > 0 {
		demand.CAs, err = a.loadBundle(f.cas...)
	}
	return demand, err
}

// findings are the result of one look at a cluster or at files.
type findings struct {
	rows        []judge.Workload
	unseen      []judge.Unseen
	warnings    []string
	retirements []judge.Retirement
}

// verdict says why nothing is proved, if that is so.
func (found *findings) verdict(allowUnseen bool) error {
	problems := 0
	for _, row := range found.rows {
		if row.State.IsProblem() {
			problems++
		}
	}
	unproved := slices.IndexFunc(found.retirements, func(r judge.Retirement) bool { return r.ProvesNothing })
	switch {
	case problems > 0:
		return fmt.Errorf("%s neither current nor skipped", printable.Count(problems, "workload"))
	case unproved >= 0:
		err := fmt.Errorf("no receipt has seen a certificate with the SHA-256 %s, so nothing is proved", found.retirements[unproved].Fingerprint)
		return hint.With(err, "give the CA's file to --distrust, here and in the wiring")
	case allowUnseen:
		return nil
	case len(found.unseen) > 0:
		return hint.With(errors.New("not everything was seen, so nothing is proved"), found.missingRights())
	case len(found.rows) == 0:
		return hint.With(errors.New("no workload was found, so nothing is proved"), "check the namespace, the selector and the input")
	}
	return nil
}

func (found *findings) missingRights() string {
	var rights []string
	for _, u := range found.unseen {
		if u.Right != "" && !slices.Contains(rights, u.Right) {
			rights = append(rights, u.Right)
		}
	}
	if len(rights) == 0 {
		return "give the whole list, or accept less than proof with --allow-unseen"
	}
	return "grant the rights to " + strings.Join(rights, ", ") + "; or accept less than proof with --allow-unseen"
}

// awaitProof looks once, or with --wait until all is well. When the time is up it returns the last whole answer.
func (a *app) awaitProof(ctx context.Context, f clusterFlags, look func(context.Context) (*findings, error)) (*findings, error) {
	if f.wait <= 0 {
		return look(ctx)
	}
	const pause = time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, f.wait, fmt.Errorf("kubectl did not finish within --wait %s", f.wait))
	defer cancel()
	var last *findings
	for progress := ""; ; {
		found, err := look(ctx)
		var now string
		switch {
		case err != nil && last == nil:
			return nil, err
		case err != nil: // The cluster has answered before, and may again.
			now = err.Error()
		case found.verdict(f.allowUnseen) == nil:
			return found, nil
		default:
			last, now = found, found.tally()
		}
		if a.watched && now != progress {
			a.remark("waiting: " + now)
		}
		progress = now
		select {
		case <-ctx.Done():
			return last, nil
		case <-time.After(pause):
		}
	}
}

func (found *findings) countStates() map[judge.State]int {
	counts := map[judge.State]int{}
	for _, row := range found.rows {
		counts[row.State]++
	}
	return counts
}

// tally is the summary line. It also says what could not be judged.
func (found *findings) tally() string {
	var parts, unseen []string
	counts := found.countStates()
	for _, state := range judge.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	line := printable.Count(len(found.rows), "workload") + ": " + cmp.Or(strings.Join(parts, ", "), "nothing was found")
	for _, u := range found.unseen {
		unseen = append(unseen, u.What)
	}
	if len(unseen) > 0 {
		line += "; not seen: " + strings.Join(unseen, ", ")
	}
	return line
}

func (a *app) remarkOn(found *findings) {
	for _, u := range found.unseen {
		a.remark("warning: not seen: " + u.String())
	}
	for _, warning := range found.warnings {
		a.remark("warning: " + warning)
	}
}

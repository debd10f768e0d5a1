package trustctl

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/audit/cluster"
	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/kube/audit/objects"
	"github.com/trustbundle/installer/internal/message/printable"
)

type auditFlags struct {
	clusterFlags
	within             period
	strict, prometheus bool
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit [FILE|-]...",
		Short: "Prove that workloads trust the right CAs",
		Long: `Prove that workloads trust the right private CAs, in the Pods that run and in their next ones.
With no file it asks your kubectl. It also reads manifests, or what "kubectl get" prints.
It stores nothing, and never reads a Secret. It exits 0 only if every workload is current or skipped.`,
		Example: `  trustctl audit -n team --ca corp-ca.pem --wait 10m
  kubectl get pods,configmaps -n team -o json | trustctl audit --expires-within 30d -`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd.Context(), f, paths) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.BoolVar(&f.strict, "strict", false, "also fail on an opt-out, and on a store that was not reached and is not in use")
	flags.Var(&f.within, "expires-within", "exit 1 if a trusted CA has expired or will within `PERIOD`, such as 30d")
	flags.BoolVar(&f.prometheus, "prometheus", false, "print metrics in Prometheus' text format, and make no dry run")
	return cmd
}

func (a *app) audit(ctx context.Context, f auditFlags, paths []string) error {
	isForCluster := f.cluster.Context+f.cluster.Namespace+f.cluster.Selector != "" || f.wait != 0
	switch {
	case len(paths) > 0 && isForCluster:
		return usageError("--context, -n, -l and --wait are for a cluster, and cannot be used with a file")
	case f.prometheus && a.json:
		return usageError("--prometheus and --json cannot be used together")
	}
	if err := checkStdin(f.cas, f.distrust.files, paths); err != nil {
		return err
	}
	demand, err := a.demandOf(f.clusterFlags)
	if err != nil {
		return err
	}
	demand.EveryStore, demand.NoOptOuts = f.strict, f.strict
	f.cluster.TriesNextPods, f.cluster.Progress = !f.prometheus, a.progress

	found, err := a.awaitProof(ctx, f.clusterFlags, func(ctx context.Context) (*findings, error) {
		inventory, err := a.takeInventory(ctx, f.cluster, paths)
		if err != nil {
			return nil, err
		}
		return &findings{
			rows: inventory.Report(demand), unseen: inventory.Unseen, warnings: inventory.Warnings(), retirements: inventory.Retirements(demand),
		}, nil
	})
	if err != nil {
		return err
	}
	if err := a.printAudit(found, f); err != nil {
		return err
	}
	return cmp.Or(found.verdict(f.allowUnseen), checkExpiry(found.rows, f.within))
}

func (a *app) takeInventory(ctx context.Context, cluster cluster.Cluster, paths []string) (*judge.Inventory, error) {
	if len(paths) == 0 {
		return cluster.Read(ctx)
	}
	inventory := judge.NewInventory()
	for _, path := range paths {
		if err := a.readObjects(inventory, path); err != nil {
			return nil, err
		}
	}
	return inventory, nil
}

func (a *app) readObjects(inventory *judge.Inventory, path string) error {
	if path == input.Stdin {
		return objects.Read(inventory, "stdin", a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return objects.Read(inventory, path, file)
}

func (a *app) printAudit(found *findings, f auditFlags) error {
	for i, row := range found.rows {
		if row.Restart != "" && f.cluster.Context != "" {
			found.rows[i].Restart += " --context=" + printable.ShellWord(f.cluster.Context)
		}
	}
	a.remarkOn(found)
	switch {
	case f.prometheus:
		return a.printAuditMetrics(found)
	case a.json:
		printRowsAsJSON(a.terminal, found.rows, found)
	default:
		a.printAuditTable(found)
	}
	return nil
}

func checkExpiry(rows []judge.Workload, within period) error {
	for _, row := range rows {
		expiresSoon := !row.EarliestExpiry.IsZero() && time.Until(row.EarliestExpiry) <= within.duration
		if within.text != "" && expiresSoon {
			return fmt.Errorf("a CA has expired or is expiring within %s, such as that of %s %q on %s",
				within.text, row.Kind, row.Name, row.EarliestExpiry.Format(time.DateOnly))
		}
	}
	return nil
}

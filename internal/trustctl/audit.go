package trustctl

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/kube/audit"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/trustbundle"
)

type auditFlags struct {
	cas     []string
	cluster audit.Cluster
	within  period
	wait    time.Duration
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit [FILE|-]...",
		Short: "Say which workloads trust which CAs",
		Long: `Say which workloads trust which private CAs. It reads manifests, or what "kubectl get" prints as JSON
or YAML. With no file it asks your kubectl. It changes nothing, and never reads a Secret.
The exit code is 0 only if every workload is current or skipped.`,
		Example: `  trustctl audit -n team --ca corp-ca.pem --wait 10m
  kubectl get pods,configmaps -A -o json | trustctl audit --expires-within 30d -`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd.Context(), f, paths) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.cas, "ca", nil, "require exactly the CAs in `FILE`; repeatable")
	flags.Var(&f.within, "expires-within", "exit 1 if a trusted CA has expired or will within `PERIOD`, such as 30d")
	flags.DurationVar(&f.wait, "wait", 0, "ask the cluster again until all is well, for up to `DURATION`")
	flags.StringVar(&f.cluster.Context, "context", "", "use kubectl's context `NAME`")
	flags.StringVarP(&f.cluster.Namespace, "namespace", "n", "", "look only at the namespace `NAME` (default all)")
	flags.StringVarP(&f.cluster.Selector, "selector", "l", "", "look only at Pods and workloads that match `SELECTOR`")
	return cmd
}

func (a *app) audit(ctx context.Context, f auditFlags, paths []string) error {
	if len(paths) > 0 && (f.cluster != audit.Cluster{} || f.wait != 0) {
		return usageError("--context, -n, -l and --wait are for a cluster, and cannot be used with a file")
	}
	if err := checkStdin(f.cas, paths); err != nil {
		return err
	}
	var want trustbundle.Bundle
	if len(f.cas) > 0 {
		var err error
		want, err = a.loadBundle(f.cas...)
		if err != nil {
			return err
		}
	}

	const pause = 2 * time.Second
	deadline, progress := time.Now().Add(f.wait), ""
	for {
		inventory, err := a.takeInventory(ctx, f.cluster, paths)
		isLast := !time.Now().Before(deadline)
		var now string
		switch {
		case err != nil && (isLast || progress == ""):
			return err
		case err != nil: // the cluster has answered before, and may again
			now = err.Error()
		default:
			rows := inventory.Report(want)
			if countProblems(rows) == 0 || isLast {
				return a.printAudit(rows, inventory.Unseen, f)
			}
			now = tally(rows)
		}
		if a.watched && now != progress {
			a.remark("waiting: " + now)
		}
		progress = now
		time.Sleep(min(pause, time.Until(deadline)))
	}
}

func (a *app) takeInventory(ctx context.Context, cluster audit.Cluster, paths []string) (*audit.Inventory, error) {
	if len(paths) == 0 {
		return cluster.Read(ctx)
	}
	inventory := audit.NewInventory()
	for _, path := range paths {
		if err := a.readObjects(inventory, path); err != nil {
			return nil, err
		}
	}
	return inventory, nil
}

func (a *app) readObjects(inventory *audit.Inventory, path string) error {
	if path == input.Stdin {
		return inventory.Read("stdin", a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return inventory.Read(path, file)
}

func countProblems(rows []audit.Workload) (n int) {
	for _, row := range rows {
		if row.State.IsProblem() {
			n++
		}
	}
	return n
}

func countStates(rows []audit.Workload) map[audit.State]int {
	counts := map[audit.State]int{}
	for _, row := range rows {
		counts[row.State]++
	}
	return counts
}

func tally(rows []audit.Workload) string {
	var parts []string
	counts := countStates(rows)
	for _, state := range audit.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.TrimSuffix(printable.Count(len(rows), "workload")+": "+strings.Join(parts, ", "), ": ")
}

func (a *app) printAudit(rows []audit.Workload, unseen []string, f auditFlags) error {
	for i := range rows {
		if rows[i].Restart != "" && f.cluster.Context != "" {
			rows[i].Restart += " --context=" + printable.ShellWord(f.cluster.Context)
		}
	}
	for _, what := range unseen {
		a.remark("warning: not seen: " + what)
	}
	if len(rows) == 0 {
		a.remark("warning: no workload was found")
	}
	if a.json {
		a.printAuditJSON(rows, unseen)
	} else {
		a.printAuditTable(rows)
	}

	if n := countProblems(rows); n > 0 {
		return fmt.Errorf("%s neither current nor skipped", printable.Count(n, "workload"))
	}
	for _, row := range rows {
		if f.within.text != "" && !row.EarliestExpiry.IsZero() && time.Until(row.EarliestExpiry) <= f.within.duration {
			return fmt.Errorf("a CA has expired or is expiring within %s, such as that of %s %q on %s", f.within.text, row.Kind, row.Name, row.EarliestExpiry.Format(time.DateOnly))
		}
	}
	return nil
}

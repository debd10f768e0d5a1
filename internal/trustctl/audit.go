package trustctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/audit"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

type auditFlags struct {
	cas     []string
	cluster audit.Cluster
	within  period
	wait    time.Duration
	strict  bool
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit [FILE|-]...",
		Short: "Say which workloads trust which CAs",
		Long: `Say which workloads trust which private CAs. It reads manifests, or what "kubectl get" prints as JSON
or YAML. With no file it asks your kubectl. It changes nothing, and never reads a Secret.
The exit code is 0 only if every workload is current or skipped.`,
		Example: `  trustctl audit --strict -n team --ca corp-ca.pem --wait 10m
  kubectl get pods,configmaps -A -o json | trustctl audit --expires-within 30d -`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd.Context(), f, paths) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.cas, "ca", nil, "require exactly the CAs in `FILE`; repeatable")
	flags.BoolVar(
		&f.strict,
		"strict",
		false,
		"also fail on an empty result and on anything unseen, and prove admission with a dry run",
	)
	flags.Var(&f.within, "expires-within", "exit 1 if a trusted CA has expired or will within `PERIOD`, such as 30d")
	flags.DurationVar(&f.wait, "wait", 0, "ask the cluster again until all is well, and end within `DURATION`")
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

	f.cluster.TriesAdmission = f.strict
	if f.wait > 0 {
		return a.awaitAudit(ctx, f, want)
	}
	inventory, err := a.takeInventory(ctx, f.cluster, paths)
	if err != nil {
		return err
	}
	return a.printAudit(findingsOf(inventory, want), f)
}

// findings are the result of one audit.
type findings struct {
	rows             []audit.Workload
	unseen, warnings []string
}

func findingsOf(inventory *audit.Inventory, want trustbundle.Bundle) *findings {
	return &findings{rows: inventory.Report(want), unseen: inventory.Unseen, warnings: inventory.Warnings()}
}

// verdict says why the gate stays shut, if it does.
func (found *findings) verdict(strict bool) error {
	switch problems := countProblems(found.rows); {
	case problems > 0:
		return fmt.Errorf("%s neither current nor skipped", printable.Count(problems, "workload"))
	case strict && len(found.unseen) > 0:
		return hint.With(
			errors.New("not everything was seen, so nothing is proved"),
			"grant what the warnings name, or run without --strict",
		)
	case strict && len(found.rows) == 0:
		return hint.With(errors.New("no workload was found, so nothing is proved"), "check the namespace, the selector and the input")
	}
	return nil
}

// awaitAudit asks until all is well. When the time is up it prints the last whole answer.
func (a *app) awaitAudit(ctx context.Context, f auditFlags, want trustbundle.Bundle) error {
	const pause = 2 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, f.wait, fmt.Errorf("kubectl did not finish within --wait %s", f.wait))
	defer cancel()
	var last *findings
	for progress := ""; ; {
		inventory, err := f.cluster.Read(ctx)
		var now string
		switch {
		case err != nil && last == nil:
			return err
		case err != nil: // The cluster has answered before, and may again.
			now = err.Error()
		default:
			last = findingsOf(inventory, want)
			if last.verdict(f.strict) == nil {
				return a.printAudit(last, f)
			}
			now = last.tally()
		}
		if a.watched && now != progress {
			a.remark("waiting: " + now)
		}
		progress = now
		select {
		case <-ctx.Done():
			return a.printAudit(last, f)
		case <-time.After(pause):
		}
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

// tally is the summary line. It also says what the audit could not judge.
func (found *findings) tally() string {
	var parts []string
	counts := countStates(found.rows)
	for _, state := range audit.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	line := printable.Count(len(found.rows), "workload") + ": " + cmp.Or(strings.Join(parts, ", "), "nothing was found")
	var unseen []string
	for _, text := range found.unseen {
		what, _, _ := strings.Cut(text, ": ")
		unseen = append(unseen, what)
	}
	if len(unseen) > 0 {
		line += "; not seen: " + strings.Join(unseen, ", ")
	}
	return line
}

func (a *app) printAudit(found *findings, f auditFlags) error {
	rows := found.rows
	for i := range rows {
		if rows[i].Restart != "" && f.cluster.Context != "" {
			rows[i].Restart += " --context=" + printable.ShellWord(f.cluster.Context)
		}
	}
	for _, what := range found.unseen {
		a.remark("warning: not seen: " + what)
	}
	for _, warning := range found.warnings {
		a.remark("warning: " + warning)
	}
	if len(rows) == 0 {
		a.remark("warning: no workload was found")
	}
	if a.json {
		a.printAuditJSON(rows, found.unseen)
	} else {
		a.printAuditTable(rows, found.tally())
	}

	if err := found.verdict(f.strict); err != nil {
		return err
	}
	for _, row := range rows {
		expiresSoon := !row.EarliestExpiry.IsZero() && time.Until(row.EarliestExpiry) <= f.within.duration
		if f.within.text != "" && expiresSoon {
			return fmt.Errorf("a CA has expired or is expiring within %s, such as that of %s %q on %s",
				f.within.text, row.Kind, row.Name, row.EarliestExpiry.Format(time.DateOnly))
		}
	}
	return nil
}

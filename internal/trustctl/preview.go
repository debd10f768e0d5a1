package trustctl

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/wiring"
)

func (a *app) previewCommand() *cobra.Command {
	var f clusterFlags
	cmd := &cobra.Command{
		Use:   "preview",
		Short: "Say what admission would make of each workload's next Pod",
		Long: `Say for each workload whether its next Pod would be wired, with which CAs, and whether the cluster
would admit it. It works before the label is set. It makes dry runs, and stores nothing.
It exits 0 only if each of those Pods would be wired and admitted, or is meant to be left alone.`,
		Example: `  trustctl preview -n team
  trustctl preview -n team --ca corp-ca.pem --wait 2m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.preview(cmd.Context(), f) },
	}
	f.register(cmd.Flags())
	cmd.Flags().StringVar(&f.cluster.AsProfile, "profile", wiring.Enabled, "where there is no label yet, try the value `NAME`")
	return cmd
}

func (a *app) preview(ctx context.Context, f clusterFlags) error {
	if f.cluster.AsProfile == "" || f.cluster.AsProfile == wiring.Disabled {
		return usageError("--profile must name a profile that a policy or a webhook serves")
	}
	demand, err := a.demandOf(f)
	if err != nil {
		return err
	}
	f.cluster.TriesNextPods, f.cluster.Progress = true, a.progress

	var next []judge.NextPod
	found, err := a.awaitProof(ctx, f, func(ctx context.Context) (*findings, error) {
		inventory, err := f.cluster.Read(ctx)
		if err != nil {
			return nil, err
		}
		next = inventory.Preview(demand)
		found := &findings{unseen: inventory.Unseen, warnings: append(inventory.Warnings(), inventory.PreviewWarnings()...)}
		for _, row := range next {
			found.rows = append(found.rows, row.Workload)
		}
		return found, nil
	})
	if err != nil {
		return err
	}
	a.remarkOn(found)
	if a.json {
		printRowsAsJSON(a.terminal, next, found)
	} else {
		a.printTable(found, []string{"WIRED", "ADMITTED"}, func(i int) []string { return []string{string(next[i].Wired), string(next[i].Admitted)} })
	}
	return found.verdict(f.allowUnseen)
}

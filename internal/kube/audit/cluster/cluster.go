// Package cluster asks a cluster for what the audit's judge needs: its objects, the logs of sidecars,
// and dry runs of the next Pods. It stores nothing, and never reads a Secret.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/kube/audit/objects"
	"github.com/trustbundle/installer/internal/message/hint"
)

// A Cluster is read through the user's own kubectl, so that every kind of login
// works. An empty field is kubectl's default, or for Namespace, all of them.
type Cluster struct {
	Context, Namespace, Selector string
	// TriesNextPods asks for a dry run of each workload's next Pod.
	TriesNextPods bool
	// AsProfile, if set, has those dry runs opt in to it, unless they have opted in or out.
	AsProfile string
	// Progress, if set, is told how many of the dry runs are done.
	Progress func(done, total int)
}

// Read takes the cluster's objects. What it may not see goes into [judge.Inventory.Unseen],
// unless that is the Pods.
func (c Cluster) Read(ctx context.Context) (inv *judge.Inventory, err error) {
	selector, err := objects.ParseSelector(c.Selector)
	if err != nil {
		return nil, err
	}
	// The pages of a list that has expired do not fit with those of a new one.
	const attempts = 3
	for range attempts {
		inv = judge.NewInventoryOfCluster()
		if err = (clusterReader{c, inv, selector}).read(ctx); !errors.Is(err, errExpired) {
			break
		}
	}
	return inv, err
}

type clusterReader struct {
	Cluster
	inv      *judge.Inventory
	selector objects.Selector
}

func (r clusterReader) read(ctx context.Context) error {
	if err := r.readWorkloads(ctx); err != nil {
		return err
	}
	if r.Selector != "" {
		r.inv.KeepSelected()
	}
	if err := r.readNamespaces(ctx); err != nil {
		return err
	}
	r.readAdmitters(ctx)
	if r.TriesNextPods {
		r.try(ctx, r.inv.DryRunsOfTemplates(r.AsProfile))
		r.try(ctx, r.inv.DryRunsOfNamespaces(r.AsProfile, r.scope()))
	}
	r.readSources(ctx)
	if r.AsProfile == "" {
		r.readSidecars(ctx)
	}
	slices.SortFunc(r.inv.Unseen, func(a, b judge.Unseen) int { return cmp.Compare(a.What, b.What) })
	r.inv.Unseen = slices.CompactFunc(r.inv.Unseen, func(a, b judge.Unseen) bool { return a.What == b.What })
	return context.Cause(ctx)
}

func (r clusterReader) scope() judge.Scope {
	switch {
	case r.Selector != "":
		return judge.NoNamespace
	case r.Namespace != "":
		return judge.EveryNamespace // Only that one was read.
	}
	return judge.LabelledNamespaces
}

func (r clusterReader) readWorkloads(ctx context.Context) error {
	switch err := r.page(ctx, list{"/api/v1", "pods", nil}); {
	case errors.Is(err, exec.ErrNotFound):
		return hint.With(errors.New("cannot list Pods: kubectl is not on PATH"), "install kubectl, or give a file")
	case err != nil:
		return hint.With(
			fmt.Errorf("cannot list Pods: %w", err),
			`check that "kubectl get pods" works, try one namespace, or give a file`,
		)
	}
	const apps, batch = "/apis/apps/v1", "/apis/batch/v1"
	for _, l := range []list{
		{apps, "deployments", nil}, {apps, "replicasets", nil}, {apps, "statefulsets", nil},
		{apps, "daemonsets", nil}, {batch, "jobs", nil}, {batch, "cronjobs", nil},
	} {
		err := r.page(ctx, l)
		if errors.Is(err, errExpired) {
			return err
		}
		r.sawList(l.resource, err)
	}
	return nil
}

func (r clusterReader) readNamespaces(ctx context.Context) error {
	if r.Namespace == "" {
		r.sawList("namespaces", r.get(ctx, "namespaces"))
		return nil
	}
	err := r.get(ctx, "namespaces", "--", r.Namespace)
	if says(err, "(NotFound)") {
		return hint.With(fmt.Errorf("there is no namespace %q", r.Namespace), "check its spelling, and kubectl's context")
	}
	r.saw("namespaces", "get namespaces", err)
	return nil
}

// readAdmitters asks for no rights that the verdicts do not need.
func (r clusterReader) readAdmitters(ctx context.Context) {
	if r.AsProfile == "" && !r.inv.NeedsAdmitters(r.TriesNextPods) {
		return
	}
	sawAll := true
	for _, resource := range []string{"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"} {
		err := r.get(ctx, resource)
		isTooOld := says(err, "doesn't have a resource type")
		sawAll = sawAll && (isTooOld || r.sawList(resource, err))
	}
	r.inv.SawAll(judge.KindWebhooks, sawAll)
}

// saw notes a failure to read something, and the right that it takes.
func (r clusterReader) saw(what, right string, err error) bool {
	if err != nil {
		r.inv.Unseen = append(r.inv.Unseen, judge.Unseen{What: what, Cause: err.Error(), Right: right})
	}
	return err == nil
}

func (r clusterReader) sawList(resource string, err error) bool {
	return r.saw(resource, "list "+resource, err)
}

// readSources asks only for the ConfigMaps that are mounted as CAs.
func (r clusterReader) readSources(ctx context.Context) {
	configMaps, needsBundles := r.inv.SourcesInUse()
	sawAll := true
	for _, name := range configMaps {
		named := list{"/api/v1", "configmaps", url.Values{"fieldSelector": {"metadata.name=" + name}}}
		sawAll = sawAll && r.sawList(named.resource, r.page(ctx, named))
	}
	r.inv.SawAll(judge.KindConfigMap, sawAll)
	r.inv.SawAll(judge.KindClusterTrustBundle, needsBundles && r.sawList("clustertrustbundles", r.get(ctx, "clustertrustbundles")))
}

func (r clusterReader) readSidecars(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	logs := r.inv.SidecarLogs()
	for i, log := range logs {
		args := []string{"logs", "--tail=200", "--namespace=" + log.Namespace, "--container=" + log.Container, "pod/" + log.Pod}
		group.Go(func() error {
			return r.kubectl(ctx, "", args, func(out io.Reader) error {
				text, err := io.ReadAll(out)
				logs[i].Read(string(text))
				return err
			})
		})
	}
	r.saw("the logs of sidecars", "get pods/log", group.Wait())
	r.inv.AddSidecarLogs(logs)
}

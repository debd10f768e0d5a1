package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"slices"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring"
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

// Read takes the cluster's objects. What it may not see goes into [Inventory.Unseen],
// unless that is the Pods.
func (c Cluster) Read(ctx context.Context) (inv *Inventory, err error) {
	// The pages of a list that has expired do not fit with those of a new one.
	const attempts = 3
	for range attempts {
		inv = NewInventory()
		inv.isCluster = true
		if err = (clusterReader{c, inv}).read(ctx); !errors.Is(err, errExpired) {
			break
		}
	}
	return inv, err
}

type clusterReader struct {
	Cluster
	inv *Inventory
}

func (r clusterReader) read(ctx context.Context) error {
	if err := r.readWorkloads(ctx, ""); err != nil {
		return err
	}
	// A workload and its Pods need not have the same labels, so all of both were read.
	if r.Selector != "" {
		chosen := clusterReader{r.Cluster, NewInventory()}
		if err := chosen.readWorkloads(ctx, r.Selector); err != nil {
			return err
		}
		r.inv.keepOnly(chosen.inv)
		r.inv.Unseen = append(r.inv.Unseen, chosen.inv.Unseen...)
	}
	if err := r.readNamespaces(ctx); err != nil {
		return err
	}
	r.readAdmitters(ctx)
	if r.TriesNextPods {
		r.tryTemplates(ctx)
		r.tryNamespaces(ctx)
	}
	r.readSources(ctx)
	if r.AsProfile == "" {
		r.readSidecars(ctx)
	}
	slices.SortFunc(r.inv.Unseen, func(a, b Unseen) int { return cmp.Compare(a.What, b.What) })
	r.inv.Unseen = slices.CompactFunc(r.inv.Unseen, func(a, b Unseen) bool { return a.What == b.What })
	return context.Cause(ctx)
}

func (r clusterReader) readWorkloads(ctx context.Context, selector string) error {
	selected := url.Values{"labelSelector": {selector}}
	switch err := r.page(ctx, list{"/api/v1", "pods", selected}); {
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
		{apps, "deployments", selected}, {apps, "replicasets", selected}, {apps, "statefulsets", selected},
		{apps, "daemonsets", selected}, {batch, "jobs", selected}, {batch, "cronjobs", selected},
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
	isNeeded := r.AsProfile != "" || len(r.inv.workloads) == 0
	for _, label := range r.inv.namespaceLabels {
		isNeeded = isNeeded || label != "" && r.TriesNextPods
	}
	for _, f := range r.inv.allFacts() {
		isNeeded = isNeeded || f.byAdmission || !f.wired
	}
	if !isNeeded {
		return
	}
	sawAll := true
	for _, resource := range []string{"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"} {
		err := r.get(ctx, resource)
		isTooOld := says(err, "doesn't have a resource type")
		sawAll = sawAll && (isTooOld || r.sawList(resource, err))
	}
	r.inv.listed[kindWebhooks] = sawAll
}

// saw notes a failure to read something, and the right that it takes.
func (r clusterReader) saw(what, right string, err error) bool {
	if err != nil {
		r.inv.Unseen = append(r.inv.Unseen, Unseen{What: what, Cause: err.Error(), Right: right})
	}
	return err == nil
}

func (r clusterReader) sawList(resource string, err error) bool {
	return r.saw(resource, "list "+resource, err)
}

// readSources asks only for the ConfigMaps that are mounted as CAs.
func (r clusterReader) readSources(ctx context.Context) {
	configMaps, needsBundles := map[string]bool{}, false
	for _, f := range r.inv.allFacts() {
		if f.source.Kind == wiring.OwnConfigMap || f.source.Kind == wiring.ConfigMap {
			configMaps[f.source.Name] = true
		}
		needsBundles = needsBundles || f.source.Kind == wiring.ClusterTrustBundle
	}
	sawAll := true
	for _, name := range slices.Sorted(maps.Keys(configMaps)) {
		named := list{"/api/v1", "configmaps", url.Values{"fieldSelector": {"metadata.name=" + name}}}
		sawAll = sawAll && r.sawList(named.resource, r.page(ctx, named))
	}
	r.inv.listed[kindConfigMap] = sawAll
	r.inv.listed[kindClusterTrustBundle] = needsBundles && r.sawList("clustertrustbundles", r.get(ctx, "clustertrustbundles"))
}

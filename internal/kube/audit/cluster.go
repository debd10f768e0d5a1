package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring"
)

// A Cluster is read through the user's own kubectl, so that every kind of login
// works. An empty field is kubectl's default, or for Namespace, all of them.
type Cluster struct {
	Context, Namespace, Selector string
	// TriesAdmission asks for a dry run of a Pod wherever admission should wire one.
	TriesAdmission bool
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
	selected := url.Values{"labelSelector": {r.Selector}}
	switch err := r.page(ctx, list{"/api/v1", "pods", selected}); {
	case errors.Is(err, exec.ErrNotFound):
		return hint.With(errors.New("cannot list Pods: kubectl is not on PATH"), "install kubectl, or give a file")
	case err != nil:
		return hint.With(
			fmt.Errorf("cannot list Pods: %w", err),
			`check that "kubectl get pods" works, try one namespace, or give a file`,
		)
	}
	if err := r.readNamespaces(ctx); err != nil {
		return err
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
		r.saw(l.resource, err)
	}

	r.readAdmitters(ctx)
	if r.TriesAdmission {
		r.tryAdmission(ctx)
	}
	r.readSources(ctx)
	r.readSidecars(ctx)
	slices.Sort(r.inv.Unseen)
	return context.Cause(ctx)
}

func (r clusterReader) readNamespaces(ctx context.Context) error {
	if r.Namespace == "" {
		r.saw("namespaces", r.get(ctx, "namespaces"))
		return nil
	}
	err := r.get(ctx, "namespaces", "--", r.Namespace)
	if says(err, "(NotFound)") {
		return hint.With(fmt.Errorf("there is no namespace %q", r.Namespace), "check its spelling, and kubectl's context")
	}
	r.saw("namespaces", err)
	return nil
}

// readAdmitters asks for no rights that the verdicts do not need.
func (r clusterReader) readAdmitters(ctx context.Context) {
	isNeeded := false
	for _, f := range r.inv.allFacts() {
		isNeeded = isNeeded || f.byAdmission || !f.wired
	}
	if !r.TriesAdmission && !isNeeded {
		return
	}
	sawAll := true
	for _, resource := range []string{"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"} {
		err := r.get(ctx, resource)
		isTooOld := says(err, "doesn't have a resource type")
		sawAll = sawAll && (isTooOld || r.saw(resource, err))
	}
	r.inv.listed[kindWebhooks] = sawAll
}

// saw notes a failure to read what an audit can do without.
func (r clusterReader) saw(what string, err error) bool {
	if err != nil {
		r.inv.Unseen = append(r.inv.Unseen, what+": "+err.Error())
	}
	return err == nil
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
		sawAll = sawAll && r.saw(named.resource, r.page(ctx, named))
	}
	r.inv.listed[kindConfigMap] = sawAll
	r.inv.listed[kindClusterTrustBundle] = needsBundles && r.saw("clustertrustbundles", r.get(ctx, "clustertrustbundles"))
}

// mostAtOnce is how many kubectls run at a time. Each takes some 45 MB.
const mostAtOnce = 3

func (r clusterReader) readSidecars(ctx context.Context) {
	type request struct {
		namespace string
		facts     *facts
		report    sidecarReport
	}
	var requests []*request
	for id, w := range r.inv.workloads {
		for i, f := range w.pods {
			if f.sidecar.pod != "" {
				requests = append(requests, &request{namespace: id.namespace, facts: &w.pods[i]})
			}
		}
	}

	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for _, q := range requests {
		sidecar := q.facts.sidecar
		args := []string{"logs", "--tail=200", "--namespace=" + q.namespace, "--container=" + sidecar.container, "pod/" + sidecar.pod}
		group.Go(func() error {
			return r.kubectl(ctx, "", args, func(out io.Reader) error {
				log, err := io.ReadAll(out)
				q.report = readSidecarLog(string(log))
				return err
			})
		})
	}
	r.saw("the logs of sidecars", group.Wait())
	for _, q := range requests {
		r.inv.addSidecarReport(q.facts, q.report)
	}
}

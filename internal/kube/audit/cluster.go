package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/wiring"
)

// A Cluster is read through the user's own kubectl, so that every kind of login
// works. An empty field is kubectl's default, or for Namespace, all of them.
type Cluster struct{ Context, Namespace, Selector string }

// Read takes the cluster's objects. It fails only if it cannot list the Pods.
func (c Cluster) Read(ctx context.Context) (*Inventory, error) {
	r := clusterReader{c, NewInventory()}
	r.inv.isCluster = true
	scope := []string{"--all-namespaces"}
	namespaces := []string{"namespaces"}
	if c.Namespace != "" {
		scope, namespaces = []string{"--namespace=" + c.Namespace}, append(namespaces, "--", c.Namespace)
	}
	selected := slices.Clone(scope)
	if c.Selector != "" {
		selected = append(selected, "--selector="+c.Selector)
	}
	// Pods come first and alone, so that a login is asked for only once.
	if err := r.get(ctx, append([]string{"pods"}, selected...)); err != nil {
		return nil, hint.With(fmt.Errorf("cannot list Pods: %w", err), `check that "kubectl get pods" works, try one namespace, or give a file`)
	}

	r.try(ctx, namespaces)
	for _, kind := range []string{"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch"} {
		r.try(ctx, append([]string{kind}, selected...))
	}
	r.readSources(ctx, scope)
	r.readSidecars(ctx)
	slices.Sort(r.inv.Unseen)
	return r.inv, ctx.Err()
}

type clusterReader struct {
	Cluster
	inv *Inventory
}

// kubectl runs one command, and passes its output to read.
func (c Cluster) kubectl(ctx context.Context, args []string, read func(io.Reader) error) error {
	if c.Context != "" {
		args = append([]string{"--context=" + c.Context}, args...)
	}
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := read(stdout)
	_, _ = io.Copy(io.Discard, stdout) // so that it can end
	if err := cmd.Wait(); err != nil {
		lines := strings.Split(strings.TrimSpace(err.Error()+"\n"+stderr.String()), "\n")
		return errors.New(lines[len(lines)-1])
	}
	return readErr
}

func (r clusterReader) get(ctx context.Context, what []string) error {
	return r.kubectl(ctx, append([]string{"get", "--output=json"}, what...), func(out io.Reader) error { return r.inv.Read("kubectl get "+what[0], out) })
}

// try is get for what an audit can do without.
func (r clusterReader) try(ctx context.Context, what []string) bool {
	err := r.get(ctx, what)
	if err != nil {
		r.noteUnseen(what[0] + ": " + err.Error())
	}
	return err == nil
}

func (r clusterReader) noteUnseen(what string) {
	r.inv.Unseen = append(r.inv.Unseen, what)
}

// readSources asks only for the ConfigMaps that are mounted as CAs.
func (r clusterReader) readSources(ctx context.Context, scope []string) {
	configMaps, needsBundles := map[string]bool{}, false
	for _, w := range r.inv.workloads {
		for _, f := range slices.Concat(w.pods, w.templates) {
			if f.source.Kind == wiring.OwnConfigMap || f.source.Kind == wiring.ConfigMap {
				configMaps[f.source.Name] = true
			}
			needsBundles = needsBundles || f.source.Kind == wiring.ClusterTrustBundle
		}
	}
	sawAll := true
	for _, name := range slices.Sorted(maps.Keys(configMaps)) {
		sawAll = sawAll && r.try(ctx, append([]string{"configmaps", "--field-selector=metadata.name=" + name}, scope...))
	}
	r.inv.listed[kindConfigMap] = sawAll
	sawAll = needsBundles && r.try(ctx, []string{"clustertrustbundles"})
	r.inv.listed[kindClusterTrustBundle] = sawAll
}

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

	const mostAtOnce = 3 // Each kubectl takes some 45 MB.
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for _, q := range requests {
		sidecar := q.facts.sidecar
		args := []string{"logs", "--tail=200", "--namespace=" + q.namespace, "--container=" + sidecar.container, "pod/" + sidecar.pod}
		group.Go(func() error {
			return r.kubectl(ctx, args, func(out io.Reader) error {
				log, err := io.ReadAll(out)
				q.report = readSidecarLog(string(log))
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		r.noteUnseen("the logs of sidecars: " + err.Error())
	}
	for _, q := range requests {
		r.inv.addSidecarReport(q.facts, q.report)
	}
}

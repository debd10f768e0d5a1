package cluster

// This file has the API server say what it would make of some Pods. Nothing is stored.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A dryRun is one Pod to try, and the answer.
type dryRun struct {
	pod draft

	judge.Reply
	// err says why there is no reply.
	err error
}

// try makes some dry runs, and gives their replies to the inventory. Equal Pods share one.
func (r clusterReader) try(ctx context.Context, asked []judge.DryRun) {
	byPod, runs := map[string]*dryRun{}, make([]*dryRun, len(asked))
	for i, question := range asked {
		d := draftOf(question)
		key := string(printable.JSONValue(d))
		byPod[key] = cmp.Or(byPod[key], &dryRun{pod: d})
		runs[i] = byPod[key]
	}
	r.tryAll(ctx, slices.Collect(maps.Values(byPod)))
	for i, run := range runs {
		if r.saw("the next Pods in "+asked[i].Namespace, "create pods there", run.err) {
			asked[i].Reply = run.Reply
		}
	}
	r.inv.AddReplies(asked)
}

// A draft is a Pod with no name yet. Its spec keeps the fields that we do not know.
type draft struct {
	Metadata struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec fields `json:"spec"`
}

type fields map[string]json.RawMessage

func (f fields) list(name string) (items []fields) {
	_ = json.Unmarshal(f[name], &items) // The API server says what is wrong with it.
	return items
}

// draftOf returns the Pod that a controller would make of a template.
func draftOf(run judge.DryRun) (d draft) {
	if run.PodJSON == nil {
		run.PodJSON = plainPod(run.Container)
	}
	d.Spec = fields{}
	_ = json.Unmarshal(run.PodJSON, &d) // It has been decoded before.
	d.Metadata.Name, d.Metadata.Namespace = "", run.Namespace
	if run.Label != "" {
		d.Metadata.Labels = maps.Collect(maps.All(d.Metadata.Labels)) // That is never nil.
		d.Metadata.Labels[wiring.Label] = run.Label
	}
	for _, claim := range run.Claims {
		name := printable.JSONValue(claim)
		volumes := slices.DeleteFunc(d.Spec.list("volumes"), func(v fields) bool { return slices.Equal(v["name"], name) })
		volume := fields{"name": name, "persistentVolumeClaim": fmt.Appendf(nil, `{"claimName": %s}`, name)}
		d.Spec["volumes"] = printable.JSONValue(append(volumes, volume))
	}
	return d
}

// plainPod returns one of a single container that passes Pod Security's restricted level.
func plainPod(container string) []byte {
	return fmt.Appendf(nil, `{"spec": {
		"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": %s, "image": "registry.example/never-pulled:1",
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`,
		printable.JSONValue(container))
}

// askingForNothing returns a Pod that has room in any quota of CPU and memory.
func (d draft) askingForNothing() draft {
	d.Spec = maps.Clone(d.Spec)
	delete(d.Spec, "resources")
	for _, list := range []string{"initContainers", "containers"} {
		containers := d.Spec.list(list)
		for _, c := range containers {
			c["resources"] = json.RawMessage(`{"limits": {"cpu": "0", "memory": "0"}}`)
		}
		d.Spec[list] = printable.JSONValue(containers)
	}
	return d
}

func draftName(i int) string { return fmt.Sprintf("trustctl-dry-run-%d", i) }

// tryAll fills in the answers. To start kubectl takes longer than a dry run, so each one gets many.
func (c Cluster) tryAll(ctx context.Context, runs []*dryRun) {
	const podsPerKubectl = 50
	byNamespace := map[string][]*dryRun{}
	for _, run := range runs {
		byNamespace[run.pod.Metadata.Namespace] = append(byNamespace[run.pod.Metadata.Namespace], run)
	}
	var (
		group errgroup.Group
		mu    sync.Mutex
		done  int
	)
	group.SetLimit(mostAtOnce)
	for _, inNamespace := range byNamespace {
		for batch := range slices.Chunk(inNamespace, podsPerKubectl) {
			group.Go(func() error {
				c.tryBatch(ctx, batch)
				mu.Lock()
				defer mu.Unlock()
				if done += len(batch); c.Progress != nil {
					c.Progress(done, len(runs))
				}
				return nil
			})
		}
	}
	_ = group.Wait() // Each run keeps its own error.
}

func (c Cluster) tryBatch(ctx context.Context, batch []*dryRun) {
	var drafts []draft
	for _, run := range batch {
		drafts = append(drafts, run.pod)
	}
	results, err := c.create(ctx, drafts...)
	for i, run := range batch {
		run.Stored = results[draftName(i)]
		switch {
		case run.Stored != nil:
		case len(batch) > 1 && isAnswer(err):
			c.tryBatch(ctx, batch[i:i+1]) // Not every refusal names its Pod.
		case isAnswer(err):
			run.Refusal = withoutPreamble(err.Error())
		case err == nil:
			run.err = refusal("the dry run has returned no Pod")
		default:
			run.err = err
		}
	}
	// A quota is asked last. What admission had made of the Pod shows in one that takes none of it.
	if only := batch[0]; len(batch) == 1 && strings.Contains(only.Refusal, "quota") {
		results, _ := c.create(ctx, only.pod.askingForNothing()) // The first refusal is the one that counts.
		only.Stored = results[draftName(0)]
	}
}

// isAnswer reports whether an error says that the cluster refuses a Pod, and not that it was never asked.
func isAnswer(err error) bool {
	return says(err, "Error from server", " is invalid") && !says(err, "cannot create resource", "(TooManyRequests)", "(Timeout)")
}

// withoutPreamble leaves out of a refusal what is only about the dry run.
func withoutPreamble(text string) string {
	for _, preamble := range []string{`"STDIN": `, draftName(0) + `" is forbidden: `, draftName(0) + `" is invalid: `} {
		if _, rest, found := strings.Cut(text, preamble); found {
			text = rest
		}
	}
	return text
}

// create returns by name the Pods that would be stored, also if some others fail.
func (c Cluster) create(ctx context.Context, drafts ...draft) (map[string]*judge.StoredPod, error) {
	var manifest strings.Builder
	for i, d := range drafts {
		d.Metadata.Name = draftName(i)
		fmt.Fprintf(&manifest, `{"apiVersion": "v1", "kind": "Pod", "metadata": %s, "spec": %s}`+"\n",
			printable.JSONValue(d.Metadata), printable.JSONValue(d.Spec))
	}
	results := map[string]*judge.StoredPod{}
	args := []string{"create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"}
	err := c.kubectl(ctx, manifest.String(), args, func(out io.Reader) error {
		for decoder := json.NewDecoder(out); ; {
			var o struct {
				Metadata struct {
					pod.Metadata
					Name string `json:"name"`
				} `json:"metadata"`
				Spec pod.Spec `json:"spec"`
			}
			if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			results[o.Metadata.Name] = judge.StoredPodOf(&pod.Pod{Metadata: &o.Metadata.Metadata, Spec: &o.Spec})
		}
	})
	return results, err
}

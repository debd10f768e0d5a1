package audit

// This file has the API server say what it would make of some Pods. Nothing is stored.

import (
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

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A dryRun is one Pod to try, and the answer.
type dryRun struct {
	pod draft

	// result is the Pod as it would be stored, if that was seen.
	result *facts
	// refusal is why it would not be stored, and err why there is no answer.
	refusal string
	err     error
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

// draftOf returns the Pod that a controller would make of a template. A label that is not "" takes the place of ours.
func draftOf(namespace string, t template, label string) (d draft) {
	d.Spec = fields{}
	_ = json.Unmarshal(t.podJSON, &d) // It has been decoded before.
	d.Metadata.Name, d.Metadata.Namespace = "", namespace
	if label != "" {
		d.Metadata.Labels = maps.Collect(maps.All(d.Metadata.Labels)) // That is never nil.
		d.Metadata.Labels[wiring.Label] = label
	}
	for _, c := range t.claims {
		name := printable.JSONValue(c.Metadata.Name)
		volumes := slices.DeleteFunc(d.Spec.list("volumes"), func(v fields) bool { return slices.Equal(v["name"], name) })
		volume := fields{"name": name, "persistentVolumeClaim": fmt.Appendf(nil, `{"claimName": %s}`, name)}
		d.Spec["volumes"] = printable.JSONValue(append(volumes, volume))
	}
	return d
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
		run.result = results[draftName(i)]
		switch {
		case run.result != nil:
		case len(batch) > 1 && isAnswer(err):
			c.tryBatch(ctx, batch[i:i+1]) // Not every refusal names its Pod.
		case isAnswer(err):
			run.refusal = withoutPreamble(err.Error())
		case err == nil:
			run.err = refusal("the dry run has returned no Pod")
		default:
			run.err = err
		}
	}
	// A quota is asked last. What admission had made of the Pod shows in one that takes none of it.
	if only := batch[0]; len(batch) == 1 && strings.Contains(only.refusal, "quota") {
		results, _ := c.create(ctx, only.pod.askingForNothing()) // The first refusal is the one that counts.
		only.result = results[draftName(0)]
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
func (c Cluster) create(ctx context.Context, drafts ...draft) (map[string]*facts, error) {
	var manifest strings.Builder
	for i, d := range drafts {
		d.Metadata.Name = draftName(i)
		fmt.Fprintf(&manifest, `{"apiVersion": "v1", "kind": "Pod", "metadata": %s, "spec": %s}`+"\n",
			printable.JSONValue(d.Metadata), printable.JSONValue(d.Spec))
	}
	results := map[string]*facts{}
	args := []string{"create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"}
	err := c.kubectl(ctx, manifest.String(), args, func(out io.Reader) error {
		for decoder := json.NewDecoder(out); ; {
			var o object
			if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			f := factsOf(wiring.Find(&pod.Pod{Metadata: &o.Metadata.Metadata, Spec: &o.Spec.Spec}))
			f.isTemplate, f.isLive, f.isDryRun = true, true, true
			results[o.Metadata.Name] = &f
		}
	})
	return results, err
}

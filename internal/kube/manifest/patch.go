package manifest

import (
	"strings"
	"sync"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A patcher applies patches to trees. Most Pods of a manifest get the same values,
// and a tree is never modified, so they share those.
type patcher struct {
	mu     sync.Mutex
	values map[string]node
}

func (p *patcher) apply(pod node, patch inject.Patch) node {
	for _, op := range patch {
		path := strings.Split(op.Path, "/")[1:]
		for i, step := range path {
			path[i] = strings.ReplaceAll(step, "~1", "/")
		}
		edit := yamldoc.Set
		if op.Op == "add" {
			edit = yamldoc.Insert
		}
		pod = edit(pod, path, p.treeOf(op.Value))
	}
	return pod
}

func (p *patcher) treeOf(value []byte) node {
	const mostKept = 256
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values == nil || len(p.values) == mostKept {
		p.values = map[string]node{}
	}
	if p.values[string(value)] == nil {
		p.values[string(value)] = yamldoc.FromJSON(value)
	}
	return p.values[string(value)]
}

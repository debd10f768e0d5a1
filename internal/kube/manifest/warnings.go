package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// The codes of the warnings that take a whole manifest to see.
const (
	WarnNothingMatched     trustbundle.WarningCode = "nothing-matched"
	WarnOutOfReach         trustbundle.WarningCode = "out-of-reach"
	WarnEarlyHook          trustbundle.WarningCode = "early-hook"
	WarnVariableOverridden trustbundle.WarningCode = "variable-overridden"
	WarnKnative            trustbundle.WarningCode = "knative"
	WarnStranded           trustbundle.WarningCode = "stranded"
)

// checkOutOfReach looks for containers that were asked for in what is left of an
// object without its Pod templates.
func (v *visitor) checkOutOfReach(rest node) {
	if v.Update != nil || v.Config.Mode == inject.ModeSystem || v.object.Kind == "CustomResourceDefinition" {
		return
	}
	walk(yamldoc.Set(rest, []string{"status"}, nil), func(key string, value node) {
		var containers []node
		switch key {
		case "containers", "initContainers", "steps", "sidecars": // the last two are Tekton's
			containers = yamldoc.Items(value)
		case "container", "script": // Argo Workflows'
			containers = []node{value}
		}
		for _, c := range containers {
			name := nameIn(c)
			v.noteName(name)
			if v.asksFor(name, yamldoc.Get(c, "image") != nil) {
				v.warn(WarnOutOfReach, fmt.Sprintf("container %q is not wired, since it is in no Pod template that is known for this kind", name))
			}
		}
	})
}

func (v *visitor) asksFor(name string, hasImage bool) bool {
	switch cfg := v.Config; {
	case slices.Contains(cfg.Exclude, name):
		return false
	case cfg.AllContainers:
		return hasImage
	case len(cfg.Containers) == 0:
		return name == "llm-worker"
	default:
		return slices.Contains(cfg.Containers, name)
	}
}

// checkHook is for an object that needs our ConfigMap.
func (v *visitor) checkHook() {
	helm, argo := v.object.annotation("helm.sh/hook"), v.object.annotation("argocd.argoproj.io/hook")
	wave := v.object.annotation("argocd.argoproj.io/sync-wave")
	switch {
	case strings.Contains(helm, "pre-install"), strings.Contains(helm, "pre-upgrade"), strings.Contains(helm, "pre-rollback"), strings.Contains(argo, "PreSync"):
		v.warn(WarnEarlyHook, "this hook runs before its ConfigMap exists or is updated")
	case strings.Contains(helm, "post-delete"), strings.Contains(argo, "PostDelete"):
		v.warn(WarnEarlyHook, "this hook runs after its ConfigMap is deleted")
	case strings.HasPrefix(strings.TrimSpace(wave), "-"):
		v.warn(WarnEarlyHook, "its sync wave comes before its ConfigMap exists or is updated")
	}
}

func (v *visitor) checkKnative() {
	if strings.HasPrefix(yamldoc.Text(yamldoc.Get(v.object.Node, "apiVersion")), "serving.knative.dev/") {
		v.warn(WarnKnative, "Knative refuses the wiring unless its feature flags kubernetes.podspec-init-containers and kubernetes.podspec-volumes-emptydir are enabled")
	}
}

// checkEnvFrom can see only into the ConfigMaps and Secrets of the manifest.
func (v *visitor) checkEnvFrom(wired node, served []string) {
	for _, c := range containersOf(wired) {
		imports := yamldoc.Items(yamldoc.Get(c, "envFrom"))
		if len(imports) == 0 || len(v.sources) == 0 || !slices.Contains(served, nameIn(c)) {
			continue
		}
		ours := addedVariables(wired, nameIn(c))
		for _, from := range imports {
			id := configMapID(v.object.Namespace(), nameIn(yamldoc.Get(from, "configMapRef")))
			if secret := yamldoc.Get(from, "secretRef"); secret != nil {
				id.kind, id.name = "Secret", nameIn(secret)
			}
			keys := v.source(id)
			overridden := slices.DeleteFunc(slices.Clone(ours), func(name string) bool {
				key, hasPrefix := strings.CutPrefix(name, yamldoc.Text(yamldoc.Get(from, "prefix")))
				_, isSet := keys[key]
				return !hasPrefix || !isSet
			})
			if len(overridden) > 0 {
				v.warn(WarnVariableOverridden, fmt.Sprintf("container %q: ours override %s, which it gets through envFrom from %s %q",
					nameIn(c), strings.Join(overridden, " and "), id.kind, id.name))
			}
		}
	}
}

func addedVariables(wired node, container string) (names []string) {
	p, err := pod.Decode(yamldoc.JSON(wired))
	if err != nil {
		return nil
	}
	c, _ := p.Spec.Container(container)
	added := wiring.Find(p).Record.Served.Of(container)
	for _, variable := range c.Env {
		if added.HasEnv(variable) {
			names = append(names, variable.Name)
		}
	}
	return names
}

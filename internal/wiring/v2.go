package wiring

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// V2 is the replacing wiring for any Pod. It heeds the Pod's own choices, and its
// installer leaves a receipt. Its record is the JSON of a [v2Record].
type V2 struct{}

type v2Record struct {
	Version   string   `json:"version"`
	Admission bool     `json:"admission,omitempty"`
	Settings  Settings `json:"settings"`

	// The rest is what was added. A container got all of Env and Mounts, but for
	// its exceptions. The admission policy writes the last two fields itself.
	Installers  []string          `json:"installers"`
	Volumes     []string          `json:"volumes"`
	Env         map[string]string `json:"env"`
	Mounts      []string          `json:"mounts"`
	PullSecrets []string          `json:"pullSecrets,omitempty"`
	Containers  []v2Container     `json:"containers"`
}

type v2Container struct {
	Name string `json:"name"`
	// Volume is the one that it mounts, if that is not [MergedVolume].
	Volume string `json:"volume,omitempty"`
	// Except lists the variables and mount paths that were not added to it.
	Except []string `json:"except,omitempty"`
}

func (V2) String() string { return "v2" }
func (V2) heedsPod() bool { return true }

func (v V2) wire(t target, notes *Notes) (Wiring, error) {
	chosen, err := t.withChoices([]choice{
		{MountPathAnnotation, chooseMountPath},
		{WithoutEnvAnnotation, chooseWithoutEnv},
		{KeepImageRootsAnnotation, chooseImageRoots},
	}, notes)
	if err != nil {
		return Wiring{}, err
	}
	w, err := chosen.replacingWiring(v, notes)
	if err != nil || len(w.Served) == 0 {
		return Wiring{}, err
	}
	w.Record = string(toJSON(v.recordOf(w, t.Request, chosen.Settings)))
	return w, checkAnnotationsFit(t.pod, w)
}

// initResources copies the largest of the served containers'. That keeps the Pod's
// QoS class, meets the quotas that they meet, and does not add to the Pod's total.
func (V2) initResources(served []pod.Container) pod.Resources {
	largest := func(resource pod.Resource) pod.Amount {
		bySize := func(a, b pod.Container) int {
			return cmp.Compare(a.Resources.Of(resource).Requested(), b.Resources.Of(resource).Requested())
		}
		return slices.MaxFunc(served, bySize).Resources.Of(resource)
	}
	return pod.NewResources(largest(pod.CPU), largest(pod.Memory))
}

// sidecarResources keeps the Pod's QoS class. They add to the Pod's, so they are
// small. The memory is for two installers, since the hook runs inside the same limit.
func (V2) sidecarResources(t target, notes *Notes) pod.Resources {
	spec := t.pod.Spec
	class := spec.QoS()
	hasOwnBudget := spec.Resources != pod.Resources{}
	var cpu, memory pod.Amount
	switch {
	case class == pod.Guaranteed && !hasOwnBudget:
		cpu, memory = fixed("250m"), fixed("64Mi")
	case class != pod.BestEffort:
		cpu = pod.Amount{Request: pod.Quote("10m")}
		memory = pod.Amount{Request: pod.Quote("32Mi"), Limit: pod.Quote("64Mi")}
		// A tight CPU limit slows the start, so there is one only where a quota may need it.
		if spec.LimitsEachContainer(pod.CPU) && spec.Resources.Limits.CPU == "" {
			cpu.Limit = pod.Quote("500m")
		}
	}
	if chosen := t.Settings.SidecarCPU; chosen != "" {
		cpu = fixed(chosen)
	}
	if chosen := t.Settings.SidecarMemory; chosen != "" {
		memory = fixed(chosen)
	}
	resources := pod.NewResources(cpu, memory)
	if class == pod.BestEffort && resources != (pod.Resources{}) {
		notes.warn(WarnQoSChanged, "the sidecar's resources make this BestEffort Pod Burstable")
	}
	return resources
}

func (V2) reportFlags() []string { return []string{"--receipt", terminationLog} }

// holdNextContainer uses a hook, which runs at once, where a probe waits for its period.
func (V2) holdNextContainer(sidecar *pod.Container, ready []string) {
	hook := new(pod.Action)
	hook.Exec.Command = slices.Concat(ready, []string{"--wait", "1m"})
	sidecar.Lifecycle = &pod.Lifecycle{PostStart: hook}
	sidecar.Args = append(sidecar.Args, "--json") // The audit reads a sidecar's log.
}

// recordOf returns the record of a wiring. chosen is the request's settings after
// the Pod's own choices.
func (v V2) recordOf(w Wiring, request Request, chosen Settings) v2Record {
	r := v2Record{
		Version:     v.String(),
		Admission:   request.Admission,
		Settings:    request.Settings,
		Installers:  w.stepNames(),
		Volumes:     w.volumeNames(),
		Env:         map[string]string{},
		Mounts:      chosen.storePaths(),
		PullSecrets: w.pullSecretNames(),
	}
	variables := chosen.storeVariables()
	for _, variable := range variables {
		r.Env[variable.Name] = variable.Value
	}
	for _, served := range w.Served {
		entry := v2Container{Name: served.Container}
		volume := served.Mounts[0].Name
		if volume != MergedVolume {
			entry.Volume = volume
		}
		for _, variable := range without(variables, served.HasEnv) {
			entry.Except = append(entry.Except, variable.Name)
		}
		isMounted := func(dir string) bool { return served.HasMount(pod.Mount{Name: volume, MountPath: dir}) }
		entry.Except = append(entry.Except, without(r.Mounts, isMounted)...)
		r.Containers = append(r.Containers, entry)
	}
	return r
}

func (v V2) read(text string, p *pod.Pod) (Record, bool) {
	var stored v2Record
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != v.String() || !stored.claimsOnlyOurNames() {
		return Record{}, false
	}
	r := Record{
		Version:     v,
		Admission:   stored.Admission,
		Settings:    stored.Settings,
		Steps:       stored.Installers,
		Volumes:     stored.Volumes,
		PullSecrets: stored.PullSecrets,
	}
	if r.Settings.Source.Kind == Inline {
		r.InlineCAs = p.Meta().Annotations.Get(CAAnnotation)
	}
	for _, c := range stored.Containers {
		r.Served = append(r.Served, stored.additionTo(c))
	}
	return r, true
}

// claimsOnlyOurNames keeps an edited record from having a user's things removed.
func (r v2Record) claimsOnlyOurNames() bool {
	isForeign := func(name string) bool { return name != TrustVolume && !strings.HasPrefix(name, "nvcf-trust-") }
	return len(r.Installers) > 0 && !slices.ContainsFunc(slices.Concat(r.Installers, r.Volumes), isForeign)
}

func (r v2Record) additionTo(c v2Container) Addition {
	a := Addition{Container: c.Name, Env: make([]pod.EnvVar, 0, len(r.Env))}
	for name, value := range r.Env {
		if !slices.Contains(c.Except, name) {
			a.Env = append(a.Env, pod.EnvVar{Name: name, Value: value})
		}
	}
	slices.SortFunc(a.Env, func(x, y pod.EnvVar) int { return cmp.Compare(x.Name, y.Name) })
	for _, dir := range r.Mounts {
		if !slices.Contains(c.Except, dir) {
			a.Mounts = append(a.Mounts, pod.Mount{Name: cmp.Or(c.Volume, MergedVolume), MountPath: dir})
		}
	}
	return a
}

// RecordParts are the pieces of a record's JSON that the settings alone decide.
type RecordParts struct {
	// Prefix is all that comes before the first variable.
	Prefix string
	// EnvFields have one variable each, and MountsField follows them.
	EnvFields   []string
	MountsField string
}

// RecordParts returns those of a wiring, for the admission policy to put together.
func (V2) RecordParts(w Wiring) RecordParts {
	var r v2Record
	_ = json.Unmarshal([]byte(w.Record), &r) // This version has written it.
	const envStart = `"env":{`
	prefix, _, _ := strings.Cut(w.Record, ","+envStart)
	parts := RecordParts{Prefix: prefix + "," + envStart, MountsField: `},"mounts":` + string(toJSON(r.Mounts))}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		parts.EnvFields = append(parts.EnvFields, string(toJSON(name))+":"+string(toJSON(r.Env[name])))
	}
	return parts
}

// MaxAnnotations is the API server's limit on the keys and values of a Pod's annotations.
const MaxAnnotations = 256 << 10

func checkAnnotationsFit(p *pod.Pod, w Wiring) error {
	size := len(Annotation) + len(w.Record) + len(CAAnnotation) + len(w.InlineCAs)
	annotations := p.Meta().Annotations
	for key := range annotations {
		if key != Annotation && key != CAAnnotation {
			size += len(key) + len(annotations.Get(key))
		}
	}
	if size <= MaxAnnotations {
		return nil
	}
	return &Conflict{
		Kind:   ConflictAnnotation,
		Reason: fmt.Sprintf("the Pod's annotations would have %d bytes, of at most %d", size, MaxAnnotations),
		Fix:    "keep the CAs in a ConfigMap, or shorten the other annotations",
	}
}

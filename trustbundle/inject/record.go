package inject

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
)

// Annotation is the key that marks a Pod as wired, and a ConfigMap as made by
// this package.
const Annotation = "trustbundle.github.io/wiring"

// A record is the value of the annotation: what was added to a Pod, so that a
// later run removes that and nothing of the user's. It reads
//
//	v1 llm-worker=s app=sfc pull/registry
//
// The version claims the installer's container and the two volumes, whose names
// are fixed. Each container that is served follows, with a letter for each
// variable added to it, and then each pull secret that was added. It is terse
// because podman refuses an annotation of more than 63 characters.
//
// Records are stored in users' manifests. A change of meaning needs a new
// version, and every old version must stay readable.
type record struct {
	containers  map[string]string // nil if the Pod is not wired
	pullSecrets []string
}

const (
	recordVersion    = "v1"
	pullSecretPrefix = "pull/"
)

// letterOf returns the letter that stands for a variable, or "".
func letterOf(variable string) string {
	return map[string]string{
		clientenv.Stargate: "s", "SSL_CERT_FILE": "f", "SSL_CERT_DIR": "d", "CURL_CA_BUNDLE": "c",
		"REQUESTS_CA_BUNDLE": "r", "GIT_SSL_CAINFO": "g", "NODE_EXTRA_CA_CERTS": "n",
	}[variable]
}

// String returns "" for the zero record.
func (r record) String() string {
	if !r.exists() {
		return ""
	}
	words := []string{recordVersion}
	for _, name := range r.served() {
		words = append(words, name+"="+r.containers[name])
	}
	for _, name := range r.pullSecrets {
		words = append(words, pullSecretPrefix+name)
	}
	return strings.Join(words, " ")
}

// readRecord returns the zero record for a Pod that is not wired.
func readRecord(p *pod) (record, error) {
	raw, wired := p.annotations()[Annotation]
	if !wired {
		return record{}, nil
	}
	var text string
	ok := json.Unmarshal(raw, &text) == nil
	version, rest, _ := strings.Cut(text, " ")
	r := record{containers: map[string]string{}}
	for word := range strings.FieldsSeq(rest) {
		if name, letters, isContainer := strings.Cut(word, "="); isContainer {
			r.containers[name] = letters
		} else {
			name, isSecret := strings.CutPrefix(word, pullSecretPrefix)
			r.pullSecrets, ok = append(r.pullSecrets, name), ok && isSecret
		}
	}
	if !ok || version != recordVersion {
		err := fmt.Errorf("annotation %s is damaged, or of a newer version than %s", Annotation, recordVersion)
		return record{}, hint.With(err, "use a newer release, or start from the manifest as it was before injection")
	}
	return r, nil
}

func (r record) exists() bool { return r.containers != nil }

func (r record) served() []string { return slices.Sorted(maps.Keys(r.containers)) }

func (r record) ownsVolume(v volume) bool { return r.exists() && isReservedVolume(v.Name) }

func isReservedVolume(name string) bool { return name == trustVolume || name == mergedVolume }

// mountIn returns the mount that was added to c. It is the first of that volume,
// since the user could mount the volume only once it was there.
func (r record) mountIn(c container) (mount, bool) {
	i := slices.IndexFunc(c.VolumeMounts, func(m mount) bool { return m.Name == mergedVolume && m.SubPath == "" })
	if _, served := r.containers[c.Name]; !served || i < 0 {
		return mount{}, false
	}
	return c.VolumeMounts[i], true
}

func (r record) ownsMount(c container, m mount) bool {
	ours, ok := r.mountIn(c)
	return ok && m == ours
}

// ownsEnv is false once the user has pointed the variable somewhere else.
func (r record) ownsEnv(c container, v envVar) bool {
	letters, served := r.containers[c.Name]
	if letter := letterOf(v.Name); !served || letter == "" || !strings.Contains(letters, letter) || v.ValueFrom != nil {
		return false
	}
	m, mounted := r.mountIn(c)
	return !mounted || slices.ContainsFunc(podVariables(m.MountPath, true), func(ours envVar) bool { return ours.Name == v.Name && ours.Value == v.Value })
}

func (r record) ownsPullSecret(s reference) bool { return slices.Contains(r.pullSecrets, s.Name) }

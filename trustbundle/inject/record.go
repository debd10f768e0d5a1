package inject

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/hint"
)

// Annotation is the key that marks a Pod as wired, and a ConfigMap as made by
// this package.
const Annotation = "trustbundle.github.io/wiring"

const recordVersion = 1

// A record is the value of the annotation: what was added to a Pod, so that a
// later run removes that and nothing of the user's. Its presence also claims
// the installer's container and the two volumes, whose names are fixed.
//
// Records are stored in users' manifests. A change of meaning needs a new
// version, and every old version must stay readable.
type record struct {
	Version   int    `json:"version"`
	MountPath string `json:"mountPath"`
	// Containers has the variables added to each container that is served.
	Containers       map[string]map[string]string `json:"containers"`
	ImagePullSecrets []string                     `json:"imagePullSecrets,omitempty"`
}

// readRecord returns the zero record for a Pod that is not wired.
func readRecord(p *pod) (r record, err error) {
	raw, wired := p.annotations()[Annotation]
	if !wired {
		return record{}, nil
	}
	var text string
	if json.Unmarshal(raw, &text) != nil || json.Unmarshal([]byte(text), &r) != nil || r.Version != recordVersion {
		err := fmt.Errorf("annotation %s is damaged, or of a newer version than %d", Annotation, recordVersion)
		return record{}, hint.With(err, "use a newer release, or start from the manifest as it was before injection")
	}
	return r, nil
}

func (r record) exists() bool { return r.Version != 0 }

func (r record) ownsVolume(v volume) bool { return r.exists() && isReservedVolume(v.Name) }

func isReservedVolume(name string) bool { return name == trustVolume || name == mergedVolume }

func (r record) ownsMount(c container, m mount) bool {
	_, served := r.Containers[c.Name]
	return served && m.Name == mergedVolume && m.MountPath == r.MountPath
}

// ownsEnv is false once the user has changed the value.
func (r record) ownsEnv(c container, v envVar) bool {
	value, added := r.Containers[c.Name][v.Name]
	return added && value == v.Value && v.ValueFrom == nil
}

func (r record) ownsPullSecret(s reference) bool { return slices.Contains(r.ImagePullSecrets, s.Name) }

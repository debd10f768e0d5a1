package wiring

import (
	"cmp"
	"path"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Source is where a Pod's private CAs come from.
type Source struct {
	Kind SourceKind `json:"kind"`
	Name string     `json:"name,omitempty"`
	Key  string     `json:"key,omitempty"`
	// File is the name that the installer reads them under, if that is not [DefaultFile].
	File string `json:"file,omitempty"`
}

// A SourceKind is a kind of [Source].
type SourceKind string

// The kinds of source. The last three are kept by someone else.
const (
	OwnConfigMap       SourceKind = "ownConfigMap"
	Inline             SourceKind = "inline"
	ConfigMap          SourceKind = "configMap"
	Secret             SourceKind = "secret"
	ClusterTrustBundle SourceKind = "clusterTrustBundle"
)

// FileName returns the name under which the installer reads the CAs.
func (s Source) FileName() string { return cmp.Or(s.File, DefaultFile) }

// volume projects the CAs and nothing else, so a Secret's tls.key never reaches the Pod.
func (s Source) volume() pod.Volume {
	v := pod.Volume{Name: TrustVolume}
	items := []pod.Item{{Key: s.Key, Path: s.FileName()}}
	switch s.Kind {
	case OwnConfigMap, ConfigMap:
		v.ConfigMap = &pod.Keys{Name: s.Name, Items: items}
	case Secret:
		v.Secret = &pod.Keys{SecretName: s.Name, Items: items}
	case Inline: // It needs no volume.
	case ClusterTrustBundle:
		bundle := &pod.BundleProjection{Name: s.Name, Path: s.FileName()}
		v.Projected = &pod.Projected{Sources: []pod.Projection{{ClusterTrustBundle: bundle}}}
	}
	return v
}

// readsPinFile reports whether the pin is in our own ConfigMap and not in the Pod,
// so that a new CA does not change the Pod.
func (s Settings) readsPinFile() bool { return s.Watch && s.Source.Kind == OwnConfigMap }

// SourceVolume returns the volume with the CAs, and with their pin where that is not in the Pod.
func (s Settings) SourceVolume() pod.Volume {
	v := s.Source.volume()
	if s.readsPinFile() {
		v.ConfigMap.Items = append(v.ConfigMap.Items, pod.Item{Key: PinKey, Path: PinKey})
	}
	return v
}

// Sources returns all of them.
func (s Settings) Sources() []Source {
	if s.Source == (Source{}) {
		return s.Others
	}
	return append([]Source{s.Source}, s.Others...)
}

// hasSourceVolume reports whether the Pod needs [Settings.SourceVolume].
func (s Settings) hasSourceVolume() bool { return s.Source != Source{} && s.Source.Kind != Inline }

// NameAmongOthers returns the name of the source's file in [OthersVolume]. The installer's errors
// have that name, so it says which source is meant.
func (s Source) NameAmongOthers() string {
	return strings.TrimSuffix(string(s.Kind)+":"+s.Name+":"+s.Key, ":")
}

// othersVolume is one for all, so that the kubelet changes them together, as their pin needs.
func (s Settings) othersVolume() pod.Volume {
	projected := new(pod.Projected)
	for _, source := range s.Others {
		var projection pod.Projection
		keys := &pod.Keys{Name: source.Name, Items: []pod.Item{{Key: source.Key, Path: source.NameAmongOthers()}}}
		switch source.Kind {
		case Secret:
			projection.Secret = keys
		case ClusterTrustBundle:
			projection.ClusterTrustBundle = &pod.BundleProjection{Name: source.Name, Path: source.NameAmongOthers()}
		default:
			projection.ConfigMap = keys
		}
		projected.Sources = append(projected.Sources, projection)
	}
	return pod.Volume{Name: OthersVolume, Projected: projected}
}

// OtherPinFlag is to [Settings.Others] what [PinFlag] is to the first source.
const OtherPinFlag = "--other-fingerprint"

// withOthers returns a step that also reads [Settings.Others].
func (s Settings) withOthers(step pod.Container) pod.Container {
	if len(s.Others) == 0 {
		return step
	}
	step.VolumeMounts = append(step.VolumeMounts, pod.Mount{Name: OthersVolume, MountPath: othersDir, ReadOnly: true})
	for _, source := range s.Others {
		step.Args = append(step.Args, "--other-trust-bundle="+path.Join(othersDir, source.NameAmongOthers()))
	}
	for _, pin := range s.OtherPins {
		step.Args = append(step.Args, OtherPinFlag+"="+pin.String())
	}
	return step
}

// InMemory returns an emptyDir. One on disk would keep the cluster autoscaler from
// moving the Pod.
func InMemory(name string) pod.Volume {
	return pod.Volume{Name: name, EmptyDir: &pod.EmptyDir{Medium: "Memory"}}
}

package pod

import "slices"

// A Volume is a volume of one of the kinds that the wiring uses, or of none.
type Volume struct {
	Name        string     `json:"name"`
	ConfigMap   *Keys      `json:"configMap,omitempty"`
	Secret      *Keys      `json:"secret,omitempty"`
	DownwardAPI *Keys      `json:"downwardAPI,omitempty"`
	Projected   *Projected `json:"projected,omitempty"`
	EmptyDir    *EmptyDir  `json:"emptyDir,omitempty"`
	Image       *Image     `json:"image,omitempty"`
	// HostPath is only read.
	HostPath *struct{} `json:"hostPath,omitempty"`
}

// Key identifies it in its list.
func (v Volume) Key() string { return v.Name }

// HoldsOnlyKeys reports whether the volume is a ConfigMap, a Secret, or a projection of such objects.
// A projected token is not one of those.
func (v Volume) HoldsOnlyKeys() bool {
	if v.Projected != nil {
		return !slices.Contains(v.Projected.Sources, Projection{})
	}
	return v.ConfigMap != nil || v.Secret != nil
}

// Keys are the files of a ConfigMap, Secret or downward API volume.
type Keys struct {
	Name       string `json:"name,omitempty"`
	SecretName string `json:"secretName,omitempty"`
	Items      []Item `json:"items"`
	Optional   bool   `json:"optional,omitempty"`
}

// An Item is one of [Keys].
type Item struct {
	Key  string `json:"key,omitempty"`
	Path string `json:"path"`
}

// Projected is a projected volume.
type Projected struct {
	Sources []Projection `json:"sources"`
}

// A Projection is one source of a projected volume.
type Projection struct {
	ClusterTrustBundle *BundleProjection `json:"clusterTrustBundle,omitempty"`
	ConfigMap          *Keys             `json:"configMap,omitempty"`
	Secret             *Keys             `json:"secret,omitempty"`
}

// A BundleProjection puts a ClusterTrustBundle into a file.
type BundleProjection struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Optional bool   `json:"optional,omitempty"`
}

// EmptyDir is an emptyDir volume.
type EmptyDir struct {
	Medium string `json:"medium"`
}

// An Image is a volume with the files of a container image.
type Image struct {
	Reference  string `json:"reference"`
	PullPolicy string `json:"pullPolicy,omitempty"`
}

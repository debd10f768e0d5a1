package inject

import (
	"encoding/json"
	"slices"
)

// These types are the parts of core/v1 that the wiring reads or writes. A Pod
// is changed only by a patch, so its other fields are never lost.

type pod struct {
	Metadata map[string]json.RawMessage `json:"metadata"`
	Spec     *struct {
		InitContainers   []container `json:"initContainers"`
		Containers       []container `json:"containers"`
		Volumes          []volume    `json:"volumes"`
		ImagePullSecrets []reference `json:"imagePullSecrets"`
		SecurityContext  struct {
			RunAsUser *UID `json:"runAsUser"`
		} `json:"securityContext"`
	} `json:"spec"`
}

func (p *pod) annotations() (annotations map[string]json.RawMessage) {
	_ = json.Unmarshal(p.Metadata["annotations"], &annotations) // absent is none
	return annotations
}

func (p *pod) allContainers() []container {
	return slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
}

type container struct {
	Name                     string           `json:"name"`
	Image                    string           `json:"image"`
	ImagePullPolicy          string           `json:"imagePullPolicy,omitempty"`
	RestartPolicy            string           `json:"restartPolicy,omitempty"`
	Command                  []string         `json:"command,omitempty"`
	Args                     []string         `json:"args,omitempty"`
	Env                      []envVar         `json:"env,omitempty"`
	VolumeMounts             []mount          `json:"volumeMounts,omitempty"`
	VolumeDevices            []device         `json:"volumeDevices,omitempty"`
	Resources                resources        `json:"resources,omitzero"`
	StartupProbe             *probe           `json:"startupProbe,omitempty"`
	SecurityContext          *securityContext `json:"securityContext,omitempty"`
	TerminationMessagePolicy string           `json:"terminationMessagePolicy,omitempty"`
}

type envVar struct {
	Name      string                     `json:"name"`
	Value     string                     `json:"value"`
	ValueFrom map[string]json.RawMessage `json:"valueFrom,omitempty"`
}

type mount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
	SubPath   string `json:"subPath,omitempty"`
}

type device struct {
	Name       string `json:"name"`
	DevicePath string `json:"devicePath"`
}

type resources struct {
	Requests quantities `json:"requests,omitzero"`
	Limits   quantities `json:"limits,omitzero"`
}

// quantities leaves out GPUs and every other resource on purpose.
type quantities struct {
	CPU    json.RawMessage `json:"cpu,omitempty"`
	Memory json.RawMessage `json:"memory,omitempty"`
}

type probe struct {
	Exec struct {
		Command []string `json:"command"`
	} `json:"exec"`
	PeriodSeconds    int `json:"periodSeconds"`
	TimeoutSeconds   int `json:"timeoutSeconds"`
	FailureThreshold int `json:"failureThreshold"`
}

type securityContext struct {
	RunAsNonRoot             bool `json:"runAsNonRoot"`
	RunAsUser                *UID `json:"runAsUser,omitempty"`
	AllowPrivilegeEscalation bool `json:"allowPrivilegeEscalation"`
	ReadOnlyRootFilesystem   bool `json:"readOnlyRootFilesystem"`
	Capabilities             struct {
		Drop []string `json:"drop"`
	} `json:"capabilities"`
	SeccompProfile struct {
		Type string `json:"type"`
	} `json:"seccompProfile"`
}

type volume struct {
	Name      string      `json:"name"`
	ConfigMap *projection `json:"configMap,omitempty"`
	Secret    *projection `json:"secret,omitempty"`
	EmptyDir  *emptyDir   `json:"emptyDir,omitempty"`
}

type projection struct {
	Name       string      `json:"name,omitempty"`
	SecretName string      `json:"secretName,omitempty"`
	Items      []keyToPath `json:"items"`
	Optional   bool        `json:"optional,omitempty"`
}

type keyToPath struct {
	Key  string `json:"key"`
	Path string `json:"path"`
}

type emptyDir struct {
	Medium string `json:"medium"`
}

type reference struct {
	Name string `json:"name"`
}

func (v envVar) key() string    { return v.Name }
func (m mount) key() string     { return m.Name }
func (v volume) key() string    { return v.Name }
func (r reference) key() string { return r.Name }

package pod

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// A Container is a container of any kind.
type Container struct {
	Name                     string           `json:"name"`
	Image                    string           `json:"image"`
	ImagePullPolicy          string           `json:"imagePullPolicy,omitempty"`
	RestartPolicy            string           `json:"restartPolicy,omitempty"`
	Command                  []string         `json:"command,omitempty"`
	Args                     []string         `json:"args,omitempty"`
	WorkingDir               string           `json:"workingDir,omitempty"`
	EnvFrom                  []EnvSource      `json:"envFrom,omitempty"`
	Env                      []EnvVar         `json:"env,omitempty"`
	VolumeMounts             []Mount          `json:"volumeMounts,omitempty"`
	VolumeDevices            []Device         `json:"volumeDevices,omitempty"`
	Resources                Resources        `json:"resources,omitzero"`
	StartupProbe             *Action          `json:"startupProbe,omitempty"`
	ReadinessProbe           *Action          `json:"readinessProbe,omitempty"`
	LivenessProbe            *Action          `json:"livenessProbe,omitempty"`
	Lifecycle                *Lifecycle       `json:"lifecycle,omitempty"`
	SecurityContext          *SecurityContext `json:"securityContext,omitempty"`
	TerminationMessagePolicy string           `json:"terminationMessagePolicy,omitempty"`
}

// Always is the restart policy of a sidecar, and a pull policy.
const Always = "Always"

// FallbackToLogs makes the end of its log a failed container's termination message.
const FallbackToLogs = "FallbackToLogsOnError"

// Names returns the names of some containers.
func Names(containers []Container) (names []string) {
	for i := range containers {
		names = append(names, containers[i].Name)
	}
	return names
}

// IsSidecar reports whether an init container keeps running.
func (c Container) IsSidecar() bool { return c.RestartPolicy == Always }

// FlagValues returns the value of each use of a long flag, with one dash or two.
func (c Container) FlagValues(flag string) (values []string) {
	args := slices.Concat(c.Command, c.Args)
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case name != flag && name != flag[1:]:
		case joined:
			values = append(values, value)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}

// DefaultPullPolicy returns the one that the API server fills in.
func DefaultPullPolicy(image string) string {
	name, _, hasDigest := strings.Cut(path.Base(image), "@")
	_, tag, _ := strings.Cut(name, ":")
	if tag == "latest" || tag == "" && !hasDigest {
		return Always
	}
	return "IfNotPresent"
}

// An EnvVar is a variable of a container.
type EnvVar struct {
	Name      string                     `json:"name"`
	Value     string                     `json:"value"`
	ValueFrom map[string]json.RawMessage `json:"valueFrom,omitempty"`
}

// Key identifies it in its list.
func (v EnvVar) Key() string { return v.Name }

// An EnvSource is a ConfigMap or a Secret whose keys become variables.
type EnvSource struct {
	Prefix    string            `json:"prefix,omitempty"`
	ConfigMap OptionalReference `json:"configMapRef,omitzero"`
	Secret    OptionalReference `json:"secretRef,omitzero"`
}

// An OptionalReference names an object that need not exist, if it says so.
type OptionalReference struct {
	Name     string `json:"name"`
	Optional bool   `json:"optional,omitempty"`
}

// A Mount is a VolumeMount.
type Mount struct {
	Name        string `json:"name"`
	MountPath   string `json:"mountPath"`
	ReadOnly    bool   `json:"readOnly,omitempty"`
	SubPath     string `json:"subPath,omitempty"`
	SubPathExpr string `json:"subPathExpr,omitempty"`
}

// Key says what is mounted, so that a mount which moves keeps its place in the list.
func (m Mount) Key() string { return m.Name + m.SubPath }

// A Device is a VolumeDevice.
type Device struct {
	Name       string `json:"name"`
	DevicePath string `json:"devicePath"`
}

// An Action is a probe or a lifecycle hook.
type Action struct {
	Exec struct {
		Command []string `json:"command"`
	} `json:"exec"`
	PeriodSeconds    Scalar `json:"periodSeconds,omitempty"`
	TimeoutSeconds   Scalar `json:"timeoutSeconds,omitempty"`
	FailureThreshold Scalar `json:"failureThreshold,omitempty"`
}

// Lifecycle is a container's hooks.
type Lifecycle struct {
	PostStart *Action `json:"postStart,omitempty"`
	PreStop   *Action `json:"preStop,omitempty"`
}

// A SecurityContext is that of a container.
type SecurityContext struct {
	RunAsNonRoot             *bool        `json:"runAsNonRoot,omitempty"`
	RunAsUser                *int64       `json:"runAsUser,omitempty"`
	RunAsGroup               *int64       `json:"runAsGroup,omitempty"`
	AllowPrivilegeEscalation *bool        `json:"allowPrivilegeEscalation"`
	ReadOnlyRootFilesystem   bool         `json:"readOnlyRootFilesystem"`
	Privileged               bool         `json:"privileged,omitempty"`
	ProcMount                string       `json:"procMount,omitempty"`
	Capabilities             Capabilities `json:"capabilities,omitzero"`
	SeccompProfile           Profile      `json:"seccompProfile,omitzero"`
	AppArmorProfile          Profile      `json:"appArmorProfile,omitzero"`
	SELinuxOptions           SELinuxLabel `json:"seLinuxOptions,omitzero"`
}

// Context returns the container's security context, which is empty if it has none.
func (c Container) Context() SecurityContext {
	if c.SecurityContext == nil {
		return SecurityContext{}
	}
	return *c.SecurityContext
}

// Capabilities are the changes to those that the runtime gives.
type Capabilities struct {
	Add  []string `json:"add,omitempty"`
	Drop []string `json:"drop,omitempty"`
}

// A Profile says how a container is confined.
type Profile struct {
	Type             string `json:"type"`
	LocalhostProfile string `json:"localhostProfile,omitempty"`
}

// An SELinuxLabel is that of a container's processes.
type SELinuxLabel struct {
	User  string `json:"user,omitempty"`
	Role  string `json:"role,omitempty"`
	Type  string `json:"type,omitempty"`
	Level string `json:"level,omitempty"`
}

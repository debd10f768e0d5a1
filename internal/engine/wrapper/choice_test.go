//go:build linux

package wrapper

import (
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/engine/oci"
)

func TestWhichContainersAreLeftAlone(t *testing.T) {
	annotated := func(name, value string) oci.Spec { return oci.Spec{Annotations: map[string]string{name: value}} }
	withEnv := func(environ ...string) oci.Spec { return oci.Spec{Process: oci.Process{Env: environ}} }
	tests := map[string]struct {
		spec oci.Spec
		want bool
	}{
		"a plain container":        {oci.Spec{}, false},
		"one that is switched off": {withEnv("TRUSTBUNDLE=off"), true},
		"one that is on again":     {withEnv("TRUSTBUNDLE=off", "TRUSTBUNDLE=on"), false},
		"a Pod's container":        {annotated("io.kubernetes.cri.sandbox-namespace", "default"), false},
		"containerd's sandbox":     {annotated("io.kubernetes.cri.container-type", "sandbox"), true},
		"Podman's sandbox":         {annotated("io.kubernetes.cri-o.ContainerType", "sandbox"), true},
		"kube-system":              {annotated("io.kubernetes.cri.sandbox-namespace", "kube-system"), true},
		"kube-system under CRI-O":  {annotated("io.kubernetes.pod.namespace", "kube-system"), true},
	}
	for name, test := range tests {
		if got := isLeftAlone(test.spec); got != test.want {
			t.Errorf("%s is left alone: %v", name, got)
		}
	}
}

func TestWhatIsAStep(t *testing.T) {
	tests := map[string]struct {
		id, bundle string
		want       bool
	}{
		"BuildKit's":                      {"abc", "/var/lib/docker/buildkit/executor/abc", true},
		"Buildah's":                       {"buildah-buildah123", "/var/tmp/buildah123", true},
		"a container":                     {"abc", "/run/containerd/moby/abc", false},
		"one of a user who has that name": {"abc", "/home/executor/containers/abc/userdata", false},
	}
	for name, test := range tests {
		if got := isStep(oci.Call{ID: test.id}, oci.Spec{Bundle: test.bundle}); got != test.want {
			t.Errorf("%s is a step: %v", name, got)
		}
	}
}

func TestWhichCommandsStartAnEngine(t *testing.T) {
	tests := map[string]struct {
		args []string
		want bool
	}{
		"buildx's builder":     {[]string{"/sbin/docker-init", "--", "buildkitd"}, true},
		"Docker in Docker":     {[]string{"dockerd-entrypoint.sh"}, true},
		"a script":             {[]string{"sh", "-c", "sleep 1; /usr/bin/dockerd --debug"}, true},
		"only Docker's client": {[]string{"docker", "build", "."}, false},
	}
	for name, test := range tests {
		if got := startsAnEngine(oci.Spec{Process: oci.Process{Args: test.args}}); got != test.want {
			t.Errorf("%s starts an engine: %v", name, got)
		}
	}
}

func TestTheMountForAnInnerEngineIsReadOnlyAndLeavesNothing(t *testing.T) {
	spec := oci.Spec{Mounts: []oci.Mount{{Destination: "/dev", Type: "tmpfs"}}}
	environ, mounts, err := withWrapperInside(spec, []string{"PATH=/bin"}, "/home")
	if err != nil || environ.Get("PATH") != "/dev/.trustbundle-engine/bin:/bin" || len(mounts) != 1 || !slices.Contains(mounts[0].Options, "ro") {
		t.Errorf("it gets %q and %+v, with the error %v", environ, mounts, err)
	}
	spec.Mounts = append(spec.Mounts, oci.Mount{Destination: "/dev/", Type: "bind"})
	if _, mounts, err := withWrapperInside(spec, nil, "/home"); err == nil || len(mounts) > 0 {
		t.Errorf("with the machine's /dev it gets %+v", mounts)
	}
}

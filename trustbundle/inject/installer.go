package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
)

// installer returns the container that runs the installer in p.
func (in *Injector) installer(p *pod) (container, error) {
	output := []string{"--output-bundle", path.Join(mergedDir, clientenv.Bundle)}
	if in.cfg.Store {
		output = []string{"--output-dir", mergedDir}
	}
	all := p.allContainers()
	c := container{
		Name:    installerName,
		Image:   in.cfg.Image,
		Command: []string{installerCommand},
		Args:    append([]string{"--system-bundle", systemBundle, "--trust-bundle", path.Join(trustDir, in.cfg.ConfigMapKey)}, output...),
		VolumeMounts: []mount{
			{Name: trustVolume, MountPath: trustDir, ReadOnly: true},
			{Name: mergedVolume, MountPath: mergedDir},
		},
		TerminationMessagePolicy: "FallbackToLogsOnError",
	}
	if in.cfg.Watch {
		c.Args = append(c.Args, "--expected-fingerprint-file", path.Join(trustDir, pinKey), "--watch")
		c.makeSidecar(output)
	} else {
		c.Args = append(c.Args, "--expected-fingerprint", in.cfg.Fingerprint.String())
		// The same settings keep the Pod's QoS class, and an init container's
		// do not add to its total.
		c.Resources = all[slices.IndexFunc(all, in.serves)].Resources
	}

	if c.Image == "" {
		i := slices.IndexFunc(p.Spec.InitContainers, func(c container) bool { return c.Name == imageSource })
		if i < 0 || strings.TrimSpace(p.Spec.InitContainers[i].Image) == "" {
			return container{}, hint.With(ErrNoImage, "give an image that holds the installer (--image)")
		}
		c.Image, c.ImagePullPolicy = p.Spec.InitContainers[i].Image, p.Spec.InitContainers[i].ImagePullPolicy
	}
	var err error
	c.SecurityContext, err = restricted(in.cfg.RunAsUser, p.Spec.SecurityContext.RunAsUser)
	return c, err
}

func (c *container) makeSidecar(output []string) {
	c.RestartPolicy = "Always"
	// A sidecar's resources add to the Pod's, so they are small; the memory is
	// for two installers, since the probe runs inside the same limit.
	fixed := quantities{CPU: json.RawMessage(`"100m"`), Memory: json.RawMessage(`"64Mi"`)}
	c.Resources = resources{Requests: fixed, Limits: fixed}
	// Without a startup probe the next container would start at once.
	c.StartupProbe = &probe{PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 60}
	c.StartupProbe.Exec.Command = append([]string{installerCommand, "--ready"}, output...)
}

// restricted returns a context that passes Pod Security's restricted level.
func restricted(chosen UID, podUser *UID) (*securityContext, error) {
	s := &securityContext{RunAsNonRoot: true, ReadOnlyRootFilesystem: true}
	s.Capabilities.Drop = []string{"ALL"}
	s.SeccompProfile.Type = "RuntimeDefault"
	var inherited UID
	if podUser != nil {
		inherited = *podUser
	}
	switch uid := cmp.Or(chosen, inherited, defaultUID); {
	case chosen != NoUID:
		s.RunAsUser = &uid
	case podUser != nil && inherited == 0:
		err := errors.New("the Pod runs as root, so the installer needs a UID of its own")
		return nil, hint.With(err, "give one with --run-as-user, or leave that flag out")
	}
	return s, nil
}

// matches reports whether existing is c, but for what the API server and its
// admission plugins fill in. A webhook that is called again must change nothing.
func (c container) matches(existing container) bool {
	if c.ImagePullPolicy == "" && existing.ImagePullPolicy == defaultPullPolicy(c.Image) {
		existing.ImagePullPolicy = ""
	}
	existing.Env = nil
	existing.VolumeMounts = slices.DeleteFunc(slices.Clone(existing.VolumeMounts), func(m mount) bool { return !isReservedVolume(m.Name) })
	return sameJSON(c, existing)
}

func defaultPullPolicy(image string) string {
	name, _, hasDigest := strings.Cut(path.Base(image), "@")
	if _, tag, _ := strings.Cut(name, ":"); tag == "latest" || tag == "" && !hasDigest {
		return "Always"
	}
	return "IfNotPresent"
}

package wiring

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// mergingInstaller returns the init container of NVCF's wiring.
func (t target) mergingInstaller(wired []pod.Container, notes *Notes) (pod.Container, error) {
	c, err := t.installerBase(wired, notes)
	if err != nil {
		return pod.Container{}, err
	}
	output := []string{"--output-bundle", path.Join(mergedDir, truststore.Bundle)}
	if t.Settings.Store {
		output = []string{"--output-dir", mergedDir}
	}
	c.Args = slices.Concat(
		[]string{"--system-bundle", systemBundle, "--trust-bundle", path.Join(trustDir, t.Settings.Source.file())},
		output, t.Settings.pinFileFlags(), t.Settings.checkFlags(),
	)
	c.VolumeMounts = []pod.Mount{
		{Name: TrustVolume, MountPath: trustDir, ReadOnly: true},
		{Name: MergedVolume, MountPath: mergedDir},
	}
	c.Resources = wired[0].Resources
	if !t.Settings.Watch {
		return c, nil
	}

	c.RestartPolicy, c.Args = pod.Always, append(c.Args, "--watch")
	c.StartupProbe = &pod.Action{PeriodSeconds: "1", TimeoutSeconds: "5", FailureThreshold: "60"}
	c.StartupProbe.Exec.Command = slices.Concat(c.Command, []string{"--ready"}, output)
	// The memory is for two installers, since the probe runs inside the same limit.
	c.Resources = pod.NewResources(fixed("100m"), fixed("64Mi"))
	t.warnOfWatchingJob(notes)
	return c, t.checkBudget(c.Resources, 1)
}

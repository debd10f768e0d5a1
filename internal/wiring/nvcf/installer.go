package nvcf

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// mergingInstaller returns the init container of NVCF's wiring.
func mergingInstaller(t wiring.Target, wired []pod.Container, notes *wiring.Notes) (pod.Container, error) {
	c, err := t.InstallerBase(wired, notes)
	if err != nil {
		return pod.Container{}, err
	}
	output := []string{"--output-bundle", path.Join(wiring.MergedDir, truststore.Bundle)}
	if t.Settings.Store {
		output = []string{"--output-dir", wiring.MergedDir}
	}
	c.Args = slices.Concat(
		[]string{"--system-bundle", distro.UsualBundle, "--trust-bundle", path.Join(wiring.TrustDir, t.Settings.Source.FileName())},
		output, t.Settings.PinFileFlags(), t.Settings.CheckFlags(),
	)
	c.VolumeMounts = []pod.Mount{
		{Name: wiring.TrustVolume, MountPath: wiring.TrustDir, ReadOnly: true},
		{Name: wiring.MergedVolume, MountPath: wiring.MergedDir},
	}
	c.Resources = wired[0].Resources
	if !t.Settings.Watch {
		return c, nil
	}

	c.RestartPolicy, c.Args = pod.Always, append(c.Args, "--watch")
	c.StartupProbe = &pod.Action{PeriodSeconds: "1", TimeoutSeconds: "5", FailureThreshold: "60"}
	c.StartupProbe.Exec.Command = slices.Concat(c.Command, []string{"--ready"}, output)
	// The memory is for two installers, since the probe runs inside the same limit.
	c.Resources = pod.NewResources(wiring.FixedAmount("100m"), wiring.FixedAmount("64Mi"))
	t.WarnOfWatchingJob(notes)
	return c, t.CheckBudget(c.Resources, 1)
}

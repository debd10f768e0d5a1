package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/test/testshell"
)

// trustctl and the installer's image are upgraded apart, so the arguments that
// today's trustctl writes for a release's flags must suit that release's installer.
func TestEachReleasesInstallerRunsUnderTodaysWiring(t *testing.T) {
	for release, allFlags := range map[testshell.Release][]string{
		firstRelease():  flagsOfTheFirstRelease(),
		secondRelease(): flagsOfTheSecondRelease(),
	} {
		for _, flags := range allFlags {
			t.Run(release.Name+" "+flags, func(t *testing.T) {
				sh := shellForReleases(t)
				root := newContainerRoot(sh, programOf(release, installer))
				for _, step := range installerSteps(sh, flags) {
					root.run(step)
				}
				sh.Contains(sh.Read("root/merged-certs/ca-certificates.crt"), sh.Read("old.pem"))
			})
		}
	}
}

// installerSteps returns the init containers that today's trustctl adds to a Pod.
func installerSteps(sh shell, flags string) (steps []corev1.Container) {
	const unwired = `{"kind": "Pod", "metadata": {"name": "p"},
		"spec": {"initContainers": [{"name": "init", "image": "app"}], "containers": [{"name": "llm-worker", "image": "app"}]}}`
	documents := strings.Split(strings.TrimSpace(sh.Feed(unwired).Run(commandOf(sh, "trustctl", "inject --json "+flags)...)), "\n")
	var pod corev1.Pod
	sh.Check(json.Unmarshal([]byte(documents[len(documents)-1]), &pod))
	for _, c := range pod.Spec.InitContainers {
		if strings.HasPrefix(c.Name, installer) {
			steps = append(steps, c)
		}
	}
	return steps
}

// A containerRoot is the directory "root", with the files that the installer's
// containers see. Each absolute path in a container's command is moved into it.
type containerRoot struct{ sh shell }

func newContainerRoot(sh shell, program string) containerRoot {
	ca := sh.Read("old.pem")
	sh.Write("root/etc/ssl/certs/ca-certificates.crt", sh.Read("system.pem"))
	sh.Write("root/nvcf/trust/nvcf-ca-bundle.pem", ca)
	sh.Write("root/nvcf/trust/own.pem", ca)
	sh.Write("root/nvcf/trust/fingerprint", pinOf(ca))
	sh.Write("root/dev/termination-log", "")
	for _, dir := range []string{"merged-certs", "nvcf/installer", "usr/bin"} {
		sh.Check(os.MkdirAll(sh.Path("root/"+dir), 0o755))
	}
	sh.Check(os.Symlink(program, sh.Path("root/usr/bin/"+installer)))
	return containerRoot{sh}
}

func (r containerRoot) moved(command []string) (moved []string) {
	for _, word := range command {
		if filepath.IsAbs(word) {
			word = r.sh.Path("root" + word)
		}
		moved = append(moved, word)
	}
	return moved
}

// run returns when the kubelet would start the next container.
func (r containerRoot) run(c corev1.Container) {
	r.sh.Helper()
	command := r.moved(append(c.Command, c.Args...))
	switch {
	case c.Lifecycle != nil:
		r.sh.Start("sidecar.log", command...)
		r.sh.Run(r.moved(c.Lifecycle.PostStart.Exec.Command)...)
	case c.StartupProbe != nil:
		r.sh.Start("sidecar.log", command...)
		probe := append([]string{"sh", "-c", `"$@" && echo the probe passes`, "sh"}, r.moved(c.StartupProbe.Exec.Command)...)
		r.sh.AwaitOutput("the probe passes", probe...)
	default:
		r.sh.Run(command...)
	}
}

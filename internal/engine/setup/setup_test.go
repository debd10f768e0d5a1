//go:build linux

package setup_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// live stands for the records of so many containers.
type live int

func (l live) Live() int   { return int(l) }
func (live) Remove() error { return nil }

type machine struct {
	testimage.Image
	setup.Machine
}

// newMachine has some runtimes, each of which holds its own path.
func newMachine(t *testing.T, runtimes ...string) machine {
	img := testimage.New(t)
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/lib", "/etc"} {
		img.Mkdir(dir)
	}
	for _, runtime := range runtimes {
		img.Write(runtime, runtime, 0o755)
	}
	return machine{img, setup.Machine{Root: img.Dir}}
}

func (m machine) install() error {
	return m.Install(m.Context(), []byte("the wrapper"), setup.Settings{CAs: [][]byte{{1}}})
}

func (m machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) uninstall(containers live) setup.Remains {
	m.Helper()
	remains, err := m.Uninstall(m.Context(), containers)
	m.check(err)
	return remains
}

// wantBehind fails unless the wrapper, called by some name, runs the runtime that had a path.
func (m machine) wantBehind(calledAs, want string) {
	m.Helper()
	path, err := setup.RealRuntime(calledAs, m.Path("/usr/local/sbin")+":"+m.Path("/usr/bin"))
	m.check(err)
	if got, _ := os.ReadFile(path); string(got) != want {
		m.Errorf("%s runs %s, want what was %s", calledAs, path, want)
	}
}

func TestAnUninstallLeavesTheMachineAsItWas(t *testing.T) {
	for name, runtime := range map[string]string{"a runtime elsewhere": "/usr/bin/runc", "a runtime in our place": "/usr/local/sbin/runc"} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, runtime)
			before := m.Snapshot()
			m.check(m.install())
			m.check(m.install())
			m.wantBehind("runc", runtime)
			m.wantBehind(m.Home()+"/podman/runc", runtime)
			m.wantBehind(m.Home()+"/bin/buildkit-runc", runtime)

			if remains := m.uninstall(2); remains.Containers != 2 || !m.IsOnPath() || setup.HasSettings(m.Home()) {
				t.Errorf("with containers, an uninstall leaves %+v", remains)
			}
			m.check(m.FinishUninstall(t.Context(), live(0)))
			if diff := cmp.Diff(before, m.Snapshot()); diff != "" {
				t.Errorf("the machine (-before +after):\n%s", diff)
			}
		})
	}
}

func TestTheLastContainerLeavesAWrapperThatIsInstalled(t *testing.T) {
	m := newMachine(t, "/usr/bin/runc")
	m.check(m.install())
	m.check(m.FinishUninstall(t.Context(), live(0)))
	if !m.IsOnPath() {
		t.Error("the wrapper has gone")
	}
}

func TestPodmanKeepsTheRuntimesThatItHad(t *testing.T) {
	m := newMachine(t, "/usr/bin/crun", "/opt/own/crun")
	m.PodmansRuntime = m.Path("/opt/own/crun")
	m.check(m.install())
	m.PodmansRuntime = m.Home() + "/podman/crun" // That is what Podman says from now on.
	m.check(m.install())
	m.wantBehind(m.Home()+"/podman/crun", "/opt/own/crun")
	if dropIn, _ := os.ReadFile(m.DropIn()); !strings.Contains(string(dropIn), "\ncrun = ") || strings.Contains(string(dropIn), "\nrunc = ") {
		t.Errorf("the drop-in is:\n%s", dropIn)
	}

	m.Write("/proc/7/comm", "podman\n", 0o644)
	if got, _ := os.ReadFile(m.uninstall(0).PodmansLinks + "/crun"); string(got) != "/opt/own/crun" {
		t.Errorf("a Podman that is running gets %q", got)
	}
}

func TestARuntimeIsNeverOverwritten(t *testing.T) {
	m := newMachine(t, "/usr/local/sbin/runc")
	m.check(m.install())
	m.Remove("/usr/local/sbin/runc")
	m.Write("/usr/local/sbin/runc", "an upgrade", 0o755)
	if err := m.install(); err == nil || !strings.Contains(err.Error(), "has been replaced") {
		t.Errorf("an install gives %v", err)
	}
	m.uninstall(0)
	if m.Read("/usr/local/sbin/runc") != "an upgrade" || m.Read("/usr/local/sbin/runc.before-trustbundle") != "/usr/local/sbin/runc" {
		t.Error("one of the two runtimes is lost")
	}
}

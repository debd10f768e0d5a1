//go:build linux

package wrapper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// calledByUs is set for the real runtime, so that a wrapper which that one calls does nothing more.
const calledByUs = "TRUSTBUNDLE_ENGINE_WRAPPED"

// A realRuntime is the call that the engine meant to make.
type realRuntime struct {
	path string
	args []string
}

func (r realRuntime) commandLine() []string { return append([]string{r.path}, r.args...) }

// become returns only if it fails.
func (r realRuntime) become() (code int) {
	err := syscall.Exec(r.path, r.commandLine(), os.Environ())
	return complain(fmt.Errorf("run %s: %w", r.path, err))
}

// run passes on every descriptor and every signal, and returns the runtime's exit code.
func (r realRuntime) run() (code int) {
	const afterSignal = 128
	signals := make(chan os.Signal, 64)
	signal.Notify(signals)
	defer signal.Stop(signals)
	child, err := os.StartProcess(r.path, r.commandLine(), &os.ProcAttr{
		Env: append(os.Environ(), calledByUs+"=1"), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return complain(err)
	}
	go func() {
		for s := range signals {
			if isAboutThisProcess := s == syscall.SIGCHLD || s == syscall.SIGURG; !isAboutThisProcess {
				_ = child.Signal(s) // It may have ended.
			}
		}
	}()
	state, err := child.Wait()
	if err != nil {
		return complain(err)
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return afterSignal + int(status.Signal())
	}
	return state.ExitCode()
}

//go:build !linux

package trustctl

import (
	"context"
	"errors"

	"github.com/trustbundle/installer/internal/message/hint"
)

func errNeedsLinux() error {
	return hint.With(errors.New("the engines run on Linux, and this is another system"),
		"run it inside the virtual machine of Colima, Lima, WSL or Podman; with Docker Desktop, add the CAs in the Dockerfile")
}

func runEnginePart(context.Context, []string) (code int, isPart bool) { return 0, false }

func (a *app) engineInstall(context.Context, engineFlags) error { return errNeedsLinux() }
func (a *app) engineStatus(context.Context) error               { return errNeedsLinux() }
func (a *app) engineUninstall(context.Context) error            { return errNeedsLinux() }

package trustctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/engine/status"
	"github.com/trustbundle/installer/internal/engine/worker"
	"github.com/trustbundle/installer/internal/engine/wrapper"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// runEnginePart runs this program as what its name says, if that is a part of the engines' wrapper.
func runEnginePart(ctx context.Context, commandLine []string) (code int, isPart bool) {
	switch name := filepath.Base(commandLine[0]); {
	case wrapper.IsCalled(name):
		return wrapper.Main(ctx, commandLine), true
	case name == worker.Name:
		return worker.Main(ctx), true
	case name == status.WitnessName:
		return status.Witness(commandLine[1:]), true
	}
	return 0, false
}

func thisMachine() setup.Machine { return setup.Machine{Root: "/"} }

func needRoot() error {
	if os.Geteuid() == 0 {
		return nil
	}
	return hint.With(errors.New("only root can change how this machine's engines start containers"),
		"run it again with sudo; that also covers the rootless engines of every user")
}

func (a *app) engineInstall(ctx context.Context, flags engineFlags) error {
	settings, cas, err := a.engineSettings(flags)
	if err != nil {
		return err
	}
	if err := needRoot(); err != nil {
		return err
	}
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	machine := thisMachine()
	machine.PodmansRuntime = status.PodmansRuntime(ctx)
	if _, err := records.Prepare(records.UsualDir); err != nil {
		return err
	}
	if err := machine.Install(ctx, program, settings); err != nil {
		return err
	}
	if !isTrustedByMachine(cas) {
		a.remark("note: this machine's own trust store is as it was, and an engine reads that one when it pulls an image. " +
			"If pulls need the CAs too, run \"trustctl install --trust-bundle FILE --add-to /\" and restart the engine.")
	}
	return a.engineStatus(ctx)
}

// engineSettings makes every check, and changes nothing.
func (a *app) engineSettings(flags engineFlags) (setup.Settings, trustbundle.Bundle, error) {
	settings := setup.Settings{WithEnv: flags.withEnv, WithoutEnv: flags.withoutEnv, WithoutDirs: flags.withoutDirs}
	for _, name := range flags.withEnv {
		if err := clientenv.CheckPointable(name); err != nil {
			return settings, trustbundle.Bundle{}, usageError("--with-env: " + err.Error())
		}
	}
	for _, dir := range flags.withoutDirs {
		if err := clientenv.CheckDir(dir); err != nil {
			return settings, trustbundle.Bundle{}, usageError("--without-dir: " + err.Error())
		}
	}
	cas, warnings, err := a.loadCA(flags.cas)
	if err == nil && len(flags.pins) > 0 {
		err = cas.Verify(flags.pins...)
	}
	if len(flags.clients) == 0 {
		flags.clients = []trustbundle.Client{trustbundle.ClientGnuTLS}
	}
	if err == nil {
		err = cas.CheckClients(flags.clients...)
	}
	a.warn(warnings)
	for c := range cas.All() {
		settings.CAs = append(settings.CAs, c.DER())
	}
	return settings, cas, err
}

func isTrustedByMachine(cas trustbundle.Bundle) bool {
	system, err := trustbundle.Load(trustbundle.FindSystemBundle())
	return err == nil && trustbundle.Merge(system, cas).Len() == system.Len()
}

func (a *app) engineUninstall(ctx context.Context) error {
	if err := needRoot(); err != nil {
		return err
	}
	remains, err := thisMachine().Uninstall(ctx, records.Census{Dir: records.UsualDir})
	switch {
	case err != nil:
		return err
	case a.json:
		return printable.JSON(a.out, remains)
	case remains.Containers > 0:
		a.wrapped(plain, fmt.Sprintf("No container gets the CAs any more. The wrapper stays to take them out of the ones "+
			"that have them, which are %d, and goes with the last of those.", remains.Containers))
	case remains.PodmansLinks != "":
		a.wrapped(plain, "The wrapper is gone. A Podman that is running may still use the links in "+remains.PodmansLinks+
			", which lead to the real runtimes. Run this again later to remove them.")
	default:
		a.line(plain, "The wrapper is gone.")
	}
	return nil
}

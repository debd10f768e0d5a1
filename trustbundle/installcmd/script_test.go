package installcmd_test

import (
	"context"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustbundle/installer/internal/scripttest"
	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func TestMain(m *testing.M) {
	testscript.Main(scrubbed{m}, map[string]func(){
		"nvcf-trust-bundle-install": func() { os.Exit(installcmd.Main(context.Background(), os.Args[1:])) },
	})
}

// scrubbed cleans the environment for the tests, but not for the installer that
// a script starts, which gets the script's own.
type scrubbed struct{ *testing.M }

func (m scrubbed) Run() int {
	testca.ScrubEnv()
	return m.M.Run()
}

func TestScripts(t *testing.T) { scripttest.Run(t, "../../testdata/script", "") }

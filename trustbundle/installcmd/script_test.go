package installcmd_test

import (
	"context"
	"os"
	"testing"

	"github.com/trustbundle/installer/internal/test/scripttest"
	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func TestMain(m *testing.M) {
	scripttest.Main(m, "nvcf-trust-bundle-install", func() int { return installcmd.Main(context.Background(), os.Args[1:]) })
}

func TestScripts(t *testing.T) { scripttest.Run(t, "../../testdata/script", "") }

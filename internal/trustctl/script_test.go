package trustctl_test

import (
	"context"
	"os"
	"testing"

	"github.com/trustbundle/installer/internal/test/scripttest"
	"github.com/trustbundle/installer/internal/trustctl"
)

func TestMain(m *testing.M) {
	scripttest.Main(m, "trustctl", func() int { return trustctl.Main(context.Background(), os.Args[1:]) })
}

func TestScripts(t *testing.T) { scripttest.Run(t, "../../testdata/script/trustctl", "") }

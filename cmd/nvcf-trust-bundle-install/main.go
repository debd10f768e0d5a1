// Command nvcf-trust-bundle-install merges the system's roots with private CAs, and
// writes the result atomically. Run it with --help for its flags.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func main() {
	if isPodsStep := slices.Contains(os.Args, "--overlay"); isPodsStep {
		// A step has its container's memory limit, which may be small, and its copies count towards that.
		debug.SetGCPercent(25)
	} else {
		delayFirstCollection()
	}
	os.Exit(installcmd.Main(context.Background(), os.Args[1:]))
}

// delayFirstCollection lets the heap reach 8 MB and not 4. Even a large merge is over by
// then, and a collection would add a sixth to its time. After one, all is as usual.
func delayFirstCollection() {
	usual := debug.SetGCPercent(200)
	garbage := new([64]byte)
	runtime.AddCleanup(garbage, func(percent int) { debug.SetGCPercent(percent) }, usual)
}

package e2e

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
)

// The other promises of earlier releases need no node, and are among the integration tests.
func TestTheImagesOfEarlierReleasesRunInTodaysPods(t *testing.T) {
	first, second := testshell.Releases()[0], testshell.Releases()[1]
	tests := []struct {
		release    testshell.Release
		flagsByPod map[string]string
	}{
		{
			release: first,
			flagsByPod: map[string]string{
				"plain": "--container=app",
				"store": "--container=app --store",
				"watch": "--container=app --watch",
			},
		},
		{
			release: second,
			flagsByPod: map[string]string{
				"inline":      "--all-containers --inline",
				"image-roots": "--all-containers --keep-image-roots",
				"watch":       "--all-containers --watch",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.release.Name, func(t *testing.T) {
			ns, w, ca := newNamespace(onNode(t), test.release.Name), newWorkshop(t), testca.Root("Corp")
			image := "registry.example/installer:" + test.release.Name
			w.build(sourceOf(test.release), image, "", "--build-arg BUILDER_IMAGE=docker.io/library/golang:1.26")
			w.deliver(image)
			ns.Write("ca.pem", ca.PEM())
			for name, flags := range test.flagsByPod {
				pod := podOf(name, podSpec("client "+serverFor(t, ca)+stay, ""))
				ns.apply(ns.Inject(pod, strings.Fields(flags+" --ca=ca.pem --image="+image)...))
			}
			for name := range test.flagsByPod {
				ns.awaitLog("connected", "pod/"+name)
			}
		})
	}
}

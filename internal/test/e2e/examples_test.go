package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

const curlImage = "registry.example/curl:1"

// workshopWithCurl has the installer's image, and one with BusyBox and this machine's curl.
func workshopWithCurl(t *testing.T) workshop {
	onNode(t) // That builds the installer's image.
	w := newWorkshop(t)
	const withCurl = `cp /usr/bin/curl bin; ldd /usr/bin/curl | grep -o '/[^ ]*' | xargs cp --parents --dereference -t .`
	w.assemble(curlImage, withBusyBox+withRoots+withCurl, "--env=PATH=/bin")
	return workshop{w.Cd(newShell(t).Dir)}
}

// rootOf returns the directory with an image's files.
func (w workshop) rootOf(image string) shell {
	return w.Cd(strings.TrimSpace(w.Run("sh", "-c", "buildah mount $(buildah from --pull=never "+image+")")))
}

func TestOneLineInAnImageWithNoShell(t *testing.T) {
	w, ca := workshopWithCurl(t), testca.Root("Corp")
	w.Write("corp-ca.pem", ca.PEM())
	w.Run("cp", built("client"), ".")
	w.Write("Dockerfile", fmt.Sprintf(`FROM scratch
COPY --from=%s /usr/bin/%s /usr/bin/
COPY client corp-ca.pem /
RUN ["%[2]s", "--trust-bundle", "corp-ca.pem", "--add-to", "/"]
RUN ["/client", %q]
`, installerImage, installer, ca.Leaf().Serve(t)))
	var ids []string
	for range 2 {
		w.Run("buildah", "build", "--pull=never", "--no-cache", "--timestamp=0", "--iidfile=../id", ".")
		ids = append(ids, w.Read("../id"))
	}
	if ids[0] != ids[1] {
		t.Errorf("two builds gave the images %q", ids)
	}
}

func TestTheExampleForCompose(t *testing.T) {
	w, ca := workshopWithCurl(t), testca.Root("Corp")
	w.Run("cp", inRepo("examples/compose/compose.yaml"), ".")
	w.Write("corp-ca.pem", ca.PEM())
	var project struct {
		Services map[string]struct {
			Image               string
			Entrypoint, Command []string
			Volumes             []struct{ Type, Source, Target string }
		}
	}
	parsed := w.With("APP_IMAGE="+curlImage, "URL=https://"+ca.Leaf().Serve(t)).Run("docker-compose",
		"--project-name=example", "config", "--format=json")
	w.Check(json.Unmarshal([]byte(parsed), &project))
	w.Run("mkdir", "-m", "777", "installer") // Docker gives a new volume the mode of the image's directory.

	for _, name := range []string{"installer", "app"} {
		service := project.Services[name]
		run := []string{"buildah", "run"}
		for _, v := range service.Volumes {
			if v.Type == "volume" {
				v.Source = w.Path(v.Source)
			}
			run = append(run, "--volume="+v.Source+":"+v.Target)
		}
		if service.Entrypoint == nil {
			service.Entrypoint = w.inspect(service.Image).OCIv1.Config.Entrypoint
		}
		container := strings.TrimSpace(w.Run("buildah", "from", "--pull=never", service.Image))
		w.Run("buildah", "config", "--volume=/merged-certs-", container) // Unlike Docker, buildah puts it over the one that is given.
		w.Run(slices.Concat(run, []string{container, "--"}, service.Entrypoint, service.Command)...)
	}
}

func TestTheExampleOfACIJob(t *testing.T) {
	ca, job := testca.Root("Corp"), inRepo("examples/ci-job/job.sh")
	sh := newShell(t)
	sh = sh.With("CORP_CA="+ca.PEM(), "URL=https://"+ca.Leaf().Serve(t), "TMPDIR="+sh.Dir)
	sh.With("CORP_CA_PIN=" + pinOf(ca.PEM())).Run(job)
	sh.With("CORP_CA_PIN="+pinOf(testca.Root("Other").PEM())).Fails(`mismatch.*\n\z`, job)
}

// withBetaPolicies returns a shell whose trustctl writes policies for the node's version.
func withBetaPolicies(sh shell) shell {
	sh.Script("bin/trustctl", `[ "$1" != policy ] || set -- "$@" --api-version=v1beta1; exec `+built("trustctl")+` "$@"`)
	return sh.With("PATH=" + sh.Path("bin") + ":" + os.Getenv("PATH"))
}

// namespaceCalled makes one for an example, and takes the example's policies away afterwards.
func namespaceCalled(sh shell, name string) namespace {
	sh.Run("kubectl", "create", "namespace", name)
	ns := namespace{sh, name}
	sh.Cleanup(func() {
		sh.Run("kubectl", "delete", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "--all")
		ns.awaitAdmission(installer, false)
		sh.Run("kubectl", "delete", "namespace", name, "--wait=false")
	})
	ns.await("default", "get", "serviceaccounts")
	return ns
}

func TestTheExampleForTrustManager(t *testing.T) {
	shop, ca := namespaceCalled(withBetaPolicies(onNode(t)), "shop"), testca.Root("Corp")
	shop.kubectl("create", "configmap", "corp-ca", "--from-file=ca.crt="+shop.Write("corp-ca.pem", ca.PEM()))
	shop.Run(inRepo("examples/trust-manager/apply.sh"))
	shop.awaitAdmission(installer, true)
	shop.apply(podOf("p", podSpec("client "+serverFor(t, ca)+stay, "")))
	shop.awaitLog("connected", "pod/p")
	shop.Run("trustctl", "audit", "--namespace=shop", "--wait=1m")
}

func TestTheExampleOfTwoTeams(t *testing.T) {
	sh := withBetaPolicies(onNode(t))
	blue, green := namespaceCalled(sh, "blue"), namespaceCalled(sh, "green")
	var script strings.Builder
	for _, team := range []string{"blue", "green"} {
		ca := testca.Root(team)
		sh.Write(team+"-ca.pem", ca.PEM())
		fmt.Fprintf(&script, "client %s >/dev/null 2>&1 && echo %s; ", serverFor(t, ca), team)
	}
	sh.Run(inRepo("examples/two-teams/apply.sh"))

	pod := podOf("p", podSpec(script.String()+"echo done"+stay, ""))
	for _, team := range []namespace{blue, green} {
		team.awaitAdmission(installer, true)
		team.apply(pod)
		team.awaitLog(`\A`+team.name+"\ndone", "pod/p")
	}
	blue.apply(strings.Replace(pod, "name: p, labels: {", "name: guest, labels: {trustbundle.github.io/inject: green, ", 1))
	blue.awaitLog(`\Agreen\ndone`, "pod/guest")
}

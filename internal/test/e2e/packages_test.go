package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

const module = "github.com/trustbundle/installer"

// checkout commits the working tree to a new repository, tagged v0.5.0.
func checkout(sh shell, name string) shell {
	sh.Run("sh", "-ec", `mkdir $1; (cd $0 && git ls-files -zco --exclude-standard | tar -c --null --ignore-failed-read -T-) | tar -xC $1
		cd $1; git init -qb main; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm test; git tag v0.5.0`, inRepo(""), name)
	return sh.Cd(sh.Path(name))
}

// doesTheMainJob runs an installer outside any checkout.
func doesTheMainJob(sh shell, program ...string) {
	sh.Helper()
	system, router := testca.Root("System").PEM(), testca.Root("Router").PEM()
	sh.Run(append(program, "--system-bundle", sh.Write("system.pem", system), "--trust-bundle", sh.Write("router.pem", router),
		"--output-bundle", "out.crt", "--expected-fingerprint", pinOf(router))...)
	if sh.Read("out.crt") != string(bundleOf(system+router).PEM()) {
		sh.Errorf("%s wrote another bundle", program)
	}
}

// installsTheWrapper has a trustctl prove itself on a machine with Podman.
func installsTheWrapper(sh shell, trustctl string) {
	m := newEngineMachine(sh.TB)
	m.share("trustctl", sh.Read(trustctl))
	m.Contains(words(m.sh(`"$SHARED"/`+installCorp)), "podman: a container saw the CAs, a build step saw the CAs")
}

func TestReleaseArchives(t *testing.T) {
	// The archives must be reproducible without help from the caller's -trimpath.
	sh := newShell(t).With("GOFLAGS=")
	checkout(sh, "first").Run("make", "dist", "DIST="+sh.Path("dist"), "RELEASE=v0.5.0")
	sh.Fails("the programs say v0.5.0", "make", "-C", "first", "dist", "DIST="+sh.Path("refused"), "RELEASE=v0.5.1")
	sh.Run("git", "clone", "-q", "first", "second")
	sh.With("TZ=Asia/Tokyo").Run("sh", "-c", "umask 077; make -C second dist")
	sh.Run("diff", "-r", "dist", "second/dist")
	if sums := sh.Cd(sh.Path("dist")).Run("sha256sum", "-c", "SHA256SUMS"); strings.Count(sums, "OK") != 15 {
		t.Errorf("SHA256SUMS covers:\n%s", sums)
	}

	for arch, runner := range map[string]string{"amd64": "env", "arm64": "qemu-aarch64-static"} {
		sh.Run("tar", "-xzf", "dist/"+installer+"_linux_"+arch+".tar.gz")
		sh.Run("tar", "-xzf", "dist/trustctl_linux_"+arch+".tar.gz")
		doesTheMainJob(sh, runner, "./"+installer)
		doesTheMainJob(sh, runner, "./trustctl", "install")
		sh.Contains(sh.Run(runner, "./"+installer, "--version"), "v0.5.0")
		sbom := sh.Read("dist/" + installer + "_linux_" + arch + ".cdx.json")
		sh.Contains(sbom, `"bomFormat": "CycloneDX"`, "github.com/spf13/pflag",
			fmt.Sprintf("%x", sha256.Sum256([]byte(sh.Read(installer)))))
		if size := len(sh.Read(installer)); size > 5_700_000 {
			t.Errorf("the %s installer has %d bytes", arch, size)
		}
	}
	sh.Run("tar", "-xzf", "dist/trustctl_linux_"+runtime.GOARCH+".tar.gz")
	installsTheWrapper(sh, "trustctl")
	sh.Run("sh", "-c", "helm lint --strict dist/trustbundle-injector-*.tgz")
	windows := must(zip.OpenReader(sh.Path("dist/trustctl_windows_amd64.zip")))
	sh.Contains(windows.File[0].Name, "trustctl.exe")
	sh.Check(windows.Close())
}

// fromGit returns a shell in which Go finds the module in a local repository, as
// docs/installing.md sets it up, and other modules in the cache.
func fromGit(sh shell) shell {
	cache := strings.TrimSpace(sh.Run("go", "env", "GOMODCACHE"))
	sh = sh.With("GIT_CONFIG_GLOBAL="+sh.Write("gitconfig", "[safe]\ndirectory=*\n"), "GOBIN="+sh.Path("gobin"),
		"GOMODCACHE="+sh.Path("gomod"),
		"GOPROXY=file://"+cache+"/cache/download", "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0")
	return sh.With("REPO_URL=file://" + checkout(sh, "origin").Dir)
}

func TestGoInstallAndImportFromAGitURL(t *testing.T) {
	sh := fromGit(newShell(t)).With("GOPRIVATE=" + module)
	sh.Run("sh", "-c", `git config --global url."$REPO_URL".insteadOf https://`+module)
	sh.Run("go", "install", module+"/cmd/...@latest")
	doesTheMainJob(sh, "gobin/"+installer)
	installsTheWrapper(sh, "gobin/trustctl")
	sh.Contains(sh.Run("gobin/trustctl", "--version"), "v0.5.0")

	sh.Write("app/main.go", `package main
import ("fmt"; "os"; "`+module+`/trustbundle"; _ "`+module+`/trustbundle/inject"; _ "`+module+`/trustbundle/reload")
func main() { b, err := trustbundle.Load(os.Args[1]); fmt.Println(b.Fingerprint(), err) }`)
	out := sh.Cd(sh.Path("app")).Run("sh", "-c",
		"go mod init example.com/app && go get "+module+"/trustbundle/...@latest && go run . ../router.pem")
	sh.Contains(out, pinOf(sh.Read("router.pem"))+" <nil>")
}

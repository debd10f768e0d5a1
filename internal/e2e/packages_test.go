package e2e

import (
	"archive/zip"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
)

const module = "github.com/trustbundle/installer"

// checkout commits the working tree to a new repository, tagged v0.1.0.
func checkout(sh shell, name string) shell {
	sh.run("sh", "-ec", `mkdir $1; (cd $0 && git ls-files -zco --exclude-standard | tar -c --null --ignore-failed-read -T-) | tar -xC $1
		cd $1; git init -qb main; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm test; git tag v0.1.0`, inRepo(""), name)
	return sh.cd(sh.path(name))
}

// doesTheMainJob runs an installer outside any checkout.
func doesTheMainJob(sh shell, program ...string) {
	sh.Helper()
	system, router := testca.Root("System").PEM(), testca.Root("Router").PEM()
	sh.run(append(program, "--system-bundle", sh.write("system.pem", system), "--trust-bundle", sh.write("router.pem", router),
		"--output-bundle", "out.crt", "--expected-fingerprint", pinOf(router))...)
	if sh.read("out.crt") != string(bundleOf(system+router).PEM()) {
		sh.Errorf("%s wrote another bundle", program)
	}
}

func TestReleaseArchives(t *testing.T) {
	sh := newShell(t)
	checkout(sh, "first").run("make", "dist", "DIST="+sh.path("dist"))
	sh.run("git", "clone", "-q", "first", "second")
	sh.with("TZ=Asia/Tokyo").run("sh", "-c", "umask 077; make -C second dist")
	sh.run("diff", "-r", "dist", "second/dist")
	if sums := sh.cd(sh.path("dist")).run("sha256sum", "-c", "SHA256SUMS"); strings.Count(sums, "OK") != 8 {
		t.Errorf("SHA256SUMS covers:\n%s", sums)
	}

	for arch, runner := range map[string]string{"amd64": "env", "arm64": "qemu-aarch64-static"} {
		sh.run("tar", "-xzf", "dist/"+installer+"_linux_"+arch+".tar.gz")
		sh.run("tar", "-xzf", "dist/trustctl_linux_"+arch+".tar.gz")
		doesTheMainJob(sh, runner, "./"+installer)
		doesTheMainJob(sh, runner, "./trustctl", "install")
		sh.contains(sh.run(runner, "./"+installer, "--version"), "v0.1.0")
		if size := len(sh.read(installer)); size > 4_500_000 {
			t.Errorf("the %s installer has %d bytes", arch, size)
		}
	}
	sh.run("sh", "-c", "helm lint --strict dist/trustbundle-injector-*.tgz")
	windows := must(zip.OpenReader(sh.path("dist/trustctl_windows_amd64.zip")))
	sh.contains(windows.File[0].Name, "trustctl.exe")
	sh.check(windows.Close())
}

// fromGit returns a shell in which Go finds the module in a local repository, as
// docs/installing.md sets it up, and other modules in the cache.
func fromGit(sh shell) shell {
	cache := strings.TrimSpace(sh.run("go", "env", "GOMODCACHE"))
	sh = sh.with("GIT_CONFIG_GLOBAL="+sh.write("gitconfig", "[safe]\ndirectory=*\n"), "GOBIN="+sh.path("gobin"), "GOMODCACHE="+sh.path("gomod"),
		"GOPROXY=file://"+cache+"/cache/download", "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0")
	return sh.with("REPO_URL=file://" + checkout(sh, "origin").dir)
}

func TestGoInstallAndImportFromAGitURL(t *testing.T) {
	sh := fromGit(newShell(t)).with("GOPRIVATE=" + module)
	sh.run("sh", "-c", `git config --global url."$REPO_URL".insteadOf https://`+module)
	sh.run("go", "install", module+"/cmd/...@latest")
	doesTheMainJob(sh, "gobin/"+installer)
	sh.contains(sh.run("gobin/trustctl", "--version"), "v0.1.0")

	sh.write("app/main.go", `package main
import ("fmt"; "os"; "`+module+`/trustbundle"; _ "`+module+`/trustbundle/inject"; _ "`+module+`/trustbundle/reload")
func main() { b, err := trustbundle.Load(os.Args[1]); fmt.Println(b.Fingerprint(), err) }`)
	out := sh.cd(sh.path("app")).run("sh", "-c", "go mod init example.com/app && go get "+module+"/trustbundle/...@latest && go run . ../router.pem")
	sh.contains(out, pinOf(sh.read("router.pem"))+" <nil>")
}

package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

// wheelOf returns a Python package of version 1 with one file.
func wheelOf(name, file, content string) string {
	var wheel bytes.Buffer
	archive, info := zip.NewWriter(&wheel), name+"-1.dist-info/"
	for path, text := range map[string]string{
		file:              content,
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	} {
		header := &zip.FileHeader{Name: path}
		header.SetMode(0o755)
		must(io.WriteString(must(archive.CreateHeader(header)), text))
	}
	must(0, archive.Close())
	return wheel.String()
}

// servePackages stands in for the repositories of apt, Python and npm as a proxy shows them. It returns their URL.
func servePackages(sh shell, proxy *testca.Cert) string {
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(sh.Path("served"))))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{proxy.Leaf().TLS()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	sh.Cleanup(server.Close)

	sh.Write("served/apt/Packages", "")
	sh.Write("served/python/uv/uv-1-py3-none-any.whl", wheelOf("uv", "uv-1.data/scripts/uv", "#!/bin/sh\nexec /opt/packagers/bin/uv \"$@\"\n"))
	sh.Write("served/python/requests/requests-1-py3-none-any.whl", wheelOf("requests", "requests.py", ""))
	sh.Write("package/package.json", `{"name": "typescript", "version": "1.0.0"}`)
	sh.Write("served/npm/typescript", fmt.Sprintf(`{"name": "typescript", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "typescript", "version": "1.0.0", "dist": {"tarball": "%s/npm/typescript.tgz"}}}}`, server.URL))
	sh.Run("tar", "-czf", "served/npm/typescript.tgz", "package")
	return server.URL
}

func TestTheExampleOfABuildBehindAProxy(t *testing.T) {
	onNode(t) // That builds the installer's image.
	w, proxy := newWorkshop(t), testca.Root("Proxy")
	sh := w.Cd(newShell(t).Dir)
	url := servePackages(sh, proxy)
	const base = "registry.example/packagers:1"
	w.assemble(base,
		"cp -a "+tool("debian/root")+"/. .; rm -rf usr/lib/jvm etc/apt/sources.list.d/* etc/apt/apt.conf.d/*prox*; "+
			"echo 'deb [trusted=yes] "+url+"/apt ./' >etc/apt/sources.list",
		"--env=PATH=/usr/sbin:/usr/bin:/opt/packagers/bin", "--env=PIP_INDEX_URL="+url+"/python", "--env=UV_DEFAULT_INDEX="+url+"/python",
		"--env=npm_config_registry="+url+"/npm", "--env=npm_config_audit=false", "--env=npm_config_update_notifier=false")
	build := func(ca string) []string {
		return []string{
			"buildah", "build", "--pull=never", "--http-proxy=false", "--tag=built", "--secret=id=ca,src=" + sh.Write("ca.pem", ca),
			"--volume=" + tool("packagers") + ":/opt/packagers:ro", "--build-arg=BASE_IMAGE=" + base, inRepo("examples/proxy-build"),
		}
	}
	sh.Fails("issuer is unknown", build(testca.Root("Other").PEM())...)
	sh.Run(build(proxy.PEM())...)

	image := w.rootOf("built")
	image.Run("sh", "-c", "ls opt/venv/lib/*/site-packages/requests.py opt/app/node_modules/typescript")
	image.Run("diff", "-r", "--no-dereference", "etc/ssl", tool("debian/root/etc/ssl"))
	lineOfCA := strings.Split(proxy.PEM(), "\n")[3]
	if left := image.Try("grep", "-rlF", lineOfCA, ".").Stdout + image.Run("find", ".", "-name", "*trustbundle*", "-o", "-name", installer); left != "" {
		t.Errorf("the image has:\n%s", left)
	}
	if user := w.inspect("built").OCIv1.Config.User; user != "1000" {
		t.Errorf("the image runs as %q", user)
	}
}

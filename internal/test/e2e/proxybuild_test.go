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
		header := &zip.FileHeader{Name: path, Method: zip.Deflate}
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
	writePackages(sh, server.URL)
	return server.URL
}

// writePackages fills the directory "served", for a server at a URL.
func writePackages(sh shell, url string) {
	sh.Write("served/apt/Packages", "")
	sh.Write("served/python/uv/uv-1-py3-none-any.whl", wheelOf("uv", "uv-1.data/scripts/uv", "#!/bin/sh\nexec /opt/packagers/bin/uv \"$@\"\n"))
	sh.Write("served/python/requests/requests-1-py3-none-any.whl", wheelOf("requests", "requests.py", ""))
	sh.Write("package/package.json", `{"name": "typescript", "version": "1.0.0"}`)
	sh.Write("served/npm/typescript", fmt.Sprintf(`{"name": "typescript", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "typescript", "version": "1.0.0", "dist": {"tarball": "%s/npm/typescript.tgz"}}}}`, url))
	sh.Run("tar", "-czf", "served/npm/typescript.tgz", "package")
}

// packagersEnv has the variables that lead pip, uv and npm to the server at a URL.
func packagersEnv(url string) []string {
	return []string{
		"PATH=/usr/sbin:/usr/bin:/opt/packagers/bin", "PIP_INDEX_URL=" + url + "/python", "UV_DEFAULT_INDEX=" + url + "/python",
		"npm_config_registry=" + url + "/npm", "npm_config_audit=false", "npm_config_update_notifier=false",
	}
}

// aptFrom returns a script that leads apt to the server at a URL, in the root that it runs in.
func aptFrom(url string) string {
	return "rm -rf etc/apt/sources.list.d/* etc/apt/apt.conf.d/*prox*; echo 'deb [trusted=yes] " + url + "/apt ./' >etc/apt/sources.list"
}

const serveFiles = `import http.server, ssl, sys
http.server.SimpleHTTPRequestHandler.protocol_version = "HTTP/1.1"
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8446), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
`

// buildTheOrdinaryExample needs the wrapper, and the image "debian" in Podman.
func buildTheOrdinaryExample(m engineMachine) {
	const url = "https://localhost:8446"
	writePackages(m.Cd(m.Path("shared")), url)
	m.share("serve.py", serveFiles)
	m.share("base/Dockerfile", "FROM debian\nRUN "+aptFrom(url)+"\nENV "+strings.Join(packagersEnv(url), " ")+"\n")
	m.share("example/Dockerfile", testca.ReadFile(m.TB, inRepo("examples/proxy-build/Dockerfile")))
	m.Run("chmod", "-R", "a+rX", "shared")
	m.sh(`cd "$SHARED/served"; setsid python3 ../serve.py ../servers/` + portOf(corpServer) + ` </dev/null >/dev/null 2>&1 &
		podman build --pull=never --network=host -t packagers ../base
		podman build --pull=never --network=host -t built --volume="$TOOLS/packagers:/opt/packagers:ro" --build-arg=BASE_IMAGE=packagers ../example`)
	m.prints("", `cd "$(podman image mount built)"; ls opt/venv/lib/*/site-packages/requests.py opt/app/node_modules/typescript >/dev/null
		grep -rlF "$(sed -n 4p "$SHARED/corp.crt")" etc opt root usr/local || true`)
}

func TestTheExampleOfABuildBehindAProxy(t *testing.T) {
	onNode(t) // That builds the installer's image.
	w, proxy := newWorkshop(t), testca.Root("Proxy")
	sh := w.Cd(newShell(t).Dir)
	url := servePackages(sh, proxy)
	const base = "registry.example/packagers:1"
	var env []string
	for _, variable := range packagersEnv(url) {
		env = append(env, "--env="+variable)
	}
	w.assemble(base, "cp -a "+tool("debian/root")+"/. .; rm -rf usr/lib/jvm; "+aptFrom(url), env...)
	build := func(ca string) []string {
		return []string{
			"buildah", "build", "--pull=never", "--http-proxy=false", "--tag=built", "--secret=id=ca,src=" + sh.Write("ca.pem", ca),
			"--volume=" + tool("packagers") + ":/opt/packagers:ro", "--build-arg=BASE_IMAGE=" + base,
			"--file=" + inRepo("examples/proxy-build/with-installer.Dockerfile"), inRepo("examples/proxy-build"),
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

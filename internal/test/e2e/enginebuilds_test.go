package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var everyBuild = flag.Bool("every-build", false, "give every builder every build, which takes some minutes more")

// These scripts are in the base image. "reach NAME CLIENT" passes if the client trusts that server.
// "gain CLIENT..." passes if each trusts the private server just when the wrapper is there.
const (
	reachScript = `#!/bin/sh
case $1 in corp) port=8443 ;; own) port=8444 ;; esac
url=https://localhost:$port/
case $2 in
curl) curl -sS $url ;;
git) git ls-remote $url ;;
java) java -XX:-UsePerfData -XX:TieredStopAtLevel=1 -cp /ctx Get $url ;;
requests) python3 -B -c "import requests; requests.get('$url')" ;;
*) exit 2 ;;
esac
`
	gainScript = `#!/bin/sh
for client; do
	if output=$(reach corp $client 2>&1); then trusts=yes; else trusts=no; fi
	[ $trusts = $WRAPPED ] || { echo "$client: trusts: $trusts: $output"; exit 1; }
done
`
)

// importDebian gives some engines the image "debian". It has curl, git and Java, and in /opt/py
// a requests with a certifi of its own.
func (m engineMachine) importDebian(engines ...string) {
	m.share("reach", reachScript)
	m.share("gain", gainScript)
	m.Run(tool("jdk/bin/javac"), "-d", "shared", m.Write("Get.java", javaClient))
	m.Run("chmod", "a+r", "shared/Get.class")
	m.Run("tar", "-C", tool("debian/root"), "-cf", "shared/debian.tar", "--exclude=./dev/*", "--exclude=./usr/share/locale", ".")
	m.sh(`cd "$(mktemp -d)"; mkdir -p ctx opt/py usr/local/bin; packages=$TOOLS/python/lib/python3.12/site-packages
		cp "$SHARED"/{corp.crt,own.crt,Get.class} "$TOOLS/ca-certificates/ca-certificates.deb" ctx
		cp "$SHARED"/{reach,gain} usr/local/bin
		cp -rL "$packages"/{requests,certifi} opt/py
		tar -C opt/py -cf ctx/certifi.tar certifi
		cp "$SHARED/debian.tar" /tmp/debian.tar; tar -rf /tmp/debian.tar ./ctx ./opt/py ./usr/local/bin/*`)
	for _, engine := range engines {
		m.sh(engine + " import --change 'ENV PYTHONPATH=/opt/py' --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' - debian </tmp/debian.tar")
	}
}

// A builder is a command that builds, and the engine that can run its images.
type builder struct{ name, build, engine string }

func builders() []builder {
	return []builder{
		{"BuildKit with the classic store", "docker build", "docker"},
		{"BuildKit with containerd's store", "docker-containerd build", "docker-containerd"},
		{"Podman", "podman build --pull=never --layers", "podman"},
		{"Buildah without layers", "buildah build --pull=never", "podman"},
		{"Buildah with layers", "buildah build --pull=never --layers", "podman"},
	}
}

// An uneditedBuild has steps that nobody has changed for the CA.
type uneditedBuild struct {
	name, steps string
	// isForEveryBuilder is set for those that depend on how layers are taken. The others depend
	// only on what a step does to the stores.
	isForEveryBuilder bool
}

func uneditedBuilds() []uneditedBuild {
	const bundle, anchors = "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates"
	return []uneditedBuild{
		{name: "clients", steps: "RUN gain curl git java requests\nRUN true\nUSER 1000\nRUN gain curl", isForEveryBuilder: true},
		{
			name: "copies and deletes", isForEveryBuilder: true,
			steps: "RUN mkdir /out && cp " + bundle + " /out/roots.pem && cp -a " + anchors + " /opt/py/certifi/cacert.pem /etc/ssl/certs/java /out\n" +
				"RUN rm -rf /opt/py/certifi /etc/ssl/certs/java && gain curl\nRUN echo >/etc/ssl/certs/note",
		},
		{
			name: "appends the same CA", isForEveryBuilder: true,
			steps: "RUN cat /ctx/corp.crt >>" + bundle + "\nRUN reach corp curl",
		},
		{
			name: "installs the roots and uses them",
			steps: "RUN dpkg --purge --force-depends ca-certificates-java ca-certificates && rm -rf /etc/ssl/certs/* " + anchors + "\n" +
				"RUN dpkg -i /ctx/ca-certificates.deb && gain curl git && test $(grep -c BEGIN ${SSL_CERT_FILE:-" + bundle + "}) -gt 100",
		},
		{name: "adds another CA", steps: "RUN cp /ctx/own.crt " + anchors + " && update-ca-certificates && reach own curl && gain curl"},
		{name: "adds the same CA", steps: "RUN cp /ctx/corp.crt " + anchors + " && update-ca-certificates\nRUN reach corp curl"},
		{name: "runs the tool for nothing", steps: "RUN update-ca-certificates && gain curl"},
		{name: "runs the installer", steps: "COPY installer /\nRUN /installer --trust-bundle /ctx/corp.crt --add-to /\nRUN reach corp curl"},
		{name: "names its own bundle", steps: "ENV SSL_CERT_FILE=/ctx/own.crt\nRUN reach own curl"},
		{
			name:  "installs a client and uses it",
			steps: "RUN mkdir /tmp/late && tar -C /tmp/late -xf /ctx/certifi.tar && PYTHONPATH=/tmp/late:/opt/py gain requests",
		},
		{name: "makes an archive", steps: "RUN tar -cf /tmp/ssl.tar /etc/ssl/certs && rm /tmp/ssl.tar"},
	}
}

// layersOf lists the layers that a build has added. A date is shown if it is older than the build.
// Logs and Java's keystore have the time in them, so only their sizes count.
const layersOf = `for layer in $(%s run --rm --network=none -e TRUSTBUNDLE=off built grep -om1 'lowerdir=[^,]*' /proc/self/mountinfo |
	cut -d= -f2 | tr : '\n' | head -n -1); do
	[ -d "$layer" ] && [ ! -e "$layer/.dockerenv" ] || continue # That one was the container's.
	cd "$layer"
	find . -mindepth 1 \( -newer /tmp/debian.tar -printf 'new ' -o -printf '%%T@ ' \) -printf '%%p %%y %%m %%U:%%G %%l' \
		\( -type f -printf ' %%s\n' -o -printf '\n' \) | sort -k2
	find . -type f ! -name '*.log' ! -path ./etc/ssl/certs/java/cacerts ! -name aux-cache -exec sha256sum {} + | sort -k2
	echo end of layer
done`

func (m engineMachine) build(b builder, steps, wrapped string) string {
	m.Helper()
	m.share("context/Dockerfile", "FROM debian\nARG WRAPPED\n"+steps+"\n")
	m.sh(b.build + ` --no-cache --network=host --build-arg WRAPPED=` + wrapped + ` -t built "$SHARED/context"`)
	return m.sh(fmt.Sprintf(layersOf, b.engine))
}

func TestABuildGivesTheImageThatItGivesWithoutTheWrapper(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("engines both")
	m.importDebian("docker", "docker-containerd", "podman")
	m.share("context/installer", m.Run("cat", built(installer)))

	forEach := func(do func(m engineMachine, name string, b builder, steps string)) {
		for i, b := range builders() {
			for _, build := range uneditedBuilds() {
				if name := b.name + ": " + build.name; i == 0 || build.isForEveryBuilder || *everyBuild {
					t.Run(name, func(t *testing.T) { do(m.in(t), name, b, build.steps) })
				}
			}
		}
	}
	oracle := map[string]string{}
	forEach(func(m engineMachine, name string, b builder, steps string) { oracle[name] = m.build(b, steps, "no") })
	m.sh(installCorp)
	forEach(func(m engineMachine, name string, b builder, steps string) {
		if diff := cmp.Diff(strings.Split(oracle[name], "\n"), strings.Split(m.build(b, steps, "yes"), "\n")); diff != "" {
			m.Errorf("the layers (-without +with the wrapper):\n%s", diff)
		}
	})
	for _, b := range builders() {
		m.Contains(oracle[b.name+": copies and deletes"], "roots.pem") // Or the listing shows no layer.
	}

	t.Run("the example of a build behind a proxy", func(t *testing.T) { buildTheOrdinaryExample(m.in(t)) })
	t.Run("release 4's installer", func(t *testing.T) {
		m := m.in(t)
		m.share("context/installer", m.Run("cat", buildLastRelease(m.shell)+installer))
		m.build(builders()[0], "COPY installer /\nRUN /installer --trust-bundle /ctx/corp.crt --add-to /", "yes")
		m.sh(`docker run --rm --network=host -e TRUSTBUNDLE=off -e WRAPPED=yes built sh -ec 'gain curl java requests
			update-ca-certificates --fresh; gain curl; ! grep -rl "this container runs" /etc /opt /usr/local'`)
	})
	m.wantNothingLeft()
}

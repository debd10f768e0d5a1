package e2e

import (
	"slices"
	"strings"
	"testing"
)

// engines returns the commands that run containers, with each runtime and each kind of user.
func engines() map[string]string {
	return map[string]string{
		"Docker with the classic store":  "docker",
		"Docker with containerd's store": "docker-containerd",
		"Podman with crun":               "podman --runtime=crun",
		"Podman with runc":               "podman --runtime=runc",
		"rootless Podman with crun":      "as-dev podman --runtime=crun",
		"rootless Podman with runc":      "as-dev podman --runtime=runc",
	}
}

const (
	// waits is the command of a container that ends at a signal.
	waits       = `sh -c 'trap "exit 7" TERM; touch /dev/shm/up; sleep 600 & wait'`
	imageBundle = "/etc/ssl/certs/ca-certificates.crt"
	// hasNoTrace succeeds in a container of the small image that has nothing of the wrapper's.
	hasNoTrace = `sh -c '! grep -rl trustbundle /etc/ssl /opt && ! find / -xdev | grep -e trustbundle -e ^/usr'`
)

func TestEachContainerOfEachEngineTrustsTheCA(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("engines both")
	m.importImage("small", `install -D -m 644 "$ROOTS" opt/certifi/cacert.pem`, "docker", "docker-containerd", "podman", "as-dev podman")
	m.sh("docker create --name from-before --network=host small " + hasCorp)
	m.fails("unknown authority", "docker start --attach from-before")
	m.Contains(m.sh(installCorp), "CN=corp", "docker: a container saw", "podman: a container saw", "containerd: a container saw")
	m.sh("docker start --attach from-before")
	m.Contains(m.sh("as-dev trustctl engine status"), "podman: a container saw the CAs, a build step saw the CAs", "docker: it does not answer")

	for name, engine := range engines() {
		t.Run(name, func(t *testing.T) {
			m, run := m.in(t), engine+" run --network=host "
			m.sh(run + "--rm --read-only --user=1000 small sh -ec '" + hasCorp + "; client " + publicServer + "; grep -q trustbundle /opt/certifi/cacert.pem'")
			m.fails("unknown authority", run+"--rm -e TRUSTBUNDLE=off small "+hasCorp)
			m.prints("out: in err 3", "echo in | "+run+`--rm -i small sh -c 'echo out: $(cat); sleep 0.1; echo err >&2; exit 3' 2>&1 || echo $?`)
			m.hasALifeWithTheCA(engine)
			m.wantNothingLeft()
		})
	}

	t.Run("Compose, with a health check", func(t *testing.T) {
		m.share("compose/compose.yaml", `services:
  app:
    image: small
    network_mode: host
    command: [sleep, "600"]
    stop_grace_period: 0s
    healthcheck: {test: [CMD-SHELL, "`+hasCorp+` && test -s $$NODE_EXTRA_CA_CERTS"], interval: 200ms, retries: 5}
`)
		m.in(t).sh(`cd "$SHARED/compose"; docker compose up --wait; docker compose down`)
	})
	t.Run("a volume is never written", func(t *testing.T) {
		m.in(t).sh(`cp -a /etc/ssl/certs /tmp/certs; before=$(stat -c '%n %y %z' /tmp/certs /tmp/certs/*)
			docker run --rm --network=host -v /tmp/certs:/etc/ssl/certs small sh -ec '! grep -r trustbundle /etc/ssl/certs; test -s $NODE_EXTRA_CA_CERTS'
			test "$before" = "$(stat -c '%n %y %z' /tmp/certs /tmp/certs/*)"`)
	})
	t.Run("new files are those of the container's root", func(t *testing.T) {
		m.in(t).prints("0:0", "podman run --rm --network=none --uidmap=0:200000:65536 small sh -c "+
			`'stat -c %u:%g $(find /.trustbundle-engine /etc/ssl /usr /opt) | sort -u'`)
	})
	t.Run("fifty containers at once", func(t *testing.T) {
		m.in(t).prints("50", "seq 50 | xargs -P50 -I{} docker run --rm --network=host small "+hasCorp+" | grep -c connected")
	})
	m.wantNothingLeft()

	t.Run("a shared root starts unchanged", func(t *testing.T) {
		m := m.in(t)
		m.sh("mkdir /tmp/shared; tar -C /tmp/shared -xf /tmp/image.tar; podman run --rm --network=none -e PATH=/bin --rootfs /tmp/shared " + hasNoTrace)
		m.Contains(words(m.sh("trustctl engine status")), "its root file system is not its own")
	})
}

// hasALifeWithTheCA takes one container through exec, cp, a commit, a stop and a restart.
func (m engineMachine) hasALifeWithTheCA(engine string) {
	m.Helper()
	in := engine + " exec life "
	m.sh(engine + " run -d --name life --network=host small " + waits)
	m.sh(in + "sh -ec '" + hasCorp + "; test -s $NODE_EXTRA_CA_CERTS'")
	m.prints("/mine", engine+" exec -e NODE_EXTRA_CA_CERTS=/mine life sh -c 'echo $NODE_EXTRA_CA_CERTS'")

	if canPause := !strings.HasPrefix(engine, "as-dev"); canPause { // With cgroup v1, only root can.
		m.sh(engine + " commit --pause=true life committed; " + engine + " run --rm --network=none -e TRUSTBUNDLE=off committed " + hasNoTrace)
		m.sh(in + hasCorp)
	}
	m.sh(engine + ` cp "$SHARED/own.crt" life:/own.crt; ` + in + "sh -c 'cat /own.crt >>" + imageBundle + "'")

	m.prints("life 7", engine+" stop life; "+engine+" wait life")
	m.AwaitOutput(`^0\n$`, m.Inside(`find /var/lib/trustbundle-engine -path '*/containers/*' | wc -l`)...)
	for change := range strings.Lines(m.sh(engine + " diff life")) {
		if !slices.Contains([]string{"C /etc", "C /etc/ssl", "C /etc/ssl/certs", "C " + imageBundle, "A /own.crt"}, strings.TrimSpace(change)) {
			m.Errorf("the diff has %s", change)
		}
	}
	m.sh(engine + " cp life:" + imageBundle + ` - | tar -xO | cmp - <(cat "$SHARED/roots.pem" "$SHARED/own.crt")`)
	m.sh(engine + " start life; " + in + "sh -ec '" + hasCorp + "; client " + ownServer + "'; " + engine + " rm --force life")
}

func TestInstallingAndUninstallingTheWrapper(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	const listing = "find /usr/local /etc/containers /var/lib/trustbundle-engine -mindepth 1 ! -name lib -printf '%p %y %i\\n' 2>/dev/null | sort || true"
	m.fails("(?s)hint: start Docker.*no engine answers", "PATH=$BIN "+installCorp)
	// Some machines have their real runc in the wrapper's place.
	m.sh("trustctl engine uninstall; mv /usr/local/bin/runc /usr/local/sbin/; engines")
	m.importImage("small", "true", "docker", "podman")
	before := m.sh(listing)

	m.fails("not installed", "trustctl engine status")
	m.fails("hint: run it again with sudo", "as-dev "+installCorp)
	m.fails("fingerprint", installCorp+" --expected-fingerprint sha256:"+strings.Repeat("0", 64))
	m.fails("/etc/passwd", installCorp+" --ca /etc/passwd")
	m.prints(words(before), listing)

	// Containers start all the while.
	m.sh(`for engine in docker podman; do
			while [ ! -e /tmp/enough ]; do $engine run --rm --network=none small true; done & loops+=($!)
		done
		` + installCorp + "; " + installCorp + `; touch /tmp/enough; for loop in "${loops[@]}"; do wait "$loop"; done`)
	m.sh("docker run -d --name old --network=host small " + waits + "; podman --runtime=runc run --rm --network=host small " + hasCorp)
	m.sh(`trustctl engine install --ca "$SHARED/own.crt"; docker pause old; docker unpause old; docker exec old ` + hasCorp)
	m.fails("unknown authority", "docker restart old; docker exec old client "+ownServer+"; docker exec old "+hasCorp)

	m.fails("(?s)docker: a container did not see.*has been replaced or removed",
		"cd /usr/local/sbin; mv runc wrapper; ln runc.before-trustbundle runc; trap 'mv wrapper runc' EXIT; trustctl engine status")

	m.Contains(m.sh("trustctl engine uninstall"), "The wrapper stays")
	m.fails("unknown authority", "docker run --rm --network=host small client "+ownServer)
	m.sh("docker exec old client " + ownServer + "; docker stop old")
	m.prints("", "docker diff old")
	m.prints(words(before), listing)
	m.sh("docker start old; podman run --rm --network=none small true")
}

func TestAContainerIsMendedAfterAPowerLoss(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("engines")
	m.importImage("small", "true", "docker", "podman")
	m.sh(installCorp)
	for _, engine := range []string{"docker", "podman"} {
		m.sh(engine + " run -d --name kept --network=host small " + waits + "; " + engine + " exec kept cp " + imageBundle + " /copy.pem")
	}
	m.Check(m.PowerOff())
	m.Check(m.Boot(t.Context()))
	m.startServers()
	m.sh(`rm -rf /tmp/podman-* /run/libpod; engines; trustctl engine install --ca "$SHARED/own.crt"`)
	for _, engine := range []string{"docker", "podman"} {
		m.sh(engine + " start kept; " + engine + " exec kept client " + ownServer)
		m.fails("unknown authority", engine+" exec kept "+hasCorp)
		m.sh(engine + " stop kept; " + engine + ` cp kept:/copy.pem - | tar -xO | cmp - "$SHARED/roots.pem"`)
		m.sh(engine + " commit kept mended; " + engine + " run --rm --network=none -e TRUSTBUNDLE=off mended " + hasNoTrace)
	}
}

func TestAnEngineInAContainerGetsTheWrapper(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("engines")
	const withRunc = `cp /usr/local/bin/runc bin; for file in $(ldd bin/runc | grep -o '/[^ ]*'); do install -D "$file" ".$file"; done; `
	m.importImage("small", "true", "docker")
	m.sh(`mkdir /tmp/context; cp /tmp/image.tar /tmp/context; printf 'FROM scratch\nADD image.tar /\nRUN /bin/` + hasCorp + `\n' >/tmp/context/Dockerfile`)
	m.importImage("engines", withRunc+`mv bin/runc bin/buildkit-runc; ln bin/buildkit-runc bin/runc; rm bin/unpigz -f
		cp "$TOOLS"/containerd/bin/{buildkitd,buildctl,dockerd,containerd,containerd-shim-runc-v2} bin; cp "$TOOLS/runtime/usr/bin/catatonit" bin/docker-init`, "docker")
	m.sh(`printf 'FROM engines\nVOLUME /var/lib/buildkit\nENTRYPOINT ["buildkitd"]\n' | docker build -t buildkit -; ` + installCorp)

	t.Run("buildx's builder", func(t *testing.T) {
		m.in(t).sh(`docker buildx create --name inner --driver docker-container --driver-opt image=buildkit,network=host
			docker buildx build --builder inner --load -t inner /tmp/context; docker buildx rm inner
			docker run --rm --network=none -e TRUSTBUNDLE=off -e PATH=/bin inner ` + hasNoTrace)
	})
	t.Run("Docker in Docker", func(t *testing.T) {
		m := m.in(t)
		m.sh(`docker run -d --name dind --privileged --network=host -v /var/lib/docker -v /tmp/inner:/inner engines dockerd --host=unix:///inner/sock \
			--feature time-namespaces=false --iptables=false --ip6tables=false --bridge=none --userland-proxy=false`)
		const inner = "export DOCKER_HOST=unix:///tmp/inner/sock; "
		m.AwaitOutput("Server:", m.Inside(inner+"docker version")...)
		m.sh(inner + "docker build --network=host -t inner /tmp/context; docker run --rm --network=host inner /bin/" + hasCorp)
		m.sh(inner + "docker run --rm --network=none -e TRUSTBUNDLE=off -e PATH=/bin inner " + hasNoTrace)
		m.sh("docker rm --force dind")
	})
	m.wantNothingLeft()
}

func TestAHostileImageLeavesTheMachineAlone(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.share("keystore", costlyKeystore())
	m.sh(`engines; mkdir /canary; cp "$SHARED/roots.pem" /canary/ca-certificates.crt; cp "$SHARED/roots.pem" /canary/cacert.pem; ` + installCorp)
	const canary = "stat -c '%n %s %y %z' /canary /canary/* /etc/ssl/certs /etc/ssl/certs/*"
	before := words(m.sh(canary))

	images := hostileImages()
	images["a link to the machine"] = "rm -r etc/ssl/certs; ln -s /canary etc/ssl/certs"
	images["a link that climbs"] = "rm -r etc/ssl/certs; ln -s " + strings.Repeat("../", 12) + "canary etc/ssl/certs"
	images["a link through /proc"] = "ln -sf /proc/1/root/canary/cacert.pem etc/ssl/certs/ca-certificates.crt; mkdir -p proc/self; ln -s /canary proc/self/fd"
	images["a link in our own place"] = "ln -s /canary .trustbundle-engine"
	images["a FIFO"] = "mkfifo etc/ssl/cert.pem"
	for name, script := range images {
		t.Run(name, func(t *testing.T) {
			m := m.in(t)
			m.importImage("hostile", `KEYSTORE=$SHARED/keystore; set +o pipefail; mkdir -p usr/local/share/ca-certificates; `+script, "docker")
			m.prints("started", "docker run --name hostile --network=none -e GODEBUG=inittrace=1 -e SSL_CERT_FILE=/canary/cacert.pem hostile echo started 2>&1")
			m.prints("hostile", "docker diff hostile; docker rm hostile")
			m.prints(before, canary)
		})
	}
}

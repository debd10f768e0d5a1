package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// bareContainer sets up a container with no engine, so that only the wrapper and its child make system
// calls. The runtime is a script that appends to one store, and says whether it saw the CA in another.
const bareContainer = `mkdir -p /tmp/bare/{diff,upper,work,bundle/rootfs,bin}; cd /tmp/bare
install -D -m 644 "$SHARED/roots.pem" diff/etc/ssl/certs/ca-certificates.crt
install -D -m 644 "$SHARED/roots.pem" diff/opt/certifi/cacert.pem
ln -s /usr/local/lib/trustbundle-engine/trustctl bin/runc
cat >bin/runc.before-trustbundle <<-'END'
	#!/bin/sh
	root=/tmp/bare/bundle/rootfs
	echo '# mine' >>$root/opt/certifi/cacert.pem
	while read -r line; do case $line in *trustbundle*) echo saw; exit ;; esac; done <$root/etc/ssl/certs/ca-certificates.crt
END
chmod +x bin/runc.before-trustbundle`

// killedAndMended has one run killed at a system call, and then makes a second one. It prints whether
// the first was hit, and then each file that is not as the container alone would have left it.
const killedAndMended = `cd /tmp/bare; rm -rf upper work; mkdir upper work
mount -t overlay -o lowerdir=$PWD/diff,upperdir=$PWD/upper,workdir=$PWD/work,userxattr none bundle/rootfs; trap 'umount -l bundle/rootfs' EXIT
run() { echo '{"root": {"path": "rootfs"}, "process": {"args": ["sh"]}}' >bundle/config.json; "$@" /tmp/bare/bin/runc run --bundle bundle id; }
run strace -f -o trace -e trace=%[1]s -e inject=%[1]s:signal=KILL:when=%[2]d >/dev/null 2>&1 || true
grep -q SIGKILL trace && echo hit || echo missed
run env
find upper ! -type d ! -path upper/opt/certifi/cacert.pem -o -name '*trustbundle*'
cmp bundle/rootfs/etc/ssl/certs/ca-certificates.crt "$SHARED/roots.pem"
grep -v '^# mine' bundle/rootfs/opt/certifi/cacert.pem | cmp - "$SHARED/roots.pem"`

func TestTheNextStartMendsAWrapperThatWasKilledAtAnyStep(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("PATH=$BIN " + installCorp + " || true; " + bareContainer) // No engine answers.
	for _, call := range []string{"mkdirat", "renameat", "unlinkat", "fsync"} {
		count := 1
		for ; ; count++ {
			outcome, rest, _ := strings.Cut(words(m.sh(fmt.Sprintf(killedAndMended, call, count))), " ")
			if rest != "saw" {
				t.Fatalf("after a kill at call %d of %s, the next run gives %q", count, call, rest)
			}
			if outcome == "missed" {
				break
			}
		}
		if count < 3 {
			t.Errorf("only %d calls of %s were hit", count-1, call)
		}
	}
}

func TestAStepFailsIfItsLayerWouldKeepTheCA(t *testing.T) {
	t.Parallel()
	m := newEngineMachine(t)
	m.sh("engines")
	m.importImage("small", "true", "docker")
	m.sh(installCorp)
	// The undo cannot look below so many directories.
	const hides = `d=$(seq -s/ 250); mkdir -p $d; cp ` + imageBundle + ` $d`
	m.fails("cannot take the CAs out of this step", `printf 'FROM small\nRUN %s\n' '`+hides+`' | docker build --network=none -`)
	m.sh("docker run --rm --network=none small sh -ec '" + hides + "'")
	m.Contains(words(m.sh("trustctl engine status")), "it may still have the CAs")
}

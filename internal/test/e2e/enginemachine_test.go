package e2e

import (
	"crypto/x509"
	"fmt"
	"os"
	"testing"

	"github.com/trustbundle/installer/internal/test/e2e/machine"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// An engineMachine has Docker and Podman, and a server for each of three CAs. $SHARED has those CAs
// as corp.crt, own.crt and public.crt. The last is among the roots of the machine and of its images.
type engineMachine struct {
	shell
	*machine.Machine
}

const (
	installCorp = `trustctl engine install --ca "$SHARED/corp.crt"`
	// The servers answer at these.
	corpServer, ownServer, publicServer = "127.0.0.1:8443", "127.0.0.1:8444", "127.0.0.1:8445"
	// hasCorp succeeds in a container of the small image that trusts the CA of the wrapper.
	hasCorp = "client " + corpServer
)

func newEngineMachine(tb testing.TB) engineMachine {
	tb.Helper()
	sh := newShell(tb)
	var public *testca.Cert
	for name, port := range map[string]string{"corp": portOf(corpServer), "own": portOf(ownServer), "public": portOf(publicServer)} {
		ca := testca.Root(name)
		leaf := ca.Leaf(func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, "localhost") })
		sh.Write("shared/"+name+".crt", ca.PEM())
		sh.Write("shared/servers/"+port, leaf.PEM()+leaf.KeyPEM())
		if name == "public" {
			public = ca
		}
	}
	sh.Write("shared/roots.pem", testca.PEM(append(testimage.PublicRoots(), public)...))
	sh.Run("chmod", "-R", "a+rX", "shared")
	running, err := machine.Start(tb.Context(), machine.Config{Dir: sh.Path("disk"), Tools: tool(""), Bin: built(""), Shared: sh.Path("shared")})
	sh.Check(err)
	tb.Cleanup(func() { sh.Check(running.PowerOff()) })
	m := engineMachine{sh, running}
	m.sh(`install -D -m 644 "$SHARED/roots.pem" /etc/ssl/certs/ca-certificates.crt`)
	m.startServers()
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(m.Try(m.Inside(listFailures)...).Stdout)
		}
	})
	return m
}

func (m engineMachine) startServers() {
	m.sh(`for file in "$SHARED"/servers/*; do
		PORT=${file##*/} IDENTITY=$(cat "$file") setsid server </dev/null >/dev/null 2>&1 &
	done`)
}

func (m engineMachine) in(tb testing.TB) engineMachine { return engineMachine{m.In(tb), m.Machine} }

func (m engineMachine) sh(script string) string {
	m.Helper()
	return m.Run(m.Inside(script)...)
}

func (m engineMachine) fails(pattern, script string) {
	m.Helper()
	m.Fails(pattern, m.Inside(script)...)
}

// prints fails the test unless a script prints just some words.
func (m engineMachine) prints(want, script string) {
	m.Helper()
	if got := words(m.sh(script)); got != want {
		m.Errorf("%s\nprints %q, want %q", script, got, want)
	}
}

// share gives the machine a file in $SHARED.
func (m engineMachine) share(name, content string) {
	m.Check(os.Chmod(m.Write("shared/"+name, content), 0o755))
}

// importImage gives some engines an image of what a script makes of the small one. That has BusyBox,
// a Go client and the machine's roots.
func (m engineMachine) importImage(name, script string, engines ...string) {
	m.Helper()
	m.sh(fmt.Sprintf(`cd "$(mktemp -d)"; chmod 755 .; ROOTS=$SHARED/roots.pem; (%s cp "$BIN/client" bin; %s); tar -cf /tmp/image.tar .`,
		withBusyBox+withRoots, script))
	for _, engine := range engines {
		m.sh(engine + " import --change 'ENV PATH=/bin' - " + name + " </tmp/image.tar")
	}
}

// listFailures prints what the wrapper has noted, for every user.
const listFailures = `find /var/lib/trustbundle-engine -path '*/failures/*' -type f -exec cat {} +`

// wantNothingLeft is for a moment at which no container runs.
func (m engineMachine) wantNothingLeft() {
	m.Helper()
	m.AwaitOutput(`^0\n$`, m.Inside(`find /var/lib/trustbundle-engine -path '*/containers/*' | wc -l`)...)
	if failures := m.sh(listFailures); failures != "" {
		m.Errorf("the wrapper has noted %s", failures)
	}
}

package testca

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// ScrubEnv removes the variables through which a test could come to trust this
// machine's CAs or leave loopback. Call it from TestMain.
func ScrubEnv() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, sign := range []string{"SSL", "_CA_", "_CERT", "TLS_", "JAVA_TOOL_OPTIONS", "_PROXY", "WGETRC", "KUBECONFIG"} {
			if strings.Contains(strings.ToUpper(name), sign) {
				_ = os.Unsetenv(name)
			}
		}
	}
}

// Serve answers HTTPS on loopback until the test ends, with the certificate
// that current returns at each handshake. It returns host:port.
func Serve(tb testing.TB, current func() tls.Certificate) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			c := current()
			return &c, nil
		}},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	tb.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// Serve answers HTTPS on loopback as c, sending chain after it.
func (c *Cert) Serve(tb testing.TB, chain ...*Cert) string {
	tb.Helper()
	return Serve(tb, func() tls.Certificate { return c.TLS(chain...) })
}

// WriteFile writes dir/name, making its directory, and returns the path.
func WriteFile(tb testing.TB, dir, name, content string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		tb.Fatal(err)
	}
	return path
}

// ReadFile returns a file's content.
func ReadFile(tb testing.TB, path ...string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// Project updates dir as the kubelet updates a ConfigMap volume: it writes a
// new version, swaps ..data, links new keys and deletes the old version.
func Project(tb testing.TB, dir string, keys map[string]string) {
	tb.Helper()
	check := func(err error) {
		if err != nil && !os.IsExist(err) {
			tb.Error(err)
		}
	}
	version, err := os.MkdirTemp(dir, "..version") //nolint:usetesting // it must be inside the volume
	check(err)
	for key, content := range keys {
		check(os.WriteFile(filepath.Join(version, key), []byte(content), 0o644))
	}
	data := filepath.Join(dir, "..data")
	old, _ := os.Readlink(data)
	check(os.Symlink(filepath.Base(version), data+"_tmp"))
	check(os.Rename(data+"_tmp", data))
	for key := range keys {
		check(os.Symlink("..data/"+key, filepath.Join(dir, key)))
	}
	if old != "" {
		check(os.RemoveAll(filepath.Join(dir, old)))
	}
}

// Eventually waits for a condition. Its deadline only ends a test that hangs.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

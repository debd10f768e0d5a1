package imagetrust_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// A shell has an output in a directory of its own, and keeps the variables that a run gives it.
type shell struct {
	testimage.Image
	environ clientenv.Environ
}

func (s *shell) install(cas ...*testca.Cert) {
	s.Helper()
	report, err := trustbundle.Install(s.Context(), trustbundle.Options{
		SystemBundle: s.Path("/system.pem"), Trust: bundleOf(s, cas...), OutputDir: s.Path("/out"), Environ: s.environ, SetsVariables: true,
	})
	if err != nil {
		s.Fatal(err)
	}
	for _, v := range report.Variables {
		if v.Value != "" {
			s.environ = s.environ.With(v.Name, v.Value)
		}
	}
}

func (s *shell) wantTrust(variable string, want ...*testca.Cert) {
	s.Helper()
	var text []byte
	files, _ := filepath.Glob(s.environ.Get(variable) + "/*")
	for _, file := range append(files, s.environ.Get(variable)) {
		content, _ := os.ReadFile(file) // The directory itself has none.
		text = append(text, content...)
	}
	if got, _ := trustbundle.Parse(text); !got.Equal(bundleOf(s, want...)) {
		s.Errorf("%s has %d certificates, or the wrong ones", variable, got.Len())
	}
}

func TestAShellKeepsItsOwnCAsThroughARotation(t *testing.T) {
	root, own, old, next := testca.Root("Root"), testca.Root("Own"), testca.Root("Old"), testca.Root("Next")
	s := &shell{Image: testimage.New(t)}
	s.Write("/system.pem", root.PEM(), 0o644)
	s.Write("/own/"+s.HashName(own), own.PEM(), 0o644)
	s.Write("/gitconfig", "", 0o644)
	s.environ = []string{
		"SSL_CERT_FILE=" + s.Path("/own/"+s.HashName(own)), "SSL_CERT_DIR=" + s.Path("/own"), "GIT_CONFIG_SYSTEM=" + s.Path("/gitconfig"),
	}
	s.install(old)
	first := slices.Sorted(slices.Values(s.environ))

	// Another shell with other variables shares the output.
	other := &shell{Image: s.Image}
	other.install(old)
	other.wantTrust("SSL_CERT_FILE", root, old)
	s.wantTrust("SSL_CERT_FILE", own, old)

	s.install(next)
	s.wantTrust("SSL_CERT_FILE", own, next)
	s.wantTrust("SSL_CERT_DIR", own, next)
	s.wantTrust("DENO_CERT", root, next)
	if second := slices.Sorted(slices.Values(s.environ)); !slices.Equal(first, second) {
		t.Errorf("the variables were %q, and are %q", first, second)
	}
	if text, _ := os.ReadFile(s.environ.Get("GIT_CONFIG_SYSTEM")); !strings.Contains(string(text), s.Path("/gitconfig")) {
		t.Errorf("git's configuration is\n%s", text)
	}
}

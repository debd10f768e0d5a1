package imagetrust_test

// These tests drive the package as its one caller does, through trustbundle.Install. Real
// clients and the distributions' own tools judge the same stores in the end-to-end tests.

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	usualBundle = "/etc/ssl/certs/ca-certificates.crt"
	// mark stands before each certificate that is added to a text file.
	mark = "# Added by trustbundle.\n"
)

// An image is a file system to add to, and the options for that.
type image struct {
	testimage.Image
	opts trustbundle.Options
}

// newImage returns an empty image with some variables, each given as NAME=VALUE.
func newImage(t *testing.T, environ ...string) image {
	img := testimage.New(t)
	return image{Image: img, opts: trustbundle.Options{AddTo: img.Dir, Environ: environ}}
}

// beforeACommand returns the image as an entrypoint sees it, where variables can cover a store.
func (img image) beforeACommand() image {
	img.opts.FallbackDir = img.TempDir() + "/fallback"
	return img
}

func (img image) distrusting(cas ...*testca.Cert) image {
	for _, ca := range cas {
		img.opts.Distrust = append(img.opts.Distrust, sha256.Sum256(ca.DER))
	}
	return img
}

func bundleOf(tb testing.TB, cas ...*testca.Cert) trustbundle.Bundle {
	tb.Helper()
	bundle, err := trustbundle.Parse([]byte(testca.PEM(cas...)))
	if err != nil {
		tb.Fatal(err)
	}
	return bundle
}

func (img image) tryToAdd(cas ...*testca.Cert) (trustbundle.Report, error) {
	opts := img.opts
	opts.Trust = bundleOf(img, cas...)
	opts.Pins = append(opts.Pins, opts.Trust.Fingerprint())
	return trustbundle.Install(img.Context(), opts)
}

func (img image) add(cas ...*testca.Cert) trustbundle.Report {
	img.Helper()
	report, err := img.tryToAdd(cas...)
	if err != nil {
		img.Fatalf("%v, after the warnings %q", err, report.Warnings)
	}
	return report
}

func (img image) tryToUndo() error {
	img.opts.Undo = true
	_, err := trustbundle.Install(img.Context(), img.opts)
	return err
}

func (img image) undo() {
	img.Helper()
	if err := img.tryToUndo(); err != nil {
		img.Fatal(err)
	}
}

func (img image) wantSnapshot(what string, want map[string]string) {
	img.Helper()
	if diff := cmp.Diff(want, img.Snapshot()); diff != "" {
		img.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// isIn reports whether some content has a certificate, as PEM, DER or one line of base64.
func isIn(content string, c *testca.Cert) bool {
	forms := []string{strings.TrimSpace(c.PEM()), string(c.DER), base64.StdEncoding.EncodeToString(c.DER)}
	return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(content, form) })
}

// filesWith returns the files that have a certificate, but for those of our own store.
// Our name for a CA is written as OURS.
func (img image) filesWith(c *testca.Cert) (names []string) {
	ourName := regexp.MustCompile(`trustbundle-[0-9a-f]{16}`)
	for name, content := range img.Snapshot() {
		isInOurStore := strings.HasPrefix(name, "/etc/trustbundle/") || strings.HasPrefix(name, "/.trustbundle-overlay/")
		if isIn(content, c) && !isInOurStore {
			names = append(names, ourName.ReplaceAllString(name, "OURS"))
		}
	}
	return slices.Sorted(slices.Values(names))
}

func unreachedIn(report trustbundle.Report) []trustbundle.Store {
	return slices.DeleteFunc(report.Stores, func(s trustbundle.Store) bool { return s.Reached })
}

func codesOf(warnings []trustbundle.Warning) (codes []trustbundle.WarningCode) {
	for _, w := range warnings {
		codes = append(codes, w.Code)
	}
	return codes
}

package trustbundle_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func TestInstallAccountsForEveryCertificate(t *testing.T) {
	dir := t.TempDir()
	router, public, mail := testca.Root("Router"), testca.Root("Public"), testca.Root("Mail")
	old := testca.Root("Old", testca.Valid(-2*testca.Day, -testca.Day))
	opts := trustbundle.Options{
		SystemBundle: testca.WriteFile(t, dir, "system.pem", pemOf(public, old, router)),
		TrustBundles: []string{testca.WriteFile(t, dir, "router.pem", router.PEM()+mail.Trusted(testca.Email(), nil))},
		OutputBundle: filepath.Join(dir, "out.crt"),
		Pins:         []trustbundle.BundleFingerprint{bundleOf(t, router).Fingerprint()},
		DropExpired:  true,
	}
	summary := func(c *testca.Cert, source string) (s trustbundle.Summary) {
		for c := range bundleOf(t, c).All() {
			s = trustbundle.Summary{Fingerprint: c.Fingerprint(), Subject: c.Subject(), NotAfter: c.NotAfter(), Source: source}
		}
		return s
	}
	all := bundleOf(t, public, router)
	want := trustbundle.Report{
		Output: opts.OutputBundle, Changed: true, Pinned: true,
		TrustFingerprint: opts.Pins[0], BundleFingerprint: all.Fingerprint(), Bundle: all,
		Counts:       trustbundle.Counts{System: 3, Trust: 2, Duplicates: 1, Dropped: 2, Installed: 2},
		Certificates: []trustbundle.Summary{summary(router, opts.TrustBundles[0])},
		Dropped: []trustbundle.Dropped{
			{Summary: summary(mail, opts.TrustBundles[0]), Reason: "not-for-servers"},
			{Summary: summary(old, opts.SystemBundle), Reason: "expired"},
		},
		Warnings: []trustbundle.Warning{{Code: "not-for-servers"}},
	}
	got, err := trustbundle.Install(t.Context(), opts)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(trustbundle.Warning{}, "Message")); err != nil || diff != "" {
		t.Errorf("err = %v, report (-want +got):\n%s", err, diff)
	}
	if diff := cmp.Diff(string(all.PEM()), testca.ReadFile(t, opts.OutputBundle)); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
}

func TestStrictFailsOnDatesOnlyWhenNothingIsValid(t *testing.T) {
	const day = testca.Day
	b := bundleOf(t, testca.Root("Old", testca.Valid(-day, 10*day)), testca.Root("New", testca.Valid(20*day, 99*day)))
	for days, ok := range map[time.Duration]bool{0: true, 15: false, 25: true, 100: false} {
		_, err := trustbundle.Install(t.Context(), trustbundle.Options{
			Trust: b, Pins: []trustbundle.BundleFingerprint{b.Fingerprint()},
			Strict: true, Now: time.Now().Add(days * day), OutputBundle: "-", Stdout: io.Discard,
		})
		if (err == nil) != ok {
			t.Errorf("after %d days: err = %v", days, err)
		}
	}
}

func TestInstallWritesNothingWhenStopped(t *testing.T) {
	veto := errors.New("veto")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, tc := range []struct {
		beforeWrite func(trustbundle.Report) error
		want        error
	}{
		{func(trustbundle.Report) error { return veto }, veto},
		{func(trustbundle.Report) error { cancel(); return nil }, context.Canceled},
	} {
		dir := t.TempDir()
		_, err := trustbundle.Install(
			ctx,
			trustbundle.Options{Trust: bundleOf(t, testca.Root("CA")), OutputDir: dir, BeforeWrite: tc.beforeWrite},
		)
		if left, _ := os.ReadDir(dir); !errors.Is(err, tc.want) || len(left) > 0 {
			t.Errorf("err = %v, want %v; left behind: %v", err, tc.want, left)
		}
	}
}

func TestPinAndBundleComeFromOneVersionOfAVolume(t *testing.T) {
	volume := t.TempDir()
	var versions []map[string]string
	for _, ca := range []*testca.Cert{testca.Root("A"), testca.Root("B")} {
		versions = append(versions, map[string]string{"ca.pem": ca.PEM(), "pin": bundleOf(t, ca).Fingerprint().String()})
	}
	testca.Project(t, volume, versions[0])
	ctx, done := context.WithCancel(t.Context())
	var kubelet sync.WaitGroup
	defer kubelet.Wait()
	kubelet.Go(func() {
		defer done()
		for i := range 300 {
			testca.Project(t, volume, versions[i%2])
			time.Sleep(time.Millisecond)
		}
	})
	for i := 0; ctx.Err() == nil; i++ {
		_, err := trustbundle.Install(t.Context(), trustbundle.Options{
			TrustBundles: []string{filepath.Join(volume, []string{"ca.pem", ""}[i%2])},
			PinFiles:     []string{filepath.Join(volume, "pin")},
			OutputBundle: "-", Stdout: io.Discard,
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

package trustbundle_test

import (
	"errors"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func TestRustlsCountsWhereTheBundleIsForNVCFsWorker(t *testing.T) {
	errWouldWrite := errors.New("it would write")
	tests := []struct {
		name string
		opts trustbundle.Options
		want error
	}{
		{name: "the worker's bundle", opts: trustbundle.Options{OutputBundle: "/merged-certs/ca-certificates.crt"}, want: trustbundle.ErrUnloadable},
		{name: "a store around it", opts: trustbundle.Options{OutputDir: "/merged-certs/"}, want: trustbundle.ErrUnloadable},
		{name: "another file", opts: trustbundle.Options{OutputBundle: "/merged-certs/other.crt"}, want: errWouldWrite},
		{
			name: "the worker's bundle, for another client",
			opts: trustbundle.Options{OutputDir: "/merged-certs", ForClients: []trustbundle.Client{trustbundle.ClientOpenSSL}},
			want: errWouldWrite,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.opts.Trust = bundleOf(t, testca.OddRoots()["policy constraints, critical"])
			test.opts.BeforeWrite = func(trustbundle.Report) error { return errWouldWrite }
			if _, err := trustbundle.Install(t.Context(), test.opts); !errors.Is(err, test.want) {
				t.Errorf("err = %v, want %v", err, test.want)
			}
		})
	}
}

package imagetrust_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

func TestWhichFilesAreStores(t *testing.T) {
	const site = "lib/python3.12/site-packages"
	roots := testimage.PublicRoots()
	own, corp := testca.Root("Own"), testca.Root("Corp")
	var unknownRoots, intermediates []*testca.Cert
	for range roots {
		unknownRoots, intermediates = append(unknownRoots, own), append(intermediates, roots[0].Intermediate("DigiCert GlobalSign Entrust"))
	}
	public := testca.PEM(roots...)
	tests := []struct {
		name, file, content string
		// beside is another file that the image has, and variable one that it sets.
		beside, variable string
		withDir          string
		want             bool
	}{
		{name: "a virtual environment off PATH", file: "/code/.venv/" + site + "/certifi/cacert.pem", content: public, want: true},
		{name: "a named conda environment", file: "/opt/conda/envs/work/ssl/cacert.pem", content: public, want: true},
		{name: "pipx", file: "/root/.local/pipx/venvs/tool/" + site + "/certifi/cacert.pem", content: public, want: true},
		{name: "Poetry", file: "/root/.cache/pypoetry/virtualenvs/app/" + site + "/certifi/cacert.pem", content: public, want: true},
		{name: "the AWS CLI", file: "/usr/local/aws-cli/v2/2.1/dist/awscli/botocore/cacert.pem", content: public, want: true},
		{name: "gRPC", file: "/usr/local/" + site + "/grpc/_cython/_credentials/roots.pem", content: public, want: true},
		{name: "a Ruby gem", file: "/usr/local/bundle/gems/httpclient-2.8.3/lib/httpclient/cacert.pem", content: public, want: true},
		{name: "Nix's bundle", file: "/nix/store/abc-nss-cacert/etc/ssl/certs/ca-bundle.crt", content: public, want: true},
		{name: "a JDK's own, whatever it holds", file: "/root/.sdkman/java/lib/security/cacerts", content: testimage.Cacerts(own), want: true},
		{name: "a keystore of the public roots", file: "/app/conf/cacerts", content: testimage.Cacerts(roots...), want: true},
		{name: "public roots that a variable names", file: "/srv/roots", content: public, variable: "PIP_CERT=/srv/roots", want: true},
		{
			name: "a keystore of them that Java's options name", file: "/srv/trust.jks", content: testimage.Cacerts(roots...),
			variable: "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=/srv/trust.jks", want: true,
		},
		{
			name: "a conda environment that has an etc and a usr", file: "/opt/env/usr/cacert.pem", content: public,
			beside: "/opt/env/conda-meta/history", want: true,
		},
		{name: "a small file in a directory that was chosen", file: "/app/certs/cacert.pem", content: own.PEM(), withDir: "/app/certs", want: true},

		{name: "a program's own pin", file: "/app/certs/cacert.pem", content: own.PEM()},
		{name: "a program's own keystore", file: "/app/conf/cacerts", content: testimage.Cacerts(own)},
		{name: "a private bundle that a variable names", file: "/app/ca.pem", content: own.PEM(), variable: "REQUESTS_CA_BUNDLE=/app/ca.pem"},
		{name: "one root too few", file: "/app/cacert.pem", content: testca.PEM(roots[:len(roots)-1]...)},
		{name: "a server's list of client CAs", file: "/app/ca-bundle.crt", content: testca.PEM(unknownRoots...) + roots[0].PEM()},
		{name: "a vendor's intermediates", file: "/app/ca-bundle.crt", content: testca.PEM(slices.Concat(intermediates, roots[:3])...)},
		{name: "roots beside a private key", file: "/app/cert.pem", content: own.KeyPEM() + public},
		{name: "another name", file: "/app/fixture.pem", content: public},
		{name: "Go's modules", file: "/root/go/pkg/mod/example.com/m/cacert.pem", content: public},
		{name: "Go's modules elsewhere", file: "/cache/example.com/m@v1.2.3/cacert.pem", content: public},
		{name: "Cargo's registry", file: "/usr/local/cargo/registry/src/index/crate/cacert.pem", content: public},
		{name: "a vendored crate", file: "/src/vendor/crate/data/cacert.pem", content: public, beside: "/src/vendor/crate/.cargo-checksum.json"},
		{name: "conda's packages", file: "/opt/conda/pkgs/ca-certificates/ssl/cacert.pem", content: public},
		{name: "uv's cache", file: "/root/.cache/uv/wheels/certifi/cacert.pem", content: public},
		{name: "a cache that a variable names", file: "/cache/certifi/cacert.pem", content: public, variable: "UV_CACHE_DIR=/cache"},
		{name: "a nested root file system", file: "/srv/chroot" + usualBundle, content: public, beside: "/srv/chroot/etc/os-release"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t, test.variable)
			img.Alpine(own)
			img.Write(test.file, test.content, 0o644)
			img.Mkdir("/opt/env/etc")
			if test.beside != "" {
				img.Write(test.beside, "", 0o644)
			}
			if test.withDir != "" {
				img.opts.WithDirs = []string{test.withDir}
			}
			original := img.Snapshot()

			img.add(corp)
			if got := isIn(img.Read(test.file), corp); got != test.want {
				t.Errorf("it has gained the CA: %v", got)
			}
			img.opts.Environ, img.opts.WithDirs = nil, nil
			img.undo()
			img.wantSnapshot("an undo with no variable and no choice", original)
		})
	}
}

func TestWhichStoresAreInUse(t *testing.T) {
	public := testca.PEM(testimage.PublicRoots()...)
	img := newImage(t, "PATH=/venv/bin", "PIP_CERT=/srv/named.pem")
	img.Alpine(testca.Root("Root"))
	img.Write("/venv/bin/python", "", 0o755)
	want := map[string]bool{
		usualBundle:      true,
		"/srv/named.pem": true,
		"/venv/lib/python3.12/site-packages/botocore/cacert.pem": true,
		"/other/lib/python3.12/site-packages/certifi/cacert.pem": false,
	}
	for file := range want {
		img.Write(file, public, 0o644)
	}
	stores := img.add(testca.Root("Corp")).Stores
	for file, wantInUse := range want {
		if !slices.ContainsFunc(stores, func(s trustbundle.Store) bool { return s.Path == file && s.InUse == wantInUse }) {
			t.Errorf("want %s with InUse %v among %+v", file, wantInUse, stores)
		}
	}
}

func TestAnImageOfNixHasItsRootsWhereAVariableSays(t *testing.T) {
	const bundle = "/nix/store/abc-nss-cacert/etc/ssl/certs/ca-bundle.crt"
	roots, corp := testimage.PublicRoots(), testca.Root("Corp")
	img := newImage(t, "NIX_SSL_CERT_FILE="+bundle)
	img.Write(bundle, testca.PEM(roots...), 0o444)

	report := img.add(corp)
	if got := img.filesWith(corp); !slices.Equal(got, []string{bundle}) || len(report.Warnings) > 0 {
		t.Errorf("the CA is in %q, and the warnings are %q", got, report.Warnings)
	}
	if !isIn(img.Read("/etc/trustbundle/env/SSL_CERT_FILE"), roots[0]) {
		t.Error("SSL_CERT_FILE would lose the public roots")
	}
}

func TestAWalkThatIsCutOffIsAnUnreachedStoreInUse(t *testing.T) {
	files := testimage.New(t)
	files.Debian(testca.Root("Root"))
	opts := imagetrust.Options{Container: finder.Container{Root: files.Dir}, Budget: rootfs.UsualBudget()}
	opts.Budget.Entries = 5
	img, err := imagetrust.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	stores := img.Foresee(plan.Goal{}).Stores
	img.Close()

	if last := stores[len(stores)-1]; last.Kind != kinds.Walk || !last.InUse || !strings.Contains(last.Reason(), "after 5 entries") {
		t.Errorf("the last store is %+v", last)
	}
	if _, err := imagetrust.Undo(t.Context(), opts); !errors.Is(err, trustbundle.ErrNotUndone) {
		t.Errorf("an undo gives %v", err)
	}
}

func TestTheProgramsThatNeedAVariableAreFound(t *testing.T) {
	for _, v := range clientenv.Variables() {
		if v.Program == "" {
			continue
		}
		t.Run(v.Program, func(t *testing.T) {
			img := newImage(t)
			img.Alpine(testca.Root("Root"))
			img.Write("/root/.local/bin/"+v.Program, "", 0o755)
			for _, got := range img.add(testca.Root("Corp")).Variables {
				if (got.NeededBy == v.Program) != (got.Name == v.Name) {
					t.Errorf("%s is needed by %q", got.Name, got.NeededBy)
				}
			}
		})
	}
}

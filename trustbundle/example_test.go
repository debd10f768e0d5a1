package trustbundle_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/trustbundle"
)

func ExampleInstall() {
	dir, err := os.MkdirTemp("", "certs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	pin, err := trustbundle.ParseBundleFingerprint("sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e")
	if err != nil {
		fmt.Println(err)
		return
	}
	report, err := trustbundle.Install(context.Background(), trustbundle.Options{
		SystemBundle: trustbundle.FindSystemBundle(),
		TrustBundles: []string{"../testdata/router-ca.pem"},
		Pins:         []trustbundle.BundleFingerprint{pin},
		OutputBundle: filepath.Join(dir, "ca-certificates.crt"),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(report.Counts.Trust, report.Pinned, report.Certificates[0].Subject)
	// Output: 1 true CN=Sample Router CA
}

func ExampleLoad() {
	bundle, err := trustbundle.Load("../testdata/router-ca.pem")
	if err != nil {
		log.Fatal(err)
	}
	_ = &tls.Config{RootCAs: bundle.CertPool()} // trusts these CAs and nothing else
	fmt.Println(bundle.Fingerprint())
	// Output: sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
}

func ExampleParseError() {
	_, err := trustbundle.Parse([]byte("# router\n-----BEGIN CERTIFICATE-----\nMIIB"))
	var bad *trustbundle.ParseError
	if errors.As(err, &bad) {
		fmt.Println(bad.Line, bad.Reason)
		fmt.Println(bad.Hint())
	}
	// Output:
	// 2 certificate has no END line
	// the file looks cut off; copy it again
}

func ExampleInstall_addTo() {
	root, err := os.MkdirTemp("", "image")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(root)

	// In an image build, AddTo is "/".
	report, err := trustbundle.Install(context.Background(), trustbundle.Options{
		TrustBundles: []string{"../testdata/router-ca.pem"},
		AddTo:        root,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, store := range report.Stores {
		fmt.Println(store.Kind, store.Path, store.Reached)
	}
	// Output:
	// bundle /etc/ssl/certs/ca-certificates.crt true
	// hash-directory /etc/ssl/certs true
	// anchors /usr/local/share/ca-certificates true
	// own /etc/trustbundle true
}

package installcmd

import (
	"os"

	"github.com/trustbundle/installer/internal/files/input"
)

func findSystemBundle() string {
	for _, path := range [...]string{
		defaultSystemBundle,
		"/etc/pki/tls/certs/ca-bundle.crt",                  // RHEL
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // RHEL
		"/etc/ssl/ca-bundle.pem",                            // SUSE
		"/etc/ssl/cert.pem",                                 // Alpine
	} {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			return path
		}
	}
	return defaultSystemBundle
}

// isAbsent reports whether an image has no roots at path.
func isAbsent(path string) bool {
	info, err := os.Stat(path)
	return path != input.Stdin && os.IsNotExist(err) || err == nil && info.Mode().IsRegular() && info.Size() == 0
}

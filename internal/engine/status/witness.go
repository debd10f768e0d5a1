//go:build linux

package status

// This file is what runs inside the image.

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// WitnessName is what this program is called in the image, and tells it to run [Witness].
const WitnessName = "trustbundle-engine-witness"

const (
	inStep     = "step"
	seenInStep = "/seen-in-step"
)

// A sight is what the witness has seen. Each certificate stands as its SHA-256.
type sight struct {
	Now, InBuild []string
	HasTraces    bool
}

func sumOf(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// Witness prints what the container's bundle has, or in a build step notes that. It returns the exit code.
func Witness(args []string) int {
	var s sight
	bundle, _ := os.ReadFile(distro.UsualBundle) // The image itself has none.
	certificates, _ := kinds.CertificatesInText(bundle, "")
	for _, c := range certificates {
		s.Now = append(s.Now, sumOf(c.DER))
	}
	noted, _ := os.ReadFile(seenInStep) // An image that was not built has no note.
	s.InBuild = strings.Fields(string(noted))
	s.HasTraces = slices.ContainsFunc([]string{truststore.EngineDir, path.Dir(distro.UsualDir), distro.UsualAnchors}, func(dir string) bool {
		_, err := os.Lstat(dir)
		return err == nil
	})

	err := json.NewEncoder(os.Stdout).Encode(s)
	if slices.Contains(args, inStep) {
		err = os.WriteFile(seenInStep, []byte(strings.Join(s.Now, "\n")), 0o644)
	}
	if err != nil {
		return 1
	}
	return 0
}

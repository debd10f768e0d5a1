package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// An imageConfig is what an image says about its containers.
type imageConfig struct {
	Env  []string `json:",omitempty"`
	User string   `json:",omitempty"`
}

// deliverRoot puts images on the node that have a directory as their one layer. It writes
// the archive itself, since buildah would copy a large root several times.
func deliverRoot(sh shell, root string, images map[string]imageConfig) {
	sh.Helper()
	sh.Check(os.MkdirAll(sh.Path("archive"), 0o755))
	defer os.RemoveAll(sh.Path("archive"))
	sh.Run("tar", "--create", "--numeric-owner", "--exclude=./dev/*", "--exclude=./proc/*",
		"--file=archive/layer.tar", "--directory="+root, ".")
	digest, _, _ := strings.Cut(sh.Run("sha256sum", "archive/layer.tar"), " ")
	var entries []string
	for name, config := range images {
		file := fmt.Sprint(len(entries), ".json")
		sh.Write("archive/"+file, fmt.Sprintf(`{"os": "linux", "architecture": %q, "config": %s, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}`,
			strings.TrimSpace(sh.Run("go", "env", "GOARCH")), must(json.Marshal(config)), digest))
		entries = append(entries, fmt.Sprintf(`{"Config": %q, "RepoTags": [%q], "Layers": ["layer.tar"]}`, file, name))
	}
	sh.Write("archive/manifest.json", "["+strings.Join(entries, ",")+"]")
	sh.Cd(sh.Path("archive")).Run("sh", "-c", "tar --create --file=image *.json layer.tar")
	sh.Check(world.node.Import(sh.Context(), sh.Path("archive/image")))
}

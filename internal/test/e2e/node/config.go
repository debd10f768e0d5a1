package node

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustbundle/installer/internal/test/e2e/cgroups"
	"github.com/trustbundle/installer/internal/test/testca"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://$IP:6443", certificate-authority: $STATE/node.crt}}]
users: [{name: test, user: {token: $TOKEN}}]
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$STATE/containerd.sock
authentication: {webhook: {enabled: false}, x509: {clientCAFile: $STATE/node.crt}}
authorization: {mode: AlwaysAllow}
# The first has it carry on where a user namespace refuses a setting.
featureGates: {KubeletInUserNamespace: true, ClusterTrustBundle: true, ClusterTrustBundleProjection: true, ImageVolume: true}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
volumePluginDir: /run/volume-plugins
# No server is there. Pods find each other by address.
clusterDNS: [$IP]
# A full disk is not the node's doing, and an image that is collected cannot be pulled again.
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
# A volume follows its ConfigMap in seconds, and not in a minute.
syncFrequency: 3s
`

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs"]
grpc.address = "$STATE/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
cni = {bin_dir = "$TOOLS/runtime/usr/lib/cni", conf_dir = "$STATE/cni"}
# A user namespace allows none of these three.
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc.runtime_type = "io.containerd.runc.v2"
crun = {runtime_type = "io.containerd.runc.v2", options = {BinaryName = "$TOOLS/crun/bin/crun"}}
`

const networkConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.88.0.0/16", "gateway": "$IP", "rangeEnd": "10.88.254.254"}]]}}]}
`

func (n *Node) writeConfig(context.Context) error {
	// One key serves the API, signs tokens, and lets the API server into the kubelet.
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	identity := testca.RootWithKey("node", key, func(c *x509.Certificate) {
		c.IPAddresses, c.KeyUsage = []net.IP{net.ParseIP(IP)}, c.KeyUsage|x509.KeyUsageDigitalSignature
	})
	fill := strings.NewReplacer("$IP", IP, "$STATE", n.Dir, "$TOOLS", n.Tools, "$PAUSE", PauseImage, "$TOKEN", rand.Text())
	for name, text := range map[string]string{
		"node.crt": identity.PEM(), "node.key": identity.KeyPEM(), "tokens": "$TOKEN,admin,admin,system:masters\n", "log/init.log": "",
		"kubeconfig": kubeconfig, "kubelet.yaml": kubeletConfig, "containerd.toml": containerdConfig, "cni/pods.conflist": networkConfig,
	} {
		path := filepath.Join(n.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(fill.Replace(text)), 0o600); err != nil {
			return err
		}
	}
	return cgroups.Give(n.Dir, rootUID)
}

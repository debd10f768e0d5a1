package inject_test

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// bundleOfSize returns one CA, with an extension of so many bytes.
func bundleOfSize(size int) trustbundle.Bundle {
	const extensionsField = 7
	return bundleOf(testca.Root("Big").Edit(func(fields [][]byte) [][]byte {
		extension := testca.TLV(0x30, testca.OID(1, 2, 3), testca.TLV(0x04, make([]byte, size)))
		fields[extensionsField] = testca.TLV(0xa3, testca.TLV(0x30, extension))
		return fields
	}).PEM())
}

func TestSettingsThatAreRefused(t *testing.T) {
	type config = inject.Config
	secret := inject.SecretKeyRef{Name: "tls"}
	tests := []struct {
		name string
		cfg  config
		want string
	}{
		{"nothing to trust", config{}, "no trust source"},
		{"a misspelt mode", config{Mode: "System"}, "not a mode"},
		{"a relative mount path", config{Bundle: ca, MountPath: "certs"}, "not an absolute path"},
		{"a mount path that ends in a slash", config{Bundle: ca, MountPath: "/certs/"}, "not canonical"},
		{"the root as mount path", config{Bundle: ca, MountPath: "/"}, "root directory"},
		{"the installer's output as mount path", config{Bundle: ca, MountPath: "/merged-certs"}, "writes to /merged-certs"},
		{"the installer's input as mount path", config{Bundle: ca, MountPath: "/nvcf/trust/x"}, "reads from /nvcf/trust"},
		{"a colon in the mount path", config{Bundle: ca, MountPath: "/a:b"}, `a ":"`},
		{"a line break in the mount path", config{Bundle: ca, MountPath: "/a\nb"}, "does not print"},
		{"a space after the mount path", config{Bundle: ca, MountPath: "/a "}, "space"},
		{"a variable in the mount path", config{Bundle: ca, MountPath: "/$(HOME)"}, `a "$("`},
		{"a bad name for the ConfigMap", config{Bundle: ca, ConfigMapName: "Bad_Name"}, "not a valid ConfigMap name"},
		{
			"no room for the hash in a name",
			config{Bundle: ca, ConfigMapName: strings.Repeat("a", 250), HashConfigMapName: true},
			"not a valid ConfigMap name",
		},
		{"a key that leaves the volume", config{Bundle: ca, ConfigMapKey: "../ca"}, "not a valid key"},
		{"a key that the kubelet uses", config{Bundle: ca, ConfigMapKey: "..data"}, "not a valid key"},
		{"a key that is the directory", config{Bundle: ca, ConfigMapKey: "."}, "not a valid key"},
		{"a key with a slash", config{Bundle: ca, ConfigMapKey: "a/b"}, "not a valid key"},
		{"a key that is too long", config{Bundle: ca, ConfigMapKey: strings.Repeat("a", 254)}, "not a valid key"},
		{"the pin's key for the CAs", config{Bundle: ca, ConfigMapKey: "fingerprint"}, "reserved for the pin"},
		{"the pin of other CAs", config{Bundle: ca, Fingerprint: nextCA.Fingerprint()}, "mismatch"},
		{"a bundle and a Secret", config{Bundle: ca, Secret: secret}, "two trust sources"},
		{"a bundle and a source with no pin", config{Bundle: ca, FromClusterTrustBundle: "a"}, "needs a pin"},
		{"NVCF's Secret and another source", config{Secret: secret, FromClusterTrustBundle: "a"}, "two trust sources"},
		{"a pin of zeros", config{FromClusterTrustBundle: "a", Pins: make([]trustbundle.BundleFingerprint, 1)}, "all zeros"},
		{"a bundle that is called unpinned", config{Bundle: ca, Unpinned: true}, "has a pin"},
		{"verification that is switched off", config{Bundle: ca, QUICInsecure: true}, "stargateQUICInsecure"},
		{"too much for a ConfigMap", config{Bundle: bundleOfSize(800 << 10)}, "too big for a ConfigMap"},
		{
			"too much for a variable",
			config{Bundle: bundleOfSize(100 << 10), Inline: true, Additive: true},
			"too big for a variable",
		},
		{"a Secret with no pin", config{Secret: secret}, "fingerprint: must be given"},
		{"a Secret's private key", config{Secret: inject.SecretKeyRef{Name: "tls", Key: "tls.key"}}, "private key"},
		{"a store from a borrowed image", config{Bundle: ca, Store: true}, "Store: needs an image"},
		{"a sidecar from a borrowed image", config{Bundle: ca, Watch: true}, "Watch: needs an image"},
		{
			"a sidecar for an immutable ConfigMap",
			config{Bundle: ca, Watch: true, Image: "i", HashConfigMapName: true},
			"fixed name",
		},
		{"a sidecar for NVCF's Secret", config{Secret: secret, Watch: true, Image: "i"}, "fixed name"},
		{"a size with no sidecar", config{Bundle: ca, SidecarCPU: "1"}, "there is no sidecar"},
		{"too little for a sidecar", config{Bundle: ca, Watch: true, SidecarMemory: "8Mi"}, "at least 16Mi"},
		{"serving the installer", config{Bundle: ca, Containers: []string{"nvcf-trust-bundle-install"}}, "cannot wire itself"},
		{"a variable with its value", config{Bundle: ca, WithEnv: []string{"A=b"}}, "not the name of a variable"},
		{
			"a variable both in and out",
			config{Bundle: ca, WithEnv: []string{"A"}, WithoutEnv: []string{"A"}},
			"also to be left out",
		},
		{"a misspelt variable", config{Bundle: ca, WithoutEnv: []string{"SSL_CERTS"}}, "not a variable that the wiring sets"},
		{"a negative UID", config{Bundle: ca, RunAsUser: -2}, "not a UID"},
		{"a UID that is too large", config{Bundle: ca, RunAsUser: 1 << 31}, "not a UID"},
		{"an image with a space", config{Bundle: ca, Image: "ours :2"}, "not an image reference"},
		{"an image with a typographic dash", config{Bundle: ca, Image: "our\u2013image"}, "not an image reference"},
		{
			"an odd CA for a borrowed image",
			config{Bundle: bundleOf(testca.Root("Old").NegativeSerial().PEM())},
			"Go cannot parse",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := inject.New(test.cfg)
			if err == nil || !strings.Contains(err.Error(), test.want) || hint.Of(err) == "" {
				t.Errorf("err = %v, want %q and a hint", err, test.want)
			}
		})
	}
}

func TestPodsThatAreRefused(t *testing.T) {
	nvcf, plain := inject.Config{Bundle: ca}, podWith("", "")
	sized := func(c *inject.Config) { c.SidecarMemory = "64Mi" }
	tests := []struct {
		name     string
		cfg      inject.Config
		pod      []byte
		wantKind inject.ConflictKind
		wantText string
	}{
		{"a mount at ours", nvcf, podMounting("/etc/ssl/certs/"), "mount-path", "is already the path of"},
		{"a mount inside ours", nvcf, podMounting("/etc/ssl/certs/a.pem"), "mount-path", "contains"},
		{"a mount above ours", nvcf, podMounting("/etc//ssl"), "mount-path", "lies inside"},
		{
			"a device at ours",
			nvcf,
			podWith(`volumeDevices: [{name: v, devicePath: /etc/ssl/certs}],`, ""),
			"mount-path",
			"is already the path of",
		},
		{"NVCF's variable points elsewhere", nvcf, podWithVariable("STARGATE_TLS_CERT_PATH", "/mine"), "variable", "already set"},
		{
			"NVCF's variable is computed", nvcf,
			podWith(`env: [{name: STARGATE_TLS_CERT_PATH, valueFrom: {fieldRef: {}}}],`, ""),
			"variable", "already set",
		},
		{
			"a volume has our name",
			nvcf,
			podWith("", `volumes: [{name: nvcf-trust-merged-certs}],`),
			"name",
			"already has a volume",
		},
		{
			"a container has our name", nvcf,
			with(plain, "/spec/containers/-", "{name: nvcf-trust-bundle-install}"),
			"name", "already has a container",
		},
		{
			"the installer would inherit root's UID", inject.Config{Bundle: ca, RunAsUser: inject.NoUID},
			podWith("", `securityContext: {runAsUser: 0},`),
			"root-user", "runs as root",
		},
		{
			"no budget for a sidecar", everyContainer(watching, sized),
			podWith("resources: {requests: {memory: 1Gi}},", "resources: {requests: {memory: 1030Mi}},"),
			"budget", "Pod-level budget",
		},
		{
			"a sidecar's limit above the Pod's", everyContainer(watching, sized),
			podWith("", "resources: {requests: {memory: 40Mi}, limits: {memory: 40Mi}},"),
			"budget", "Pod-level budget",
		},
		{"slots that are no number", everyContainer(), annotated("slots", "many", plain), "annotation", "not a number"},
		{"a mount path inside our store", everyContainer(), annotated("mount-path", "/etc/trustbundle/x", plain), "annotation", "inside"},
		{"a relative directory to search", everyContainer(), annotated("with-dir", "lib", plain), "annotation", "absolute"},
		{
			"too many directories",
			everyContainer(),
			annotated("with-dir", strings.Repeat("/a,", 17), plain),
			"annotation",
			"too much",
		},
		{
			"no room among the annotations", everyContainer(),
			withMetadata(`{annotations: {big: `+strings.Repeat("x", 256<<10-300)+`}}`, plain),
			"annotation", "of at most",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := wire(test.cfg, test.pod)
			var conflict *inject.ConflictError
			if !errors.As(err, &conflict) {
				t.Fatalf("err = %v, want a conflict", err)
			}
			if conflict.Kind != test.wantKind || !strings.Contains(err.Error(), test.wantText) || conflict.Hint() == "" {
				t.Errorf("got a conflict of kind %s: %v", conflict.Kind, err)
			}
		})
	}
}

func TestARecordOfALaterReleaseIsRefused(t *testing.T) {
	pod := annotated("wiring", `{"version": "v99"}`, podWith("", ""))
	_, err := wire(everyContainer(), pod)
	if err == nil || !strings.Contains(err.Error(), "newer version") || hint.Of(err) == "" {
		t.Errorf("wiring it: err = %v", err)
	}
	if _, err := inject.ConfigOf(pod); err == nil {
		t.Error("its settings can be read")
	}
}

func TestTransportTLS(t *testing.T) {
	pem := strconv.Quote(string(ca.PEM()))
	tests := []struct {
		name, block string
		// wantBlamed is the setting that is refused, or "".
		wantBlamed string
	}{
		{
			"the chart's empty defaults",
			`{trustBundlePem: ` + pem + `, installerImage: old, trustBundle: {secretKeyRef: {name: "", key: ca.crt}}}`,
			"",
		},
		{"a stale bundle that is switched off", `{trustMode: system, trustBundlePem: stale}`, ""},
		{"other letter cases", `{trustBundlePEM: ` + pem + `, TrustBundle: {SecretKeyRef: {KEY: x}}}`, ""},
		{"a misspelt key", `{trustBundlePam: x}`, "trustBundlePam"},
		{"a misspelt inner key", `{trustBundle: {secretKeyRef: {nam: x}}}`, "trustBundle.secretKeyRef.nam"},
		{"a string for a mapping", `{trustBundle: x}`, "trustBundle"},
		{"a number for a string", `{fingerprint: 12}`, "fingerprint"},
		{"no certificate", `{trustBundlePem: junk}`, "trustBundlePem"},
		{
			"a wrong pin",
			`{trustBundlePem: ` + pem + `, trustBundleFingerprint: "` + strings.Repeat("0", 64) + `"}`,
			"trustBundleFingerprint",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var tls inject.TransportTLS
			err := json.Unmarshal(fromYAML(test.block), &tls)
			if err == nil {
				_, err = tls.Config()
			}
			blamed := new(inject.SettingError)
			if err != nil && !errors.As(err, &blamed) || blamed.Setting != test.wantBlamed {
				t.Errorf("err = %v, want one about %q", err, test.wantBlamed)
			}
		})
	}
}

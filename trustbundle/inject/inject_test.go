package inject_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bundleOf(pem string) trustbundle.Bundle { return must(trustbundle.Parse([]byte(pem))) }

var ca, nextCA = bundleOf(testca.Root("CA").PEM()), bundleOf(testca.Root("Next").PEM())

func fromYAML(text string) []byte {
	return yamldoc.JSON(must(yamldoc.Parse("test", []byte(text)))[0].Root)
}

// podWith returns a Pod whose llm-worker and spec have more fields.
func podWith(worker, spec string) []byte {
	return fromYAML(fmt.Sprintf(`{spec: {%s initContainers: [{name: init, image: "init:1", imagePullPolicy: Always}],
		containers: [{name: app, image: app}, {%s name: llm-worker, image: worker}]}}`, spec, worker))
}

func wire(cfg inject.Config, pod []byte) ([]byte, error) {
	injector, err := inject.New(cfg)
	if err != nil {
		return nil, err
	}
	return injector.Apply(pod)
}

// at returns what a JSON document has at a path.
func at(doc []byte, path string) (value any) {
	if err := json.Unmarshal(doc, &value); err != nil {
		panic(err)
	}
	for step := range strings.FieldsSeq(path) {
		if list, ok := value.([]any); ok {
			value = list[step[0]-'0']
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

func TestWiring(t *testing.T) {
	pin := ca.Fingerprint().String()
	const installer, worker = "spec initContainers 1 ", "spec containers 1 "
	for name, tc := range map[string]struct {
		cfg  inject.Config
		pod  []byte
		want map[string]string // YAML, by path
	}{
		"defaults": {
			inject.Config{Bundle: ca},
			podWith(`resources: {requests: {cpu: 0.5}, limits: {memory: 1Gi, nvidia.com/gpu: 1}},`, ""),
			map[string]string{
				installer: `{name: nvcf-trust-bundle-install, image: "init:1", imagePullPolicy: Always,
					command: [/usr/bin/nvcf-trust-bundle-install],
					args: [--system-bundle, /etc/ssl/certs/ca-certificates.crt, --trust-bundle, /nvcf/trust/nvcf-ca-bundle.pem,
						--output-bundle, /merged-certs/ca-certificates.crt, --expected-fingerprint, "` + pin + `"],
					volumeMounts: [{name: nvcf-transport-trust-bundle, mountPath: /nvcf/trust, readOnly: true},
						{name: nvcf-trust-merged-certs, mountPath: /merged-certs}],
					resources: {requests: {cpu: 0.5}, limits: {memory: 1Gi}},
					securityContext: {runAsNonRoot: true, runAsUser: 65532, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,
						capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}},
					terminationMessagePolicy: FallbackToLogsOnError}`,
				"spec volumes": `[{name: nvcf-transport-trust-bundle, configMap: {name: nvcf-transport-trust-bundle,
					items: [{key: nvcf-ca-bundle.pem, path: nvcf-ca-bundle.pem}]}}, {name: nvcf-trust-merged-certs, emptyDir: {medium: Memory}}]`,
				worker + "env":      `[{name: STARGATE_TLS_CERT_PATH, value: /etc/ssl/certs/ca-certificates.crt}]`,
				"spec containers 0": `{name: app, image: app}`,
			},
		},
		"another mount path": {
			inject.Config{Bundle: ca, MountPath: "/nvcf/transport-tls"},
			podWith(`env: [{name: PROXY_CA, value: /etc/ssl/certs/p}], volumeMounts: [{name: v, mountPath: /etc/ssl/certs}],`, ""),
			map[string]string{
				worker + "env":          `[{name: PROXY_CA, value: /etc/ssl/certs/p}, {name: STARGATE_TLS_CERT_PATH, value: /nvcf/transport-tls/ca-certificates.crt}]`,
				worker + "volumeMounts": `[{name: v, mountPath: /etc/ssl/certs}, {name: nvcf-trust-merged-certs, mountPath: /nvcf/transport-tls, readOnly: true}]`,
				installer + "args 5":    `/merged-certs/ca-certificates.crt`,
			},
		},
		"a similar path is no conflict": {
			inject.Config{Bundle: ca}, podWith(`volumeMounts: [{name: v, mountPath: /etc/ssl/certs2}],`, ""),
			map[string]string{worker + "volumeMounts 1 mountPath": "/etc/ssl/certs"},
		},
		"a Secret": {
			inject.Config{Secret: inject.SecretKeyRef{Name: "tls"}, Fingerprint: ca.Fingerprint()}, podWith("", ""),
			map[string]string{"spec volumes 0 secret": `{secretName: tls, items: [{key: ca.crt, path: nvcf-ca-bundle.pem}]}`},
		},
		"the Pod's UID": {
			inject.Config{Bundle: ca}, podWith("", `securityContext: {runAsUser: 1000},`),
			map[string]string{installer + "securityContext runAsUser": "1000"},
		},
		"a root Pod": {
			inject.Config{Bundle: ca}, podWith("", `securityContext: {runAsUser: 0},`),
			map[string]string{installer + "securityContext runAsUser": "65532"},
		},
		"no UID": {inject.Config{Bundle: ca, RunAsUser: inject.NoUID}, podWith("", ""), map[string]string{installer + "securityContext runAsUser": "null"}},
		"serving an init container": {
			inject.Config{Bundle: ca, Containers: []string{"init"}}, podWith("", ""),
			map[string]string{"spec initContainers 0 name": "nvcf-trust-bundle-install", installer + "volumeMounts 0 name": "nvcf-trust-merged-certs"},
		},
		"a store": {
			inject.Config{Bundle: ca, Image: "ours", Store: true}, podWith(`env: [{name: SSL_CERT_FILE, value: /mine}],`, ""),
			map[string]string{
				installer + "args 4": "--output-dir", installer + "imagePullPolicy": "null",
				worker + "env": `[{name: SSL_CERT_FILE, value: /mine}, {name: STARGATE_TLS_CERT_PATH, value: &b /etc/ssl/certs/ca-certificates.crt},
					{name: CURL_CA_BUNDLE, value: *b}, {name: REQUESTS_CA_BUNDLE, value: *b}, {name: GIT_SSL_CAINFO, value: *b},
					{name: NODE_EXTRA_CA_CERTS, value: *b}, {name: SSL_CERT_DIR, value: /etc/ssl/certs}]`,
			},
		},
		"a sidecar": {
			inject.Config{Bundle: ca, Image: "ours", Watch: true}, podWith("", ""),
			map[string]string{
				installer + "restartPolicy": "Always", installer + "args 7": "/nvcf/trust/fingerprint", installer + "args 8": "--watch",
				installer + "resources":                   `{requests: &r {cpu: 100m, memory: 64Mi}, limits: *r}`,
				installer + "startupProbe exec command 1": "--ready",
				"spec volumes 0 configMap items 1":        `{key: fingerprint, path: fingerprint}`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wired := must(wire(tc.cfg, tc.pod))
			for path, want := range tc.want {
				if diff := cmp.Diff(at(fromYAML(want), ""), at(wired, path)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", path, diff)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	type config = inject.Config
	secret := inject.SecretKeyRef{Name: "tls"}
	mounts := func(path string) []byte { return podWith(`volumeMounts: [{name: v, mountPath: `+path+`}],`, "") }
	huge := bundleOf(testca.Root("Big").Edit(func(tbs [][]byte) [][]byte {
		tbs[7] = testca.TLV(0xa3, testca.TLV(0x30, testca.TLV(0x30, testca.OID(1, 2, 3), testca.TLV(0x04, make([]byte, 800<<10)))))
		return tbs
	}).PEM())
	for _, tc := range []struct {
		cfg  config
		pod  []byte
		want string
	}{
		{config{}, nil, "no trust source"},
		{config{Mode: "System"}, nil, "not a mode"},
		{config{Bundle: ca, MountPath: "certs"}, nil, "not an absolute path"},
		{config{Bundle: ca, MountPath: "/certs/"}, nil, "not canonical"},
		{config{Bundle: ca, MountPath: "/"}, nil, "root directory"},
		{config{Bundle: ca, MountPath: "/merged-certs"}, nil, "reserved.*/merged-certs"},
		{config{Bundle: ca, MountPath: "/nvcf/trust/x"}, nil, "reserved.*/nvcf/trust"},
		{config{Bundle: ca, MountPath: "/$(HOME)"}, nil, `has a`},
		{config{Bundle: ca, ConfigMapName: "Bad_Name"}, nil, "not a valid ConfigMap name"},
		{config{Bundle: ca, ConfigMapName: strings.Repeat("a", 250), HashConfigMapName: true}, nil, "not a valid ConfigMap name"},
		{config{Bundle: ca, ConfigMapKey: "../ca"}, nil, "not a valid key"},
		{config{Bundle: ca, ConfigMapKey: "fingerprint"}, nil, "reserved for the pin"},
		{config{Bundle: ca, Fingerprint: nextCA.Fingerprint()}, nil, "mismatch"},
		{config{Bundle: ca, Secret: secret}, nil, "two trust sources"},
		{config{Bundle: ca, QUICInsecure: true}, nil, "stargateQUICInsecure"},
		{config{Bundle: huge}, nil, "too big for a ConfigMap"},
		{config{Secret: secret}, nil, "fingerprint: must be given"},
		{config{Secret: inject.SecretKeyRef{Name: "tls", Key: "tls.key"}}, nil, "private key"},
		{config{Bundle: ca, Store: true}, nil, "Store: needs an image"},
		{config{Bundle: ca, Watch: true}, nil, "Watch: needs an image"},
		{config{Bundle: ca, Watch: true, Image: "i", HashConfigMapName: true}, nil, "fixed name"},
		{config{Bundle: bundleOf(testca.Root("Old").NegativeSerial().PEM())}, nil, "Go cannot parse"},
		{config{Bundle: ca}, mounts("/etc/ssl/certs/"), "is already the path of"},
		{config{Bundle: ca}, mounts("/etc/ssl/certs/a.pem"), "contains"},
		{config{Bundle: ca}, mounts("/etc//ssl"), "lies inside"},
		{config{Bundle: ca}, podWith(`env: [{name: STARGATE_TLS_CERT_PATH, value: /mine}],`, ""), "already set"},
		{config{Bundle: ca}, podWith(`env: [{name: STARGATE_TLS_CERT_PATH, valueFrom: {fieldRef: {}}}],`, ""), "already set"},
		{config{Bundle: ca}, podWith("", `volumes: [{name: nvcf-trust-merged-certs}],`), "already has a volume"},
		{config{Bundle: ca, RunAsUser: inject.NoUID}, podWith("", `securityContext: {runAsUser: 0},`), "runs as root"},
		{config{Bundle: ca}, fromYAML(`{metadata: {annotations: {trustbundle.github.io/wiring: v2}}, spec: {containers: [{name: llm-worker}]}}`), "newer version"},
	} {
		_, err := wire(tc.cfg, tc.pod)
		if err == nil || !regexp.MustCompile(tc.want).MatchString(err.Error()) || hint.Of(err) == "" {
			t.Errorf("err = %v, want %q and a hint", err, tc.want)
		}
	}
}

func TestAMissingImageIsRecognisable(t *testing.T) {
	for _, inits := range []string{"[]", "[{name: init}]"} {
		_, err := wire(inject.Config{Bundle: ca}, fromYAML(`{spec: {containers: [{name: llm-worker}], initContainers: `+inits+`}}`))
		if !errors.Is(err, inject.ErrNoImage) {
			t.Errorf("with %s: err = %v", inits, err)
		}
	}
}

func FuzzApply(f *testing.F) {
	cfg := inject.Config{Bundle: ca, Image: "ours", ImagePullSecrets: []string{"a"}, Containers: []string{"init", "llm-worker"}}
	f.Add(podWith("", ""))
	f.Add(must(wire(inject.Config{Bundle: nextCA, Image: "old", Store: true, MountPath: "/tls"}, podWith("", ""))))
	injector := must(inject.New(cfg))
	f.Fuzz(func(t *testing.T, pod []byte) {
		var value any
		if json.Unmarshal(pod, &value) != nil {
			return
		}
		pod = must(json.Marshal(value)) // without repeated keys
		wired, err := injector.Apply(pod)
		if err != nil {
			return
		}
		if again, err := injector.Patch(wired); err != nil || len(again) > 0 {
			t.Errorf("a second run gives %s, %v for %s", must(json.Marshal(again)), err, pod)
		}
	})
}

func TestOnlyOurOwnIsRemoved(t *testing.T) {
	const own = `[{name: STARGATE_TLS_CERT_PATH, value: /etc/ssl/certs/ca-certificates.crt}]`
	wired := must(wire(inject.Config{Bundle: ca}, podWith("env: "+own+",", "")))
	unwired := must(wire(inject.Config{Mode: inject.ModeSystem}, wired))
	if diff := cmp.Diff(at(fromYAML(own), ""), at(unwired, "spec containers 1 env")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	borrowed := strings.Replace(string(wired), `"image":"app"`, `"volumeMounts":[{"name":"nvcf-trust-merged-certs","mountPath":"/c"}]`, 1)
	if _, err := wire(inject.Config{Mode: inject.ModeSystem}, []byte(borrowed)); err == nil {
		t.Error("removed a volume that the user mounts")
	}
}

func TestTransportTLS(t *testing.T) {
	pem := string(must(json.Marshal(string(ca.PEM()))))
	for block, want := range map[string]string{
		`{trustBundlePem: ` + pem + `, installerImage: old, trustBundle: {secretKeyRef: {name: "", key: ca.crt}}}`: "",
		`{trustMode: system, trustBundlePem: stale}`:                                                               "",
		`{trustBundlePEM: ` + pem + `, TrustBundle: {SecretKeyRef: {KEY: x}}}`:                                     "",
		`{trustBundlePam: x}`:                     "trustBundlePam",
		`{trustBundle: {secretKeyRef: {nam: x}}}`: "trustBundle.secretKeyRef.nam",
		`{trustBundle: x}`:                        "trustBundle",
		`{fingerprint: 12}`:                       "fingerprint",
		`{trustBundlePem: junk}`:                  "trustBundlePem",
		`{trustBundlePem: ` + pem + `, trustBundleFingerprint: "` + strings.Repeat("0", 64) + `"}`: "trustBundleFingerprint",
	} {
		var tls inject.TransportTLS
		err := json.Unmarshal(fromYAML(block), &tls)
		if err == nil {
			_, err = tls.Config()
		}
		bad := new(inject.SettingError)
		if errors.As(err, &bad) != (err != nil) || bad.Setting != want {
			t.Errorf("%.60s: err = %v, want one about %q", block, err, want)
		}
	}
}

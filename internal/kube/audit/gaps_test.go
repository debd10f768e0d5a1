package audit

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/trustbundle/inject"
)

const (
	worker    = "/spec/containers/0"
	installer = "/spec/initContainers/0"
	// step is the one for the worker, in the additive wiring.
	step = "/spec/initContainers/1"
)

// wiredWith wires a Pod whose worker has some fields of its own.
func wiredWith(cfg inject.Config, fields string) string {
	pod := merge(plainPod, `{"spec": {"containers": [{"name": "llm-worker", "image": "w:1", `+fields+`}]}}`)
	return string(must(injectorFor(cfg).Apply([]byte(pod))))
}

func removed(object, path string) string { return edit(object, "remove", path, "null") }

func TestGapsInNVCFsWiring(t *testing.T) {
	const ownFile = `{"name": "SSL_CERT_FILE", "value": "/own"}`
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Store: true}
	wired := wiredPod(cfg)
	mounting := func(container, path string) string {
		return edit(wired, "add", container+"/volumeMounts/-", `{"name": "own", "mountPath": "`+path+`"}`)
	}

	runPodCases(t, ca, []podCase{
		{"nothing is changed", wired, Current, ""},
		{"a later namesake", edit(wired, "add", worker+"/env/-", ownFile), Partial, "our SSL_CERT_FILE"},
		{"an earlier namesake", edit(wired, "add", worker+"/env/0", ownFile), Current, ""},
		{"a file over the bundle", mounting(worker, "/etc/ssl/certs/ca-certificates.crt"), Partial, "wiring's way"},
		{"a volume is replaced", edit(wired, "replace", "/spec/volumes/1", `{"name": "nvcf-trust-merged-certs", "configMap": {}}`), Partial, "volume"},
		{"a volume is moved to disk", edit(wired, "replace", "/spec/volumes/1/emptyDir", `{}`), Current, ""},
		{"the installer writes elsewhere", edit(wired, "add", installer+"/args/-", `"--output-dir=/tmp"`), Partial, "other arguments"},
		{"the installer has lost a mount", removed(wired, installer+"/volumeMounts/1"), Partial, "mount at /merged-certs"},
		{"the installer's input is hidden", mounting(installer, "/nvcf/trust/nvcf-ca-bundle.pem"), Partial, "mount at /nvcf/trust"},
		{"the installer comes from a mirror", edit(wired, "add", installer+"/image", `"mirror.example/ours"`), Current, ""},
		{"a file of its own", wiredWith(cfg, `"env": [`+ownFile+`]`), Partial, "common clients"},
		{"other clients were not asked for", wiredWith(inject.Config{Bundle: ca}, `"env": [`+ownFile+`]`), Current, ""},
	})
}

func TestAContainersOwnVariable(t *testing.T) {
	const literal = `"env": [{"name": "SSL_CERT_FILE", "value": "/own"}]`
	const computed = `"env": [{"name": "SSL_CERT_FILE", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]`
	ca := bundleOf("Corp")
	cfg, declining := inject.Config{Bundle: ca, Inline: true}, inject.Config{Bundle: ca, Inline: true, WithoutEnv: []string{"SSL_CERT_FILE"}}

	runPodCases(t, ca, []podCase{
		{"its step has found the CAs there", withReceipt(wiredWith(cfg, literal), ca), Current, ""},
		{"its step has not", withStepsReceipt(wiredWith(cfg, literal), ca, `"gaveWay":["SSL_CERT_FILE"]}`), Partial, "lack the CAs"},
		{"no step has looked yet", deploymentOf(wiredWith(cfg, literal)), Unknown, "its own SSL_CERT_FILE"},
		{"its step cannot see it", withReceipt(wiredWith(cfg, computed), ca), Partial, "cannot follow"},
		{"it is kept on purpose", withReceipt(wiredWith(declining, computed), ca), Current, ""},
	})
}

func TestGapsInTheAdditiveWiring(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true, Additive: true}
	wired := withStepsReceipt(wiredPod(cfg), ca, `"stores":[]}`)
	mounting := func(path string) string {
		return edit(wired, "add", worker+"/volumeMounts/-", `{"name": "own", "mountPath": "`+path+`"}`)
	}
	cfg.ImageVolume = true
	fromImage := withStepsReceipt(wiredPod(cfg), ca, `"stores":[]}`)

	runPodCases(t, ca, []podCase{
		{"nothing is changed", wired, Current, ""},
		{"the container has another image", edit(wired, "add", worker+"/image", `"new"`), Partial, "another image"},
		{"a variable is gone", removed(wired, worker+"/env/0"), Partial, "our SSL_CERT_FILE"},
		{"a slot is gone", removed(wired, worker+"/volumeMounts/1"), Partial, "mount at /etc/trustbundle/.0"},
		{"a mount has come over the bundle", mounting("/etc/ssl/certs/ca-certificates.crt"), Partial, "over the system's bundle"},
		{"a mount has come over a JDK's store", mounting("/opt/jdk/lib/security"), Partial, "may hide a store"},
		{"a mount has come over our own bundle", mounting("/etc/trustbundle/ca-certificates.crt"), Partial, "wiring's way"},
		{"the copier has lost its pin", withoutPin(wired), Partial, "other arguments"},
		{"the copier runs too late", patched(wired, `{"op": "move", "from": "`+step+`", "path": "`+installer+`"}`), Partial, "runs after"},
		{"the step is gone", removed(wired, step), Partial, "is missing"},
		{"the container has gained a volume", mounting("/data"), Current, ""},
		{
			"the image volume comes from a mirror",
			edit(fromImage, "replace", "/spec/volumes/0/image/reference", `"mirror.example/ours"`),
			Current,
			"",
		},
		{"a copy has no record", removed(wired, "/metadata/annotations"), Unknown, "no record of its wiring"},
	})
}

func TestGapsInAPodThatNVCFsAgentWired(t *testing.T) {
	ca := bundleOf("Corp")
	wired := removed(wiredPod(inject.Config{Bundle: ca}), "/metadata/annotations")

	runPodCases(t, ca, []podCase{
		{"nothing is changed", wired, Current, ""},
		{"the store is gone", removed(wired, "/spec/volumes/1"), Partial, "is missing"},
		{"the worker's mount is gone", removed(wired, worker+"/volumeMounts"), Partial, "no container has"},
	})
}

func TestAPodThatCannotBeJudged(t *testing.T) {
	runPodCases(t, bundleOf("Corp"), []podCase{
		{
			"a record of a later release",
			merge(plainPod, `{"metadata": {"annotations": {"trustbundle.github.io/wiring": "{\"version\": \"v99\"}"}}}`),
			Unknown, "newer version",
		},
		{"a field of the wrong type", merge(plainPod, `{"spec": {"volumes": 1}}`), Unknown, "not a valid Pod"},
	})
}

// withoutPin takes the flag for the pin out of the installer's arguments.
func withoutPin(pod string) string {
	before, rest, _ := strings.Cut(pod, `,"--expected-fingerprint","`)
	_, after, _ := strings.Cut(rest, `"`)
	return before + after
}

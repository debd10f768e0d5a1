package audit

import (
	"strconv"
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
	pod := merge(plainPod, `{"spec": {"containers": [{"name": "llm-worker", `+fields+`}]}}`)
	return string(must(injectorFor(cfg).Apply([]byte(pod))))
}

func removed(object, path string) string { return edit(object, "remove", path, "null") }

func TestGapsInTheReplacingWiring(t *testing.T) {
	const ownFile = `{"name": "SSL_CERT_FILE", "value": "/own"}`
	const ownDir = `{"name": "SSL_CERT_DIR", "value": "/own"}`
	const ownStargate = `{"name": "STARGATE_TLS_CERT_PATH", "value": "/own"}`
	const ownStore = `"volumeMounts": [{"name": "own", "mountPath": "/etc/ssl/certs"}]`
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true}
	wired := wiredPod(cfg)
	mounting := func(container, path string) string {
		return edit(wired, "add", container+"/volumeMounts/-", `{"name": "own", "mountPath": "`+path+`"}`)
	}
	withInit := merge(plainPod, `{"spec": {"initContainers": [{"name": "migrate"}]}}`)
	withInit = string(must(injectorFor(cfg).Apply([]byte(withInit))))
	reordered := patched(withInit, `{"op": "move", "from": "/spec/initContainers/1", "path": "/spec/initContainers/0"}`)

	nextPin := strconv.Quote(bundleOf("Next").Fingerprint().String())

	onlyNVCF := inject.Config{Bundle: ca, Inline: true, Admission: true}
	declining := inject.Config{Bundle: ca, Inline: true, WithoutEnv: []string{"STARGATE_TLS_CERT_PATH"}}

	runPodCases(t, ca, []podCase{
		{"nothing is changed", wired, Current, ""},
		{"a mount is gone", removed(wired, worker+"/volumeMounts/1"), Partial, "mount at /etc/ssl/certs"},
		{"a later namesake", edit(wired, "add", worker+"/env/-", ownFile), Partial, "our SSL_CERT_FILE"},
		{"an earlier namesake", edit(wired, "add", worker+"/env/0", ownFile), Current, ""},
		{"a file over the bundle", mounting(worker, "/etc/trustbundle/ca-certificates.crt"), Partial, "over our files"},
		{
			"a volume is replaced",
			edit(wired, "replace", "/spec/volumes/1", `{"name": "nvcf-trust-merged-certs", "configMap": {}}`),
			Partial,
			"volume",
		},
		{"a volume is moved to disk", edit(wired, "replace", "/spec/volumes/1/emptyDir", `{}`), Current, ""},

		{
			"the installer writes elsewhere",
			edit(wired, "add", installer+"/args/-", `"--output-dir=/tmp"`),
			Partial,
			"other arguments",
		},
		{"the installer has lost its pin", withoutPin(wired), Partial, "other arguments"},
		{"the installer has lost a mount", removed(wired, installer+"/volumeMounts/1"), Partial, "mount at /merged-certs"},
		{
			"the installer's input is hidden",
			mounting(installer, "/nvcf/trust/nvcf-ca-bundle.pem"),
			Partial,
			"mount at /nvcf/trust",
		},
		{
			"the installer takes the next pin too",
			edit(edit(wired, "add", installer+"/args/-", `"--expected-fingerprint"`), "add", installer+"/args/-", nextPin),
			Unknown, "nothing shows what it took",
		},
		{"the installer comes from a mirror", edit(wired, "add", installer+"/image", `"mirror.example/ours"`), Current, ""},
		{"the installer runs too late", reordered, Partial, "runs after a container that needs it"},

		{"a file of its own", wiredWith(cfg, `"env": [`+ownFile+`]`), Current, ""},
		{"a directory of its own", wiredWith(cfg, `"env": [`+ownDir+`]`), Current, ""},
		{"a system store of its own", wiredWith(cfg, ownStore), Partial, "common clients"},
		{"a file and a directory of its own", wiredWith(cfg, `"env": [`+ownFile+","+ownDir+`]`), Partial, "common clients"},
		{"NVCF's variable is its own, among many", wiredWith(cfg, `"env": [`+ownStargate+`]`), Current, ""},
		{
			"NVCF's variable is its own, and the only one",
			wiredWith(onlyNVCF, `"env": [`+ownStargate+`]`),
			Partial,
			"STARGATE_TLS_CERT_PATH of its own",
		},
		{"NVCF's variable is declined", wiredWith(declining, `"env": [`+ownStargate+`]`), Current, ""},
		{"other clients were not asked for", wiredWith(onlyNVCF, `"env": [`+ownFile+","+ownDir+`]`), Current, ""},
	})
}

func TestGapsInTheAdditiveWiring(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true, Additive: true}
	wired := withStepsReceipt(wiredPod(cfg), ca, `"stores":[]}`)
	cfg.ImageVolume = true
	fromImage := withStepsReceipt(wiredPod(cfg), ca, `"stores":[]}`)

	runPodCases(t, ca, []podCase{
		{"nothing is changed", wired, Current, ""},
		{"the container has another image", edit(wired, "add", worker+"/image", `"new"`), Partial, "another image"},
		{"a variable is gone", removed(wired, worker+"/env/1"), Partial, "our SSL_CERT_FILE"},
		{"the step is gone", removed(wired, step), Partial, "is missing"},
		{
			"the container has gained a volume",
			edit(wired, "add", worker+"/volumeMounts/-", `{"name": "data", "mountPath": "/data"}`),
			Current, "",
		},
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

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

// standInKubectl answers from the files in the directory "cluster", and notes each call in
// "calls". For a resource or for "create" or "logs" it runs NAME.sh, or prints NAME.json or an
// empty list. It fails if there is a file NAME.forbidden.
const standInKubectl = `echo "$@" >>cluster/calls
for word; do
	case $word in
	-* | get) ;;
	*) name=${word%%\?*}; name=${name##*/}; break ;;
	esac
done
if [ -e "cluster/$name.forbidden" ]; then
	echo "Error from server (Forbidden): $name is forbidden" >&2
	exit 1
elif [ -e "cluster/$name.sh" ]; then
	. "./cluster/$name.sh"
elif [ -e "cluster/$name.json" ]; then
	cat "cluster/$name.json"
else
	echo '{"kind": "List", "items": []}'
fi`

// twoPages has a Pod on each page. Its token has expired when it is first used.
const twoPages = `case $* in
*continue=next*) [ -e expired ] || { touch expired; echo "Error from server (Expired): too old" >&2; exit 1; }; next= ;;
*) next=next ;;
esac
echo '{"kind": "PodList", "metadata": {"continue": "'$next'"}, "items": ['; cat cluster/pod; echo ']}'`

// emptySecondPage has its one Pod on the third page.
const emptySecondPage = `case $* in
*continue=third*) echo '{"kind": "PodList", "metadata": {}, "items": ['; cat cluster/pod; echo ']}' ;;
*continue=second*) echo '{"kind": "PodList", "metadata": {"continue": "third"}, "items": []}' ;;
*) echo '{"kind": "PodList", "metadata": {"continue": "second"}, "items": null}' ;;
esac`

const refusesPods = `echo 'Error from server (Forbidden): pods is forbidden: User "u" cannot create resource "pods"' >&2; exit 1`

const ourWebhook = `{"kind": "MutatingWebhookConfiguration", "metadata": {"name": "ours"},
	"webhooks": [{"namespaceSelector": {"matchLabels": {"trustbundle.github.io/inject": "enabled"}}}]}`

const optedIn = `{"kind": "Namespace", "metadata": {"name": "team", "labels": {"trustbundle.github.io/inject": "enabled"}}}`

const runningPod = `{"kind": "Pod", "metadata": {"name": "web-1-a", "namespace": "team", "uid": "1", "labels": {"pod-template-hash": "1"},
	"ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": true}]},
	"spec": {"containers": [{"name": "app", "image": "app:1"}]}, "status": {"phase": "Running"}}`

func TestTheAuditOfACluster(t *testing.T) {
	ca, other := testca.Root("Corp").PEM(), testca.Root("Other").PEM()
	setUp := newShell(t)
	setUp.Write("ca.pem", ca)
	setUp.Write("other.pem", other)
	wire := func(flags string) string {
		return setUp.Inject(runningPod, strings.Fields("--json --image=installer:4 "+flags)...)
	}
	receipt := func(ca string) string { return fmt.Sprintf(`{"verdict":"complete","trustFingerprint":%q}`, pinOf(ca)) }
	started := func(pod, ca string) string {
		status := fmt.Sprintf(`"initContainerStatuses":[{"name":"nvcf-trust-for-app","state":{"terminated":{"message":%q}}}],`, receipt(ca))
		return strings.Replace(pod, `"status":{`, `"status":{`+status, 1)
	}
	asDryRun := strings.NewReplacer("web-1-a", "trustctl-dry-run-0").Replace
	inline, stale := started(wire("--ca=ca.pem"), ca), started(wire("--ca=other.pem"), other)
	configMap, viaConfigMap, _ := strings.Cut(started(wire("--ca=ca.pem --configmap-name=nvcf-transport-trust-bundle"), ca), "\n")
	otherConfigMap, _, _ := strings.Cut(wire("--ca=other.pem --configmap-name=nvcf-transport-trust-bundle"), "\n")
	_, watching, _ := strings.Cut(wire("--ca=ca.pem --watch"), "\n")
	report := receipt(ca) + "\n"
	withDryRun := func(file, content string) map[string]string {
		return map[string]string{"pods.json": inline, "namespaces.json": optedIn, "mutatingwebhookconfigurations.json": ourWebhook, file: content}
	}

	tests := []struct {
		name       string
		cluster    map[string]string
		flags      string
		wantCode   int
		wantOutput []string
		wantCalls  []string
	}{
		{
			name:       "all is current",
			cluster:    map[string]string{"pods.json": inline},
			wantOutput: []string{"Deployment/web", "1 workload: 1 current"},
			wantCalls:  []string{"/api/v1/pods?limit=500", "/apis/apps/v1/deployments?"},
		},
		{
			name:       "a Pod trusts other CAs",
			cluster:    map[string]string{"pods.json": stale},
			flags:      "--context=prod",
			wantCode:   1,
			wantOutput: []string{"1 stale", "kubectl rollout restart deployment/web -n team --context=prod"},
			wantCalls:  []string{"--context=prod get"},
		},
		{
			name:       "a Pod has no wiring",
			cluster:    map[string]string{"pods.json": runningPod},
			flags:      "--namespace=team --selector=pod-template-hash=1",
			wantCode:   1,
			wantOutput: []string{"1 unwired"},
			wantCalls:  []string{"/namespaces/team/pods?", "namespaces -- team"},
		},
		{
			name:       "the ConfigMap is in place",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.json": configMap},
			wantOutput: []string{"1 current"},
			wantCalls:  []string{"configmaps?fieldSelector=metadata.name%3Dnvcf-transport-trust-bundle"},
		},
		{
			name:       "the ConfigMap is gone",
			cluster:    map[string]string{"pods.json": viaConfigMap},
			wantCode:   1,
			wantOutput: []string{"1 stranded", "is gone"},
		},
		{
			name:       "the ConfigMap was rewritten",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.json": otherConfigMap},
			wantCode:   1,
			wantOutput: []string{"1 stranded", "no longer matches the pin"},
		},
		{
			name:       "ConfigMaps are hidden",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.forbidden": ""},
			wantCode:   1,
			wantOutput: []string{"nothing is proved", "grant the rights to list configmaps"},
		},
		{
			name:       "they may be, and are not taken for gone",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.forbidden": ""},
			flags:      "--allow-unseen",
			wantOutput: []string{"1 current; not seen: configmaps\n"},
		},
		{name: "nothing", wantCode: 1, wantOutput: []string{"0 workloads: nothing was found", "nothing is proved"}},
		{
			name:       "an empty page, with more after it",
			cluster:    map[string]string{"pods.sh": emptySecondPage, "pod": stale},
			wantCode:   1,
			wantOutput: []string{"1 stale"},
		},
		{
			name:       "a namespace that does not exist",
			cluster:    map[string]string{"namespaces.sh": `echo 'Error from server (NotFound): not found' >&2; exit 1`},
			flags:      "--namespace=teem",
			wantCode:   1,
			wantOutput: []string{`there is no namespace "teem"`},
		},
		{
			name:       "a list that expires between its pages",
			cluster:    map[string]string{"pods.sh": twoPages, "pod": inline},
			flags:      "--json",
			wantOutput: []string{`"pods":2,`},
		},
		{
			name:       "a kubectl that hangs",
			cluster:    map[string]string{"pods.sh": "sleep 20"},
			flags:      "--wait=200ms",
			wantCode:   1,
			wantOutput: []string{"did not finish within --wait 200ms"},
		},
		{name: "a dry run is wired", cluster: withDryRun("create.json", asDryRun(inline)), wantCalls: []string{"create --dry-run=server"}},
		{name: "a dry run is not wired", cluster: withDryRun("create.sh", "cat"), wantCode: 1, wantOutput: []string{"Namespace/team", "will not be wired"}},
		{name: "a dry run gets other CAs", cluster: withDryRun("create.json", asDryRun(stale)), wantCode: 1, wantOutput: []string{"1 stale, 1 current"}},
		{name: "a dry run is refused", cluster: withDryRun("create.forbidden", ""), wantCode: 1, wantOutput: []string{"it would be refused"}},
		{name: "a dry run is not allowed", cluster: withDryRun("create.sh", refusesPods), wantCode: 1, wantOutput: []string{"create pods there"}},
		{name: "metrics need no dry run", cluster: withDryRun("create.sh", refusesPods), flags: "--prometheus", wantOutput: []string{`{state="current"} 1`}},
		{
			name:       "a sidecar has reported",
			cluster:    map[string]string{"pods.json": watching, "configmaps.json": configMap, "logs.json": report},
			wantOutput: []string{"1 current"},
			wantCalls:  []string{"--container=nvcf-trust-for-app pod/web-1-a"},
		},
		{
			name: "a sidecar refuses an update",
			cluster: map[string]string{
				"pods.json":       watching,
				"configmaps.json": configMap,
				"logs.json":       report + `{"error": "damaged"}`,
			},
			wantCode:   1,
			wantOutput: []string{"1 failing", "refusing an update: damaged"},
		},
		{
			name:       "a sidecar's log is hidden",
			cluster:    map[string]string{"pods.json": watching, "configmaps.json": configMap, "logs.forbidden": ""},
			wantCode:   1,
			wantOutput: []string{"1 unknown", "not seen: the logs of sidecars"},
		},
		{
			name:       "Pods are hidden",
			cluster:    map[string]string{"pods.forbidden": ""},
			wantCode:   1,
			wantOutput: []string{"cannot list Pods", "Forbidden"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sh := newShell(t)
			sh.Write("ca.pem", ca)
			sh.Script("bin/kubectl", standInKubectl)
			sh.Write("cluster/calls", "")
			for name, content := range test.cluster {
				sh.Write("cluster/"+name, content)
			}
			sh = sh.With("PATH=" + sh.Path("bin") + string(os.PathListSeparator) + os.Getenv("PATH"))

			result := sh.Try(strings.Fields("trustctl audit --ca=ca.pem " + test.flags)...)
			if result.Code != test.wantCode {
				t.Errorf("exit %d, want %d", result.Code, test.wantCode)
			}
			sh.Contains(result.Stdout+result.Stderr, test.wantOutput...)
			calls := sh.Read("cluster/calls")
			sh.Contains(calls, test.wantCalls...)
			if strings.Contains(calls, "secret") {
				t.Errorf("the audit asked for a Secret:\n%s", calls)
			}
		})
	}
}

func TestTheAuditSaysThatKubectlIsMissing(t *testing.T) {
	newShell(t).With("PATH=/nowhere").Fails("kubectl is not on PATH", "trustctl", "audit")
}

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
)

// standInKubectl answers from the files in the directory "cluster". It prints
// KIND.json for "get KIND", or an empty list, and "logs" for any log. It fails if
// there is a file KIND.forbidden, and notes each call in "calls".
const standInKubectl = `echo "$@" >>cluster/calls
for word; do
	case $word in
	-* | get) ;;
	*) kind=${word%%.*}; break ;;
	esac
done
if [ -e "cluster/$kind.forbidden" ]; then
	echo "Error from server (Forbidden): $kind is forbidden" >&2
	exit 1
elif [ "$kind" = logs ]; then
	cat cluster/logs
elif [ -e "cluster/$kind.json" ]; then
	cat "cluster/$kind.json"
else
	echo '{"kind": "List", "items": []}'
fi`

const runningPod = `{"kind": "Pod", "metadata": {"name": "web-1-a", "namespace": "team", "uid": "1", "labels": {"pod-template-hash": "1"},
	"ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": true}]},
	"spec": {"containers": [{"name": "app", "image": "app:1"}]}, "status": {"phase": "Running"}}`

func TestTheAuditOfACluster(t *testing.T) {
	ca, other := testca.Root("Corp").PEM(), testca.Root("Other").PEM()
	setUp := newShell(t)
	setUp.Write("ca.pem", ca)
	setUp.Write("other.pem", other)
	wire := func(flags string) string {
		return setUp.Inject(runningPod, strings.Fields("--json --all-containers --image=installer:2 "+flags)...)
	}
	inline := wire("--ca=ca.pem --inline")
	configMap, viaConfigMap, _ := strings.Cut(wire("--ca=ca.pem"), "\n")
	otherConfigMap, _, _ := strings.Cut(wire("--ca=other.pem"), "\n")
	_, watching, _ := strings.Cut(wire("--ca=ca.pem --watch"), "\n")
	report := fmt.Sprintf("{\"trustFingerprint\": %q}\n", pinOf(ca))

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
			wantCalls:  []string{"pods --all-namespaces", "deployments.apps --all-namespaces"},
		},
		{
			name:       "a Pod trusts other CAs",
			cluster:    map[string]string{"pods.json": wire("--ca=other.pem --inline")},
			flags:      "--context=prod",
			wantCode:   1,
			wantOutput: []string{"1 stale", "kubectl rollout restart deployment/web -n team --context=prod"},
			wantCalls:  []string{"--context=prod get"},
		},
		{
			name:       "a Pod has no wiring",
			cluster:    map[string]string{"pods.json": runningPod},
			flags:      "--namespace=team --selector=app=web",
			wantCode:   1,
			wantOutput: []string{"1 unwired"},
			wantCalls:  []string{"pods --namespace=team --selector=app=web", "namespaces -- team"},
		},
		{
			name:       "the ConfigMap is in place",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.json": configMap},
			wantOutput: []string{"1 current"},
			wantCalls:  []string{"configmaps --field-selector=metadata.name=nvcf-transport-trust-bundle"},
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
			name:       "ConfigMaps are hidden, and so not taken for gone",
			cluster:    map[string]string{"pods.json": viaConfigMap, "configmaps.forbidden": ""},
			wantOutput: []string{"1 current", "not seen: configmaps: Error from server (Forbidden)"},
		},
		{
			name:       "a sidecar has reported",
			cluster:    map[string]string{"pods.json": watching, "configmaps.json": configMap, "logs": report},
			wantOutput: []string{"1 current"},
			wantCalls:  []string{"--container=" + installer + " pod/web-1-a"},
		},
		{
			name:       "a sidecar refuses an update",
			cluster:    map[string]string{"pods.json": watching, "configmaps.json": configMap, "logs": report + `{"error": "damaged"}`},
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

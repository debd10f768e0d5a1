package oci_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/test/testca"
)

func TestParseCall(t *testing.T) {
	tests := map[string]struct {
		args string
		want oci.Call
	}{
		"containerd's shim": {
			"--root /run/runc --log /b/log.json --log-format json --systemd-cgroup create --bundle /b --pid-file /b/pid --console-socket /s id",
			oci.Call{Command: oci.Create, ID: "id", StateDir: "/run/runc", Bundle: "/b", Detaches: true},
		},
		"BuildKit":                          {"--log /l --log-format json run --bundle /b --keep id", oci.Call{Command: oci.Run, ID: "id", Bundle: "/b"}},
		"crun's own global flag":            {"--cgroup-manager cgroupfs run -b /b -d id", oci.Call{Command: oci.Run, ID: "id", Bundle: "/b", Detaches: true}},
		"values after an equals sign":       {"--root=/r run -bundle=/b --detach=false id", oci.Call{Command: oci.Run, ID: "id", StateDir: "/r", Bundle: "/b"}},
		"a flag after the ID":               {"run id --bundle /b", oci.Call{Command: oci.Run, ID: "id", Bundle: "/b"}},
		"a value that looks like a command": {"--root create --rootless true state id", oci.Call{Command: "state", ID: "id", StateDir: "create", Bundle: "."}},
		"a restore":                         {"restore --image-path /i --detach id", oci.Call{Command: oci.Restore, ID: "id", Bundle: ".", Detaches: true}},
		"an exec":                           {"exec --process /p --pid-file /f id", oci.Call{Command: oci.Exec, ID: "id", Bundle: ".", ProcessFile: "/p"}},
		"an exec with a command":            {"exec -e A=B id ps -p 1 --help", oci.Call{Command: oci.Exec, ID: "id", Bundle: "."}},
		"a forced delete":                   {"delete -f id", oci.Call{Command: oci.Delete, ID: "id", Bundle: "."}},
		"a request for help":                {"create --help id", oci.Call{}},
		"a request for the version":         {"--version", oci.Call{Bundle: "."}},
		"a flag whose value is missing":     {"--root", oci.Call{Bundle: "."}},
	}
	for name, test := range tests {
		if diff := cmp.Diff(test.want, oci.ParseCall(strings.Fields(test.args))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnEditKeepsWhatItDoesNotKnow(t *testing.T) {
	dir := t.TempDir()
	file := testca.WriteFile(t, dir, "config.json", `{"future":{"large":18446744073709551615},"root":{"path":"rootfs"},
		"linux":{"uidMappings":[{"containerID":1,"hostID":5},{"containerID":0,"hostID":9}]},
		"mounts":[{"destination":"/a","future":1}],"process":{"env":["A=1"],"future":[1.0]}}`)
	spec, err := oci.ReadSpec(dir)
	if err != nil || spec.RootPath() != dir+"/rootfs" || spec.Linux.UIDMappings.OfRoot() != 9 || spec.Linux.GIDMappings.OfRoot() != 0 {
		t.Fatalf("the spec is %+v, with the error %v", spec, err)
	}
	if err := spec.Rewrite(spec.Process.Env.With("B", "2"), []oci.Mount{{Destination: "/b", Type: "bind", Source: "/s", Options: []string{"ro"}}}); err != nil {
		t.Fatal(err)
	}
	const want = `{"future":{"large":18446744073709551615},` +
		`"linux":{"uidMappings":[{"containerID":1,"hostID":5},{"containerID":0,"hostID":9}]},` +
		`"mounts":[{"destination":"/a","future":1},{"destination":"/b","type":"bind","source":"/s","options":["ro"]}],` +
		`"process":{"env":["A=1","B=2"],"future":[1.0]},"root":{"path":"rootfs"}}`
	if diff := cmp.Diff(want, testca.ReadFile(t, file)); diff != "" {
		t.Errorf("the spec (-want +got):\n%s", diff)
	}
	if names, _ := os.ReadDir(dir); len(names) != 1 {
		t.Errorf("the bundle has %v", names)
	}
}

func TestAnExecGetsVariables(t *testing.T) {
	file := testca.WriteFile(t, t.TempDir(), "process", `{"args":["sh"],"future":true}`)
	if err := oci.EditProcess(file, func(e clientenv.Environ) clientenv.Environ { return e.With("A", "1") }); err != nil {
		t.Fatal(err)
	}
	if got := testca.ReadFile(t, file); got != `{"args":["sh"],"env":["A=1"],"future":true}` {
		t.Errorf("the process is %s", got)
	}
}

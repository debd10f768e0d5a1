package inject_test

// These tests wire a Pod, edit it as a user or another plugin would, and plan again.

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/trustbundle/inject"
)

// The fates of an edit.
const stays, isUndone = inject.StateCurrent, inject.StateOutdated

// with returns a Pod that has a value, which is YAML, at a path.
func with(pod []byte, path, value string) []byte {
	return patched(pod, fmt.Sprintf(`{"op": "add", "path": %q, "value": %s}`, path, fromYAML(value)))
}

func without(pod []byte, path string) []byte {
	return patched(pod, fmt.Sprintf(`{"op": "remove", "path": %q}`, path))
}

func stored(pod []byte) []byte { return with(pod, "/metadata/uid", "stored") }

func TestEditsOfTheInstaller(t *testing.T) {
	const installer = "/spec/initContainers/0"
	const token = `{name: t, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}`
	wired := must(wire(everyContainer(), podWith("", "")))
	given := func(path, value string) []byte { return with(wired, installer+path, value) }
	tokenFrom := func(volume string) []byte { return with(given("/volumeMounts/-", token), "/spec/volumes/-", volume) }
	sized := must(wire(everyContainer(), with(podWith("", ""), "/spec/initContainers/0/resources", "{requests: {cpu: 1}, limits: {cpu: 2}}")))
	altered := codes{"installer-altered"}

	tests := []planCase{
		{name: "by AlwaysPullImages", pod: given("/imagePullPolicy", "Always"), wantState: stays},
		{name: "the API server's default pull policy", pod: given("/imagePullPolicy", "IfNotPresent"), wantState: stays},
		{name: "another pull policy", pod: given("/imagePullPolicy", "Never"), wantState: isUndone},
		{name: "a variable that it does not read", pod: given("/env/-", "{name: A, value: b}"), wantState: stays},
		{name: "variables from a Secret", pod: given("/envFrom", "[{secretRef: {name: s}}]"), wantState: stays},
		{name: "another argument", pod: given("/args/-", "--trust-bundle=/more"), wantState: isUndone},

		{name: "by LimitRanger", pod: given("/resources", "{limits: {cpu: 1}}"), wantState: stays},
		{name: "a request in other units", pod: with(sized, installer+"/resources/requests/cpu", "0.9"), wantState: stays},
		{name: "another request", pod: with(sized, installer+"/resources/requests/cpu", "2"), wantState: isUndone},
		{name: "no limit", pod: without(sized, installer+"/resources/limits"), wantState: isUndone},
		{name: "a resize of a stored Pod", pod: stored(with(sized, installer+"/resources/requests/cpu", "2")), wantState: stays},

		{name: "by ServiceAccount", pod: given("/volumeMounts/-", token), wantState: stays},
		{name: "a projected token", pod: tokenFrom("{name: t, projected: {}}"), wantState: stays},
		{name: "a token in a Secret", pod: tokenFrom("{name: t, secret: {secretName: t}}"), wantState: stays},
		{
			name: "a host's files in a token's place", pod: tokenFrom("{name: t, hostPath: {}}"),
			wantState: isUndone, wantWarnings: altered,
		},
		{
			name: "a foreign mount", pod: given("/volumeMounts/-", "{name: v, mountPath: /etc}"),
			wantState: isUndone, wantWarnings: altered,
		},
		{
			name: "a device", pod: given("/volumeDevices", "[{name: v, devicePath: /dev/x}]"),
			wantState: isUndone, wantWarnings: altered,
		},

		{name: "privileges", pod: given("/securityContext/privileged", "true"), wantState: isUndone, wantWarnings: altered},
		{name: "root's UID", pod: given("/securityContext/runAsUser", "0"), wantState: isUndone, wantWarnings: altered},
		{name: "another UID in a stored Pod", pod: stored(given("/securityContext/runAsUser", "7")), wantState: isUndone},
		{
			name:         "no security context",
			pod:          without(wired, installer+"/securityContext"),
			wantState:    isUndone,
			wantWarnings: altered,
		},
		{
			name: "a capability", pod: given("/securityContext/capabilities/add", "[SYS_ADMIN]"),
			wantState: isUndone, wantWarnings: altered,
		},
	}
	for _, test := range tests {
		test.cfg, test.wantServed = everyContainer(), everyone()
		t.Run(test.name, test.run)
	}
}

func TestAUIDThatWasLeftToThePlatform(t *testing.T) {
	const uid = "/spec/initContainers/0/securityContext/runAsUser"
	noUID := func(c *inject.Config) { c.RunAsUser = inject.NoUID }
	inManifest, inAdmission := everyContainer(noUID), everyContainer(noUID, admission)
	wired, admitted := must(wire(inManifest, podWith("", ""))), must(wire(inAdmission, podWith("", "")))

	tests := []planCase{
		{name: "OpenShift chooses one in admission", cfg: inAdmission, pod: with(admitted, uid, "1000650000"), wantState: stays},
		{
			name:      "OpenShift has chosen one for a stored Pod",
			cfg:       inManifest,
			pod:       stored(with(wired, uid, "7")),
			wantState: stays,
		},
		{name: "a manifest names one", cfg: inManifest, pod: with(wired, uid, "7"), wantState: isUndone},
		{
			name: "root's is put there", cfg: inAdmission, pod: with(admitted, uid, "0"),
			wantState: isUndone, wantWarnings: codes{"installer-altered"},
		},
	}
	for _, test := range tests {
		test.wantServed = everyone()
		t.Run(test.name, test.run)
	}
}

func TestEditsOfAnAdditivePod(t *testing.T) {
	const step, worker = "/spec/initContainers/4", "/spec/containers/1"
	cfg := everyContainer(admission)
	wired := must(wire(cfg, podWith("imagePullPolicy: IfNotPresent,", "")))

	tests := []planCase{
		{name: "a step alone is made to pull", pod: with(wired, step+"/imagePullPolicy", "Always"), wantState: isUndone},
		{name: "a step gets a PATH", pod: with(wired, step+"/env/-", "{name: PATH, value: /x}"), wantState: isUndone},
		{name: "a step gets a variable that it does not read", pod: with(wired, step+"/env/-", "{name: A}"), wantState: stays},
		{name: "a step alone gets envFrom", pod: with(wired, step+"/envFrom", "[{secretRef: {name: s}}]"), wantState: isUndone},
		{name: "a step alone gets a UID", pod: with(wired, step+"/securityContext/runAsUser", "7"), wantState: isUndone},
		{name: "a step is gone", pod: without(wired, step), wantState: isUndone},
		{
			name: "a step gets privileges", pod: with(wired, step+"/securityContext/privileged", "true"),
			wantState: isUndone, wantWarnings: codes{"installer-altered"},
		},
		{name: "a container gets a UID", pod: with(wired, worker+"/securityContext", "{runAsUser: 7}"), wantState: isUndone},
		{name: "a container loses its variables", pod: without(wired, worker+"/env"), wantState: isUndone},
		{
			name:      "a container's variables are reordered",
			pod:       patched(wired, `{"op": "move", "from": "`+worker+`/env/0", "path": "`+worker+`/env/-"}`),
			wantState: stays,
		},
	}
	for _, test := range tests {
		test.cfg, test.wantServed = cfg, everyone()
		t.Run(test.name, test.run)
	}
}

func TestAnImageVolumeThatARegistryMirrorRewrote(t *testing.T) {
	const rewritten = "mirror.example/ours:2"
	upgraded := func(c *inject.Config) { c.Image = "ours:3" }
	inManifest, inAdmission := everyContainer(imageVolume), everyContainer(imageVolume, admission)

	tests := []struct {
		name          string
		first, second inject.Config
		want          string
	}{
		{name: "a second admission keeps it", first: inAdmission, second: inAdmission, want: rewritten},
		{
			name:   "a new image replaces it",
			first:  inAdmission,
			second: everyContainer(imageVolume, admission, upgraded),
			want:   "ours:3",
		},
		{name: "in a manifest it is undone", first: inManifest, second: inManifest, want: "ours:2"},
		{name: "so it is in a manifest that admission wired", first: inAdmission, second: inManifest, want: "ours:2"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod := with(must(wire(test.first, podWith("", ""))), "/spec/volumes/0/image/reference", rewritten)
			if got := valueAt(must(wire(test.second, pod)), "spec volumes 0 image reference"); got != test.want {
				t.Errorf("the image is %s, want %s", got, test.want)
			}
		})
	}
}

func TestUnwiringAnAdditivePodLeavesLookalikes(t *testing.T) {
	plain := podWith(`
		env: [{name: SSL_CERT_FILE, value: /own/SSL_CERT_FILE}],
		volumeMounts: [{name: v, mountPath: /data, subPath: data}],`, "volumes: [{name: v}],")
	plain = annotated("ca", "the user's own", plain)

	unwired := must(wire(inject.Config{Mode: inject.ModeSystem}, must(wire(everyContainer(), plain))))
	if diff := cmp.Diff(valueAt(plain, ""), valueAt(unwired, "")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheInstallerStaysAheadOfWhatItServes(t *testing.T) {
	wired := must(wire(everyContainer(), podWith("", "")))
	reordered := patched(wired, `{"op": "move", "from": "/spec/initContainers/0", "path": "/spec/initContainers/1"}`)
	if first := valueAt(must(wire(everyContainer(), reordered)), "spec initContainers 0 name"); first != "nvcf-trust-bundle-install" {
		t.Errorf("the first init container is %s", first)
	}
}

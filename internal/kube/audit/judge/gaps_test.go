package judge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/wiring/pod"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestGapsInNVCFsWiring(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Store: true}
	wired, ownFile := wiredPod(cfg), pod.EnvVar{Name: "SSL_CERT_FILE", Value: "/own"}
	withInstaller := func(change func(*pod.Container)) testPod { return wired.withContainer(wiring.Installer, change) }
	withStoreVolume := func(v pod.Volume) testPod {
		v.Name = wiring.MergedVolume
		return wired.withSpec(func(spec *pod.Spec) { spec.Volumes[1] = v })
	}

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "nothing is changed", pod: wired, want: judge.Current},
		{name: "an earlier namesake", pod: wired.withWorker(func(c *pod.Container) { c.Env = slices.Insert(c.Env, 0, ownFile) }), want: judge.Current},
		{name: "a volume is moved to disk", pod: withStoreVolume(pod.Volume{EmptyDir: &pod.EmptyDir{}}), want: judge.Current},
		{name: "the installer comes from a mirror", pod: withInstaller(func(c *pod.Container) { c.Image = "mirror.example/ours" }), want: judge.Current},
		{name: "other clients were not asked for", pod: plainPod().setting(ownFile).wired(inject.Config{Bundle: ca}), want: judge.Current},

		{name: "a later namesake", pod: wired.setting(ownFile), want: judge.Partial, wantReason: "our SSL_CERT_FILE"},
		{name: "a file of its own", pod: plainPod().setting(ownFile).wired(cfg), want: judge.Partial, wantReason: "common clients"},
		{
			name: "a file over the bundle", pod: wired.mounting(wiring.Worker, "/etc/ssl/certs/ca-certificates.crt"),
			want: judge.Partial, wantReason: "wiring's way",
		},
		{name: "a volume is replaced", pod: withStoreVolume(pod.Volume{ConfigMap: &pod.Keys{}}), want: judge.Partial, wantReason: "volume"},
		{
			name: "the installer writes elsewhere", pod: withInstaller(func(c *pod.Container) { c.Args = append(c.Args, "--output-dir=/tmp") }),
			want: judge.Partial, wantReason: "other arguments",
		},
		{
			name: "the installer has lost a mount", pod: withInstaller(func(c *pod.Container) { c.VolumeMounts = c.VolumeMounts[:1] }),
			want: judge.Partial, wantReason: "mount at /merged-certs",
		},
		{
			name: "the installer's input is hidden", pod: wired.mounting(wiring.Installer, "/nvcf/trust/nvcf-ca-bundle.pem"),
			want: judge.Partial, wantReason: "mount at /nvcf/trust",
		},
	})
}

func TestGapsInAPodThatNVCFsAgentWired(t *testing.T) {
	ca := bundleOf("Corp")
	wired := wiredPod(inject.Config{Bundle: ca}).withoutRecord()
	withOneDash := wired.withContainer(wiring.Installer, func(c *pod.Container) {
		for i, arg := range c.Args {
			c.Args[i] = strings.Replace(arg, "--", "-", 1)
		}
	})

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "nothing is changed", pod: wired, want: judge.Current},
		{name: "its flags have one dash", pod: withOneDash, want: judge.Current},
		{
			name: "the store is gone", pod: wired.withSpec(func(spec *pod.Spec) { spec.Volumes = spec.Volumes[:1] }),
			want: judge.Partial, wantReason: "is missing",
		},
		{
			name: "the worker's mount is gone", pod: wired.withWorker(func(c *pod.Container) { c.VolumeMounts = nil }),
			want: judge.Partial, wantReason: "no container has",
		},
	})
}

func TestGapsInTheAdditiveWiring(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true}
	wired := wiredPod(cfg).installed(ca)
	mounting := func(path string) testPod { return wired.mounting(wiring.Worker, path) }
	cfg.ImageVolume = true
	fromMirror := wiredPod(cfg).installed(ca).withSpec(func(spec *pod.Spec) { spec.Volumes[0].Image.Reference = "mirror.example/ours" })
	withoutPin := wired.withContainer(wiring.Installer, func(c *pod.Container) {
		i := slices.Index(c.Args, wiring.PinFlag)
		c.Args = slices.Delete(c.Args, i, i+2)
	})

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "nothing is changed", pod: wired, want: judge.Current},
		{name: "the container has gained a volume", pod: mounting("/data"), want: judge.Current},
		{name: "the image volume comes from a mirror", pod: fromMirror, want: judge.Current},
		{name: "a copy has no record", pod: wired.withoutRecord(), want: judge.Unknown, wantReason: "no record of its wiring"},

		{
			name: "a container was added later",
			pod: wired.withSpec(func(spec *pod.Spec) {
				spec.Containers = append(spec.Containers, pod.Container{Name: "late", Image: "late:1"})
			}),
			want: judge.Partial, wantReason: `"late"`,
		},
		{name: "the image has changed", pod: wired.withWorker(func(c *pod.Container) { c.Image = "new" }), want: judge.Partial, wantReason: "another image"},
		{name: "a variable is gone", pod: wired.withWorker(func(c *pod.Container) { c.Env = c.Env[1:] }), want: judge.Partial, wantReason: "our SSL_CERT_FILE"},
		{
			name: "a slot is gone", pod: wired.withWorker(func(c *pod.Container) { c.VolumeMounts = slices.Delete(c.VolumeMounts, 1, 2) }),
			want: judge.Partial, wantReason: "mount at /etc/trustbundle/.0",
		},
		{name: "a mount over the bundle", pod: mounting("/etc/ssl/certs/ca-certificates.crt"), want: judge.Partial, wantReason: "over the system's bundle"},
		{name: "a mount over a JDK's store", pod: mounting("/opt/jdk/lib/security"), want: judge.Partial, wantReason: "may hide a store"},
		{name: "a mount over our own bundle", pod: mounting("/etc/trustbundle/ca-certificates.crt"), want: judge.Partial, wantReason: "wiring's way"},
		{name: "the copier has lost its pin", pod: withoutPin, want: judge.Partial, wantReason: "other arguments"},
		{
			name: "the copier runs too late", pod: wired.withSpec(func(spec *pod.Spec) { slices.Reverse(spec.InitContainers) }),
			want: judge.Partial, wantReason: "runs after",
		},
		{
			name: "the step is gone", pod: wired.withSpec(func(spec *pod.Spec) { spec.InitContainers = spec.InitContainers[:1] }),
			want: judge.Partial, wantReason: "is missing",
		},
	})
}

func TestAContainersOwnVariable(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true}
	declining := inject.Config{Bundle: ca, Inline: true, WithoutEnv: []string{"SSL_CERT_FILE"}}
	literal := plainPod().setting(pod.EnvVar{Name: "SSL_CERT_FILE", Value: "/own"}).wired(cfg)
	computed := plainPod().setting(pod.EnvVar{Name: "SSL_CERT_FILE", ValueFrom: map[string]json.RawMessage{"secretKeyRef": []byte("{}")}})

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "its step has found the CAs there", pod: literal.installed(ca), want: judge.Current},
		{name: "its step has not", pod: literal.installed(ca, keptFromCAs("SSL_CERT_FILE")), want: judge.Partial, wantReason: "lack the CAs"},
		{name: "no step has looked yet", others: entries{literal.asTemplate()}, want: judge.Unknown, wantReason: "its own SSL_CERT_FILE"},
		{name: "its step cannot see it", pod: computed.wired(cfg).installed(ca), want: judge.Partial, wantReason: "cannot follow"},
		{name: "it is kept on purpose", pod: computed.wired(declining).installed(ca), want: judge.Current},
	})
}

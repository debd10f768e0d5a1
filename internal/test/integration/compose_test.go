package integration

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testpods"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// forEachWiring runs a test with the policy and the injector of each way to bring the installer in.
func forEachWiring(t *testing.T, test func(t *testing.T, server apiServer, injector *inject.Injector)) {
	ca := testca.Root("Corp").PEM()
	for flags, cfg := range map[string]inject.Config{
		"--additive":     {},
		"--image-volume": {ImageVolume: true},
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.Write("ca.pem", ca)
			cfg.Bundle, cfg.Inline, cfg.AllContainers, cfg.Admission = bundleOf(ca), true, true, true
			cfg.Image, cfg.ImagePullSecrets = "installer:4", []string{"ours"}
			server := startAPIServer(t, printPolicy(sh, "--ca=ca.pem --image-pull-secret=ours "+flags))
			test(t, server, must(inject.New(cfg)))
		})
	}
}

const podToEdit = `{"metadata": {"name": "p"}, "spec": {
	"initContainers": [{"name": "setup", "image": "setup:1"}],
	"containers": [{"name": "web", "image": "web:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}, {"name": "logs", "image": "logs:1"}]}}`

func exclude(p *corev1.Pod, names string) { p.Annotations["trustbundle.github.io/exclude"] = names }

func TestThePolicyFollowsLaterEditsAsPlanDoes(t *testing.T) {
	tests := []struct {
		name string
		edit func(*corev1.Pod)
		// wantNoChange is whether the edited Pod is still right.
		wantNoChange bool
	}{
		{
			name: "reversed mounts, more of its own, and an exclusion",
			edit: func(p *corev1.Pod) {
				web := &p.Spec.Containers[0]
				slices.Reverse(web.VolumeMounts)
				slices.Reverse(web.Env)
				for _, dir := range []string{"/a", "/b", "/c"} {
					web.VolumeMounts = append(web.VolumeMounts, corev1.VolumeMount{Name: "v", MountPath: dir})
				}
				exclude(p, "web")
			},
		},
		{name: "every container excluded", edit: func(p *corev1.Pod) { exclude(p, "setup,web,logs") }},
		{
			name: "a variable left out",
			edit: func(p *corev1.Pod) { p.Annotations["trustbundle.github.io/without-env"] = "SSL_CERT_FILE" },
		},
		{
			name: "a container added",
			edit: func(p *corev1.Pod) {
				p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "istio-proxy", Image: "proxy:1"})
			},
		},
		{
			name: "an init container put first",
			edit: func(p *corev1.Pod) {
				p.Spec.InitContainers = slices.Insert(p.Spec.InitContainers, 0,
					corev1.Container{Name: "istio-init", Image: "proxy:1"})
			},
		},
		{
			name: "a mount over the system's store",
			edit: func(p *corev1.Pod) {
				web := &p.Spec.Containers[0]
				web.VolumeMounts = append(web.VolumeMounts, corev1.VolumeMount{Name: "v", MountPath: "/etc/ssl"})
			},
		},
		{
			name: "another image and user",
			edit: func(p *corev1.Pod) {
				p.Spec.Containers[0].Image = "web:2"
				p.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1337))}
			},
		},
		{
			name: "reversed init containers",
			edit: func(p *corev1.Pod) { slices.Reverse(p.Spec.InitContainers) },
		},
		{name: "reversed containers", edit: func(p *corev1.Pod) { slices.Reverse(p.Spec.Containers) }},
		{name: "an image that is a placeholder again", edit: func(p *corev1.Pod) { p.Spec.Containers[0].Image = "auto" }},
		{name: "fewer slots", edit: func(p *corev1.Pod) { p.Annotations["trustbundle.github.io/slots"] = "2" }},
		{
			name: "every image from a mirror", wantNoChange: true,
			edit: func(p *corev1.Pod) {
				editEach(p, func(c *corev1.Container) { c.Image = "mirror.example/" + c.Image })
				if image := p.Spec.Volumes[0].Image; image != nil {
					image.Reference = "mirror.example/" + image.Reference
				}
			},
		},
		{
			name: "every other list reversed", wantNoChange: true,
			edit: func(p *corev1.Pod) {
				slices.Reverse(p.Spec.Volumes)
				editEach(p, func(c *corev1.Container) {
					slices.Reverse(c.Env)
					slices.Reverse(c.VolumeMounts)
				})
			},
		},
		{
			name: "a token, a variable and a pull policy for every container", wantNoChange: true,
			edit: func(p *corev1.Pod) {
				editEach(p, func(c *corev1.Container) {
					c.VolumeMounts = append(c.VolumeMounts,
						corev1.VolumeMount{Name: "token", MountPath: "/var/run/secrets/token"})
					c.Env = append(c.Env, corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: "role"})
					c.ImagePullPolicy = corev1.PullAlways
				})
			},
		},
	}
	forEachWiring(t, func(t *testing.T, server apiServer, injector *inject.Injector) {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				edited := must(server.admit(t, "opted-in", decodePod(podToEdit)))
				test.edit(edited)
				got := must(server.admit(t, "opted-in", edited))
				if diff := podDiff(must(wirePod(injector, edited)), got); diff != "" {
					t.Errorf("(-Plan +policy):\n%s", diff)
				}
				if diff := podDiff(edited, got); test.wantNoChange && diff != "" {
					t.Errorf("the second call has changed it:\n%s", diff)
				}
			})
		}
	})
}

func editEach(p *corev1.Pod, edit func(*corev1.Container)) {
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			edit(&containers[i])
		}
	}
}

func TestThePolicyAdmitsExtremePodsAsPlanDoes(t *testing.T) {
	annotated := func(key, value string) *corev1.Pod {
		p := decodePod(podToEdit)
		p.Annotations = map[string]string{key: value}
		return p
	}
	longNames := decodePod(podToEdit)
	ends := strings.Repeat("e", 24)
	longNames.Spec.InitContainers[0].Name = ends + "-alone-" + ends + "2"
	longNames.Spec.Containers[0].Name, longNames.Spec.Containers[1].Name = ends+"-a-"+ends, ends+"-b-"+ends

	tests := []struct {
		name      string
		pod       *corev1.Pod
		wantWired bool
	}{
		{name: "100 containers of 50 mounts", pod: decodePod(testpods.Large()), wantWired: true},
		{
			name:      "40,000 commas",
			pod:       annotated("trustbundle.github.io/exclude", strings.Repeat(",", 40_000)+"logs"),
			wantWired: true,
		},
		{name: "long names", pod: longNames, wantWired: true},
		{name: "no room for a record", pod: annotated("large", strings.Repeat("é", 131_000))},
	}
	forEachWiring(t, func(t *testing.T, server apiServer, injector *inject.Injector) {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				got, err := server.admit(t, "opted-in", test.pod)
				if err != nil || isWired(got) != test.wantWired {
					t.Fatalf("err = %v, wired = %v", err, isWired(got))
				}
				if diff := podDiff(must(wirePod(injector, test.pod)), got); diff != "" {
					t.Errorf("(-Plan +policy):\n%.3000s", diff)
				}
			})
		}
	})
}

package inject_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle/inject"
)

const onePod = `{"metadata": {"name": "p"}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}`

func TestThePodsOwnCAsAreNotLostAmongItsOtherSources(t *testing.T) {
	cfg := inject.Config{Bundle: ca, Watch: true, FromSecret: inject.SecretKeyRef{Name: "tls"}, Unpinned: true, AllContainers: true, Image: "i"}
	wired := must(must(inject.New(cfg)).Apply([]byte(onePod)))

	read := must(inject.ConfigOf(wired))
	if _, err := inject.New(read); !errors.Is(err, inject.ErrNoTrustSource) {
		t.Errorf("without the ConfigMap's CAs, the error is %v", err)
	}
	read.Bundle = ca
	if patch := must(must(inject.New(read)).Patch(wired)); len(patch) > 0 {
		t.Errorf("with them, the patch is %s", must(json.Marshal(patch)))
	}
}

func TestAdmissionWiresACopyThatHasLostItsSteps(t *testing.T) {
	injector := must(inject.New(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true, Image: "i"}))
	original := must(pod.Decode(must(injector.Apply([]byte(onePod)))))
	spec := *original.Spec
	spec.InitContainers = nil

	again := must(pod.Decode(must(injector.Apply(must(json.Marshal(pod.Pod{Metadata: &pod.Metadata{}, Spec: &spec}))))))
	if want, got := must(json.Marshal(original.Spec)), must(json.Marshal(again.Spec)); !slices.Equal(want, got) {
		t.Errorf("the copy is\n%s, want\n%s", got, want)
	}
}

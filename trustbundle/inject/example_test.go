package inject_test

import (
	"fmt"
	"log"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func ExampleInjector_Patch() {
	bundle, err := trustbundle.Load("../../testdata/router-ca.pem")
	if err != nil {
		log.Fatal(err)
	}
	injector, err := inject.New(inject.Config{Bundle: bundle, Image: "registry.example/installer:1"})
	if err != nil {
		log.Fatal(err)
	}
	patch, err := injector.Patch([]byte(`{"spec": {"containers": [{"name": "llm-worker"}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range patch {
		fmt.Println(op.Op, op.Path)
	}
	// Output:
	// add /spec/containers/0/env
	// add /spec/containers/0/volumeMounts
	// add /spec/initContainers
	// add /spec/volumes
	// add /metadata
}

func ExampleInjector_Plan() {
	bundle, err := trustbundle.Load("../../testdata/router-ca.pem")
	if err != nil {
		log.Fatal(err)
	}
	injector, err := inject.New(inject.Config{
		Additive:      true,
		AllContainers: true,
		Exclude:       []string{"logs"},
		Bundle:        bundle,
		Inline:        true,
		Image:         "registry.example/installer:5",
	})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := injector.Plan([]byte(`{"spec": {"containers": [{"name": "app", "image": "app:1"}, {"name": "logs"}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.State, plan.Served, plan.Skipped[0].Reason)
	// Output: unwired [app] excluded
}

func ExampleInjector_Apply() {
	bundle, err := trustbundle.Load("../../testdata/router-ca.pem")
	if err != nil {
		log.Fatal(err)
	}
	injector, err := inject.New(inject.Config{Additive: true, AllContainers: true, Bundle: bundle, Image: "registry.example/installer:5"})
	if err != nil {
		log.Fatal(err)
	}
	wired, err := injector.Apply([]byte(`{"spec": {"containers": [{"name": "app", "image": "app:1"}]}}`))
	if err != nil {
		log.Fatal(err)
	}

	// A wired Pod remembers its settings.
	stored, err := inject.ConfigOf(wired)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Additive, stored.Image)
	// Output: true registry.example/installer:5
}

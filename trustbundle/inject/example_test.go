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

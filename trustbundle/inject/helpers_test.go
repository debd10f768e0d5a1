package inject_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"go.yaml.in/yaml/v3"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bundleOf(pem string) trustbundle.Bundle { return must(trustbundle.Parse([]byte(pem))) }

var ca, nextCA = bundleOf(testca.Root("CA").PEM()), bundleOf(testca.Root("Next").PEM())

// everyContainer returns the additive wiring of all containers, with changes.
func everyContainer(changes ...func(*inject.Config)) inject.Config {
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true, Image: "ours:2"}
	for _, change := range changes {
		change(&cfg)
	}
	return cfg
}

func admission(c *inject.Config) { c.Admission = true }
func watching(c *inject.Config)  { c.Inline, c.Watch = false, true }

func wire(cfg inject.Config, pod []byte) ([]byte, error) {
	injector, err := inject.New(cfg)
	if err != nil {
		return nil, err
	}
	return injector.Apply(pod)
}

// fromYAML returns the JSON for a YAML value.
func fromYAML(text string) []byte {
	var value any
	must(0, yaml.Unmarshal([]byte(text), &value))
	return must(json.Marshal(value))
}

// podWith returns a Pod with the containers init, app and llm-worker. The last and
// the spec get more fields, each of which ends in a comma.
func podWith(worker, spec string) []byte {
	return fromYAML(fmt.Sprintf(`{spec: {%s initContainers: [{name: init, image: "init:1", imagePullPolicy: Always}],
		containers: [{name: app, image: app}, {%s name: llm-worker, image: worker}]}}`, spec, worker))
}

// podMounting returns a Pod whose llm-worker has a mount of its own.
func podMounting(path string) []byte {
	return podWith(fmt.Sprintf(`volumeMounts: [{name: v, mountPath: %q}],`, path), "")
}

// podWithVariable returns a Pod whose llm-worker has a variable of its own.
func podWithVariable(name, value string) []byte {
	return podWith(fmt.Sprintf(`env: [{name: %s, value: %q}],`, name, value), "")
}

func withMetadata(metadata string, pod []byte) []byte {
	return patched(pod, `{"op": "add", "path": "/metadata", "value": `+string(fromYAML(metadata))+`}`)
}

// annotated returns a Pod with one of our annotations.
func annotated(name, value string, pod []byte) []byte {
	return withMetadata(fmt.Sprintf(`{annotations: {trustbundle.github.io/%s: %q}}`, name, value), pod)
}

// patched applies operations with the library that the API server uses.
func patched(pod []byte, operations ...string) []byte {
	patch := must(jsonpatch.DecodePatch([]byte("[" + strings.Join(operations, ",") + "]")))
	return must(patch.Apply(pod))
}

// valueAt returns what a JSON document has at a path, whose steps have spaces between them.
func valueAt(doc []byte, path string) (value any) {
	must(0, json.Unmarshal(doc, &value))
	for step := range strings.FieldsSeq(path) {
		if list, ok := value.([]any); ok {
			value = list[must(strconv.Atoi(step))]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

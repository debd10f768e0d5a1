// Package testpods generates Pods, for tests that compare one way of wiring them
// with another. The same arguments always give the same Pods.
package testpods

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Ordinary returns Pods, as JSON, that the API server accepts and that every
// front end wires alike. Their containers are called app, proxy and logs, and
// their init containers first and second.
func Ordinary(count int) []string {
	g := generator{random: rand.New(rand.NewPCG(1, 2))}
	return g.pods(count)
}

// Awkward returns Pods like those of [Ordinary], of which many also make choices
// in annotations, or have something in the wiring's way. They have NVCF's
// containers as well: init and llm-worker.
func Awkward(count int) []string {
	g := generator{random: rand.New(rand.NewPCG(3, 4)), isAwkward: true}
	return g.pods(count)
}

// Large returns a Pod of 100 containers, each with 100 variables and 50 mounts.
func Large() string {
	var variables, mounts, containers []string
	for i := range 100 {
		variables = append(variables, fmt.Sprintf(`{"name": "V%d", "value": "x"}`, i))
	}
	for i := range 50 {
		mounts = append(mounts, fmt.Sprintf(`{"name": "v", "mountPath": "/etc/app/config/%d"}`, i))
	}
	for i := range 100 {
		name := fmt.Sprintf(`"name": "c%d"`, i)
		containers = append(containers, object(name, `"image": "app:1"`, `"env": `+list(variables), `"volumeMounts": `+list(mounts)))
	}
	spec := object(
		`"automountServiceAccountToken": false`,
		`"volumes": [{"name": "v", "emptyDir": {}}]`,
		`"containers": `+list(containers),
	)
	return object(`"apiVersion": "v1"`, `"kind": "Pod"`, `"metadata": {"name": "large"}`, `"spec": `+spec)
}

type generator struct {
	random    *rand.Rand
	isAwkward bool
}

// choices are the values that one field of JSON may take. The empty one leaves
// the field out.
type choices struct{ ordinary, awkward []string }

func (g generator) pick(c choices) string {
	useAwkward := g.isAwkward && len(c.awkward) > 0 && g.random.IntN(4) == 0
	if useAwkward {
		return c.awkward[g.random.IntN(len(c.awkward))]
	}
	return c.ordinary[g.random.IntN(len(c.ordinary))]
}

func (g generator) pods(count int) []string {
	pods := make([]string, count)
	for i := range pods {
		metadata := object(fmt.Sprintf(`"name": "p%d"`, i), g.pick(labelsAndAnnotations()))
		pods[i] = object(`"apiVersion": "v1"`, `"kind": "Pod"`, `"metadata": `+metadata, `"spec": `+g.spec())
	}
	return pods
}

func (g generator) spec() string {
	initNames := []string{"first", "second"}[:g.random.IntN(3)]
	names := []string{"app", "proxy", "logs"}[:1+g.random.IntN(3)]
	if g.isAwkward {
		initNames = append(initNames, "init")
		names = append(names, "llm-worker")
	}
	var initContainers, containers []string
	for _, name := range initNames {
		restartPolicy := g.pick(choices{ordinary: []string{"", `"restartPolicy": "Always"`}})
		initContainers = append(initContainers, g.container(name, restartPolicy))
	}
	for _, name := range names {
		containers = append(containers, g.container(name, ""))
	}
	return object(
		`"automountServiceAccountToken": false`,
		g.pick(volumes()),
		g.pick(podSettings()),
		g.pick(pullSecrets()),
		`"initContainers": `+list(initContainers),
		`"containers": `+list(containers),
	)
}

func (g generator) container(name, restartPolicy string) string {
	mounts := ""
	if path := g.pick(mountPaths()); path != "" {
		subPath := g.pick(choices{ordinary: []string{"", `"subPath": "key"`}})
		mounts = `"volumeMounts": ` + list([]string{object(`"name": "v"`, fmt.Sprintf(`"mountPath": %q`, path), subPath)})
	}
	return object(
		fmt.Sprintf(`"name": %q`, name), g.pick(images()), restartPolicy,
		g.pick(variables()), mounts, g.pick(resources()), g.pick(securityContexts()),
	)
}

// object returns a JSON object of those fields that are not empty.
func object(fields ...string) string {
	var present []string
	for _, field := range fields {
		if field != "" {
			present = append(present, field)
		}
	}
	return "{" + strings.Join(present, ", ") + "}"
}

func list(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

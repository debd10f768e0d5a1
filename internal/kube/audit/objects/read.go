// Package objects reads Kubernetes objects, in YAML or JSON, into the inventory of the audit's judge.
// It passes over a Secret.
package objects

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/hint"
)

// Read takes the objects in YAML or JSON. JSON is streamed. Errors start with name.
func Read(inv *judge.Inventory, name string, r io.Reader) error {
	const peek = 64 << 10
	buffered := bufio.NewReaderSize(r, peek)
	start, err := buffered.Peek(peek)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	start = bytes.TrimSpace(start)
	inside, isBraced := bytes.CutPrefix(start, []byte("{"))
	switch {
	case len(start) == 0 && err != nil:
		return hint.With(fmt.Errorf("%s: the input is empty", name), "check that the command that wrote it did not fail")
	case isBraced && bytes.HasPrefix(bytes.TrimSpace(inside), []byte(`"`)) && !bytes.Contains(start, []byte("\n---")):
		next, err := ReadJSON(inv, name, buffered, Selector{})
		if next != "" {
			inv.Unseen = append(inv.Unseen, judge.Unseen{What: "the further pages of the list in " + name})
		}
		return err
	}
	return readYAML(inv, name, buffered)
}

func readYAML(inv *judge.Inventory, name string, r io.Reader) error {
	const limit = 2 << 30
	data, err := io.ReadAll(io.LimitReader(r, limit))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(data) == limit {
		return hint.With(fmt.Errorf("%s: input is too large: the limit for YAML is 2 GiB", name), "use JSON, which is streamed")
	}
	stream, err := yamldoc.Open(name, data)
	if err != nil {
		return err
	}
	for _, part := range stream.Parts() {
		d, err := part.Parse()
		if err != nil {
			return err
		}
		for o := range manifest.Objects(d.Root, part.List()) {
			entries, err := decode(yamldoc.JSON(o.Node), o.Kind, Selector{})
			if err != nil {
				return fmt.Errorf("%s:%d: %w", name, d.LineOf(o.Node), err)
			}
			inv.Add(entries...)
		}
	}
	return nil
}

// A batch is some objects that one processor decodes.
type batch struct {
	objects []yamldoc.JSONObject
	size    int

	done    chan struct{}
	entries []judge.Entry
	err     error
}

func (b *batch) decode(name string, selector Selector) {
	defer close(b.done)
	for _, o := range b.objects {
		entries, err := decode(o.Data, o.ImpliedKind, selector)
		if err != nil {
			b.err = fmt.Errorf("%s:%d: %w", name, o.Line, err)
			return
		}
		b.entries = append(b.entries, entries...)
	}
}

// ReadJSON cuts the stream into batches, has those decoded on every processor, and
// adds them in their order. It returns the token for a list's next page, or "". What matches
// the selector is marked for [judge.Inventory.KeepSelected].
func ReadJSON(inv *judge.Inventory, name string, r *bufio.Reader, selector Selector) (next string, err error) {
	s := yamldoc.NewJSONSplitter(r)
	batches := make(chan *batch, runtime.GOMAXPROCS(0))
	var splitErr error
	go func() {
		defer close(batches)
		splitErr = splitIntoBatches(name, s, selector, batches)
	}()
	var decodeErr error
	for b := range batches {
		<-b.done
		decodeErr = cmp.Or(decodeErr, b.err)
		inv.Add(b.entries...)
	}
	return s.NextPage, cmp.Or(decodeErr, splitErr)
}

func splitIntoBatches(name string, s *yamldoc.JSONSplitter, selector Selector, batches chan<- *batch) error {
	const batchSize = 128 << 10
	next := new(batch)
	send := func() {
		next.done = make(chan struct{})
		go next.decode(name, selector)
		batches <- next
		next = new(batch)
	}
	err := s.Each(func(o yamldoc.JSONObject) {
		next.objects = append(next.objects, o)
		next.size += len(o.Data)
		if next.size > batchSize {
			send()
		}
	})
	send()
	if err != nil {
		return hint.With(fmt.Errorf("%s:%d: %w", name, s.Line, err), "check that the file is whole")
	}
	return nil
}

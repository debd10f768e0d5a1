package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// Read takes the objects in YAML or JSON. JSON is streamed. Errors start with name.
func (inv *Inventory) Read(name string, r io.Reader) error {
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
		return inv.readJSON(name, buffered)
	}
	return inv.readYAML(name, buffered)
}

func (inv *Inventory) readYAML(name string, r io.Reader) error {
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
			if err := inv.add(yamldoc.JSON(o.Node), o.Kind); err != nil {
				return fmt.Errorf("%s:%d: %w", name, d.LineOf(o.Node), err)
			}
		}
	}
	return nil
}

// readJSON cuts out objects here, and decodes them in batches on every processor.
func (inv *Inventory) readJSON(name string, r *bufio.Reader) error {
	const batchSize = 128 << 10
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	var batch []rawObject
	size := 0
	flush := func() {
		objects := batch
		batch, size = nil, 0
		decoders.Go(func() error {
			for _, o := range objects {
				if err := inv.add(o.data, o.impliedKind); err != nil {
					return fmt.Errorf("%s:%d: %w", name, o.line, err)
				}
			}
			return nil
		})
	}
	s := &splitter{in: r, line: 1}
	splitErr := s.each(func(o rawObject) {
		batch, size = append(batch, o), size+len(o.data)
		if size > batchSize {
			flush()
		}
	})
	flush()
	if err := decoders.Wait(); err != nil {
		return err
	}
	if splitErr != nil {
		return hint.With(fmt.Errorf("%s:%d: %w", name, s.line, splitErr), "check that the file is whole")
	}
	return nil
}

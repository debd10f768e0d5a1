package installcmd

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// A logQueue writes in the background, so that a log that no one reads can hold
// up neither an update nor the exit. It keeps the order across its streams, and
// past a limit drops whole lines.
type logQueue struct {
	stderr io.Writer
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	waiting []logChunk
	size    int
	dropped bool
}

type logChunk struct {
	to   io.Writer
	text []byte
}

func newLogQueue(stderr io.Writer) *logQueue {
	q := &logQueue{stderr: stderr, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(q.done)
		for range q.wake {
			for _, chunk := range q.take() {
				_, _ = chunk.to.Write(chunk.text) // there is nowhere to report it
			}
		}
	}()
	return q
}

func (q *logQueue) take() []logChunk {
	q.mu.Lock()
	defer q.mu.Unlock()
	chunks := q.waiting
	if q.dropped {
		chunks = append(chunks, logChunk{q.stderr, []byte("warning: lines were dropped while the log was not being read\n")})
	}
	q.waiting, q.size, q.dropped = nil, 0, false
	return chunks
}

// close waits for what is queued, but not for long.
func (q *logQueue) close() {
	close(q.wake)
	select {
	case <-q.done:
	case <-time.After(time.Second):
	}
}

// stream returns a writer that goes to w through the queue.
func (q *logQueue) stream(w io.Writer) io.Writer { return &queuedStream{queue: q, to: w} }

type queuedStream struct {
	queue   *logQueue
	to      io.Writer
	partial []byte // a line that has no end yet
}

func (s *queuedStream) Write(p []byte) (int, error) {
	const limit = 1 << 20
	s.partial = append(s.partial, p...)
	if !bytes.HasSuffix(p, []byte("\n")) {
		return len(p), nil
	}
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size < limit {
		q.waiting = append(q.waiting, logChunk{s.to, s.partial})
		q.size += len(s.partial)
	} else {
		q.dropped = true
	}
	s.partial = nil
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return len(p), nil
}

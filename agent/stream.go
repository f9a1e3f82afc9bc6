package agent

import (
	"context"
	"sync"

	"github.com/dshfs/dshfs/fault"
)

// watched is a lock whose holders can wait for a change to what it guards.
type watched struct {
	mu      sync.Mutex
	changed chan struct{} // nil while nobody waits
}

func (w *watched) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// await frees the lock until the next change, if wait is set.
func (w *watched) await(ctx context.Context, wait bool) error {
	if !wait {
		return fault.New(fault.NotReady, "there is nothing new yet")
	}
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	changed := w.changed
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Stream is text that grows and then ends. Any number may read it.
type Stream struct {
	watched
	text  []byte
	ended bool
	err   error
}

// EndedStream returns a stream that gives text and then err.
func EndedStream(text string, err error) *Stream {
	return &Stream{text: []byte(text), ended: true, err: err}
}

// LateStream returns a stream that gives what a function returns, once it has.
func LateStream(text func() (string, error)) *Stream {
	s := &Stream{}
	go func() { s.end(text()) }()
	return s
}

func (s *Stream) write(text string) { s.change(func() { s.text = append(s.text, text...) }) }

// end adds the last text together with the end, so that a reader of both knows that they are on disk.
func (s *Stream) end(text string, err error) {
	s.change(func() {
		s.text = append(s.text, text...)
		s.ended = true
		s.err = err
	})
}

func (s *Stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.text)
}

// Err returns what a stream that has ended gives after its text.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Size returns the bytes so far, and whether a reader would now find a plain end after them.
func (s *Stream) Size() (bytes int64, final bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.text)), s.ended && s.err == nil
}

// Read waits for text at offset, if wait is set. At the end it returns 0 and the stream's error.
func (s *Stream) Read(ctx context.Context, p []byte, offset int64, wait bool) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for offset >= int64(len(s.text)) {
		if s.ended {
			return 0, s.err
		}
		if err := s.await(ctx, wait); err != nil {
			return 0, err
		}
	}
	return copy(p, s.text[offset:]), nil
}

package agent

import (
	"context"
	"sync"

	"github.com/dshfs/dshfs/fault"
)

// Stream is text that grows and then ends. Any number may read it.
type Stream struct {
	mu      sync.Mutex
	text    []byte
	ended   bool
	err     error
	changed chan struct{} // nil while nobody waits
}

// EndedStream returns a stream that gives text and then err.
func EndedStream(text string, err error) *Stream {
	return &Stream{text: []byte(text), ended: true, err: err}
}

func (s *Stream) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *Stream) write(text string) { s.change(func() { s.text = append(s.text, text...) }) }

// end adds the last text together with the end, so that a reader of both knows that they are on disk.
func (s *Stream) end(text string, err error) {
	s.change(func() { s.text, s.ended, s.err = append(s.text, text...), true, err })
}

func (s *Stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.text)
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
		if !wait {
			return 0, fault.New(fault.NotReady, "there is nothing new yet")
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		if s.mu.Lock(); ctx.Err() != nil {
			return 0, ctx.Err()
		}
	}
	return copy(p, s.text[offset:]), nil
}

package fs

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/fault"
)

// What one user's open files may come to, over all transports.
const (
	maxOpenFiles = 64 << 10
	maxHeldBytes = 512 << 20 // written and not yet committed, or made for one reader
)

type holdings struct{ files, bytes atomic.Int64 }

// Release tells the tree that a handle has had its last use, or soon will.
func Release(h Handle) {
	if counted, ok := h.(*countedHandle); ok {
		counted.release()
	}
}

// limited returns a node that counts the open files in and below it. note is told of each refusal.
func limited(n *Node, byUser *sync.Map, note func(user uint32, err error) error) *Node {
	l := *n
	if n.child != nil {
		l.child = func(user uint32, name string) (*Node, error) {
			child, err := n.child(user, name)
			if err != nil {
				return nil, err
			}
			return limited(child, byUser, note), nil
		}
	}
	if n.open != nil {
		l.open = func(access Access) (Handle, error) {
			handle, err := n.open(access)
			if err != nil || n.Name == "error" { // which is small, and has to tell why the others are refused
				return handle, err
			}
			all, _ := byUser.LoadOrStore(access.User, &holdings{})
			h := &countedHandle{Handle: handle, all: all.(*holdings), note: func(err error) error { return note(access.User, err) }}
			if h.all.files.Add(1) > maxOpenFiles {
				err = h.note(fault.New("EMFILE", "you have %d files open; close some", maxOpenFiles))
			} else if s, ok := handle.(snapshot); ok {
				err = h.hold(s.bytes)
			}
			if err != nil {
				h.release()
			}
			return h, err
		}
	}
	return &l
}

// A countedHandle commits nothing once a write has been refused, since that would be only a part.
type countedHandle struct {
	Handle
	all  *holdings
	note func(error) error

	mu       sync.Mutex
	bytes    int64
	released bool
	refusal  error
}

func (h *countedHandle) hold(bytes int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released || h.refusal != nil {
		return h.refusal
	}
	if h.all.bytes.Add(bytes) > maxHeldBytes {
		h.all.bytes.Add(-bytes)
		h.refusal = h.note(fault.New(fault.Busy, "your open files hold %d MiB; close some", maxHeldBytes>>20))
		return h.refusal
	}
	h.bytes += bytes
	return nil
}

func (h *countedHandle) letGo() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.all.bytes.Add(-h.bytes)
	h.bytes = 0
}

func (h *countedHandle) release() {
	h.mu.Lock()
	if !h.released {
		h.all.files.Add(-1)
	}
	h.released = true
	h.mu.Unlock()
	h.letGo()
}

func (h *countedHandle) refused() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refusal
}

func (h *countedHandle) Write(p []byte) error {
	if err := h.hold(int64(len(p))); err != nil {
		return err
	}
	err := h.Handle.Write(p)
	if !h.Handle.Pending() {
		h.letGo()
	}
	return err
}

func (h *countedHandle) Read(ctx context.Context, p []byte, offset int64, wait bool) (int, error) {
	if err := h.refused(); err != nil {
		return 0, err
	}
	return h.Handle.Read(ctx, p, offset, wait)
}

func (h *countedHandle) Pending() bool { return h.refused() == nil && h.Handle.Pending() }
func (h *countedHandle) Check() error  { return h.unlessRefused(h.Handle.Check) }
func (h *countedHandle) Commit() error { return h.unlessRefused(h.Handle.Commit) }

func (h *countedHandle) unlessRefused(do func() error) error {
	if err := h.refused(); err != nil {
		return err
	}
	return do()
}

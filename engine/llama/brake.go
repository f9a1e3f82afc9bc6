package llama

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// brake stops a batch between two nodes of its graph. Only ggml's CPU backend heeds it.
type brake struct {
	flag atomic.Uint32 // as a C string: empty, or one byte long

	mu              sync.Mutex
	running, pulled uint64 // step ids; a pull may overtake its step
}

// callback returns an abort callback and its data. ggml asks after every node,
// which is too often for a call into Go, so the callback is strlen.
func (b *brake) callback() (fn, data uintptr, err error) {
	fn, err = purego.Dlsym(purego.RTLD_DEFAULT, "strlen")
	return fn, uintptr(unsafe.Pointer(&b.flag)), err
}

func (b *brake) arm(step uint64)  { b.set(&b.running, step) }
func (b *brake) pull(step uint64) { b.set(&b.pulled, step) }

func (b *brake) pulledNow() bool { return b.flag.Load() != 0 }

func (b *brake) set(id *uint64, step uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*id = step
	if b.running != 0 && b.running == b.pulled {
		b.flag.Store(1)
	} else {
		b.flag.Store(0)
	}
}

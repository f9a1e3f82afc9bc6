package fuse

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// releasePatience is how long after a flush its release is expected. A flush
// with none to follow, from a writer that is still open, delays others this long.
const releasePatience = 500 * time.Millisecond

// barrier makes what follows a close wait until the close has taken effect.
type barrier struct {
	mu      sync.Mutex
	closing map[*openFile]*closing
}

type closing struct {
	dir      string // what it can change is in here
	deadline time.Time
	released bool // so the wait has no deadline
	over     chan struct{}
}

// expect notes a flush or the release of a file that has something to commit.
func (b *barrier) expect(f *openFile, released bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closing[f] == nil {
		b.closing[f] = &closing{dir: f.dir, over: make(chan struct{})}
	}
	b.closing[f].deadline, b.closing[f].released = time.Now().Add(releasePatience), released
}

// lift notes that a file has been committed, or is being written again.
func (b *barrier) lift(f *openFile) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.closing[f]; c != nil {
		close(c.over)
		delete(b.closing, f)
	}
}

func (b *barrier) files() []*openFile {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.closing))
}

// wait returns when the closes so far that bear on path have taken effect.
func (b *barrier) wait(path string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var pending []*closing
	for _, c := range b.closing {
		if strings.HasPrefix(path, c.dir) {
			pending = append(pending, c)
		}
	}
	for _, c := range pending {
		if patience := time.Until(c.deadline); patience > 0 && !c.released {
			b.await(c, time.After(patience))
		}
		if c.released {
			b.await(c, nil)
		}
	}
}

func (b *barrier) await(c *closing, timeout <-chan time.Time) {
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-c.over:
	case <-timeout:
	}
}

package model

import (
	"context"
	"sync"
)

// A Pause holds work back while it is set.
type Pause struct {
	mu      sync.Mutex
	resumed chan struct{} // nil unless it is set
}

// Set begins or ends it.
func (p *Pause) Set(paused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if paused && p.resumed == nil {
		p.resumed = make(chan struct{})
	} else if !paused && p.resumed != nil {
		close(p.resumed)
		p.resumed = nil
	}
}

// Wait returns when it is not set, or ctx has ended.
func (p *Pause) Wait(ctx context.Context) error {
	p.mu.Lock()
	resumed := p.resumed
	p.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// unless does something if it is not set, and keeps it from being set meanwhile.
func (p *Pause) unless(do func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resumed != nil {
		return nil
	}
	return do()
}

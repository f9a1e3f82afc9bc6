package sched

import (
	"context"
	"slices"
	"sync"
)

// A Turnstile shares an engine that only takes whole requests, such as a server.
// It lets a number of them through at a time, in the order of the policy.
type Turnstile struct {
	mu      sync.Mutex
	queue   queue
	free    int
	waiting map[*Client][]chan struct{}
}

// NewTurnstile returns one that must be tuned before it is used.
func NewTurnstile(most int) *Turnstile {
	return &Turnstile{free: most, waiting: map[*Client][]chan struct{}{}}
}

// Tune takes effect at the next request that is let through.
func (t *Turnstile) Tune(tuning Tuning) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.tune(tuning)
}

// A Visitor is an agent, as a Turnstile knows it.
type Visitor struct {
	t      *Turnstile
	client Client
}

// NewVisitor returns a visitor of a user.
func (t *Turnstile) NewVisitor(uid uint32) *Visitor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &Visitor{t, Client{user: t.queue.user(uid), index: -1}}
}

// change lets through whoever may go after it. Each request counts as one quantum.
func (v *Visitor) change(do func(c *Client)) {
	t := v.t
	t.mu.Lock()
	defer t.mu.Unlock()
	do(&v.client)
	t.requeue(&v.client)
	for c := t.queue.first(false); c != nil && t.free > 0; c = t.queue.first(false) {
		close(t.waiting[c][0])
		t.free, t.waiting[c] = t.free-1, t.waiting[c][1:]
		t.queue.charge(c, t.queue.quantum)
		t.requeue(c)
	}
}

func (t *Turnstile) requeue(c *Client) {
	if len(t.waiting[c]) == 0 {
		delete(t.waiting, c)
	}
	t.queue.setRunnable(c, len(t.waiting[c]) > 0 && !c.settings.Paused)
}

// Configure takes effect at the next request that is let through.
func (v *Visitor) Configure(settings Settings) {
	v.change(func(c *Client) {
		v.t.queue.reweigh(c, settings.Priority)
		c.settings = settings
	})
}

// Enter waits for a place. The caller has to call leave, even after an error.
func (v *Visitor) Enter(ctx context.Context) (leave func(), err error) {
	t, admitted := v.t, make(chan struct{})
	v.change(func(c *Client) { t.waiting[c] = append(t.waiting[c], admitted) })
	select {
	case <-admitted:
	case <-ctx.Done():
	}
	return func() {
		v.change(func(c *Client) {
			if i := slices.Index(t.waiting[c], admitted); i >= 0 {
				t.waiting[c] = slices.Delete(t.waiting[c], i, i+1)
			} else {
				t.free++
			}
		})
	}, context.Cause(ctx)
}

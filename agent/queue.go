package agent

import (
	"context"
	"slices"
	"time"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
	"github.com/dshfs/dshfs/turn"
)

// maxQueue is the most turns that an agent may have queued and running.
const maxQueue = 1024

func (a *Agent) checkQueue() error {
	if waiting := len(a.active) + a.arriving; waiting >= maxQueue {
		return fault.New(fault.Busy, "the agent has %d turns waiting; try again when some have ended", waiting)
	}
	return a.table.census.checkRoom(a.Owner)
}

// submit makes a turn even of a prompt that the gate will refuse, so that its writer's next read says why.
// untrusted names the writer, if nothing may be learned from them.
func (a *Agent) submit(prompt, untrusted string) (*Turn, error) {
	if err := a.arrive(); err != nil {
		return nil, a.refusePrompt(err)
	}
	stored := store.Turn{Prompt: prompt}
	stored.Status = store.Queued
	events := turn.FirstEvents(untrusted)
	var t *Turn
	err := a.advance(func(tx *store.Tx, p *store.Progress) error {
		p.Turns++
		stored.N = p.Turns
		stored.Created = time.Now().UnixNano()
		if err := tx.AddTurn(a.ID, stored.N, stored.Created, prompt); err != nil {
			return err
		}
		return tx.AppendEvents(a.ID, stored.N, 0, events)
	}, func() {
		t = a.enqueue(stored, events)
		a.arriving--
		a.newest = t
		a.lastError = nil
	})
	if err != nil {
		a.mu.Lock()
		a.arriving--
		a.mu.Unlock()
		return nil, a.refusePrompt(err)
	}
	return t, nil
}

// arrive keeps a place in the queue for a prompt while that is being stored.
func (a *Agent) arrive() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return a.checkAlive()
	}
	if err := a.checkQueue(); err != nil {
		return err
	}
	a.arriving++
	return nil
}

// refusePrompt has the next reader of the agent's output get err, since a shell drops the error of a close.
func (a *Agent) refusePrompt(err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastError = err
	a.newest = &Turn{Output: EndedStream("", err), Trace: EndedStream("", nil)}
	return err
}

// enqueue gives a turn its goroutine, which waits until transition lets it start.
func (a *Agent) enqueue(stored store.Turn, events []store.Event) *Turn {
	ctx, cancel := context.WithCancelCause(context.Background())
	t := &Turn{
		N:       stored.N,
		Created: time.Unix(0, stored.Created),
		Prompt:  stored.Prompt,
		Output:  &Stream{},
		Trace:   &Stream{},
		cancel:  cancel,
		begin:   make(chan struct{}),
		done:    make(chan struct{}),
		phase:   turn.Thinking,
	}
	t.setStatus(stored.Summary)
	record := turn.ReadRecord(events, t.Trace.write)
	a.active = append(a.active, t)
	a.table.census.queue(a.Owner, t, 1)
	go func() {
		defer close(t.done)
		defer cancel(nil)
		select {
		case <-t.begin:
		case <-ctx.Done():
		}
		a.run(ctx, t, record)
	}()
	return t
}

func (a *Agent) dequeue(t *Turn) {
	a.active = slices.DeleteFunc(a.active, func(other *Turn) bool { return other == t })
	a.table.census.queue(a.Owner, t, -1)
}

// An unfinished turn is one that an earlier daemon left.
type unfinished struct {
	store.Turn
	events []store.Event
}

func (t *Table) unfinishedTurns(agent uint32) ([]unfinished, error) {
	queued, err := t.store.QueuedTurns(agent)
	if err != nil {
		return nil, err
	}
	var all []unfinished
	for _, stored := range queued {
		events, err := t.store.Events(agent, stored.N)
		if err != nil {
			return nil, err
		}
		all = append(all, unfinished{stored, events})
	}
	return all, nil
}

func (a *Agent) takeUp(turns []unfinished) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range turns {
		a.enqueue(u.Turn, u.events)
	}
	a.transition()
	a.wakeLearner()
}

func (a *Agent) isRunning(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.active, func(t *Turn) bool { return t.N == n && t.started })
}

// Turns returns the number of the agent's newest turn. They count from 1.
func (a *Agent) Turns() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.progress.Turns
}

// EndedTurns returns the number up to which all turns have ended.
func (a *Agent) EndedTurns() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.endedTurns()
}

func (a *Agent) endedTurns() int {
	if len(a.active) > 0 {
		return a.active[0].N - 1
	}
	return a.progress.Turns
}

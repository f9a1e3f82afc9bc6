package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

// The statuses of a turn, beside store.Queued.
const (
	statusRunning     = "running"
	statusOK          = "ok"
	statusLength      = "length"
	statusFailed      = "failed"
	statusCancelled   = "cancelled"
	statusInterrupted = "interrupted"
)

// Turn is a prompt and what comes of it.
type Turn struct {
	N             int
	Created       time.Time
	Prompt        string
	Output, Trace *Stream

	status  atomic.Pointer[string]
	cancel  context.CancelCauseFunc
	started bool  // under the agent's lock
	phase   State // so too
	begin   chan struct{}
	done    chan struct{}
}

// Status returns the turn's status, and what else is known as "key value" lines.
func (t *Turn) Status() string { return *t.status.Load() }

func (t *Turn) setStatus(record store.Turn) {
	text := record.Status + "\n"
	if record.Failure != "" {
		text += fmt.Sprintf("errno %s\nreason %s\n", record.Failure, plain.Line(record.Reason))
	}
	if record.Outcome != "" {
		text += fmt.Sprintf("outcome %s\n", record.Outcome)
	}
	t.status.Store(new(fmt.Sprintf("%screated %s\n%s", text, audit.Stamp(t.Created), record.Figures)))
}

func newTurn(record store.Turn) *Turn {
	t := &Turn{N: record.N, Created: time.Unix(0, record.Created), Prompt: record.Prompt, Output: &Stream{}, Trace: &Stream{}}
	t.setStatus(record)
	return t
}

// storedTurn returns a turn that is over.
func storedTurn(record store.Turn) *Turn {
	if record.Status == store.Queued {
		record.Status, record.Failure, record.Reason = statusInterrupted, fault.Failed, "its end could not be stored; it runs again at the next mount"
	}
	t := newTurn(record)
	t.Output.end(record.Output, failure(record))
	t.Trace.end(record.Trace, nil)
	return t
}

func failure(record store.Turn) error {
	if record.Failure == "" {
		return nil
	}
	return &fault.Error{Kind: record.Failure, Message: record.Reason}
}

func (t *Turn) start() {
	if !t.started {
		t.started = true
		close(t.begin)
	}
}

func await(turns []*Turn) {
	for _, t := range turns {
		<-t.done
	}
}

// traceLine returns an event as a line of JSON, with details given as keys and values in turn.
func traceLine(event string, details ...any) string {
	line := fmt.Appendf(nil, `{"time":%q,"event":%q`, audit.Stamp(time.Now()), event)
	for pair := range slices.Chunk(details, 2) {
		value, _ := json.Marshal(pair[1])
		line = fmt.Appendf(line, ",%q:%s", pair[0], value)
	}
	return string(line) + "}\n"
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

// Turn returns turn n.
func (a *Agent) Turn(n int) (*Turn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turn(n)
}

func (a *Agent) turn(n int) (*Turn, error) {
	if i, found := slices.BinarySearchFunc(a.active, n, func(t *Turn, n int) int { return t.N - n }); found {
		return a.active[i], nil
	}
	record, err := a.table.store.Turn(a.ID, n)
	if err != nil {
		return nil, err
	}
	return storedTurn(record), nil
}

// Newest returns the newest turn, or an empty one if there is none.
func (a *Agent) Newest() (turn *Turn, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.newest == nil && a.progress.Turns == 0 {
		return storedTurn(store.Turn{}), nil
	}
	if a.newest == nil {
		a.newest, err = a.turn(a.progress.Turns)
	}
	return a.newest, err
}

// submit makes a turn even of a prompt that the gate will refuse, so that its writer's next read says why.
func (a *Agent) submit(prompt, outside string) (*Turn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	progress := a.progress
	progress.Turns++
	record := store.Turn{N: progress.Turns, Created: time.Now().UnixNano(), Prompt: prompt, Status: store.Queued, Journal: (&journal{Outside: outside}).encode()}
	if a.lastError = a.checkQueue(); a.lastError == nil { // again, since any number of drafts may be open
		a.lastError = a.save(progress, func(tx *store.Tx) error { return tx.PutTurn(a.ID, record) })
	}
	if a.lastError != nil {
		a.newest = storedTurn(store.Turn{Failure: fault.KindOf(a.lastError), Reason: a.lastError.Error()})
		return nil, a.lastError
	}
	a.newest = a.enqueue(record)
	a.transition()
	return a.newest, nil
}

func (a *Agent) enqueue(record store.Turn) *Turn {
	t := newTurn(record)
	ctx, cancel := context.WithCancelCause(context.Background())
	t.Trace.write(record.Trace)
	t.phase, t.cancel, t.begin, t.done = Thinking, cancel, make(chan struct{}), make(chan struct{})
	a.active = append(a.active, t)
	a.table.census.queue(a.Owner, t, 1)
	go func() {
		defer close(t.done)
		defer cancel(nil)
		select {
		case <-t.begin:
		case <-ctx.Done():
		}
		w := &work{agent: a, turn: t}
		a.finish(w, record, w.run(ctx, record.Journal))
	}()
	return t
}

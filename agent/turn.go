package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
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
		text += fmt.Sprintf("errno %s\nreason %s\n", record.Failure, fault.Line(record.Reason))
	}
	if record.Outcome != "" {
		text += fmt.Sprintf("outcome %s\n", record.Outcome)
	}
	t.status.Store(new(fmt.Sprintf("%screated %s\n%s", text, t.Created.UTC().Format(audit.TimeFormat), record.Figures)))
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
	line := fmt.Appendf(nil, `{"time":%q,"event":%q`, time.Now().UTC().Format(audit.TimeFormat), event)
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
	if a.lastError = a.save(progress, func(tx *store.Tx) error { return tx.PutTurn(a.ID, record) }); a.lastError != nil {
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

// finish stores how a turn ended, and only then lets its readers see the end.
func (a *Agent) finish(w *work, record store.Turn, err error) {
	t := w.turn
	record.Outcome = w.outcome(err)
	record.Status, record.Figures, record.Journal = statusOK, w.figures(), w.encodeJournal()
	if !w.sum.Ended {
		record.Status = statusLength
	}
	setFailure(&record, err)
	newline := ""
	if record.Output = t.Output.String(); record.Output != "" && !strings.HasSuffix(record.Output, "\n") {
		newline = "\n"
	}
	lastEvent := traceLine("end", "status", record.Status)
	record.Output, record.Trace = record.Output+newline, t.Trace.String()+lastEvent

	put := func(tx *store.Tx) error {
		err := cmp.Or(tx.PutTurn(a.ID, record), tx.Audit(w.unsaved...))
		if err == nil && w.descriptor != nil && w.descriptor.Learning().Lessons {
			err = a.learnFrom(tx, t.N, &w.journal, "", record.Outcome, w.Setback.Failure)
		}
		return err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if record.Head = a.progress.Head; a.active[0] != t {
		record.Head = store.AsBefore
	}
	switch {
	case a.closed:
		err = a.checkAlive()
	case err == nil && w.descriptor.KeepsHistory():
		err = a.join(&record, w.history, put)
	default: // it changes nothing of the agent, so turns that end together can share a sync
		a.mu.Unlock()
		err = a.write(put)
		a.mu.Lock()
	}
	setFailure(&record, err)
	if err := failure(record); err != nil {
		a.lastError = err
	} else {
		a.habits.note(w)
	}
	if record.Outcome == store.Bad || record.Outcome == store.Retried {
		a.wake()
	}
	a.table.metrics.turns.WithLabelValues(record.Status).Inc()
	a.active = slices.DeleteFunc(a.active, func(other *Turn) bool { return other == t })
	a.table.census.queue(a.Owner, t, -1)
	a.transition()
	t.setStatus(record)
	t.Trace.end(lastEvent, nil)
	t.Output.end(newline, failure(record))
}

// join stores a turn as the conversation's last, after the history that it saw.
func (a *Agent) join(record *store.Turn, history []exchange, put func(*store.Tx) error) error {
	conversation := append(slices.Clip(history), exchangeOf(*record))
	progress := a.progress
	record.Parent, record.Since, record.Head, progress.Head = progress.Head, conversation[0].n, record.N, record.N
	err := a.save(progress, put)
	if err == nil {
		a.conversation = conversation
	}
	return err
}

func setFailure(record *store.Turn, err error) {
	if err == nil {
		return
	}
	record.Status, record.Failure, record.Reason = statusFailed, fault.KindOf(err), err.Error()
	if record.Failure == fault.Cancelled || record.Failure == fault.Killed {
		record.Status = statusCancelled
	} else if audit.Reason("", err) == reasonInterrupted {
		record.Status = statusInterrupted
	}
}

package agent

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/store"
	"github.com/dshfs/dshfs/turn"
)

// newRun returns what all of an agent's turns, replays and reflections are run with.
func (a *Agent) newRun(host turn.Host, record *turn.Record) *turn.Turn {
	return &turn.Turn{
		Descriptor: a.Descriptor(),
		Record:     record,
		Usage:      turn.NewUsage(&a.memory),
		Host:       host,
		Caller:     a.caller,
		Gate:       a.table.gate,
		Models:     a.table.models,
		Learner:    a.learner,
	}
}

// run takes a turn from the queue to its end.
func (a *Agent) run(ctx context.Context, t *Turn, record *turn.Record) {
	run := a.newRun(turnHost{host{a}, t}, record)
	run.Number = t.N
	run.Created = t.Created
	run.Prompt = t.Prompt
	run.Output = t.Output.write
	if ctx.Err() == nil {
		t.setStatus(t.summary(statusRunning))
		a.mu.Lock()
		a.usage = run.Usage
		run.Suggestion = a.suggester.Take()
		a.mu.Unlock()
	}

	ending := turn.Run(ctx, run)
	if ending.Stopped {
		a.suspend(t, record, ending.Err)
		return
	}
	a.finish(t, run, ending)
}

// suspend stores what a turn has done so far, for the next daemon to go on from.
func (a *Agent) suspend(t *Turn, record *turn.Record, cause error) {
	if record.HasUnstored() {
		err := a.write(func(tx *store.Tx) error { return record.Store(tx, a.ID, t.N) })
		if err != nil {
			slog.Error("a turn's last events were not stored", "agent", a.Name, "turn", t.N, "cause", err)
		}
	}
	s := t.summary("")
	setFailure(&s, cause)
	a.retire(t, s, "", "")
}

// finish stores how a turn ended, and only then lets its readers see the end.
func (a *Agent) finish(t *Turn, run *turn.Turn, ending turn.Ending) {
	ended := store.Turn{Summary: summaryOf(t, ending), Prompt: t.Prompt, Output: t.Output.String()}
	newline := ""
	if ended.Output != "" && !strings.HasSuffix(ended.Output, "\n") {
		newline = "\n"
	}
	ended.Output += newline
	lastEvent := run.Record.End(ended.Status)

	inOrder := a.endsInOrder(t)
	joins := ending.Joins && inOrder
	var conversation []turn.Exchange
	if joins {
		conversation = append(slices.Clip(ending.History), run.Record.Exchange(ended))
	}
	err := a.advance(func(tx *store.Tx, p *store.Progress) error {
		switch {
		case joins:
			ended.Parent = p.Head
			ended.Since = conversation[0].Number
			ended.Head = t.N
			p.Head = t.N
		case inOrder:
			ended.Head = p.Head
		default:
			ended.Head = store.AsBefore
		}
		return a.storeEnd(tx, run, ended)
	}, func() {
		if joins {
			a.conversation = conversation
		}
		if ending.Warning != "" {
			a.lastError = errors.New(ending.Warning)
		}
		a.noteEnd(run, ended.Summary)
	})
	// If the end could not be stored, readers are told of that in place of how the turn ended.
	setFailure(&ended.Summary, err)
	a.retire(t, ended.Summary, newline, lastEvent)
}

func summaryOf(t *Turn, ending turn.Ending) store.Summary {
	s := t.summary(statusOK)
	if !ending.Complete {
		s.Status = statusLength
	}
	setFailure(&s, ending.Err)
	s.Modified = time.Now().UnixNano()
	s.Figures = ending.Figures
	s.Outcome = ending.Outcome
	return s
}

// endsInOrder reports whether a turn may be the conversation's next. It may not if older turns are still running.
// Nor may it if newer ones have joined, as they can when an earlier daemon could not store this one's end.
func (a *Agent) endsInOrder(t *Turn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.active[0] == t && a.progress.Head < t.N
}

func (a *Agent) storeEnd(tx *store.Tx, run *turn.Turn, ended store.Turn) error {
	if err := run.Record.Store(tx, a.ID, ended.N); err != nil {
		return err
	}
	if err := tx.EndTurn(a.ID, ended.Summary, ended.Output); err != nil {
		return err
	}
	if !run.Descriptor.Learning().Lessons {
		return nil
	}
	evidence := run.Record.Evidence()
	return a.learnFrom(tx, ended.N, evidence, "", ended.Outcome, evidence.Setback.Failure)
}

// noteEnd lets the agent learn from a turn whose end is on disk.
func (a *Agent) noteEnd(run *turn.Turn, s store.Summary) {
	if s.Failure == "" && run.Descriptor.Grants(adblob.ToolCreate) {
		a.suggester.Note(run.Record.CallChain())
	}
	if s.Outcome == store.Bad || s.Outcome == store.Retried {
		a.wakeLearner()
	}
}

// retire takes a turn from the queue, and gives its readers the last of its output and its trace.
func (a *Agent) retire(t *Turn, s store.Summary, lastOutput, lastEvent string) {
	a.table.turns.WithLabelValues(s.Status).Inc()
	a.mu.Lock()
	defer a.mu.Unlock()
	err := failure(s)
	if err != nil {
		a.lastError = err
	}
	a.dequeue(t)
	a.transition()
	t.setStatus(s)
	t.Trace.end(lastEvent, nil)
	t.Output.end(lastOutput, err)
}

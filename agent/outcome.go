package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

const mostFailureBytes = 2000

func (w *work) hasCheck() bool { return len(w.descriptor.Learning().Check) > 0 }

// check runs the descriptor's check on an answer. It returns nil if that passes, and otherwise as reject does.
func (w *work) check(ctx context.Context, answer string) (*chat.Step, error) {
	w.enter(WaitingIO)
	if err := w.flush(func() {}); err != nil { // so that the audit has the think before its check
		return nil, err
	}
	checked, refusal := w.pass.CheckAnswer(w.turn.Prompt, answer, w.aside != nil)
	var passed bool
	var said string
	var noVerdict error
	err := w.perform(ctx, checked, refusal, fmt.Sprint(len(w.Steps), ".check"), checkSlot, func(result string, err error) func() {
		if said, noVerdict = result, err; err == nil {
			passed, noVerdict = checked.Verdict(result)
		}
		return func() {}
	})
	if err = cmp.Or(err, context.Cause(ctx)); err == nil && noVerdict != nil {
		err = fault.New(fault.KindOf(noVerdict), "learn.check gave no verdict: %v", noVerdict)
	}
	if err != nil {
		return nil, err
	}
	if w.trace("check", "passed", passed); passed {
		return nil, nil
	}
	return w.reject(answer, lastOf(said, mostFailureBytes))
}

// lastOf returns what a command said last, which is where it sums up, without the exit status if it said anything.
func lastOf(result string, size int) string {
	status, said, _ := strings.Cut(result, "\n")
	said = cmp.Or(strings.TrimSpace(said), status)
	return plain.Tail(said, size)
}

// reject returns the step that an answer is once the check has failed it, and an error if no retry is left.
func (w *work) reject(answer, failure string) (*chat.Step, error) {
	w.trace("remark", "text", answer)
	w.noteSetback(setback{Failure: failure, Steps: len(w.Steps) + 1})
	step := &chat.Step{Remark: answer, Objection: "That answer was rejected:\n" + failure + "\n\nCorrect it, and answer again."}
	if w.Rejections++; w.aside != nil || w.Rejections > w.descriptor.Learning().Retries || w.atLastStep() {
		w.lastFailure = failure
		return step, fault.Mistake(fault.New(fault.Failed, "the check rejected the answer, which is in trace: %s", plain.Head(failure, 500)))
	}
	w.trace("sent_back", "text", step.Objection)
	return step, nil
}

func (j *journal) noteSetback(s setback) {
	if j.Setback.Failure == "" || j.Setback.Call && !s.Call {
		j.Setback = s
	}
}

// outcome returns what a turn that ended with err was worth. Outages teach nothing.
func (w *work) outcome(err error) store.Outcome {
	if fault.IsMistake(err) {
		w.noteSetback(setback{Failure: err.Error(), Steps: len(w.Steps)})
	} else if err != nil {
		w.Outage = true
	}
	switch {
	case w.descriptor == nil || w.descriptor.Spec.Learn == nil:
		return ""
	case err == nil && w.Setback.Failure == "" && w.hasCheck():
		return store.Good
	case w.Outage || w.Setback.Failure == "":
		return ""
	case err == nil:
		return store.Retried
	}
	return store.Bad
}

// learnFrom stores what follows from a turn's outcome.
func (a *Agent) learnFrom(tx *store.Tx, n int, j *journal, was, is store.Outcome, failure string) error {
	err := a.learner.Credit(tx, j.Lessons, was, is)
	if is == store.Bad || is == store.Retried {
		return cmp.Or(err, tx.PutSetback(a.ID, store.Setback{N: n, Failure: failure}))
	}
	return cmp.Or(err, tx.DeleteSetback(a.ID, n))
}

// Rate gives turn n, or with 0 the newest, the outcome that its owner sees in it.
func (a *Agent) Rate(n int, outcome store.Outcome, why string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n = cmp.Or(n, a.progress.Turns); n == 0 {
		return fault.New(fault.Invalid, "the agent has had no turn")
	}
	if err := a.checkTurn(n); err != nil {
		return err
	}
	turn, err := a.table.store.Turn(a.ID, n)
	if turn.Status == store.Queued {
		return fault.New(fault.Busy, "turn %d has not ended; read its output first", n)
	} else if err != nil || turn.Outcome == outcome && why == "" {
		return err
	}
	defer a.wake()
	j, learns := journalOf(turn), a.descriptor.Learning().Lessons
	return a.write(func(tx *store.Tx) error {
		if err := tx.SetOutcome(a.ID, n, outcome); err != nil || !learns || j.Outage {
			return err
		}
		return a.learnFrom(tx, n, &j, turn.Outcome, outcome, cmp.Or(why, "The answer was not what was wanted."))
	})
}

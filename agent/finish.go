package agent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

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

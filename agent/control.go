package agent

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

// SetPaused stops the agent at its present token, or lets it go on from there.
func (a *Agent) SetPaused(paused bool) error {
	err := a.advance(func(_ *store.Tx, p *store.Progress) error {
		if p.Killed {
			return errKilled
		}
		p.Paused = paused
		return nil
	}, a.wakeLearner)
	if err != nil || !paused {
		return err
	}
	for _, s := range a.ownSeats() {
		s.AwaitPause()
	}
	return nil
}

// SetPriority holds until the agent is loaded again.
func (a *Agent) SetPriority(priority int) error {
	defer a.table.waits.relend(a)
	return a.override(func(p *store.Progress) { p.Priority = priority })
}

// SetQuantum holds until the agent is loaded again.
func (a *Agent) SetQuantum(quantum time.Duration) error {
	return a.override(func(p *store.Progress) { p.Quantum = quantum })
}

// override changes a setting of the descriptor, within the owner's ceiling.
func (a *Agent) override(set func(*store.Progress)) error {
	return a.advance(func(_ *store.Tx, p *store.Progress) error {
		set(p)
		a.mu.Lock()
		d := a.inForce(*p)
		a.mu.Unlock()
		return a.table.gate.Permit(a.Owner, d)
	}, func() { a.adopt(a.descriptor) })
}

// Kill ends the agent's turns and refuses new ones, until Refill.
func (a *Agent) Kill() error {
	var ending []*Turn
	err := a.advance(func(_ *store.Tx, p *store.Progress) error {
		p.Killed = true
		p.Paused = false
		return nil
	}, func() { ending = slices.Clone(a.active) })
	await(ending)
	return err
}

// Refill zeroes what the agent has used, and revives it.
func (a *Agent) Refill() error {
	return a.advance(func(_ *store.Tx, p *store.Progress) error {
		p.Killed = false
		a.caller.Account.SetUsed(store.Used{Since: time.Now().UnixNano()})
		return nil
	}, a.wakeLearner)
}

// Rewind makes the conversation what it was after turn n. Turn 0 is before any.
func (a *Agent) Rewind(n int) error {
	return a.advance(func(tx *store.Tx, p *store.Progress) error {
		if ended := a.EndedTurns(); ended < p.Turns {
			return fault.New(fault.Busy, "turn %d has not ended; read its output first, or cancel it", ended+1)
		}
		if err := checkTurn(n, p.Turns); err != nil {
			return err
		}
		var err error
		p.Head, err = tx.HeadAfter(a.ID, n)
		if fault.KindOf(err) == fault.NotFound {
			return fault.New(fault.NotFound, "turn %d has been pruned", n)
		}
		if err != nil {
			return err
		}
		return a.checkUnpruned(tx, p.Head)
	}, func() { a.conversation = nil })
}

// checkUnpruned returns an error unless all of the conversation that leads to a turn is still there.
func (a *Agent) checkUnpruned(tx *store.Tx, head int) error {
	oldest, err := a.oldestInConversation(tx, head)
	if err == nil && oldest > 0 {
		_, err = tx.Summary(a.ID, oldest)
	}
	if fault.KindOf(err) == fault.NotFound {
		return fault.New(fault.NotFound, "some of the conversation up to turn %d has been pruned", head)
	}
	return err
}

// oldestInConversation returns the first turn of the conversation that leads to a turn, or 0 for turn 0.
func (a *Agent) oldestInConversation(tx *store.Tx, head int) (int, error) {
	if head == 0 {
		return 0, nil
	}
	last, err := tx.Summary(a.ID, head)
	return last.Since, err
}

func checkTurn(n, turns int) error {
	if n > turns {
		return fault.New(fault.Invalid, "there is no turn %d; the agent has had %d", n, turns)
	}
	return nil
}

// Cancel ends turn n, or with 0 all turns that are queued or running. It returns when they have ended.
func (a *Agent) Cancel(n int) error {
	a.mu.Lock()
	err := checkTurn(n, a.progress.Turns)
	ending := slices.DeleteFunc(slices.Clone(a.active), func(t *Turn) bool { return n != 0 && t.N != n })
	for _, t := range ending {
		t.cancel(fault.New(fault.Cancelled, "turn %d was cancelled", t.N))
	}
	a.mu.Unlock()
	await(ending)
	return err
}

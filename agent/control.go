package agent

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

// control is an event from outside: it changes the agent's progress, lastingly.
func (a *Agent) control(change func(*store.Progress) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	progress := a.progress
	if err := change(&progress); err != nil {
		return err
	}
	defer a.wake()
	defer a.transition()
	return a.save(progress)
}

// SetPaused stops the agent at its present token, or lets it go on from there.
func (a *Agent) SetPaused(paused bool) error {
	return a.control(func(p *store.Progress) error {
		p.Paused = paused
		return a.checkAlive()
	})
}

// SetPriority holds until the agent is loaded again.
func (a *Agent) SetPriority(priority int) error {
	defer a.table.waits.relend(a)
	return a.control(func(p *store.Progress) error {
		p.Priority = priority
		return a.table.checkCeiling(a.Owner, a.inForce(*p))
	})
}

// SetQuantum holds until the agent is loaded again.
func (a *Agent) SetQuantum(quantum time.Duration) error {
	return a.control(func(p *store.Progress) error {
		p.Quantum = quantum
		return a.table.checkCeiling(a.Owner, a.inForce(*p))
	})
}

// Kill ends the agent's turns and refuses new ones, until Refill.
func (a *Agent) Kill() error {
	var ending []*Turn
	err := a.control(func(p *store.Progress) error {
		p.Killed, p.Paused, ending = true, false, slices.Clone(a.active)
		return nil
	})
	if err == nil {
		await(ending)
	}
	return err
}

// Refill zeroes what the agent has used, and revives it.
func (a *Agent) Refill() error {
	return a.control(func(p *store.Progress) error {
		p.Killed = false
		a.account.SetUsed(store.Used{Since: time.Now().UnixNano()})
		return nil
	})
}

// Rewind makes the conversation what it was after turn n. Turn 0 is before any.
func (a *Agent) Rewind(n int) error {
	return a.control(func(p *store.Progress) error {
		if len(a.active) > 0 {
			return fault.New(fault.Busy, "turn %d has not ended; read its output first, or cancel it", a.active[0].N)
		}
		err := a.checkTurn(n)
		for p.Head, a.conversation = 0, nil; n > 0 && err == nil; n-- {
			var turn store.Turn
			if turn, err = a.table.store.Turn(a.ID, n); turn.Head != store.AsBefore {
				p.Head = turn.Head
				break
			}
		}
		if err == nil && p.Head > 0 {
			_, err = a.exchanges(p.Head)
		}
		return err
	})
}

func (a *Agent) checkTurn(n int) error {
	if n > a.progress.Turns {
		return fault.New(fault.Invalid, "there is no turn %d; the agent has had %d", n, a.progress.Turns)
	}
	return nil
}

// Cancel ends turn n, or with 0 all turns that are queued or running. It returns when they have ended.
func (a *Agent) Cancel(n int) error {
	a.mu.Lock()
	err := a.checkTurn(n)
	ending := slices.DeleteFunc(slices.Clone(a.active), func(t *Turn) bool { return n != 0 && t.N != n })
	for _, turn := range ending {
		turn.cancel(fault.New(fault.Cancelled, "turn %d was cancelled", turn.N))
	}
	a.mu.Unlock()
	await(ending)
	return err
}

package agent

import (
	"context"

	"github.com/dshfs/dshfs/fault"
)

// What one user's turns that have not ended may come to. They are in memory.
const (
	maxUserTurns     = 128 << 10
	maxUserTurnBytes = 1 << 30
)

// census counts over all agents, so that nothing has to visit each. Its lock is taken last.
type census struct {
	watched
	states  map[State]int
	waiting map[uint32]backlog // by owner
}

type backlog struct{ turns, bytes int }

// move notes a change of state. That of an agent that is new or gone is "".
func (c *census) move(from, to State) {
	c.change(func() {
		c.states[from]--
		c.states[to]++
	})
}

// queue notes that a turn has come (1) or ended (-1).
func (c *census) queue(owner uint32, t *Turn, sign int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.waiting[owner]
	c.waiting[owner] = backlog{b.turns + sign, b.bytes + sign*len(t.Prompt)}
}

func (c *census) checkRoom(owner uint32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.waiting[owner]; b.turns >= maxUserTurns || b.bytes >= maxUserTurnBytes {
		return fault.New(fault.Busy,
			"the owner's agents have %d turns of %d MiB waiting; try again when some have ended", b.turns, b.bytes>>20)
	}
	return nil
}

// Count returns how many agents are in any of some states, or with none how many there are.
func (t *Table) Count(among ...State) (n int) {
	if among == nil {
		among = states
	}
	t.census.mu.Lock()
	defer t.census.mu.Unlock()
	for _, state := range among {
		n += t.census.states[state]
	}
	return n
}

func (c *census) awaitIdle(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.states[Thinking] > 0 && c.await(ctx, true) == nil {
	}
}

// Package agent is the table of agents: their states, their queues of turns, and what controls them.
// Package turn runs each turn.
//
// What will bite: a change is on disk before it shows, and yet no lock is held while the disk or an engine
// is waited for. So a change is worked out inside its transaction, and shown from there (change.go).
//
// Agent.mu is taken before the scheduler's lock, and both before those of streams, accounts, the census
// and the waits. Table.mu is never held together with an agent's.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
	"github.com/dshfs/dshfs/turn"
)

// Table holds all agents.
type Table struct {
	store    *store.Store
	models   *model.Pool
	gate     *gate.Gate
	learning *learn.System
	syscalls *gate.Metrics
	turns    *prometheus.CounterVec // that have ended, by their status
	census   census
	events   events
	waits    waits
	stopping atomic.Bool

	mu       sync.RWMutex
	agents   map[string]*Agent
	claims   map[string]chan struct{} // on the names of agents that are being made, loaded again or removed
	total    int                      // of agents, with those that are being made
	counts   map[uint32]int           // of the same, by owner
	budgets  map[uint32]*gate.Account
	tunables tunables
}

// Open brings back the stored agents, and goes on with the turns that had not ended.
func Open(s *store.Store, models *model.Pool, g *gate.Gate, learning *learn.System, registry prometheus.Registerer) (*Table, error) {
	t := &Table{
		store:    s,
		models:   models,
		gate:     g,
		learning: learning,
		census:   census{states: map[State]int{}, waiting: map[uint32]backlog{}},
		waits:    waits{asked: graph{}, askedBy: graph{}},
		agents:   map[string]*Agent{},
		claims:   map[string]chan struct{}{},
		counts:   map[uint32]int{},
		budgets:  map[uint32]*gate.Account{},
	}
	t.addMetrics(registry)
	models.OnUnload(t.forgetSeatsAt)
	if err := t.loadTunables(); err != nil {
		return nil, err
	}
	stored, err := s.Agents()
	if err != nil {
		return nil, err
	}
	queues := make([][]unfinished, len(stored))
	for i, agent := range stored {
		queues[i], err = t.revive(agent)
		if err != nil {
			return nil, err
		}
	}
	// Turns start only now, since one may ask any of the other agents.
	for i, agent := range stored {
		t.Agent(agent.Name).takeUp(queues[i])
	}
	t.awaitApprovals(stored, queues)
	return t, nil
}

// awaitApprovals returns when those that were waiting are listed again, so that a script can mount and then approve.
// A turn may first have to load a model or start a server, which a mount doesn't wait long for.
func (t *Table) awaitApprovals(stored []store.Agent, queues [][]unfinished) {
	const patience, interval = 3 * time.Second, 2 * time.Millisecond
	deadline := time.Now().Add(patience)
	for i, queue := range queues {
		a := t.Agent(stored[i].Name)
		for _, u := range queue {
			id := turn.AwaitedApproval(u.events)
			for id != "" && t.gate.Approvals.Find(id) == nil && a.isRunning(u.N) && time.Now().Before(deadline) {
				time.Sleep(interval)
			}
		}
	}
}

// revive inserts a stored agent, and returns its turns that had not ended.
func (t *Table) revive(stored store.Agent) ([]unfinished, error) {
	d, err := adblob.Read(stored.Descriptor)
	if err != nil {
		return nil, fmt.Errorf("the stored agent %s: %w", stored.Name, err)
	}
	budget, err := t.budget(stored.Owner)
	if err != nil {
		return nil, err
	}
	t.count(stored.Owner, 1)
	t.insert(newAgent(t, stored, d, budget))
	return t.unfinishedTurns(stored.ID)
}

// budget returns the one account that all of a user's agents pay from.
func (t *Table) budget(user uint32) (*gate.Account, error) {
	t.mu.RLock()
	budget, known := t.budgets[user]
	t.mu.RUnlock()
	if known {
		return budget, nil
	}
	used, err := t.store.BudgetUsed(user)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.budgets[user]; !known {
		t.budgets[user] = t.gate.NewBudget(user, used)
	}
	return t.budgets[user], nil
}

// Close stops all turns where they are. They go on at the next Open.
func (t *Table) Close() {
	t.stopping.Store(true)
	var turns []*Turn
	for _, a := range t.Agents() {
		turns = append(turns, a.close()...)
	}
	await(turns)
}

// Agents returns the agents, by name.
func (t *Table) Agents() []*Agent {
	t.mu.RLock()
	agents := slices.Collect(maps.Values(t.agents))
	t.mu.RUnlock()
	slices.SortFunc(agents, func(a, b *Agent) int { return cmp.Compare(a.Name, b.Name) })
	return agents
}

// Agent returns the agent of that name, or nil.
func (t *Table) Agent(name string) *Agent {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.agents[name]
}

func (t *Table) insert(a *Agent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.agents[a.Name] = a
}

func (t *Table) maySee(user, owner uint32, group string) bool {
	return gate.ActsFor(user, owner) || t.gate.InGroup(user, group)
}

// AuditSize returns the bytes of a view of the audit.
func (t *Table) AuditSize(v store.View) (int64, error) { return t.store.AuditSize(v) }

// OpenAudit returns a reader of it.
func (t *Table) OpenAudit(v store.View) (*store.AuditReader, error) { return t.store.OpenAudit(v) }

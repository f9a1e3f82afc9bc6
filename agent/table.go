// Package agent is the table of agents, their states and their turns.
//
// A change is put on disk before it shows, under the lock of what it changes.
// Locks are taken in this order: Table.changing, Agent.mu, learning's or the scheduler's, then
// those of streams and accounts, which are all that a token's path takes.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// Table holds all agents.
type Table struct {
	store    *store.Store
	models   *model.Pool
	gate     *gate.Gate
	learning *learn.System
	census   census
	metrics  metrics
	events   events
	waits    waits

	changing sync.Mutex // held through a change to the set of agents or the tunables
	budgets  map[uint32]*gate.Account

	mu       sync.RWMutex
	agents   map[string]*Agent
	counts   map[uint32]int // of agents, by owner
	tunables tunables
}

// Open brings back the stored agents, and goes on with the turns that had not ended.
func Open(s *store.Store, models *model.Pool, g *gate.Gate, learning *learn.System, registry prometheus.Registerer) (*Table, error) {
	t := &Table{store: s, models: models, gate: g, learning: learning, agents: map[string]*Agent{}, counts: map[uint32]int{}, budgets: map[uint32]*gate.Account{}}
	t.census.states, t.census.waiting = map[State]int{}, map[uint32]backlog{}
	t.metrics = newMetrics(t, registry)
	if err := t.loadTunables(); err != nil {
		return nil, err
	}
	records, err := s.Agents()
	queued := make([][]store.Turn, len(records))
	for i := 0; err == nil && i < len(records); i++ {
		queued[i], err = t.revive(records[i])
	}
	if err != nil {
		return nil, err
	}
	for i, record := range records { // only now, since a turn may ask any of the others
		t.Agent(record.Name).takeUp(queued[i])
	}
	return t, nil
}

// revive returns the agent's turns that had not ended.
func (t *Table) revive(record store.Agent) ([]store.Turn, error) {
	d, err := adblob.Read(record.Descriptor)
	if err != nil {
		return nil, fmt.Errorf("the stored agent %s: %w", record.Name, err)
	}
	budget, err := t.budget(record.Owner)
	if err != nil {
		return nil, err
	}
	t.insert(record, d, budget)
	return t.store.QueuedTurns(record.ID)
}

// budget returns the one account that all of a user's agents pay from.
func (t *Table) budget(user uint32) (*gate.Account, error) {
	if _, known := t.budgets[user]; !known {
		used, err := t.store.BudgetUsed(user)
		if err != nil {
			return nil, err
		}
		t.budgets[user] = t.gate.NewBudget(user, used)
	}
	return t.budgets[user], nil
}

// Close stops all turns where they are. They start again at the next Open.
func (t *Table) Close() {
	var turns []*Turn
	for _, a := range t.Agents() {
		turns = append(turns, a.close()...)
	}
	await(turns)
}

// Agents returns the agents, by name.
func (t *Table) Agents() []*Agent {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.agents), func(a, b *Agent) int { return cmp.Compare(a.Name, b.Name) })
}

// Agent returns the agent of that name, or nil.
func (t *Table) Agent(name string) *Agent {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.agents[name]
}

func (t *Table) maySee(user, owner uint32, group string) bool {
	return gate.ActsFor(user, owner) || t.gate.InGroup(user, group)
}

// AuditSize returns the bytes of a view of the audit.
func (t *Table) AuditSize(v store.View) (int64, error) { return t.store.AuditSize(v) }

// OpenAudit returns a reader of it.
func (t *Table) OpenAudit(v store.View) (*store.AuditReader, error) { return t.store.OpenAudit(v) }

func (t *Table) insert(record store.Agent, d *adblob.Descriptor, budget *gate.Account) {
	a := newAgent(t, record, d, budget)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.agents[a.Name] = a
	t.counts[a.Owner]++
}

func (t *Table) write(change func(*store.Tx) error) error {
	if err := t.store.Write(change); err != nil {
		return fault.New(fault.Failed, "the state folder can't be written: %v", err)
	}
	return nil
}

// Remove ends an agent's turns and deletes it. Its audit records stay in the store.
func (a *Agent) Remove() error {
	t := a.table
	t.changing.Lock()
	defer t.changing.Unlock()
	if t.Agent(a.Name) != a {
		return nil
	}
	if err := a.Kill(); err != nil {
		return err
	}
	if err := a.learner.Leave(); err != nil {
		return err
	}
	if err := t.write(func(tx *store.Tx) error { return tx.DeleteAgent(a.ID) }); err != nil {
		return err
	}
	a.close()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.agents, a.Name)
	t.counts[a.Owner]--
	return nil
}

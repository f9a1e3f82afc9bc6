// Package agent is the table of agents, their states and their turns.
//
// A change is put on disk before it shows, under the lock of what it changes.
// Locks are taken in this order: Table.changing, Agent.mu, the scheduler's, then
// those of streams and accounts, which are all that a token's path takes.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// Model is what agents think on.
type Model struct {
	Info      engine.Info
	Format    *chat.Format
	Scheduler *sched.Scheduler
}

// Table holds all agents.
type Table struct {
	store *store.Store
	model Model

	changing sync.Mutex // held through a change to the set of agents or the tunables

	mu       sync.RWMutex
	agents   map[string]*Agent
	tunables tunables
}

// Open brings back the stored agents, and goes on with the turns that had not ended.
func Open(s *store.Store, model Model) (*Table, error) {
	t := &Table{store: s, model: model, agents: map[string]*Agent{}}
	if err := t.loadTunables(); err != nil {
		return nil, err
	}
	records, err := s.Agents()
	for i := 0; err == nil && i < len(records); i++ {
		err = t.revive(records[i])
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) revive(record store.Agent) error {
	d, err := adblob.Read(record.Descriptor)
	if err != nil {
		return fmt.Errorf("the stored agent %s: %w", record.Name, err)
	}
	queued, err := t.store.QueuedTurns(record.ID)
	if err == nil {
		t.insert(newAgent(t, record, d, queued))
	}
	return err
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

func (t *Table) insert(a *Agent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.agents[a.Name] = a
}

// CheckLoad reads a descriptor, and returns what Load would refuse it for now.
func (t *Table) CheckLoad(owner uint32, data []byte) (*adblob.Descriptor, error) {
	d, err := ReadDescriptor(data)
	if err != nil {
		return nil, err
	}
	switch a := t.Agent(d.Metadata.Name); {
	case a == nil:
		return d, t.checkRoom()
	case a.Owner != owner:
		return nil, fault.New(fault.Exists, "another user has an agent named %s; choose another name", a.Name)
	}
	return d, nil
}

func (t *Table) checkRoom() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if most := t.tunables[maxAgents]; int64(len(t.agents)) >= most {
		return fault.New(fault.Exhausted, "the table of %d agents is full; rmdir one, or raise sys/max_agents", most)
	}
	return nil
}

// Load makes an agent, or updates the owner's agent of that name from its next turn on.
func (t *Table) Load(owner uint32, data []byte) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	d, err := t.CheckLoad(owner, data)
	if err != nil {
		return err
	}
	if a := t.Agent(d.Metadata.Name); a != nil {
		return a.reload(d)
	}
	progress := store.Progress{Priority: d.Spec.Priority, Quantum: time.Duration(d.Spec.QuantumNS)}
	return t.create(owner, d, progress, gate.Balance{Since: time.Now()}, 0)
}

// create stores and inserts an agent, with the turns that progress counts taken from another.
func (t *Table) create(owner uint32, d *adblob.Descriptor, progress store.Progress, used gate.Balance, turnsOf uint32) error {
	record := store.Agent{Owner: owner, Name: d.Metadata.Name, Descriptor: d.Blob(), Progress: progress, Tokens: used.Tokens, PeriodStart: used.Since.UnixNano()}
	if err := t.write(func(tx *store.Tx) error {
		if err := tx.AddAgent(&record); err != nil || progress.Turns == 0 {
			return err
		}
		return tx.CopyTurns(record.ID, turnsOf, progress.Turns)
	}); err != nil {
		return err
	}
	t.insert(newAgent(t, record, d, nil))
	return nil
}

func (t *Table) write(change func(*store.Tx) error) error {
	if err := t.store.Write(change); err != nil {
		return fault.New(fault.Failed, "the state folder can't be written: %v", err)
	}
	return nil
}

// Fork makes a copy of an agent, with its ended turns and what it has used. The two share their cache.
func (a *Agent) Fork(name string) error {
	t := a.table
	t.changing.Lock()
	defer t.changing.Unlock()
	if problem := adblob.CheckName("", name); problem != nil {
		return fault.New(fault.Invalid, "%v", problem)
	}
	if t.Agent(name) != nil {
		return fault.New(fault.Exists, "there is already an agent named %s; choose another name", name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := cmp.Or(a.checkAlive(), t.checkRoom()); err != nil {
		return err
	}
	d, progress := *a.descriptor, a.progress
	d.Metadata.Name, progress.Paused = name, false
	if len(a.active) > 0 {
		progress.Turns = a.active[0].N - 1
	}
	return t.create(a.Owner, &d, progress, a.account.Balance(), a.ID)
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
	if err := t.write(func(tx *store.Tx) error { return tx.DeleteAgent(a.ID) }); err != nil {
		return err
	}
	a.close()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.agents, a.Name)
	return nil
}

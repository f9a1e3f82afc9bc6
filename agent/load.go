package agent

import (
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/store"
)

// claim puts the changes to one name in order. It holds up nothing but the next change to that name.
func (t *Table) claim(name string) (release func()) {
	released := make(chan struct{})
	t.mu.Lock()
	earlier := t.claims[name]
	t.claims[name] = released
	t.mu.Unlock()
	if earlier != nil {
		<-earlier
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.claims[name] == released {
			delete(t.claims, name)
		}
		close(released)
	}
}

// checkRoom needs the table's lock.
func (t *Table) checkRoom(owner uint32) error {
	if most := t.tunables[maxAgents]; int64(t.total) >= most {
		return fault.New(fault.Exhausted, "the table of %d agents is full; rmdir one, or raise sys/max_agents", most)
	}
	if most := t.gate.MaxAgents(owner); t.counts[owner] >= most {
		return fault.New(fault.Exhausted, "you have the %d agents that your ceiling allows; rmdir one", most)
	}
	return nil
}

// reserve counts an agent that is about to be made, if there is room for it.
func (t *Table) reserve(owner uint32) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.checkRoom(owner); err != nil {
		return err
	}
	t.total++
	t.counts[owner]++
	return nil
}

func (t *Table) count(owner uint32, more int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += more
	t.counts[owner] += more
}

// CheckLoad returns what Load would refuse a descriptor for now.
func (t *Table) CheckLoad(owner uint32, data []byte) error {
	d, err := t.readDescriptor(owner, data)
	if err != nil {
		return err
	}
	if a := t.Agent(d.Metadata.Name); a != nil {
		return a.checkOwnedBy(owner)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.checkRoom(owner)
}

func (a *Agent) checkOwnedBy(user uint32) error {
	if a.Owner != user {
		return fault.New(fault.Exists, "another user has an agent named %s; choose another name", a.Name)
	}
	return nil
}

// Load makes an agent, or updates the owner's agent of that name from its next turn on.
func (t *Table) Load(owner uint32, data []byte) error {
	d, err := t.readDescriptor(owner, data)
	if err != nil {
		return err
	}
	defer t.claim(d.Metadata.Name)()
	a := t.Agent(d.Metadata.Name)
	if a == nil {
		stored := store.Agent{Owner: owner}
		setSettings(&stored.Progress, d)
		stored.Since = time.Now().UnixNano()
		return t.create(stored, d, func(*store.Tx, uint32) error { return nil })
	}
	if err := a.checkOwnedBy(owner); err != nil {
		return err
	}
	return a.reload(d)
}

// setSettings gives an agent the priority and the quantum of a descriptor.
func setSettings(p *store.Progress, d *adblob.Descriptor) {
	p.Priority = d.Spec.Priority
	p.Quantum = time.Duration(d.Spec.QuantumNS)
}

func (a *Agent) reload(d *adblob.Descriptor) error {
	defer a.table.waits.relend(a)
	blob := d.Blob()
	return a.advance(func(tx *store.Tx, p *store.Progress) error {
		setSettings(p, d)
		return tx.SetDescriptor(a.ID, blob)
	}, func() {
		a.adopt(d)
		a.configure()
		a.wakeLearner()
	})
}

// create stores and inserts an agent whose name has been claimed. fill adds to the change that stores it.
func (t *Table) create(stored store.Agent, d *adblob.Descriptor, fill func(tx *store.Tx, id uint32) error) error {
	budget, err := t.budget(stored.Owner)
	if err != nil {
		return err
	}
	if err := t.reserve(stored.Owner); err != nil {
		return err
	}
	stored.Name = d.Metadata.Name
	stored.Descriptor = d.Blob()
	err = t.write(func(tx *store.Tx) error {
		if err := tx.AddAgent(&stored); err != nil {
			return err
		}
		return fill(tx, stored.ID)
	})
	if err != nil {
		t.count(stored.Owner, -1)
		return err
	}
	t.insert(newAgent(t, stored, d, budget))
	return nil
}

// Fork makes a user a copy of an agent, with its ended turns and what it has used and learned.
// One user's copies share their cache.
func (a *Agent) Fork(user uint32, name string) error {
	t := a.table
	if problem := adblob.CheckName("", name); problem != nil {
		return fault.New(fault.Invalid, "%v", problem)
	}
	defer t.claim(name)()
	if t.Agent(name) != nil {
		return fault.New(fault.Exists, "there is already an agent named %s; choose another name", name)
	}
	// The original must not be removed meanwhile. One that has gone already may have left its name to another fork.
	if t.Agent(a.Name) != a {
		return fault.New(fault.Killed, "the agent was removed")
	}
	defer t.claim(a.Name)()
	stored, d, err := a.copyFor(user, name)
	if err != nil {
		return err
	}
	err = t.create(stored, d, func(tx *store.Tx, id uint32) error {
		// The original may have been pruned since it was looked at.
		if err := a.checkUnpruned(tx, stored.Head); err != nil {
			return err
		}
		return tx.CopyTurns(id, a.ID, stored.Turns)
	})
	if err != nil || !learn.Learns(d) {
		return err
	}
	return a.learner.CopyTo(t.Agent(name).learner)
}

func (a *Agent) copyFor(user uint32, name string) (store.Agent, *adblob.Descriptor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkAlive(); err != nil {
		return store.Agent{}, nil, err
	}
	if err := a.table.gate.Permit(user, a.inForce(a.progress)); err != nil {
		return store.Agent{}, nil, err
	}
	d := *a.descriptor
	d.Metadata.Name = name
	if user != a.Owner {
		d.Metadata.Group = "" // Sharing it is for its new owner to choose.
	}
	stored := store.Agent{Owner: user, Progress: a.progress}
	stored.Paused = false
	stored.Turns = max(a.endedTurns(), stored.Head) // A turn's end is stored just before it leaves the queue.
	stored.Used, _ = a.caller.Account.Balance()
	return stored, &d, nil
}

// Remove ends an agent's turns and deletes it. Its audit records stay in the store.
func (a *Agent) Remove() error {
	t := a.table
	defer t.claim(a.Name)()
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
	await(a.close())
	a.leaveSeats()
	t.count(a.Owner, -1)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.agents, a.Name)
	return nil
}

package agent

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// State is what an agent is doing.
type State string

// The states.
const (
	Ready       State = "READY"
	Thinking    State = "THINKING"
	WaitingIO   State = "WAITING_IO"
	RunningTool State = "RUNNING_TOOL"
	Paused      State = "PAUSED"
	Terminated  State = "TERMINATED"
)

var states = []State{Ready, Thinking, WaitingIO, RunningTool, Paused, Terminated}

// Agent is a descriptor, a conversation and a queue of turns.
type Agent struct {
	audit.Actor

	table    *Table
	learner  *learn.Learner
	account  gate.Account
	pause    model.Pause
	written  atomic.Int64                  // tokens, since the daemon started
	memory   atomic.Int64                  // of its commands now
	stored   atomic.Pointer[[2]store.Used] // what was last written of its account and its budget
	priority atomic.Int64                  // its own, for those that it lends it to
	group    atomic.Pointer[string]        // its descriptor's

	mu           sync.Mutex
	descriptor   *adblob.Descriptor
	progress     store.Progress
	state        State
	seats        map[string]seat // by their models' names
	settings     model.Settings
	active       []*Turn    // queued and running, oldest first
	newest       *Turn      // nil if it is only in the store
	usage        *turnUsage // of the turn that began last
	conversation []exchange // up to progress.Head; nil if it is only in the store
	habits       habits
	lastError    error
	closed       bool // removed, or the daemon is stopping
}

type seat struct {
	model.Seat
	at model.Model
}

func newAgent(t *Table, record store.Agent, d *adblob.Descriptor, budget *gate.Account) *Agent {
	a := &Agent{Actor: audit.Actor{ID: record.ID, Owner: record.Owner, Name: record.Name}, table: t, progress: record.Progress, seats: map[string]seat{}}
	a.account.Budget = budget
	a.account.SetUsed(record.Used)
	a.stored.Store(new(a.used()))
	a.adopt(d)
	a.refresh()
	a.learner = t.learning.Enrol(a.Actor, student{a})
	return a
}

func (a *Agent) adopt(d *adblob.Descriptor) {
	a.descriptor = d
	a.group.Store(&d.Metadata.Group)
	a.account.SetQuota(quotaOf(d.Spec.Resources))
}

func (a *Agent) takeUp(queued []store.Turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, turn := range queued {
		a.enqueue(turn)
	}
	a.transition()
	a.wake()
}

// SharedWith reports whether a user may see and prompt the agent.
func (a *Agent) SharedWith(user uint32) bool { return a.table.maySee(user, a.Owner, *a.group.Load()) }

func (a *Agent) refresh() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.transition()
}

// transition is the state machine. Every event changes the agent's facts and
// then calls this, which alone starts turns, stops them, and sets the state.
func (a *Agent) transition() {
	state := Ready
	switch cause := a.checkAlive(); {
	case cause != nil:
		for _, turn := range a.active {
			turn.cancel(cause)
		}
		state = Terminated
	case a.progress.Paused:
		a.configure()
		state = Paused
	case len(a.active) > 0:
		a.configure()
		for i := 0; i < len(a.active) && (i == 0 || !a.descriptor.KeepsHistory()); i++ {
			a.active[i].start()
		}
		state = a.active[0].phase
	case a.account.SpentForGood():
		state = Terminated
	}
	if state != a.state && !a.closed {
		a.table.census.move(a.state, state)
		a.announce(audit.Fields{}.Text("STATE", string(state)))
	}
	a.state = state
}

// configure tells the models, and the calls that are about to run, of a change.
func (a *Agent) configure() {
	a.priority.Store(int64(a.progress.Priority))
	settings := model.Settings{
		Priority: a.table.waits.priority(a), Quantum: a.progress.Quantum, Paused: a.progress.Paused,
		CacheBytes: cacheBytes(a.descriptor), Isolate: a.descriptor.Spec.Isolate,
	}
	if settings == a.settings {
		return
	}
	a.pause.Set(settings.Paused)
	a.settings = settings
	for _, s := range a.seats {
		s.Configure(settings)
	}
}

// seatAt returns the agent's seat at a model, which may have been loaded again since its last turn.
func (a *Agent) seatAt(name string, m model.Model) model.Seat {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seats[name].at != m {
		a.seats[name] = seat{m.NewSeat(a.Owner), m}
		a.seats[name].Configure(a.settings)
	}
	return a.seats[name].Seat
}

func (a *Agent) isClosed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.closed
}

func (a *Agent) checkAlive() error {
	switch {
	case a.closed:
		return fault.New(fault.Killed, "the agent was removed, or its daemon is stopping")
	case a.progress.Killed:
		return fault.New(fault.Killed, "the agent was killed; write refill to its ctl to revive it")
	}
	return nil
}

// write stores changes together with what the agent has used. It needs no lock.
func (a *Agent) write(changes ...func(*store.Tx) error) error {
	var used [2]store.Used
	err := a.table.write(func(tx *store.Tx) error {
		used = a.used()
		err := tx.SetUsed(a.ID, used[0])
		if a.account.Budget != nil {
			err = cmp.Or(err, tx.SetBudgetUsed(a.Owner, used[1]))
		}
		for _, change := range changes {
			err = cmp.Or(err, change(tx))
		}
		return err
	})
	if err == nil {
		a.stored.Store(&used)
	}
	return err
}

// save puts progress and any further changes on disk, and only then adopts it.
func (a *Agent) save(progress store.Progress, more ...func(*store.Tx) error) error {
	if a.closed {
		return a.checkAlive()
	}
	err := a.write(append(more, func(tx *store.Tx) error { return tx.SetProgress(a.ID, progress) })...)
	if err == nil {
		a.progress = progress
	}
	return err
}

func (a *Agent) reload(d *adblob.Descriptor) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	progress := a.progress
	progress.Priority, progress.Quantum = d.Spec.Priority, time.Duration(d.Spec.QuantumNS)
	if err := a.save(progress, func(tx *store.Tx) error { return tx.SetDescriptor(a.ID, d.Blob()) }); err != nil {
		return err
	}
	a.adopt(d)
	a.transition()
	a.wake()
	return nil
}

// close stops the agent without storing anything more, and returns the turns that are stopping.
func (a *Agent) close() []*Turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.table.census.move(a.state, "")
	}
	a.closed = true
	a.transition()
	return slices.Clone(a.active)
}

// State returns the agent's state.
func (a *Agent) State() State {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

// Descriptor returns the descriptor in force, with the priority and quantum that ctl has set.
func (a *Agent) Descriptor() *adblob.Descriptor {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.inForce(a.progress)
}

func (a *Agent) inForce(p store.Progress) *adblob.Descriptor {
	d := *a.descriptor
	d.Spec.Priority, d.Spec.QuantumNS = p.Priority, uint64(p.Quantum)
	return &d
}

// Note sets what LastError returns, and returns err.
func (a *Agent) Note(err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastError = err
	return err
}

// LastError returns why the last write was refused or the last turn failed, or else why the agent can't run.
func (a *Agent) LastError() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.lastError, a.checkAlive(), a.account.Check())
}

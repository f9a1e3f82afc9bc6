package agent

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
	"github.com/dshfs/dshfs/turn"
)

// State is what an agent is doing.
type State string

// The states.
const (
	Ready       State = "READY"
	Thinking          = State(turn.Thinking)
	WaitingIO         = State(turn.WaitingIO)
	RunningTool       = State(turn.RunningTool)
	Paused      State = "PAUSED"
	Terminated  State = "TERMINATED"
)

var states = []State{Ready, Thinking, WaitingIO, RunningTool, Paused, Terminated}

// Agent is a descriptor, a conversation and a queue of turns.
type Agent struct {
	audit.Actor

	table    *Table
	caller   *gate.Caller
	learner  *learn.Learner
	pause    model.Pause
	memory   atomic.Int64           // that its commands have now
	priority atomic.Int64           // its own, for those that it lends it to
	group    atomic.Pointer[string] // its descriptor's

	mu           sync.Mutex
	descriptor   *adblob.Descriptor
	yaml         func() string  // of the descriptor in force
	progress     store.Progress // as it is on disk
	state        State
	seats        map[seatKey]seat
	settings     model.Settings
	arriving     int             // prompts that are being stored
	active       []*Turn         // queued and running, oldest first
	newest       *Turn           // nil if it is only in the store
	usage        *turn.Usage     // of the turn that began last
	conversation []turn.Exchange // up to progress.Head; nil if it is only in the store
	suggester    turn.Suggester
	lastError    error
	closed       bool // It was removed, or the daemon is stopping.
}

func newAgent(t *Table, stored store.Agent, d *adblob.Descriptor, budget *gate.Account) *Agent {
	actor := audit.Actor{ID: stored.ID, Owner: stored.Owner, Name: stored.Name}
	a := &Agent{
		Actor:    actor,
		table:    t,
		caller:   gate.NewCaller(actor, stored.Used, budget, t.syscalls),
		progress: stored.Progress,
		seats:    map[seatKey]seat{},
	}
	a.adopt(d)
	a.refresh()
	a.learner = t.learning.Enrol(actor, student{host{a}})
	return a
}

// adopt puts a descriptor in force, with the priority and the quantum that progress has.
func (a *Agent) adopt(d *adblob.Descriptor) {
	a.descriptor = d
	a.group.Store(&d.Metadata.Group)
	a.caller.Account.SetQuota(quotaOf(d.Spec.Resources))
	inForce := a.inForce(a.progress)
	a.yaml = sync.OnceValue(func() string { return string(inForce.YAML()) })
}

// SharedWith reports whether a user may see and prompt the agent.
func (a *Agent) SharedWith(user uint32) bool { return a.table.maySee(user, a.Owner, *a.group.Load()) }

// Learner returns what the agent has learned, and the ways to change that.
func (a *Agent) Learner() *learn.Learner { return a.learner }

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
		for _, t := range a.active {
			t.cancel(cause)
		}
		state = Terminated
	case a.progress.Paused:
		a.configure()
		state = Paused
	case len(a.active) > 0:
		a.configure()
		a.startTurns()
		state = State(a.active[0].phase)
	case a.caller.Account.SpentForGood():
		state = Terminated
	}
	if state != a.state && !a.closed {
		a.table.census.move(a.state, state)
		a.announce(audit.Fields{}.Text("STATE", string(state)))
	}
	a.state = state
}

// startTurns starts the oldest turn of a conversation, or else all turns.
func (a *Agent) startTurns() {
	for _, t := range a.active {
		t.start()
		if a.descriptor.KeepsHistory() {
			return
		}
	}
}

var errKilled = fault.New(fault.Killed, "the agent was killed; write refill to its ctl to revive it")

func (a *Agent) checkAlive() error {
	switch {
	case a.closed && a.table.stopping.Load():
		return fault.New(fault.Killed, "the daemon is stopping; turns that have not ended go on at the next mount")
	case a.closed:
		return fault.New(fault.Killed, "the agent was removed")
	case a.progress.Killed:
		return errKilled
	}
	return nil
}

// close stops the agent for good, and returns the turns that are stopping.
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

// DescriptorYAML returns the descriptor in force as text, which is made once for each change.
func (a *Agent) DescriptorYAML() string {
	a.mu.Lock()
	yaml := a.yaml
	a.mu.Unlock()
	return yaml()
}

func (a *Agent) inForce(p store.Progress) *adblob.Descriptor {
	d := *a.descriptor
	d.Spec.Priority = p.Priority
	d.Spec.QuantumNS = uint64(p.Quantum)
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
	return cmp.Or(a.lastError, a.checkAlive(), a.caller.Account.Check())
}

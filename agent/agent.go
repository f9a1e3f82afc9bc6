package agent

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// State is what an agent is doing.
type State string

// The states.
const (
	Ready      State = "READY"
	Thinking   State = "THINKING"
	Paused     State = "PAUSED"
	Terminated State = "TERMINATED"
)

// Agent is a descriptor, a conversation and a queue of turns.
type Agent struct {
	ID, Owner uint32
	Name      string

	table   *Table
	client  *sched.Client
	account gate.Account

	mu           sync.Mutex
	descriptor   *adblob.Descriptor
	progress     store.Progress
	state        State
	settings     sched.Settings
	active       []*Turn      // queued and running, oldest first
	newest       *Turn        // nil if it is only in the store
	conversation []store.Turn // up to progress.Head; nil if it is only in the store
	lastError    error
	closed       bool // removed, or the daemon is stopping
}

func newAgent(t *Table, record store.Agent, d *adblob.Descriptor, queued []store.Turn) *Agent {
	a := &Agent{
		ID: record.ID, Owner: record.Owner, Name: record.Name,
		table: t, client: t.model.Scheduler.NewClient(record.Owner), descriptor: d, progress: record.Progress,
	}
	a.account.SetLimits(d.Spec.Resources)
	a.account.SetBalance(gate.Balance{Tokens: record.Tokens, Since: time.Unix(0, record.PeriodStart)})
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, turn := range queued {
		a.enqueue(turn)
	}
	a.transition()
	return a
}

// transition is the state machine. Every event changes the agent's facts and
// then calls this, which alone starts turns, stops them, and sets the state.
func (a *Agent) transition() {
	if cause := a.checkAlive(); cause != nil {
		for _, turn := range a.active {
			turn.cancel(cause)
		}
		a.state = Terminated
		return
	}
	settings := sched.Settings{Priority: a.progress.Priority, Quantum: a.progress.Quantum, Paused: a.progress.Paused, MaxCells: a.maxCells(a.descriptor)}
	if settings != a.settings {
		a.settings = settings
		a.client.Configure(settings)
	}
	if a.progress.Paused {
		a.state = Paused
		return
	}
	for i, turn := range a.active {
		if i > 0 && a.descriptor.KeepsHistory() {
			break
		}
		turn.start()
	}
	switch {
	case len(a.active) > 0:
		a.state = Thinking
	case a.account.SpentForGood():
		a.state = Terminated
	default:
		a.state = Ready
	}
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

// maxCells turns gpu_mem_mb into tokens of cache; 0 is no limit.
func (a *Agent) maxCells(d *adblob.Descriptor) int {
	capacity, bytes := a.table.model.Info.Capacity, int(d.Spec.Resources.GPUMemMB)<<20
	if bytes == 0 {
		return 0
	}
	return max(1, (bytes-capacity.StateBytes)/max(1, capacity.CellBytes))
}

// write stores changes together with what the agent has used. It needs no lock.
func (a *Agent) write(changes ...func(*store.Tx) error) error {
	return a.table.write(func(tx *store.Tx) error {
		balance := a.account.Balance()
		err := tx.SetUsed(a.ID, balance.Tokens, balance.Since.UnixNano())
		for _, change := range changes {
			err = cmp.Or(err, change(tx))
		}
		return err
	})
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
	a.descriptor = d
	a.account.SetLimits(d.Spec.Resources)
	a.transition()
	return nil
}

// close stops the agent without storing anything more, and returns the turns that are stopping.
func (a *Agent) close() []*Turn {
	a.mu.Lock()
	defer a.mu.Unlock()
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
	d := *a.descriptor
	d.Spec.Priority, d.Spec.QuantumNS = a.progress.Priority, uint64(a.progress.Quantum)
	return &d
}

// A Resource is something that an agent uses. A Limit of 0 is none.
type Resource struct {
	Name        string
	Used, Limit int64
}

// Quota returns what the agent has used.
func (a *Agent) Quota() []Resource {
	limits, capacity := a.Descriptor().Spec.Resources, a.table.model.Info.Capacity
	engineTime, cells := a.client.Holding()
	return []Resource{
		{"tokens", int64(a.account.Balance().Tokens), int64(limits.Tokens)},
		{"gpu_mem_mb", int64(cells*capacity.CellBytes+min(cells, 1)*capacity.StateBytes+1<<20-1) >> 20, int64(limits.GPUMemMB)},
		{"engine_time_ms", engineTime.Milliseconds(), 0},
	}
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

// AuditSize returns the bytes of the agent's audit.
func (a *Agent) AuditSize() (int64, error) { return a.table.store.AuditSize(a.ID) }

// ReadAudit reads part of the agent's audit.
func (a *Agent) ReadAudit(p []byte, offset int64) (int, error) {
	return a.table.store.ReadAudit(a.ID, p, offset)
}

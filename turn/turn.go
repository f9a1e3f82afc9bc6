// Package turn runs one prompt of an agent to its answer.
//
// A turn is a loop over states (loop.go). All that happens in it is appended to its Record as events
// (record.go, facts.go), and nothing there is ever changed. The rest are views of the record: the trace,
// the model's context (context.go, window.go), the status (figures.go), and the evidence for learning (evidence.go).
// A replay and a reflection are the same loop with other parts (replay.go, reflect.go).
//
// What will bite: a turn may be stopped in any state, and then goes on from its record in the next daemon.
// So a call with effects is on disk before it runs, and whatever must outlast a restart has to be an event.
package turn

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// A Turn is all that one run of the loop is given.
type Turn struct {
	Number     int
	Created    time.Time
	Prompt     string
	Suggestion string             // follows the prompt; see Suggester
	Descriptor *adblob.Descriptor // as it was when the turn began
	Record     *Record
	Usage      *Usage
	Output     func(text string)

	Host    Host
	Caller  *gate.Caller
	Gate    *gate.Gate
	Models  *model.Pool
	Learner *learn.Learner
}

// A Host is the agent that a turn runs in.
type Host interface {
	// Descriptor returns the one that is in force now.
	Descriptor() *adblob.Descriptor
	// History returns the conversation before the turn.
	History() ([]Exchange, error)
	Seat(name string, m model.Model) model.Seat
	// Ask puts a prompt to another agent, and returns its answer.
	Ask(context.Context, Question) (string, error)
	// AwaitGoAhead holds a call back while the agent is paused.
	AwaitGoAhead(context.Context) error
	Enter(Phase)
	Announce(audit.Fields)
	// Write stores a change, together with what the agent has used.
	Write(func(*store.Tx) error) error
	// Stopping reports whether the daemon is.
	Stopping() bool
}

// A Question is a prompt for another agent.
type Question struct {
	Agent, Prompt string
	Untrusted     string         // the first untrusted text that the asker has read, if any
	Submitted     func(turn int) // is told which of the other agent's turns it became
}

// A Phase is what a turn is doing, as its agent's state shows it.
type Phase string

// The phases.
const (
	Thinking    Phase = "THINKING"
	WaitingIO   Phase = "WAITING_IO"
	RunningTool Phase = "RUNNING_TOOL"
)

// An Ending is how a turn's run came out. The last of its events are still to be stored.
type Ending struct {
	Err error

	// Stopped says that the turn has not ended, and goes on in the next daemon. The other fields are then empty.
	Stopped bool

	Complete bool // The model ended its answer, and didn't run out of room.
	Warning  string
	Figures  string
	Outcome  store.Outcome

	// Joins says that the turn becomes the conversation's last, after History.
	Joins   bool
	History []Exchange
}

// Run runs a turn from where its record has got to.
func Run(ctx context.Context, t *Turn) Ending {
	l := &loop{Turn: t}
	l.parts = parts{
		first:  l.remind,
		world:  realWorld{t},
		fields: audit.Fields{}.Number("TURN", int64(t.Number)),
		store:  func(tx *store.Tx) error { return t.Record.Store(tx, t.Caller.ID, t.Number) },
	}
	return l.ending(l.run(ctx))
}

func (l *loop) ending(err error) Ending {
	if l.stopped(err) {
		return Ending{Err: err, Stopped: true}
	}
	l.noteFailure(err)
	// A turn that failed joins too if it did something, since the next has to know of that.
	matters := err == nil || l.Record.acted
	return Ending{
		Err:      err,
		Complete: l.Record.complete,
		Warning:  l.Record.warning(),
		Figures:  l.figures(),
		Outcome:  l.outcome(err),
		Joins:    matters && l.hasHistory && l.Descriptor.KeepsHistory(),
		History:  l.history,
	}
}

// Usage is what counts against the limits of one turn.
type Usage struct {
	Meter sandbox.Meter
	Steps atomic.Int64

	began time.Time
	took  atomic.Pointer[time.Duration] // nil while the turn runs
}

// NewUsage starts a turn's clock. The memory of its commands is added to the agent's.
func NewUsage(agentMemory *atomic.Int64) *Usage {
	return &Usage{Meter: sandbox.Meter{Memory: agentMemory}, began: time.Now()}
}

// Elapsed returns how long the turn has run.
func (u *Usage) Elapsed() time.Duration {
	if took := u.took.Load(); took != nil {
		return *took
	}
	return time.Since(u.began)
}

const (
	defaultMaxSteps    = 16
	defaultMaxParallel = 8
)

// MaxSteps returns how many thinks a turn may have.
func MaxSteps(d *adblob.Descriptor) int {
	return int(cmp.Or(d.Spec.Resources.MaxSteps, defaultMaxSteps))
}

func maxParallel(d *adblob.Descriptor) int {
	return int(cmp.Or(d.Spec.ToolUse.MaxParallel, defaultMaxParallel))
}

// CacheBytes returns the most of the cache that an agent may have, or 0 for no limit.
func CacheBytes(d *adblob.Descriptor) int { return int(d.Spec.Resources.GPUMemMB) << 20 }

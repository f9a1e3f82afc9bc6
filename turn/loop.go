package turn

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/schema"
	"github.com/dshfs/dshfs/store"
)

// A state does one thing and returns the next state, or nil at the turn's end. An error ends the turn too.
//
//	start → admit → equip → remind ─→ think ─→ judge ─→ check ─→ answer
//	                          │        ↑ ↑ ↑      │ │      │
//	                          │        │ │ └──────┘ │      │   a reply that is sent back
//	                          │        │ └──────────│──────┘   an answer that the check rejects
//	                          │     takeIn          │
//	                          │        ↑            │
//	                          └────→  act  ←────────┘          a reply with calls
type state func(context.Context) (state, error)

// parts are all that differs between an agent's own turn, a replay and a reflection.
type parts struct {
	first  state                 // follows equip
	world  world                 // is what calls meet
	fields audit.Fields          // are in each audit record
	store  func(*store.Tx) error // stores what is new in the record
	hidden string                // is the id of a lesson that the conversation is to be without
}

// A world is what a turn's calls meet.
type world interface {
	// recorded returns the result that a call gets without being run, or "".
	recorded(chat.Call) string
	// permit returns an error if a call that has passed the gate must end the turn.
	permit(*gate.Call) error
	awaitGoAhead(context.Context) error
	// countCall adds to the record of a made tool.
	countCall(tool string, failure error) error
	// isReadOnly reports whether even the descriptor's check may write nothing.
	isReadOnly() bool
}

type realWorld struct{ *Turn }

func (realWorld) recorded(chat.Call) string { return "" }
func (realWorld) permit(*gate.Call) error   { return nil }
func (realWorld) isReadOnly() bool          { return false }

func (w realWorld) awaitGoAhead(ctx context.Context) error { return w.Host.AwaitGoAhead(ctx) }

func (w realWorld) countCall(tool string, failure error) error {
	return w.Learner.CountCall(tool, failure)
}

// A loop is a turn as it runs. Nothing in it outlasts a restart.
type loop struct {
	*Turn
	parts

	// These are set by the states up to equip.
	hasHistory   bool
	history      []Exchange // as far as the context has room for it
	limits       gate.ThinkLimits
	schema       *schema.Schema
	approval     audit.Fields // for the first think's record
	model        model.Model
	releaseModel func()
	window       int
	pass         *gate.Pass
	instructions string // that were learned

	// These go from one state to the next.
	reply     *reply
	retrying  bool   // The answer didn't fit the schema, so the model is to answer again.
	untrusted string // what the model had read when it wrote the calls that are running
	rejection string // what the check said last

	saving errgroup.Group
}

func (l *loop) run(ctx context.Context) error {
	if ms := l.Descriptor.Spec.Resources.TurnTimeoutMS; ms > 0 {
		late := fault.New(fault.TimedOut, "the turn took over %d ms; raise turn_timeout_ms in the descriptor", ms)
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, time.Duration(ms)*time.Millisecond, late)
		defer stop()
	}
	defer l.cleanUp()

	for next := state(l.start); next != nil; {
		var err error
		next, err = next(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) cleanUp() {
	_ = l.saving.Wait() // What could not be stored is still in the record, and goes with the turn's end.
	if l.releaseModel != nil {
		l.releaseModel()
	}
	l.Usage.took.Store(new(l.Usage.Elapsed()))
}

// stopped reports whether an error may be only the daemon's stopping, and no end of the turn.
func (l *loop) stopped(err error) bool {
	return err != nil && l.Host.Stopping() && !IsInterruption(err)
}

// save returns once all of the record is on disk.
func (l *loop) save() error { return l.Host.Write(l.store) }

// awaitSaves returns once all that saveSoon was given is on disk.
func (l *loop) awaitSaves() error {
	if l.saving.Wait() == nil {
		return nil
	}
	l.saving = errgroup.Group{}
	return l.save() // The disk may have room again.
}

// saveSoon doesn't wait for the disk. It is for events whose loss in a crash would only repeat work without effects.
func (l *loop) saveSoon() { l.saving.Go(l.save) }

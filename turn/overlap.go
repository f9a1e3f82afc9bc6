package turn

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/gate"
)

// An overlap is the calls of a step that are running side by side: reads, or else asks of different agents.
type overlap struct {
	turn   context.Context
	record *Record

	group *errgroup.Group
	ctx   context.Context // ends when one of the calls ends the turn
	reads bool
	asked []string

	// halted is the step's as it was before these calls began, since they may change the record at any time.
	halted int
}

func newOverlap(turn context.Context, record *Record) *overlap {
	o := &overlap{turn: turn, record: record}
	o.reset()
	return o
}

func (o *overlap) reset() {
	o.group, o.ctx = errgroup.WithContext(o.turn)
	o.reads = false
	o.asked = nil
	o.halted = o.record.newestStep().halted
}

// admits reports whether a call may run beside the others. One that an empty overlap doesn't admit has to run alone.
func (o *overlap) admits(call *gate.Call) bool {
	if call.MayOverlap() {
		return o.asked == nil
	}
	agent := call.Asked()
	return agent != "" && !o.reads && !slices.Contains(o.asked, agent)
}

func (o *overlap) start(call *gate.Call, run func(context.Context) error) {
	if call.MayOverlap() {
		o.reads = true
	} else if agent := call.Asked(); agent != "" {
		o.asked = append(o.asked, agent)
	}
	ctx := o.ctx
	o.group.Go(func() error { return run(ctx) })
}

// wait empties the overlap. It returns an error if the turn has to end.
func (o *overlap) wait() error {
	if err := o.group.Wait(); err != nil {
		return err
	}
	o.reset()
	return context.Cause(o.turn)
}

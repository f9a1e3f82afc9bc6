package turn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
)

// act is the state that runs the newest step's calls, so that they take effect in the order written.
func (l *loop) act(ctx context.Context) (state, error) {
	l.Host.Enter(WaitingIO)
	if l.reply == nil { // After a restart, no think has yet listed the tools of MCP servers.
		l.tools(ctx)
	}
	l.untrusted = l.Record.evidence.Untrusted
	running := newOverlap(ctx, l.Record)
	for i, written := range slices.Clone(l.Record.newestStep().Calls) {
		if written.Result != "" {
			continue // It ran before a restart.
		}
		if err := l.dispatch(running, i, written); err != nil {
			return nil, err
		}
	}
	return l.takeIn, running.wait()
}

// dispatch starts a call beside those that are running if it may overlap them, and otherwise after them.
func (l *loop) dispatch(running *overlap, i int, written chat.Call) error {
	c := l.screen(i, written, running.halted)
	if !running.admits(c.Call) {
		if err := running.wait(); err != nil {
			return err
		}
		c = l.screen(i, written, running.halted) // What it depends on may have changed while it waited.
	}
	l.traceCall(c.number, written)
	runsAlone := !running.admits(c.Call)
	running.start(c.Call, func(ctx context.Context) error { return l.runCall(ctx, c, written) })
	if runsAlone {
		return running.wait()
	}
	return nil
}

// screen takes a step's call to the gate, and also refuses it for where in the turn it comes.
func (l *loop) screen(i int, written chat.Call, halted int) *call {
	steps := len(l.Record.steps)
	c := &call{place: fmt.Sprint(steps, ".", i), number: i + 1}
	c.Call, c.err = l.pass.Check(written.Name, written.Arguments)
	switch {
	case steps >= MaxSteps(l.Descriptor):
		c.err = fault.Mistake(fault.New(fault.Exhausted,
			"the model was still calling tools at the last of its %d steps; raise max_steps in the descriptor", MaxSteps(l.Descriptor)))
	case halted > 0:
		c.err = fault.Because("SKIPPED", fault.Cancelled, "this call was not run, since call %d before it did not succeed", halted)
	case i >= maxParallel(l.Descriptor):
		c.err = fault.OverLimit("at most %d calls can be made at once (max_parallel)", maxParallel(l.Descriptor))
	case c.err == nil && c.HasEffects() && strings.Contains(written.Arguments, cutMark):
		c.err = fault.New(fault.Invalid, "this call was not run, since it copies a text of which you now see only the beginning. "+
			"Read that text again, and give it whole")
	}
	return c
}

// traceCall does nothing for a call that an earlier daemon has traced.
func (l *loop) traceCall(number int, written chat.Call) {
	made := callMade{Step: len(l.Record.steps), Call: number, written: written}
	if made.Step > l.Record.lastCall.Step || number > l.Record.lastCall.Call {
		l.Record.add(made)
	}
}

// takeIn is the state that looks over a step's results before the model reads them.
func (l *loop) takeIn(context.Context) (state, error) {
	l.Host.Enter(RunningTool)
	newest := l.Record.newestStep()
	if l.isStuck() {
		return nil, fault.Mistake(fault.New(fault.Failed,
			"the model kept repeating a call of %s that gave the same result, though it was told so; see trace",
			plain.Head(newest.Calls[0].Name, 80)))
	}
	if l.atLastStep() && !newest.last {
		l.Record.add(lastStep{})
	}
	return l.think, nil
}

// isStuck reports whether the last two steps with calls have brought nothing new.
func (l *loop) isStuck() bool {
	fruitless := 0
	for _, s := range slices.Backward(l.Record.steps) {
		if len(s.repeats) < len(s.Calls) {
			return false
		}
		if len(s.Calls) > 0 {
			fruitless++
		}
		if fruitless == 2 {
			return true
		}
	}
	return false
}

package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
)

const (
	reasonInterrupted = "INTERRUPTED"

	// A step's results take about a quarter of the window, within these bytes each.
	leastPart, mostPart = 256, 32 << 10

	repeatNote = "\n[You have made this call before, with this same result. Don't make it again: do something else, or answer.]"

	// LastNote follows the results that a turn's last think is given.
	LastNote = "\n[No more calls can be made. Answer now, with what you have.]"
)

// runCalls runs a step's calls side by side, but for those that had their result before a restart.
func (w *work) runCalls(ctx context.Context, calls []chat.Call) error {
	w.pass.Tools(ctx) // after a restart, no think has yet had MCP's listed
	group, groupCtx := errgroup.WithContext(ctx)
	for i, call := range slices.Clone(calls) {
		if call.Result == "" {
			group.Go(func() error { return w.call(groupCtx, i, call) })
		}
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// call gives a call its result and its record. It returns an error only if the turn has to end.
func (w *work) call(ctx context.Context, i int, call chat.Call) error {
	a, began := w.agent, time.Now()
	var arguments any = call.Arguments
	if json.Valid([]byte(call.Arguments)) {
		arguments = json.RawMessage(call.Arguments)
	}
	w.trace("call", "step", len(w.Steps), "call", i+1, "syscall", call.Name, "arguments", arguments)

	checked, err := w.pass.Check(call.Name, call.Arguments)
	var approval audit.Fields
	fields := func() audit.Fields { return slices.Concat(checked.Fields(), w.turnField(), approval) }
	if err = cmp.Or(w.checkPlace(i), err); err == nil && checked.NeedsApproval() {
		approval, err = w.awaitApproval(ctx, fmt.Sprint(len(w.Steps), ".", i), call.Name, checked.Arguments())
	}
	if err == nil {
		err = a.awaitUnpaused(ctx)
	}
	if err == nil && checked.HasEffects() {
		err = w.save(func() { w.Begun[i] = string(fields()) })
	}
	result, runs := "", err == nil
	if runs {
		began = time.Now()
		result, err = checked.Run(ctx)
	}

	if err != nil && a.isClosed() { // the next daemon takes the call up
		if !runs || checked.HasEffects() {
			return err
		}
		return cmp.Or(w.save(func() {}, a.record(call.Name, err, fields(), time.Since(began))), err)
	}
	if err != nil {
		result = fmt.Sprintf("Error (%s): %v\n%s", fault.KindOf(err), err, result)
	}
	result = cmp.Or(checked.Part(result, min(max(leastPart, w.window*3/4/len(w.lastCalls())), mostPart)), "[empty]")
	w.trace("result", "step", len(w.Steps), "call", i+1, "syscall", call.Name, "status", cmp.Or(string(fault.KindOf(err)), statusOK), "text", result)
	saveErr := w.save(func() {
		w.lastCalls()[i].Result = result
		delete(w.Begun, i)
	}, a.record(call.Name, err, fields(), time.Since(began)))
	if fault.KindOf(err) == fault.Exhausted {
		return err
	}
	return saveErr
}

// checkPlace refuses a call for where in the turn it comes.
func (w *work) checkPlace(i int) error {
	if most := maxSteps(&w.descriptor.Spec); len(w.Steps) >= most {
		return fault.New(fault.Exhausted, "the model was still calling tools at the last of its %d steps; raise max_steps in the descriptor", most)
	}
	if i >= w.maxParallel() {
		return fault.OverLimit("at most %d calls can be made at once (max_parallel)", w.maxParallel())
	}
	return nil
}

func (w *work) awaitApproval(ctx context.Context, place, syscall string, arguments any) (audit.Fields, error) {
	a := w.agent
	approval := a.table.gate.Approvals.Ask(a.Actor, w.turn.N, place, syscall, arguments)
	w.trace("approval", "id", approval.ID, "syscall", syscall)
	a.announce(audit.Fields{}.Text("APPROVAL", approval.ID).Text("SYSCALL", syscall))
	return approval.Await(ctx)
}

// takeIn pays for a step's results, and tells the model what it should know about them.
func (w *work) takeIn(calls []chat.Call) error {
	var results []string
	news := false
	for i, call := range calls {
		if results = append(results, call.Result); w.seen[call] {
			calls[i].Result += repeatNote
		}
		news, w.seen[call] = news || !w.seen[call], true
	}
	if w.repeats++; news {
		w.repeats = 0
	}
	if w.repeats > 1 {
		return fault.New(fault.Failed, "the model kept repeating a call of %s that gave the same result, though it was told so; see trace", gate.Head(calls[0].Name, 80))
	}
	if w.atLastStep() {
		w.trace("last_step")
		calls[len(calls)-1].Result += LastNote
	}
	return w.payForReading(results...)
}

package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/plain"
)

// A step's results take about a quarter of the window, within these bytes each.
const leastResultBytes, mostResultBytes = 256, 32 << 10

// withinTool is the number of a call that a made tool makes. The record has only the tool's own call as begun.
const withinTool = -1

// A call is a syscall on its way from the gate's checks to its audit record. Its own err is for the model,
// which may try something else. An error that a method returns is one that ends the turn.
type call struct {
	*gate.Call
	place  string // in the turn; with the arguments it makes the id of an approval
	number int    // in its step, or checkCall or withinTool

	approval audit.Fields
	began    time.Time
	ran      bool
	result   string
	err      error // why it was refused, or failed
}

func (c *call) isRefused() bool { return c.err != nil && !c.ran }

// runCall gives one of the newest step's calls its result. It returns an error only if the turn has to end.
func (l *loop) runCall(ctx context.Context, c *call, written chat.Call) error {
	given := result{Step: len(l.Record.steps), Call: c.number, Syscall: written.Name, Status: statusOK}
	if recorded := l.world.recorded(written); recorded != "" && !c.isRefused() {
		given.Text = recorded
		l.Record.add(given)
		return nil
	}
	c.Relay = l.relay(written.Name, c.place)
	if err := l.perform(ctx, c); err != nil {
		return err
	}

	text := c.result
	if c.err != nil {
		given.Status = string(fault.KindOf(c.err))
		text = fmt.Sprintf("Error (%s): %v\n%s%s", given.Status, c.err, c.cutShortNote(), c.result)
	}
	given.Text = cmp.Or(c.Part(text, l.resultBytes()), "[empty]")
	facts := []fact{given}
	if isWrongCall(c.err) {
		facts = append(facts, Setback{Failure: plain.Head(c.err.Error(), mostFailureBytes), Steps: given.Step, Call: true})
	}
	if !c.MayOverlap() && (c.err != nil || c.ExitedBadly()) {
		facts = append(facts, halted{c.number})
	}
	return l.conclude(c, facts...)
}

// cutShortNote keeps a model from taking a call that was ended for one that never began.
func (c *call) cutShortNote() string {
	kind := fault.KindOf(c.err)
	if c.ran && c.HasEffects() && (kind == fault.Cancelled || kind == fault.Killed || kind == fault.TimedOut) {
		return interruptedResult + "\n"
	}
	return ""
}

func (l *loop) resultBytes() int {
	share := l.window * 3 / 4 / len(l.Record.newestStep().Calls)
	return min(max(leastResultBytes, share), mostResultBytes)
}

// isWrongCall reports whether a model could have known better than to make a call that ended with err.
func isWrongCall(err error) bool {
	if fault.KindOf(err) == fault.Denied {
		reason := audit.Reason("", err)
		return reason != gate.ReasonDenied && reason != gate.ReasonChanged
	}
	return fault.IsMistake(err) || fault.KindOf(err) == fault.Invalid
}

// relay makes the syscalls of a made tool.
func (l *loop) relay(tool, place string) gate.Relay {
	made := 0
	return func(ctx context.Context, name, arguments string) (string, error) {
		made++
		c := &call{place: fmt.Sprint(place, ".", made), number: withinTool}
		c.Call, c.err = l.pass.Check(name, arguments)
		c.Within(tool)
		l.Record.note("tool_syscall", "tool", tool, "syscall", name, "arguments", plain.Head(arguments, mostFailureBytes))
		if err := l.perform(ctx, c); err != nil {
			return "", err
		}
		if err := l.conclude(c); err != nil {
			return c.result, err
		}
		return c.result, c.err
	}
}

// perform runs a call unless it has been refused, and leaves what came of it in the call.
// It returns an error if the turn has to end without a result for it.
func (l *loop) perform(ctx context.Context, c *call) error {
	c.began = time.Now()
	if c.isRefused() {
		return nil
	}
	if err := l.world.permit(c.Call); err != nil {
		return err
	}
	c.err = l.prepareToRun(ctx, c)
	if c.err == nil {
		c.began = time.Now()
		c.ran = true
		c.result, c.err = c.Run(ctx)
	}
	if !l.stopped(c.err) {
		return nil
	}
	// The next daemon makes the call again or, if it has effects, audits it as interrupted.
	if c.ran && !c.HasEffects() {
		l.Record.addAudited(l.auditOf(c))
	}
	return c.err
}

// prepareToRun does all that has to come before a call runs.
func (l *loop) prepareToRun(ctx context.Context, c *call) error {
	if err := l.awaitClearance(ctx, c); err != nil {
		return err
	}
	if !c.isRecordedAsBegun() {
		return nil
	}
	l.Record.add(effectBegun{Call: c.number, Syscall: c.Syscall(), Fields: string(l.fieldsOf(c))})
	return l.save()
}

func (c *call) isRecordedAsBegun() bool { return c.HasEffects() && c.number != withinTool }

// conclude records a call that has been performed, with some facts. It returns an error only if the turn has to end.
func (l *loop) conclude(c *call, facts ...fact) error {
	// These come first, so that no result is ever on disk without them.
	l.noteFilesSeen()
	if c.ran && (c.number != checkCall || c.Networked()) {
		l.noteUntrusted(c.Outside())
	}
	if cpu := l.Usage.Meter.CPU.Load(); cpu > 0 {
		facts = append(facts, cpuUsed{cpu})
	}
	if c.Outage(c.err) {
		facts = append(facts, outage{})
	}
	if c.isRecordedAsBegun() {
		facts = append(facts, effectEnded{c.number})
	}
	l.Record.addAudited(l.auditOf(c), facts...)

	if fault.KindOf(c.err) == fault.Exhausted {
		return c.err
	}
	// A person's decision is not to be asked for twice, so it is waited for as an effect is.
	if c.HasEffects() || c.approval != nil {
		return l.save()
	}
	l.saveSoon()
	return nil
}

func (l *loop) noteFilesSeen() {
	l.pass.TakeSeen(func(versions gate.Versions) { l.Record.add(filesSeen{versions}) })
}

func (l *loop) fieldsOf(c *call) audit.Fields { return slices.Concat(c.Fields(), l.fields, c.approval) }

func (l *loop) auditOf(c *call) audit.Record {
	return l.Caller.Audit(c.Syscall(), c.err, l.fieldsOf(c), time.Since(c.began))
}

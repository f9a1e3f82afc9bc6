package turn

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/schema"
)

const reasonInterrupted = "INTERRUPTED"

// IsInterruption reports whether a turn ended with err because a daemon had stopped during a call with effects.
func IsInterruption(err error) bool { return audit.Reason("", err) == reasonInterrupted }

// start is the state that takes up the record, and the conversation before it.
func (l *loop) start(ctx context.Context) (state, error) {
	r := l.Record
	if r.damage != nil {
		return nil, r.damage
	}
	// A turn that is cancelled in the queue has done nothing, and needs no conversation.
	if ctx.Err() != nil && len(r.steps) == 0 && len(r.running) == 0 {
		return nil, l.refuse(context.Cause(ctx))
	}
	l.Usage.Meter.CPU.Store(r.cpuNS)
	if r.resumed && !l.Host.Stopping() {
		r.note("resumed", "steps", len(r.steps))
	}
	historyErr := l.takeUpHistory()
	switch {
	case len(r.running) > 0:
		return nil, l.interrupt()
	case historyErr != nil:
		return nil, l.refuse(historyErr)
	case ctx.Err() != nil:
		return nil, l.refuse(context.Cause(ctx))
	}
	return l.admit, nil
}

func (l *loop) takeUpHistory() error {
	if l.Descriptor.KeepsHistory() {
		history, err := l.Host.History()
		if err != nil {
			return err
		}
		l.history = history
	}
	l.hasHistory = true
	for _, earlier := range l.history {
		l.noteUntrusted(earlier.untrusted)
	}
	return nil
}

// interrupt audits the calls with effects that an earlier daemon began and didn't see end, and returns the turn's error.
func (l *loop) interrupt() error {
	var err error
	for _, number := range slices.Sorted(maps.Keys(l.Record.running)) {
		begun := l.Record.running[number]
		name, syscall := l.nameOfCall(number)
		err = fault.Because(reasonInterrupted, fault.Failed,
			"the daemon stopped during a call of %s, which is not repeated; check what it did (it is in trace), and ask again", name)
		l.Record.addAudited(l.Caller.Audit(cmp.Or(begun.Syscall, syscall), err, audit.Fields(begun.Fields), 0))
		if number != checkCall {
			l.Record.add(result{Step: len(l.Record.steps), Call: number, Syscall: name, Status: string(fault.Failed), Text: interruptedResult})
		}
	}
	return err
}

// nameOfCall returns what people and the audit call one of the newest step's calls.
func (l *loop) nameOfCall(number int) (name, syscall string) {
	if number == checkCall {
		return "its check", adblob.Exec
	}
	name = l.Record.newestStep().Calls[number-1].Name
	if !gate.IsSyscall(name) {
		return name, gate.ToolCall
	}
	return name, name
}

// refuse audits a think that could not begin, and returns why.
func (l *loop) refuse(err error) error {
	if !l.stopped(err) {
		l.Record.addAudited(l.beginThink().End(err, l.approval))
	}
	return err
}

// admit is the state in which the gate, and perhaps a person, lets the turn think.
func (l *loop) admit(ctx context.Context) (state, error) {
	if err := l.checkDescriptor(); err != nil {
		return nil, l.refuse(err)
	}
	if !l.limits.Approve || len(l.Record.steps) > 0 {
		return l.equip, nil
	}
	l.Host.Enter(WaitingIO)
	var err error
	l.approval, err = l.awaitApproval(ctx, "", adblob.Think, map[string]string{"prompt": l.Prompt})
	if err != nil {
		return nil, l.refuse(err)
	}
	// The descriptor may have changed while the approval waited.
	if _, err := gate.CheckThink(l.Host.Descriptor(), &l.Caller.Account, l.Prompt); err != nil {
		return nil, l.refuse(err)
	}
	return l.equip, nil
}

// checkDescriptor makes the loader's checks again, since the configuration may have changed.
func (l *loop) checkDescriptor() error {
	d := l.Descriptor
	if err := l.Gate.Permit(l.Caller.Owner, d); err != nil {
		return err
	}
	if problem := l.Gate.CheckNames(d); problem != nil {
		return fault.New(fault.Invalid, "%v", problem)
	}
	var err error
	l.limits, err = gate.CheckThink(d, &l.Caller.Account, l.Prompt)
	if err != nil || d.Spec.OutputSchema == nil {
		return err
	}
	l.schema, err = schema.Read(d.Spec.OutputSchema)
	return err
}

func (l *loop) modelName() string { return cmp.Or(l.Descriptor.Spec.Model, model.Default) }

// equip is the state that gets the model, a way through the gate, and what the agent has learned.
func (l *loop) equip(ctx context.Context) (state, error) {
	var err error
	l.model, l.releaseModel, err = l.Models.Use(ctx, l.modelName())
	if err != nil {
		return nil, l.refuse(err)
	}
	l.window = l.model.Window(CacheBytes(l.Descriptor))

	l.pass = l.Gate.NewPass(l.Caller.Owner, l.Descriptor, &l.Caller.Account, &l.Usage.Meter, l.ask)
	for _, earlier := range l.history {
		l.pass.Remember(earlier.files)
	}
	l.pass.Remember(l.Record.files)

	if err := l.takeUpLearned(ctx); err != nil {
		return nil, l.refuse(err)
	}
	return l.first, nil
}

// ask is sys_agent_ask.
func (l *loop) ask(ctx context.Context, agent, prompt string) (string, error) {
	return l.Host.Ask(ctx, Question{
		Agent:     agent,
		Prompt:    prompt,
		Untrusted: l.Record.Evidence().Untrusted,
		Submitted: func(turn int) { l.Record.note("asked", "agent", agent, "turn", turn) },
	})
}

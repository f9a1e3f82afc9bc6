package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/engine/grammar"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

const defaultMaxSteps, defaultMaxParallel = 16, 8

func maxSteps(spec *adblob.Spec) int { return int(cmp.Or(spec.Resources.MaxSteps, defaultMaxSteps)) }

// A journal is what a turn goes on from after a restart.
type journal struct {
	Steps []chat.Step `json:"steps"`
	CPU   int64       `json:"cpu_ns,omitempty"`

	// Begun has the record so far of each call with effects that is running, by its place in the last step.
	Begun map[int]string `json:"begun,omitempty"`
}

// work is a turn as it runs.
type work struct {
	agent      *Agent
	turn       *Turn
	descriptor *adblob.Descriptor // as it was when the turn began
	history    []exchange         // that the context holds
	model      model.Model
	window     int
	pass       *gate.Pass
	schema     *jsonschema.Resolved
	usage      *turnUsage

	mu sync.Mutex // over the journal, while calls run side by side
	journal

	approved audit.Fields   // for the first think's record
	unsaved  []audit.Record // go to disk with the next change
	sum      model.Result   // of its thinks
	seen     map[chat.Call]bool
	repeats  int  // steps in a row that brought nothing new
	retrying bool // its answer didn't fit the schema, so it is to answer again
}

// run is the state diagram of a turn.
func (w *work) run(ctx context.Context, stored string) error {
	w.usage, w.Begun = newTurnUsage(), map[int]string{}
	defer func() { w.usage.took.Store(int64(time.Since(w.usage.began))) }()
	if err := w.resume(stored); err != nil {
		return err
	}
	ctx, limits, end, err := w.begin(ctx)
	defer end()
	if err != nil {
		w.noteThink(err, w.usage.began, model.Result{})
		return err
	}
	for answered := false; !answered && err == nil; {
		if calls := w.lastCalls(); calls != nil {
			w.enter(WaitingIO)
			if err = w.runCalls(ctx, calls); err != nil {
				break
			}
			w.enter(RunningTool)
			if err = w.takeIn(calls); err != nil {
				break
			}
		}
		answered, err = w.think(ctx, limits)
	}
	return err
}

func (w *work) enter(phase State) {
	if w.turn.phase == phase { // which only this goroutine sets
		return
	}
	a := w.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	w.turn.phase = phase
	a.transition()
}

// resume reads the journal. A call with effects that has no result there may or may not have happened.
func (w *work) resume(stored string) error {
	if stored == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(stored), &w.journal); err != nil {
		return fmt.Errorf("the turn's journal is damaged: %w", err)
	}
	w.usage.meter.CPU.Store(w.CPU)
	var interrupted error
	for i, call := range w.lastCalls() {
		if fields, begun := w.Begun[i]; begun {
			interrupted = fault.Because(reasonInterrupted, fault.Failed,
				"the daemon stopped during a call of %s, which is not repeated; check what it did (it is in trace), and ask again", call.Name)
			w.unsaved = append(w.unsaved, w.agent.record(call.Name, interrupted, audit.Fields(fields), 0))
		}
	}
	w.trace("resumed", "steps", len(w.Steps))
	return interrupted
}

// begin gathers what the turn runs with. end has to be called, even after an error.
func (w *work) begin(parent context.Context) (ctx context.Context, limits gate.ThinkLimits, end func(), err error) {
	a, t := w.agent, w.agent.table
	if err := cmp.Or(context.Cause(parent), w.recall()); err != nil {
		return parent, limits, func() {}, err
	}
	w.turn.setStatus(store.Turn{Status: statusRunning})
	spec, stop, release := &w.descriptor.Spec, func() {}, func() {}
	if ctx = parent; spec.Resources.TurnTimeoutMS > 0 {
		ms := spec.Resources.TurnTimeoutMS
		ctx, stop = context.WithTimeoutCause(ctx, time.Duration(ms)*time.Millisecond,
			fault.New(fault.TimedOut, "the turn took over %d ms; raise turn_timeout_ms in the descriptor", ms))
	}
	end = func() {
		release()
		stop()
	}
	limits, err = gate.CheckThink(w.descriptor, &a.account, w.turn.Prompt)
	if problem := t.gate.CheckNames(w.descriptor); problem != nil {
		err = fault.New(fault.Invalid, "%v", problem)
	}
	if err = cmp.Or(t.checkCeiling(a.Owner, w.descriptor), err); err == nil && spec.OutputSchema != nil {
		w.schema, err = grammar.ReadSchema(spec.OutputSchema)
	}
	if err == nil && limits.Approve && w.Steps == nil {
		w.enter(WaitingIO)
		w.approved, err = w.awaitApproval(ctx, "", adblob.Think, map[string]string{"prompt": w.turn.Prompt})
	}
	if err == nil {
		w.model, release, err = t.models.Use(ctx, modelName(w.descriptor))
	}
	if err == nil {
		w.window, w.seen = w.model.Window(cacheBytes(w.descriptor)), map[chat.Call]bool{}
		w.pass = t.gate.NewPass(a.Owner, w.descriptor, &a.account, w.usage.meter, w.ask)
	}
	return ctx, limits, end, err
}

// recall takes the descriptor and the conversation that the turn starts from.
func (w *work) recall() (err error) {
	a := w.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	a.usage, w.usage.meter.Memory = w.usage, &a.memory
	if w.descriptor = a.inForce(a.progress); !a.descriptor.KeepsHistory() || a.progress.Head == 0 {
		return nil
	}
	if a.conversation == nil {
		var turns []store.Turn
		turns, err = a.table.store.Conversation(a.ID, a.progress.Head)
		for _, turn := range turns {
			a.conversation = append(a.conversation, exchangeOf(turn))
		}
	}
	w.history = a.conversation
	return err
}

func (w *work) lastCalls() []chat.Call {
	if len(w.Steps) == 0 {
		return nil
	}
	return w.Steps[len(w.Steps)-1].Calls
}

func (w *work) encodeJournal() string {
	if w.Steps == nil {
		return ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.CPU = w.usage.meter.CPU.Load()
	text, _ := json.Marshal(&w.journal)
	return string(text)
}

// save changes the journal, and puts it on disk together with some records.
func (w *work) save(change func(), records ...audit.Record) error {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	return w.agent.write(func(tx *store.Tx) error { // which reads the journal only now, so that none overwrites a newer
		return cmp.Or(tx.SetJournal(w.agent.ID, w.turn.N, w.encodeJournal(), w.turn.Trace.String()), tx.Audit(records...))
	})
}

func (w *work) trace(event string, details ...any) { w.turn.Trace.write(traceLine(event, details...)) }

func (w *work) turnField() audit.Fields { return audit.Fields{}.Number("TURN", int64(w.turn.N)) }

func (w *work) figures() string {
	began := w.usage.began
	text := fmt.Sprintf("context_tokens %d\ncached_tokens %d\noutput_tokens %d\nsteps %d\ncalls %d\nqueued_ms %d\n",
		w.sum.ContextTokens, w.sum.Reused, w.sum.Written, w.usage.steps.Load(), w.callsMade(), began.Sub(w.turn.Created).Milliseconds())
	if !w.sum.FirstToken.IsZero() {
		text += fmt.Sprintf("first_token_ms %d\n", w.sum.FirstToken.Sub(began).Milliseconds())
	}
	return text + fmt.Sprintf("engine_ms %d\nrunning_ms %d\n", w.sum.EngineTime.Milliseconds(), time.Since(began).Milliseconds())
}

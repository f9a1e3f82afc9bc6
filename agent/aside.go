package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

const reflectionTokens = 256

// An aside is work on a fork of an ended turn. It begins as that turn did, so their cache is shared.
// It is paid for and audited as any work is, but has the lowest priority, and leaves the agent as it was.
type aside struct {
	purpose  string
	recorded map[string]string // the turn's results, by callKey
	hidden   string            // the id of a lesson that its conversation is to be without
	abandon  context.CancelCauseFunc
	seat     model.Seat
}

func callKey(call chat.Call) string {
	var arguments any
	_ = json.Unmarshal([]byte(call.Arguments), &arguments)
	return call.Name + plain.Spaced(arguments)
}

// student is an agent as its learner sees it.
type student struct{ *Agent }

func (s student) Announce(fields audit.Fields) { s.announce(fields) }

func (s student) AwaitIdle(ctx context.Context) { s.table.census.awaitIdle(ctx) }

func (s student) Recollect(n int) (prompt, outside string, err error) {
	turn, err := s.table.store.Turn(s.ID, n)
	return turn.Prompt, journalOf(turn).Outside, err
}

// mayStudy returns why learning has to wait, if it has.
func (a *Agent) mayStudy() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.progress.Paused || a.checkAlive() != nil || a.account.Check() != nil {
		return fault.New(fault.NotReady, "the agent is paused or can't run")
	}
	return nil
}

// fork returns work that has turn n's prompt, and the conversation before it.
func (s student) fork(n int, purpose string) (w *work, turn store.Turn, err error) {
	if err = s.mayStudy(); err == nil {
		turn, err = s.table.store.Turn(s.ID, n)
	}
	w = &work{agent: s.Agent, turn: newTurn(turn), descriptor: s.Descriptor(), aside: &aside{purpose: purpose, recorded: map[string]string{}}}
	w.descriptor.Spec.Sampling.Temperature = new(0.0) // so that chance plays no part
	before := turn.Head
	if before == turn.N {
		before = turn.Parent
	}
	if err == nil && before > 0 && w.descriptor.KeepsHistory() {
		w.history, err = s.exchanges(before)
	}
	return w, turn, err
}

// conclude stores the records of an aside that has ended with err.
func (w *work) conclude(err error) error { return cmp.Or(w.flush(func() {}), err) }

// ruleSchema is for an agent whose system prompt has it answer in JSON.
var ruleSchema = &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"rule": {Type: "string"}}, Required: []string{"rule"}}

func (s student) Reflect(ctx context.Context, n int, question string) (string, error) {
	w, turn, err := s.fork(n, "reflection")
	if err != nil {
		return "", err
	}
	spec := &w.descriptor.Spec
	spec.Model, spec.Sampling.IgnoreEOS = cmp.Or(w.descriptor.Learning().Model, spec.Model), false
	w.history, w.usage = append(w.history, untilSetback(turn)), newTurnUsage()
	ctx, _, end, err := w.begin(ctx)
	defer end()
	if err != nil {
		return "", err
	}
	var demand chat.Demand
	if w.turn.Prompt = question; w.schema != nil {
		demand.Schema = ruleSchema
	}
	began := time.Now()
	result, err := w.request(ctx, w.pass.Tools(ctx), demand, reflectionTokens, &replyText{work: w})
	w.noteThink(err, began, result)
	var answer struct{ Rule string }
	_ = json.Unmarshal([]byte(result.Remark), &answer)
	return cmp.Or(answer.Rule, result.Remark), w.conclude(err)
}

// untilSetback returns a turn up to where it went wrong. If it took its owner to say so, that is its end.
func untilSetback(turn store.Turn) exchange {
	e, s := exchangeOf(turn), journalOf(turn).Setback
	if s.Failure != "" && (turn.Outcome == store.Retried || turn.Failure != "") {
		e.Steps, e.Answer = e.Steps[:min(s.Steps, len(e.Steps))], ""
	}
	if last := len(e.Steps) - 1; e.Answer == "" && last >= 0 && e.Steps[last].Calls == nil {
		e.Steps, e.Answer = e.Steps[:last], e.Steps[last].Remark
	}
	e.Answer = cmp.Or(strings.TrimSpace(e.Answer), "That didn't work.")
	return e
}

func (s student) Replay(ctx context.Context, n int, hidden string, rules []string) (string, error) {
	w, turn, err := s.fork(n, "replay")
	if err != nil {
		return "", err
	}
	for _, step := range journalOf(turn).Steps {
		for _, call := range step.Calls {
			key := callKey(call)
			w.aside.recorded[key] = cmp.Or(w.aside.recorded[key], strings.TrimSuffix(call.Result, LastNote))
		}
	}
	w.aside.hidden = hidden
	for _, rule := range rules {
		w.Lessons = append(w.Lessons, learn.Used{Rule: rule})
	}
	ctx, w.aside.abandon = context.WithCancelCause(ctx)
	defer w.aside.abandon(nil)
	err = w.conclude(w.run(ctx, ""))
	switch {
	case context.Cause(ctx) != nil:
		return "", context.Cause(ctx)
	case w.Outage:
		return "", fault.New(fault.Failed, "a service was down in a replay of turn %d", n)
	case fault.IsMistake(err):
		return cmp.Or(w.lastFailure, err.Error()), nil
	}
	return "", err
}

// seat returns the agent's own, or for an aside one that gives way to all others.
func (w *work) seat() model.Seat {
	if w.aside == nil {
		return w.agent.seatAt(modelName(w.descriptor), w.model)
	}
	if w.aside.seat == nil {
		w.aside.seat = w.model.NewSeat(w.agent.Owner)
		w.aside.seat.Configure(model.Settings{Priority: adblob.MinPriority, CacheBytes: cacheBytes(w.descriptor), Isolate: w.descriptor.Spec.Isolate, Passing: true})
	}
	return w.aside.seat
}

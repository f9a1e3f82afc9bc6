package agent

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// A thought is one sys_llm_think.
type thought struct {
	agent      *Agent
	turn       *Turn
	descriptor *adblob.Descriptor // as it was when the turn began
	history    []store.Turn       // that the context holds

	began, firstToken time.Time
	contextTokens     int
	written           int // tokens
	usage             sched.Usage
	reasoning         strings.Builder // not yet in the trace
	complete          bool            // the model ended its answer itself
}

func (th *thought) run(ctx context.Context) error {
	a := th.agent
	th.began = time.Now()
	if err := cmp.Or(context.Cause(ctx), th.recall()); err != nil {
		return err
	}
	th.turn.setStatus(store.Turn{Status: statusRunning})
	limits, err := gate.CheckThink(th.descriptor, &a.account, th.turn.Prompt)
	if err != nil {
		return err
	}
	if ms := th.descriptor.Spec.Resources.TurnTimeoutMS; ms > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, time.Duration(ms)*time.Millisecond,
			fault.New(fault.TimedOut, "the turn took over %d ms; raise turn_timeout_ms in the descriptor", ms))
		defer stop()
	}
	conversation, encoded, room, err := th.fit(limits.Tokens)
	if err != nil {
		return err
	}
	if err := th.payForReading(conversation); err != nil {
		return err
	}
	th.contextTokens = len(encoded.Tokens)
	th.trace("think", "context_tokens", th.contextTokens, "max_tokens", room)
	return th.think(ctx, conversation, encoded, room)
}

// recall takes the descriptor and the conversation that the turn starts from.
func (th *thought) recall() (err error) {
	a := th.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	if th.descriptor = a.descriptor; !a.descriptor.KeepsHistory() || a.progress.Head == 0 {
		return nil
	}
	if a.conversation == nil {
		a.conversation, err = a.table.store.Conversation(a.ID, a.progress.Head)
	}
	th.history = a.conversation
	return err
}

// payForReading counts what the model has not read before: the prompt and, in a new conversation, the system prompt.
func (th *thought) payForReading(c chat.Conversation) error {
	format := th.agent.table.model.Format
	tokens, err := format.Count(c.Prompt)
	if err == nil && len(c.History) == 0 {
		var system int
		system, err = format.Count(c.System)
		tokens += system
	}
	if err != nil {
		return err
	}
	return th.agent.account.Spend(tokens)
}

func (th *thought) think(ctx context.Context, conversation chat.Conversation, encoded chat.Context, room int) error {
	a, model := th.agent, th.agent.table.model
	reply := model.Format.NewReply(encoded)
	reply.Answer, reply.Reasoning = th.turn.Output.write, th.reason
	reply.Allowance = min(valueOr(th.descriptor.Spec.Sampling.ReasoningTokens, room/2), room-room/4)

	var spent error
	request := sched.Request{Tokens: encoded.Tokens, MaxLen: len(encoded.Tokens) + room - 1, Sampling: th.sampling()}
	if model.Info.Capacity.TipOnly {
		request.Marks = model.Format.Branches(conversation, encoded.Tokens, th.descriptor.KeepsHistory())
	}
	request.Next = func(token engine.Token) []engine.Token {
		if th.firstToken.IsZero() {
			th.firstToken = time.Now()
		}
		if spent = a.account.Spend(1); spent != nil {
			return nil
		}
		th.written++
		return reply.Next(token)
	}

	var err error
	th.usage, err = a.client.Think(ctx, request)
	reply.Close()
	th.traceReasoning()
	if th.complete = reply.Ended; reply.ReasoningCut {
		th.trace("reasoning_cut", "allowance", reply.Allowance)
	}
	if err = cmp.Or(err, spent); err == nil && strings.TrimSpace(th.turn.Output.String()) == "" {
		return fault.New(fault.Failed, "the model gave no answer in %d tokens; ask again in other words, or raise max_tokens", th.written)
	}
	return err
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

func (th *thought) sampling() engine.Sampling {
	asked, advice := th.descriptor.Spec.Sampling, th.agent.table.model.Info.Sampling
	return engine.Sampling{
		Temperature: valueOr(asked.Temperature, advice.Temperature),
		TopP:        valueOr(asked.TopP, advice.TopP),
		TopK:        valueOr(asked.TopK, advice.TopK),
		Seed:        uint64(valueOr(asked.Seed, rand.Int())),
		IgnoreEnd:   asked.IgnoreEOS,
	}
}

func (th *thought) trace(event string, details ...any) {
	th.turn.Trace.write(traceLine(event, details...))
}

// reason traces reasoning by the line, since by the token most of the trace would be times.
func (th *thought) reason(text string) {
	const longLine = 200
	if th.reasoning.WriteString(text); strings.Contains(text, "\n") || th.reasoning.Len() >= longLine {
		th.traceReasoning()
	}
}

func (th *thought) traceReasoning() {
	if strings.TrimSpace(th.reasoning.String()) != "" {
		th.trace("reasoning", "text", th.reasoning.String())
		th.reasoning.Reset()
	}
}

func (th *thought) figures() string {
	text := fmt.Sprintf("context_tokens %d\ncached_tokens %d\noutput_tokens %d\nqueued_ms %d\n",
		th.contextTokens, th.usage.Reused, th.written, th.began.Sub(th.turn.Created).Milliseconds())
	if !th.firstToken.IsZero() {
		text += fmt.Sprintf("first_token_ms %d\n", th.firstToken.Sub(th.began).Milliseconds())
	}
	return text + fmt.Sprintf("engine_ms %d\nrunning_ms %d\n", th.usage.EngineTime.Milliseconds(), time.Since(th.began).Milliseconds())
}

func (th *thought) auditFields() []gate.Field {
	return []gate.Field{
		{Key: "TURN", Value: th.turn.N},
		{Key: "PROMPT_LEN", Value: len(th.turn.Prompt)},
		{Key: "TOKENS_IN", Value: th.contextTokens},
		{Key: "TOKENS_OUT", Value: th.written},
		{Key: "TIME_MS", Value: time.Since(th.began).Milliseconds()},
	}
}

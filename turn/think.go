package turn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/think"
)

// A reply is what the model writes in one think.
type reply struct {
	model.Result
	think *think.Think
	tools []chat.Tool
	text  string // the answer, once it has been judged to be one

	record  *Record
	stream  func(string) // nil if the answer is shown only once it is accepted
	begun   bool
	thought strings.Builder
	traced  int // bytes of the reasoning
}

// think is the state in which the model writes a reply.
func (l *loop) think(ctx context.Context) (state, error) {
	r := l.newReply(ctx)
	// If nothing can be wrong with the answer, its readers get it at once.
	if r.tools == nil && l.schema == nil && !l.hasCheck() {
		r.stream = l.Output
	}
	history := l.history
	if err := l.write(ctx, r, l.demand(r.tools), l.limits.Tokens); err != nil {
		// If dropping old turns was of no use, the conversation keeps them.
		if fault.KindOf(err) == fault.TooLong {
			l.history = history
		}
		l.endThink(r, err)
		return nil, err
	}
	l.reply = r
	return l.judge, nil
}

func (l *loop) beginThink() *think.Think {
	return think.Begin(l.Caller, slices.Clone(l.fields).Number("PROMPT_LEN", int64(len(l.Prompt))))
}

func (l *loop) newReply(ctx context.Context) *reply {
	return &reply{think: l.beginThink(), tools: l.tools(ctx), record: l.Record}
}

// tools returns those that the model may call, and records why any are missing.
func (l *loop) tools(ctx context.Context) []chat.Tool {
	tools := l.pass.Tools(ctx, l.window)
	l.noteUntrusted(l.pass.Outside())
	for _, text := range l.pass.Troubles() {
		if ctx.Err() == nil && !slices.Contains(l.Record.troubles, text) {
			l.Record.add(trouble{text}, outage{})
		}
	}
	return tools
}

func (l *loop) endThink(r *reply, err error) {
	record := r.think.End(err, l.approval)
	l.approval = nil
	if l.stopped(err) {
		l.Record.addAudited(record) // The next daemon thinks again, and the turn's figures are those of that think.
		return
	}
	l.Record.addAudited(record, thoughtOf(r.Result, l.Usage.began))
}

// demand returns what the next reply has to be.
func (l *loop) demand(tools []chat.Tool) chat.Demand {
	d := chat.Demand{Schema: l.schema, Unconstrained: l.Descriptor.Spec.Sampling.Unconstrained}
	if tools == nil || l.retrying || l.atLastStep() {
		return d
	}
	d.MostCalls = maxParallel(l.Descriptor)
	d.MustCall = l.owesCalls()
	return d
}

func (l *loop) owesCalls() bool { return l.Record.calls < int(l.Descriptor.Spec.ToolUse.MinCalls) }

func (l *loop) atLastStep() bool { return len(l.Record.steps)+1 >= MaxSteps(l.Descriptor) }

// write has the model write a reply to the context as it is now.
func (l *loop) write(ctx context.Context, r *reply, demand chat.Demand, maxTokens int) error {
	l.Usage.Steps.Store(int64(len(l.Record.steps) + 1))
	fitted, room, err := l.fit(r.tools, maxTokens)
	if err != nil {
		return err
	}
	if err := l.payForReading(r.think, fitted); err != nil {
		return err
	}
	d := l.Descriptor
	request := model.Request{
		Demand:    demand,
		Sampling:  d.Spec.Sampling,
		GoesOn:    d.KeepsHistory() || r.tools != nil || d.Spec.Learn != nil,
		Reasoning: r.addReasoning,
		Text:      r.addText,
	}
	seat := l.Host.Seat(l.modelName(), l.model)
	defer r.close()
	for {
		l.Record.note("think", "context_tokens", fitted.Tokens, "max_tokens", room)
		// Whatever stores the charge for reading, the fact that it is paid must be there too.
		if l.Caller.HasUnstoredUse() {
			l.saveSoon()
		}
		l.Host.Enter(Thinking)
		request.Context = fitted
		request.MaxTokens = room
		r.Result, err = r.think.Run(ctx, seat, request)
		if !errors.Is(err, model.ErrWindow) {
			return err
		}
		// A server's window is known only by its refusals.
		l.window = (fitted.Tokens + room) * 2 / 3
		fitted, room, err = l.fit(r.tools, maxTokens)
		if err != nil {
			return model.ErrWindow
		}
	}
}

// payForReading charges what the model has not read before, once.
func (l *loop) payForReading(t *think.Think, c model.Context) error {
	if l.Record.paid {
		return nil
	}
	if err := t.PayForReading(l.model, c, l.unread(c.Conversation)...); err != nil {
		return err
	}
	l.Record.add(paid{})
	return nil
}

// unread returns the newest results, or else the prompt and, in a new conversation, the system prompt and the tools.
func (l *loop) unread(c chat.Conversation) []string {
	var texts []string
	if len(l.Record.steps) > 0 {
		for _, call := range l.Record.newestStep().Calls {
			texts = append(texts, call.Result)
		}
		return texts
	}
	texts = append(texts, c.Prompt)
	if len(c.History) > 0 {
		return texts
	}
	texts = append(texts, c.System)
	for _, tool := range c.Tools {
		texts = append(texts, tool.Description)
	}
	return texts
}

func (r *reply) addText(text string) {
	if r.stream == nil {
		return
	}
	if !r.begun {
		r.begun = true
		r.traceReasoning()
		r.record.note("answer")
	}
	r.stream(text)
}

// addReasoning traces reasoning by the line, since by the token most of the trace would be times.
func (r *reply) addReasoning(text string) {
	const longLine = 200
	r.thought.WriteString(text)
	if strings.Contains(text, "\n") || r.thought.Len()-r.traced >= longLine {
		r.traceReasoning()
	}
}

func (r *reply) traceReasoning() {
	text := r.thought.String()[r.traced:]
	if strings.TrimSpace(text) == "" {
		return
	}
	r.record.note("reasoning", "text", text)
	r.traced += len(text)
}

func (r *reply) close() {
	r.traceReasoning()
	for _, change := range r.Adapted {
		r.record.note("adapted", "change", change)
	}
	if r.Repeats {
		r.record.note("repeating", "tokens", r.Written)
	}
	if r.ReasoningCutAt > 0 {
		r.record.note("reasoning_cut", "allowance", r.ReasoningCutAt)
	}
}

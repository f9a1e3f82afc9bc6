package main

import (
	"context"
	_ "embed"
	"os"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/turn"
)

//go:embed plain.jinja
var plainTemplate []byte

// withTools is llama-server with a template that has tools, if the model's own has none.
func (b *bench) withTools(flags string) contestant {
	with := b.llamaServer(flags)
	if format, err := chat.NewFormat(b.prose.tokenizer.Info().Vocabulary, b.prose.tokenizer, chat.Options{}); err == nil && format.CallFormat() == "plain" {
		_ = os.WriteFile(b.scratch+"/plain.jinja", plainTemplate, 0o600)
		with.start = b.llamaServer(flags + " --chat-template-file " + b.scratch + "/plain.jinja").start
	}
	return with
}

// A toolbox is what a client loop does for a peer, in place of dshfs's gate.
type toolbox struct {
	tools []chat.Tool
	steps int
	least int // steps that have to call
	call  func(ctx context.Context, name, arguments string) string

	// grammar, in GBNF, makes the job the same on both sides: every step but the last is just a call, and the answer has
	// exactly max_tokens. llama-server's own for a required call lets a small model write prose until it runs out.
	grammar string
}

// loop returns the answer that a conversation comes to.
func (t *toolbox) loop(ctx context.Context, p *peer, who persona, messages []message) (string, error) {
	tools := declarations(t.tools)
	for step := 1; ; step++ {
		body := who.request(messages)
		body["tools"], body["ignore_eos"], body["parallel_tool_calls"] = tools, t.grammar != "" && step == t.steps, false
		switch {
		case step == t.steps:
			body["tool_choice"], messages[len(messages)-1].Content = "none", messages[len(messages)-1].Content+turn.LastNote
		case t.grammar != "":
			body["tool_choice"], body["grammar"] = "none", t.grammar
		case step <= t.least:
			body["tool_choice"] = "required"
		}
		answer := &watchedText{}
		calls, err := p.stream(ctx, answer, body, nil)
		if written, _ := chat.StrayCalls(answer.text.String(), t.tools, ""); t.grammar != "" && step < t.steps && written != nil {
			calls, answer = []toolCall{{ID: "call", Type: "function"}}, &watchedText{}
			calls[0].Function.Name, calls[0].Function.Arguments = written[0].Name, written[0].Arguments
		}
		if err != nil || calls == nil || step == t.steps {
			return answer.text.String(), err
		}
		messages = append(messages, message{Role: "assistant", Content: answer.text.String(), Calls: calls})
		for _, call := range calls {
			messages = append(messages, message{Role: "tool", CallID: call.ID, Content: t.call(ctx, call.Function.Name, call.Function.Arguments)})
		}
	}
}

func declarations(tools []chat.Tool) (declared []any) {
	for _, tool := range tools {
		function := map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.Parameters}
		declared = append(declared, map[string]any{"type": "function", "function": function})
	}
	return declared
}

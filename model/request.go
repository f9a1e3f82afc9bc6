package model

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/dshfs/dshfs/engine/chat"
)

type object = map[string]any

// A body is a request for chat/completions, with the parts that an adaptation may change at hand.
type body struct {
	fields   object
	messages []object
	tools    []chat.Tool
}

// newBody has a field that OpenAI lacks only if the descriptor or the configuration asks for it.
func (r *Remote) newBody(request *Request, priority int64) *body {
	b := &body{
		fields:   object{"model": r.name, "stream": true, "stream_options": object{"include_usage": true}},
		messages: r.messages(request.Conversation),
		tools:    request.KnownTools(),
	}
	set := func(wanted bool, key string, value any) {
		if wanted {
			b.fields[key] = value
		}
	}
	isOpenAI := r.base.Host == openAIHost
	set(isOpenAI, "max_completion_tokens", request.MaxTokens)
	set(!isOpenAI, "max_tokens", request.MaxTokens)

	sampling, hasTools := request.Sampling, len(b.tools) > 0
	set(sampling.Temperature != nil, "temperature", sampling.Temperature)
	set(sampling.TopP != nil, "top_p", sampling.TopP)
	set(sampling.TopK != nil, "top_k", sampling.TopK)
	set(sampling.MinP != nil, "min_p", sampling.MinP)
	set(sampling.PresencePenalty != 0, "presence_penalty", sampling.PresencePenalty)
	set(sampling.FrequencyPenalty != 0, "frequency_penalty", sampling.FrequencyPenalty)
	set(sampling.Seed != nil, "seed", sampling.Seed)
	set(len(sampling.Stop) > 0 && !hasTools, "stop", sampling.Stop) // A server would stop inside a call too.
	set(sampling.IgnoreEOS, "ignore_eos", true)
	set(request.NoReasoning, "reasoning_effort", "none")
	set(request.NoReasoning && !isOpenAI, "chat_template_kwargs", object{"enable_thinking": false})
	set(r.Priority == "vllm", "priority", -priority) // There, lower goes first.
	set(r.Priority == "sglang", "priority", priority)

	set(hasTools && request.MustCall, "tool_choice", "required")
	set(hasTools && request.MostCalls == 0, "tool_choice", "none")
	set(hasTools && request.MostCalls == 1, "parallel_tool_calls", false)
	// A server holds the whole reply to a schema, which would leave no way to call.
	if request.Schema != nil && request.MostCalls == 0 && !request.Unconstrained {
		answer := object{"name": "answer", "schema": request.Schema.ForGrammar()}
		b.fields["response_format"] = object{"type": "json_schema", "json_schema": answer}
	}
	return b
}

// marshal lets the configuration's fields replace ours, and remove those that it sets to null.
func (b *body) marshal(extra map[string]any) ([]byte, error) {
	whole := maps.Clone(b.fields)
	whole["messages"] = b.messages
	var tools []object
	for _, t := range b.tools {
		function := object{"name": t.Name, "description": t.Description, "parameters": t.Parameters}
		tools = append(tools, object{"type": "function", "function": function})
	}
	if tools != nil {
		whole["tools"] = tools
	}
	maps.Copy(whole, extra)
	maps.DeleteFunc(whole, func(_ string, value any) bool { return value == nil })
	return json.Marshal(whole)
}

func (r *Remote) messages(c chat.Conversation) []object {
	var all []object
	ids := map[int]any{} // by a call's number
	taken := map[string]bool{}
	for _, m := range c.Messages() {
		if m.Echo.Server != r.id() {
			m.Echo = chat.Echo{}
		}
		message := readEcho(m.Echo.Message)
		message["role"] = m.Role
		message["content"] = m.Text
		all = append(all, message)
		switch {
		case m.Role == "tool":
			message["tool_call_id"] = ids[m.FirstCall]
		case len(m.Calls) > 0:
			calls := callsOf(m, taken)
			for i, call := range calls {
				ids[m.FirstCall+i] = call["id"]
			}
			message["tool_calls"] = calls
		case m.Text == "":
			message["content"] = "[empty]" // Anthropic and Kimi refuse a message that is.
		}
	}
	return all
}

// callsOf gives a call the id that it came with, unless it had none or that is taken.
func callsOf(m chat.Message, taken map[string]bool) []object {
	var calls []object
	for i, written := range m.Calls {
		call := object{}
		if i < len(m.Echo.Calls) {
			call = readEcho(m.Echo.Calls[i])
		}
		id, _ := call["id"].(string)
		if id == "" || taken[id] {
			id = m.CallID(i)
		}
		taken[id] = true
		call["id"] = id
		call["type"] = "function"
		call["function"] = object{"name": cmp.Or(written.Name, "unnamed"), "arguments": written.Object()}
		calls = append(calls, call)
	}
	return calls
}

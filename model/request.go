package model

import (
	"cmp"

	"github.com/dshfs/dshfs/engine/chat"
)

type object = map[string]any

// body returns a request for chat/completions. It has a field that OpenAI lacks only
// if the descriptor or the configuration asks for it, since strict servers refuse those.
func (r *Remote) body(request *Request, priority int64) object {
	body := object{"model": r.name, "messages": messages(request.Conversation), "stream": true, "stream_options": object{"include_usage": true}}
	if r.base.Host == openAIHost { // whose reasoning models take only this name, while Ollama takes only the other
		body["max_completion_tokens"] = request.MaxTokens
	} else {
		body["max_tokens"] = request.MaxTokens
	}
	set := func(wanted bool, key string, value any) {
		if wanted {
			body[key] = value
		}
	}
	sampling := request.Sampling
	set(sampling.Temperature != nil, "temperature", sampling.Temperature)
	set(sampling.TopP != nil, "top_p", sampling.TopP)
	set(sampling.TopK != nil, "top_k", sampling.TopK)
	set(sampling.Seed != nil, "seed", sampling.Seed)
	set(sampling.IgnoreEOS, "ignore_eos", true)
	set(request.NoReasoning && !r.alwaysReasons.Load(), "reasoning_effort", "none")
	set(request.NoReasoning && !r.alwaysReasons.Load() && r.base.Host != openAIHost, "chat_template_kwargs", object{"enable_thinking": false})
	set(r.Priority == "vllm", "priority", -priority) // where lower goes first
	set(r.Priority == "sglang", "priority", priority)

	var tools []object
	for _, t := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": t.Name, "description": t.Description, "parameters": t.Parameters}})
	}
	set(tools != nil, "tools", tools)
	set(tools != nil && request.MustCall, "tool_choice", "required")
	set(tools != nil && request.MostCalls == 0, "tool_choice", "none")
	set(tools != nil && request.MostCalls == 1, "parallel_tool_calls", false)
	// A server holds the whole reply to a schema, which would leave no way to call.
	set(request.Schema != nil && request.MostCalls == 0 && !request.Unconstrained,
		"response_format", object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": request.Schema}})
	return body
}

func messages(c chat.Conversation) (all []object) {
	for _, m := range c.Messages() {
		message := object{"role": m.Role, "content": m.Text}
		var calls []object
		for i, call := range m.Calls {
			calls = append(calls, object{"id": m.CallID(i), "type": "function", "function": object{"name": cmp.Or(call.Name, "unnamed"), "arguments": call.Object()}})
		}
		if m.Role == "tool" {
			message["tool_call_id"] = m.CallID(0)
		} else if calls != nil {
			message["tool_calls"] = calls
		}
		all = append(all, message)
	}
	return all
}

package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/ncruces/go-strftime"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/plain"
)

// Render applies the template, up to where the model's reply begins.
func (f *Format) Render(c Conversation) (string, error) {
	c.Tools = slices.DeleteFunc(slices.Clone(c.Tools), func(t Tool) bool { return t.Unlisted })
	if !f.showsTools && len(c.Tools) > 0 {
		c.Instruct(f.explainTools(c.Tools))
		c.Tools = nil
	}
	messages := c.Messages()
	if f.syntax.next == "" {
		messages = oneCallEach(messages)
	}
	if !f.writesCalls {
		messages = f.withCallsInText(messages)
	}
	if f.foldSystem && c.System != "" {
		messages = messages[1:]
		messages[0].Text = c.System + "\n\n" + messages[0].Text
	}
	text, err := f.apply(c, messages, true)
	// After a remark and a call, Gemma 4's template closes the model's turn and opens no other.
	if f.endsATurn(text) {
		text += f.replyOpening(c)
	}
	return text, err
}

func (f *Format) endsATurn(text string) bool {
	text = strings.TrimRight(text, "\n")
	return slices.ContainsFunc(f.vocabulary.Ends, func(end engine.Token) bool { return strings.HasSuffix(text, f.piece(end)) })
}

// replyOpening returns what the template adds to a prompt when a reply is to follow.
func (f *Format) replyOpening(c Conversation) string {
	c.Tools = nil
	prompt := []Message{{Role: "user", Text: "Hello."}}
	with, _ := f.apply(c, prompt, true)
	without, _ := f.apply(c, prompt, false)
	return with[commonPrefix(with, without):]
}

// explainTools is for a template that has no place for them.
func (f *Format) explainTools(tools []Tool) string {
	var listed []string
	for _, t := range tools {
		listed = append(listed, declaration(t))
	}
	return "You have these tools:\n<tools>[" + strings.Join(listed, ", ") + "]</tools>\n\n" +
		"To use them, reply with a list of calls and no other text:\n" + f.ExampleCall() +
		"\nOnce you have the results that you need, answer in plain words."
}

// ExampleCall shows the model's format.
func (f *Format) ExampleCall() string {
	return f.syntax.write([]Call{{Name: "tool_name", Arguments: `{"parameter": "value"}`}}, asItIs)
}

func declaration(t Tool) string {
	return fmt.Sprintf(`{"type": "function", "function": {"name": %s, "description": %s, "parameters": %s}}`,
		plain.Spaced(t.Name), plain.Spaced(t.Description), plain.Spaced(t.Parameters))
}

// oneCallEach gives each of a step's calls a message of its own, just before its result.
func oneCallEach(messages []Message) (split []Message) {
	for i, m := range messages {
		if m.Role == "assistant" {
			m.Calls = m.Calls[:min(1, len(m.Calls))]
		}
		if m.Role == "tool" && messages[i-1].Role == "tool" {
			split = append(split, Message{Role: "assistant", Calls: m.Calls, FirstCall: m.FirstCall})
		}
		split = append(split, m)
	}
	return split
}

// withCallsInText writes calls after the assistant's text, and their results into one message of the user's.
func (f *Format) withCallsInText(messages []Message) (written []Message) {
	for i, m := range messages {
		if m.Role != "tool" {
			written = append(written, f.inText(m))
			continue
		}
		if messages[i-1].Role != "tool" {
			written = append(written, Message{Role: f.resultRole})
		}
		isLast := i == len(messages)-1 || messages[i+1].Role != "tool"
		written[len(written)-1].markup += f.writeResult(f.defuse(m.Text), isLast)
	}
	return written
}

// inText also writes a step's reasoning into its text. A model that is shown its calls without that makes them again.
func (f *Format) inText(m Message) Message {
	calls := f.syntax.write(m.Calls, f.defuse)
	if m.Reasoning == "" || f.reasoning.open == "" {
		return Message{Role: m.Role, Text: m.Text, markup: calls}
	}
	thought := f.reasoning.open + "\n" + f.defuse(m.Reasoning) + f.reasoning.forced
	return Message{Role: m.Role, markup: thought + f.defuse(m.Text) + calls}
}

func (f *Format) writeResult(result string, isLast bool) string {
	if f.callFormat == "hermes" {
		result = "<tool_response>\n" + result + "\n</tool_response>\n"
		// SmolLM3 takes a result for the user's words, and would go on to whatever the user might want next.
		if isLast {
			result += "That is what your call returned. If my request is now met, give me your answer, and do nothing more."
		}
		return result
	}
	// Small models that are shown results in tags write such tags themselves, and call again unless they are asked to answer.
	result = "Result:\n" + fenced(result)
	if isLast {
		result += "Answer in plain words if you can."
	}
	return result
}

// fenced puts a text between more backticks than it has in a row.
func fenced(text string) string {
	longest, run := 2, 0
	for _, b := range []byte(text) {
		run++
		if b != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1) + "\n"
	return fence + strings.TrimSuffix(text, "\n") + "\n" + fence
}

func (f *Format) apply(c Conversation, messages []Message, replyFollows bool) (string, error) {
	values := map[string]jinja.Value{
		"messages":              listOf(messages, f.message),
		"add_generation_prompt": jinja.NewBool(replyFollows),
		"enable_thinking":       jinja.NewBool(!c.NoReasoning),
		"bos_token":             jinja.NewString(f.piece(f.vocabulary.BOS)),
		"eos_token":             jinja.NewString(f.piece(f.vocabulary.EOS)),
		"date_string":           jinja.NewString(c.Date.Format("02 Jan 2006")),
		"datetime":              jinja.NewString(c.Date.Format("Jan 02 2006")),
		"strftime_now": jinja.NewCallable("strftime_now", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			if len(args) != 1 || !args[0].IsString() {
				return jinja.Undefined(), errors.New("strftime_now takes one string")
			}
			return jinja.NewString(strftime.Format(args[0].AsString(), c.Date)), nil
		}),
	}
	if c.NoReasoning && f.isHarmony() {
		values["reasoning_effort"] = jinja.NewString("low")
	}
	if len(c.Tools) > 0 {
		values["tools"] = listOf(c.Tools, f.tool)
		values["xml_tools"] = values["tools"] // SmolLM3's first template knows only this name.
	}
	return f.template.RenderValues(values)
}

func listOf[T any](items []T, convert func(T) jinja.Value) jinja.Value {
	values := make([]jinja.Value, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return jinja.NewList(values)
}

func (f *Format) string(text string) jinja.Value { return jinja.NewString(f.defuse(text)) }

func (f *Format) tool(t Tool) jinja.Value {
	if f.simpleSchemas {
		t.Parameters = t.Parameters.Simple()
	}
	return f.object(declaration(t))
}

func (f *Format) message(m Message) jinja.Value {
	value := jinja.NewDict()
	set := value.AsDict().Set
	set("role", jinja.NewString(m.Role))
	if m.Reasoning != "" && f.isHarmony() && len(m.Calls) > 0 {
		set("thinking", f.string(m.Reasoning))
		m.Text = "" // The template refuses a call that has both.
	}
	set("content", jinja.NewString(f.defuse(m.Text)+m.markup))
	if m.Reasoning != "" {
		set("reasoning_content", f.string(m.Reasoning))
	}
	if m.Role == "tool" && len(m.Calls) > 0 {
		set("name", f.string(m.Calls[0].Name))
		set("tool_call_id", jinja.NewString(m.CallID(0)))
	} else if len(m.Calls) > 0 {
		var calls []jinja.Value
		for i, call := range m.Calls {
			arguments := call.Object()
			if f.argumentsAsText {
				arguments = plain.Spaced(arguments)
			}
			const form = `{"id": %q, "type": "function", "function": {"name": %s, "arguments": %s}}`
			calls = append(calls, f.object(fmt.Sprintf(form, m.CallID(i), plain.Spaced(call.Name), arguments)))
		}
		set("tool_calls", jinja.NewList(calls))
	}
	return value
}

// Object returns the arguments, or none if they are not a JSON object, which templates and servers would refuse.
func (c Call) Object() string {
	if !strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") || !json.Valid([]byte(c.Arguments)) {
		return "{}"
	}
	return c.Arguments
}

// object keeps the order of the keys, so that a call renders as the model wrote it, and its cache still serves.
func (f *Format) object(text string) jinja.Value {
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return f.value(tokens)
}

func (f *Format) value(tokens *json.Decoder) jinja.Value {
	switch token, _ := tokens.Token(); token := token.(type) {
	case json.Delim:
		list, dict := jinja.NewList(nil), jinja.NewDict()
		for tokens.More() {
			if item := f.value(tokens); token == '[' {
				list.AsList().Append(item)
			} else {
				dict.AsDict().Set(item.AsString(), f.value(tokens))
			}
		}
		if _, _ = tokens.Token(); token == '[' {
			return list
		}
		return dict
	case json.Number:
		whole, err := token.Int64()
		if fraction, _ := token.Float64(); err != nil {
			return jinja.NewFloat(fraction)
		}
		return jinja.NewInt(whole)
	case string:
		return f.string(token)
	default:
		return jinja.FromGoValue(token)
	}
}

package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/ncruces/go-strftime"

	"github.com/dshfs/dshfs/plain"
)

// Render applies the template, up to where the model's reply begins.
func (f *Format) Render(c Conversation) (string, error) {
	c.Tools = slices.DeleteFunc(slices.Clone(c.Tools), func(t Tool) bool { return t.Unlisted })
	if !f.syntax.native && len(c.Tools) > 0 {
		c.Instruct(explainTools(c.Tools))
		c.Tools = nil
	}
	messages := c.Messages()
	if !f.syntax.native {
		messages = asPlainText(messages)
	}
	if f.foldSystem && c.System != "" {
		messages = messages[1:]
		messages[0].Text = c.System + "\n\n" + messages[0].Text
	}
	return f.apply(c, messages, true)
}

// explainTools is for a template that has no place for them.
func explainTools(tools []Tool) string {
	var listed []string
	for _, t := range tools {
		listed = append(listed, declaration(t))
	}
	return "You have these tools:\n<tools>[" + strings.Join(listed, ", ") + "]</tools>\n\nTo use them, reply with a list of calls and no other text:\n" +
		plainSyntax.write([]Call{{Name: "tool_name", Arguments: `{"parameter": "value"}`}}) +
		"\nOnce you have the results that you need, answer in plain words."
}

func declaration(t Tool) string {
	return fmt.Sprintf(`{"type": "function", "function": {"name": %q, "description": %s, "parameters": %s}}`,
		t.Name, plain.Spaced(t.Description), plain.Spaced(t.Parameters))
}

// asPlainText writes calls into the assistant's text, and their results into one message of the user's.
// Small models that are shown results in tags write such tags themselves, and call again unless they are asked to answer.
func asPlainText(messages []Message) (plain []Message) {
	for i, m := range messages {
		if m.Role != "tool" {
			plain = append(plain, Message{Role: m.Role, Text: m.Text + plainSyntax.write(m.Calls), Reasoning: m.Reasoning})
			continue
		}
		if messages[i-1].Role != "tool" {
			plain = append(plain, Message{Role: "user"})
		}
		results := &plain[len(plain)-1]
		results.Text += "Result:\n" + fenced(m.Text)
		if i == len(messages)-1 || messages[i+1].Role != "tool" {
			results.Text += "Answer in plain words if you can."
		}
	}
	return plain
}

// fenced puts a text between more backticks than it has in a row.
func fenced(text string) string {
	longest, run := 2, 0
	for _, b := range []byte(text) {
		if run++; b != '`' {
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
	if len(c.Tools) > 0 {
		values["tools"] = listOf(c.Tools, func(t Tool) jinja.Value { return f.object(declaration(t)) })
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

func (f *Format) message(m Message) jinja.Value {
	value := jinja.NewDict()
	set := value.AsDict().Set
	set("role", jinja.NewString(m.Role))
	set("content", f.string(m.Text))
	if m.Reasoning != "" {
		set("reasoning_content", f.string(m.Reasoning))
	}
	if m.Role == "tool" {
		set("name", f.string(m.Calls[0].Name))
		set("tool_call_id", jinja.NewString(m.CallID(0)))
	} else if len(m.Calls) > 0 {
		var calls []jinja.Value
		for i, call := range m.Calls {
			arguments := call.Object()
			if f.syntax.argumentsAsText {
				arguments = plain.Spaced(arguments)
			}
			calls = append(calls, f.object(fmt.Sprintf(`{"id": %q, "type": "function", "function": {"name": %s, "arguments": %s}}`, m.CallID(i), plain.Spaced(call.Name), arguments)))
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

package chat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dshfs/dshfs/schema"
)

// A Conversation is all that a model is given.
type Conversation struct {
	System      string
	Tools       []Tool
	History     []Exchange
	Prompt      string
	Steps       []Step    // that the prompt has led to so far
	Date        time.Time // for templates that state it; if it changes, so does the cached beginning
	NoReasoning bool
}

// Instruct adds a paragraph to the system prompt.
func (c *Conversation) Instruct(text string) {
	c.System = strings.TrimLeft(strings.TrimRight(c.System, "\n")+"\n\n"+text, "\n")
}

// KnownTools returns those that are listed, and those that a call or a result has named.
func (c Conversation) KnownTools() []Tool {
	if !slices.ContainsFunc(c.Tools, func(t Tool) bool { return t.Unlisted }) {
		return c.Tools
	}
	named := map[string]bool{}
	isBetweenNames := func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, m := range c.Messages() {
		if m.Role != "tool" {
			continue
		}
		named[m.Calls[0].Name] = true
		for word := range strings.FieldsFuncSeq(m.Text, isBetweenNames) {
			named[word] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Tools), func(t Tool) bool { return t.Unlisted && !named[t.Name] })
}

// An Exchange is a prompt, its answer, and the steps between them.
type Exchange struct {
	Prompt, Answer string
	Steps          []Step
	Echo           Echo // of the answer
}

// A Step is a reply that was not the answer. Steps are stored under their JSON names.
type Step struct {
	Reasoning string `json:"reasoning,omitempty"`
	Remark    string `json:"remark,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	Objection string `json:"objection,omitempty"` // why a reply without calls was sent back
	Echo      Echo   `json:"echo,omitzero"`
}

// An Echo is what a server sent with a reply beside its text and its calls, and wants back with it.
type Echo struct {
	Server  string            `json:"server"` // No other gets it.
	Message json.RawMessage   `json:"message,omitempty"`
	Calls   []json.RawMessage `json:"calls,omitempty"`
}

// A Call is a use of a tool.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // as the model wrote them, which should be a JSON object
	Result    string `json:"result,omitempty"`
}

// A Tool is something that a model may call.
type Tool struct {
	Name, Description string
	Parameters        *schema.Schema

	// Unlisted tools are explained where they are needed, so that the cached beginning stays as it was.
	Unlisted bool
}

// A Message is a part of a conversation, as templates and servers take it.
type Message struct {
	Role, Text, Reasoning string
	Calls                 []Call // of an assistant, or the one that a tool answers
	FirstCall             int    // its number in the conversation
	Echo                  Echo

	markup string // follows the text, and is read for special tokens
}

// CallID names a message's call, in the nine letters and digits that some templates insist on.
func (m Message) CallID(i int) string { return fmt.Sprintf("call%05d", m.FirstCall+i) }

// Most templates close a result with this, and few have it as a token that text can't be taken for.
var resultEscaper = strings.NewReplacer("</tool_response", `<\/tool_response`)

// Messages lays a conversation out.
func (c Conversation) Messages() (messages []Message) {
	if c.System != "" {
		messages = append(messages, Message{Role: "system", Text: c.System})
	}
	calls := 0
	add := func(prompt string, steps []Step) {
		messages = append(messages, Message{Role: "user", Text: prompt})
		for _, step := range steps {
			messages = append(messages, step.messages(calls)...)
			calls += len(step.Calls)
		}
	}
	for _, exchange := range c.History {
		add(exchange.Prompt, exchange.Steps)
		messages = append(messages, Message{Role: "assistant", Text: exchange.Answer, Echo: exchange.Echo})
	}
	add(c.Prompt, c.Steps)
	return messages
}

func (s Step) messages(firstCall int) []Message {
	messages := []Message{{Role: "assistant", Text: s.Remark, Reasoning: s.Reasoning, Calls: s.Calls, FirstCall: firstCall, Echo: s.Echo}}
	if len(s.Calls) == 0 {
		return append(messages, Message{Role: "user", Text: s.Objection})
	}
	for i, call := range s.Calls {
		result := resultEscaper.Replace(call.Result)
		messages = append(messages, Message{Role: "tool", Text: result, Calls: s.Calls[i : i+1], FirstCall: firstCall + i})
	}
	return messages
}

// A Demand is what a reply has to be.
type Demand struct {
	MustCall  bool
	MostCalls int            // 0 for an answer
	Schema    *schema.Schema // of an answer

	Unconstrained bool // the model is not held to any of this as it writes
}

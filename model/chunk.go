package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/dshfs/dshfs/plain"
)

// A chunk is one event of a server's stream, in whichever dialect it came.
type chunk struct {
	text, reasoning string
	calls           []callPart
	extra           map[string]any
	finish          string
	usage           *usage
	wireBytes       int

	isWhole     bool // It has all of the reply, and not just more of it.
	isEnd       bool
	stopWaiting bool // It is no server's, but says that held text is to be passed on.
}

type callPart struct {
	index               *int
	id, name, arguments string
	extra               map[string]any
}

type usage struct {
	Read    int `json:"prompt_tokens"`
	Written int `json:"completion_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func readChunk(value json.RawMessage) (chunk, error) {
	var wire struct {
		Object  string
		Error   any
		Usage   *usage
		Choices []struct {
			Delta, Message map[string]json.RawMessage
			FinishReason   string `json:"finish_reason"`
			Usage          *usage
			Error          json.RawMessage
		}
	}
	if value[0] == '[' { // Gemini's errors are.
		return chunk{}, &refusal{http.StatusOK, value}
	}
	if err := json.Unmarshal(value, &wire); err != nil {
		return chunk{}, err
	}
	if wire.Error != nil || wire.Object == "error" {
		return chunk{}, &refusal{http.StatusOK, value}
	}
	c := chunk{usage: wire.Usage, wireBytes: len(value)}
	if len(wire.Choices) == 0 {
		return c, nil
	}
	choice := wire.Choices[0]
	if wordsOf(choice.Error) != nil {
		return chunk{}, &refusal{http.StatusOK, choice.Error}
	}
	c.finish = choice.FinishReason
	c.usage = cmp.Or(c.usage, choice.Usage)
	if choice.Delta == nil {
		choice.Delta = choice.Message
		c.isWhole = true
	}
	return c, c.readDelta(choice.Delta)
}

func (c *chunk) readDelta(delta map[string]json.RawMessage) error {
	c.text, c.reasoning = readContent(delta["content"])
	c.text += plain.Unquoted(delta["refusal"])
	c.reasoning += cmp.Or(plain.Unquoted(delta["reasoning_content"]), plain.Unquoted(delta["reasoning"]))
	parts := delta["tool_calls"]
	c.extra = others(delta, "role", "content", "refusal", "tool_calls", "annotations", "index")
	if parts == nil {
		return nil
	}
	var calls []map[string]json.RawMessage
	if err := json.Unmarshal(parts, &calls); err != nil {
		return err
	}
	for _, call := range calls {
		var function struct{ Name, Arguments json.RawMessage }
		_ = json.Unmarshal(call["function"], &function) // A part may have none.
		part := callPart{id: plain.Unquoted(call["id"]), name: plain.Unquoted(function.Name), arguments: plain.Unquoted(function.Arguments)}
		if bytes.HasPrefix(function.Arguments, []byte("{")) {
			part.arguments = plain.Spaced(function.Arguments)
		}
		_ = json.Unmarshal(call["index"], &part.index) // Gemini's have none.
		part.extra = others(call, "index", "id", "type", "function")
		c.calls = append(c.calls, part)
	}
	return nil
}

// readContent also takes a list of parts, in which Mistral sends reasoning.
func readContent(content json.RawMessage) (text, reasoning string) {
	var parts []struct{ Text, Thinking json.RawMessage }
	if !bytes.HasPrefix(content, []byte("[")) || json.Unmarshal(content, &parts) != nil {
		return plain.Unquoted(content), ""
	}
	for _, part := range parts {
		thought, _ := readContent(part.Thinking)
		text += plain.Unquoted(part.Text)
		reasoning += thought
	}
	return text, reasoning
}

// others returns the fields but for some, or nil.
func others(fields map[string]json.RawMessage, known ...string) map[string]any {
	for _, key := range known {
		delete(fields, key)
	}
	if len(fields) == 0 {
		return nil
	}
	whole, _ := json.Marshal(fields)
	return readEcho(whole)
}

// size returns the bytes that the model wrote.
func (c chunk) size() int {
	bytes := len(c.text) + len(c.reasoning)
	for _, part := range c.calls {
		bytes += 1 + len(part.name) + len(part.arguments)
	}
	return bytes
}

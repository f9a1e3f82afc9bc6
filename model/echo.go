package model

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// An echo gathers the fields of a streamed message or call that mean nothing to us, since its server may want them back.
type echo map[string]any

// A text is a string that comes in pieces.
type text struct {
	strings.Builder
	last string
}

func (t *text) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }

// prose matches the keys whose strings are streamed. Any other string that comes again is only being repeated.
var prose = regexp.MustCompile(`reason|think|thought$|^text$|^summary$`)

func (e echo) merge(delta map[string]any) {
	for key, value := range delta {
		switch value := value.(type) {
		case nil:
		case string:
			t, _ := e[key].(*text)
			if t == nil {
				t = &text{}
				e[key] = t
			}
			if value != t.last || prose.MatchString(key) {
				t.WriteString(value)
			}
			t.last = value
		case map[string]any:
			inner, _ := e[key].(echo)
			if inner == nil {
				inner = echo{}
				e[key] = inner
			}
			inner.merge(value)
		case []any:
			list, _ := e[key].([]any)
			e[key] = mergeItems(list, value)
		default:
			e[key] = value
		}
	}
}

func mergeItems(list, more []any) []any {
	if list == nil {
		list = []any{} // An empty list has to go back as one.
	}
	for _, item := range more {
		fields, isObject := item.(map[string]any)
		if !isObject {
			list = append(list, item)
			continue
		}
		if len(list) == 0 || !continues(list[len(list)-1], fields) {
			list = append(list, echo{})
		}
		list[len(list)-1].(echo).merge(fields)
	}
	return list
}

// continues reports whether an item is more of the one before it. In OpenRouter's reasoning_details
// the index doesn't tell: a text goes on until it has been signed, and encrypted data is always whole.
func continues(before any, item map[string]any) bool {
	last, _ := before.(echo)
	textOf := func(key string) string {
		if t, ok := last[key].(*text); ok {
			return t.String()
		}
		return ""
	}
	isText := last["text"] != nil || last["summary"] != nil || last["thinking"] != nil
	return isText && textOf("signature") == "" && textOf("type") == item["type"] && last["index"] == item["index"]
}

func (e echo) marshal() json.RawMessage {
	if len(e) == 0 {
		return nil
	}
	whole, _ := json.Marshal(e) // It came from JSON.
	return whole
}

// readEcho returns an object that is not nil, with its numbers as they were written.
func readEcho(whole json.RawMessage) object {
	var fields object
	decoder := json.NewDecoder(bytes.NewReader(whole))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || fields == nil {
		return object{}
	}
	return fields
}

package chat

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/plain"
)

// A syntax is a way to write calls: the fixed text, or gaps, between their names, keys and values.
// A value is either text, or JSON. One description serves to write, constrain and parse.
type syntax struct {
	open           string // before the first name
	toKey          string // from a name to its first key
	toText, toJSON string // from a key to its value
	endText        string // after a value that is text
	between        string // from a value to the next key
	next, end      string // from a last value to the next name, or the end; next is empty if there can be no other
	nextBare       string // the same from a name without arguments
	endBare        string

	escaped    bool   // Text is escaped as in JSON.
	anySpacing bool   // The model may leave out the spaces of JSON.
	quote      string // is around each text in a list or an object, if those are not JSON
}

func (s *syntax) all() string {
	gaps := []string{s.open, s.toKey, s.toText, s.toJSON, s.endText, s.between, s.next, s.end, s.nextBare, s.endBare}
	return strings.Join(gaps, "\n")
}

// closing is what ends text that is not escaped.
func (s *syntax) closing() string {
	if s.escaped {
		return ""
	}
	common := min(commonPrefix(s.between, s.end), commonPrefix(s.between, cmp.Or(s.next, s.end)))
	return cmp.Or(s.endText, strings.TrimRight(s.between[:common], "\n <"))
}

func commonPrefix(a, b string) int { return engine.CommonPrefix([]byte(a), []byte(b)) }

// isUntyped reports whether the text 7 is written as the number is.
func (s *syntax) isUntyped() bool { return s.toText == s.toJSON }

var secondTag = regexp.MustCompile(`^<[^<>]*>\s*(<[^<>]*)$`)

// innerOpen returns the second tag of an opening such as "<tool_call>\n<function=", or "". Models leave out the first.
func (s *syntax) innerOpen() string {
	if match := secondTag.FindStringSubmatch(s.open); match != nil {
		return match[1]
	}
	return ""
}

// triggers are the starts of calls, which no answer may contain.
func (s *syntax) triggers(tools []Tool) []string {
	// Text that an answer could as well have starts a call only if a tool's name follows it.
	trigger, beforeName := s.open, s.innerOpen()
	if end := strings.IndexAny(s.open, ">]"); end > 0 {
		trigger = s.open[:end+1]
	} else if strings.HasPrefix(s.open, "{") {
		trigger, beforeName = s.open+"sys_", s.open
	}
	triggers := []string{trigger}
	for i := 0; beforeName != "" && i < len(tools); i++ {
		triggers = append(triggers, beforeName+tools[i].Name+s.toKey[:1])
	}
	return triggers
}

// start returns where the calls in a text begin, or -1.
func (s *syntax) start(text string, tools []Tool) int { return firstOf(text, s.triggers(tools)) }

func firstOf(text string, parts []string) int {
	first := -1
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

// write returns calls as a model would write them, with each name, key and value passed through asText.
func (s *syntax) write(calls []Call, asText func(string) string) string {
	var text strings.Builder
	for i, call := range calls {
		if i == 0 {
			text.WriteString(s.open)
		}
		text.WriteString(asText(call.Name))
		gap, next, end := s.toKey, s.nextBare, s.endBare
		for key, value := range plain.Members([]byte(call.Object())) {
			text.WriteString(gap + asText(key) + s.writeValue(value, asText))
			gap, next, end = s.between, s.next, s.end
		}
		if i == len(calls)-1 {
			next = end
		}
		text.WriteString(next)
	}
	return text.String()
}

func asItIs(text string) string { return text }

func (s *syntax) writeValue(value json.RawMessage, asText func(string) string) string {
	switch {
	case value[0] != '"' && s.quote != "":
		return s.toJSON + s.writeQuoted(value, asText)
	case value[0] != '"':
		return s.toJSON + asText(plain.Spaced(value))
	case s.escaped:
		return s.toText + asText(string(value[1:len(value)-1])) + s.endText
	}
	return s.toText + asText(plain.Unquoted(value)) + s.endText
}

func (s *syntax) writeQuoted(value json.RawMessage, asText func(string) string) string {
	var parts []string
	switch value[0] {
	case '"':
		return s.quote + asText(plain.Unquoted(value)) + s.quote
	case '{':
		for key, member := range plain.Members(value) {
			parts = append(parts, asText(key)+":"+s.writeQuoted(member, asText))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case '[':
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items)
		for _, item := range items {
			parts = append(parts, s.writeQuoted(item, asText))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return string(value)
}

// notInWords returns the bytes that no name or key has, given the gaps that may follow it.
func notInWords(gaps ...string) string {
	barred := "\"\\\r\n\t"
	for _, gap := range gaps {
		barred += gap[:min(1, len(gap))]
	}
	return barred
}

func (s *syntax) notInNames() string { return notInWords(s.toKey, s.nextBare, s.endBare) }
func (s *syntax) notInKeys() string  { return notInWords(s.toText, s.toJSON) }

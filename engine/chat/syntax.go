package chat

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/grammar"
	"github.com/dshfs/dshfs/plain"
)

// A syntax is a way to write calls: the fixed text between their names, keys and values.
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
	escaped        bool // text is escaped as in JSON

	native          bool // the template writes it
	argumentsAsText bool // and wants them as a string of JSON
}

// plainSyntax is for templates that have none.
var plainSyntax = syntax{
	open: `<tool_call>[{"name": "`, toKey: `", "arguments": {"`, toText: `": "`, toJSON: `": `, endText: `"`, between: `, "`, escaped: true,
	next: `}}, {"name": "`, end: `}}]</tool_call>`, nextBare: `", "arguments": {}}, {"name": "`, endBare: `", "arguments": {}}]</tool_call>`,
}

func (s *syntax) all() string {
	return strings.Join([]string{s.open, s.toKey, s.toText, s.toJSON, s.endText, s.between, s.next, s.end, s.nextBare, s.endBare}, "\n")
}

// closing is what ends text that is not escaped.
func (s *syntax) closing() string {
	if s.escaped {
		return ""
	}
	common := min(engine.CommonPrefix([]byte(s.between), []byte(s.end)), engine.CommonPrefix([]byte(s.between), []byte(cmp.Or(s.next, s.end))))
	return cmp.Or(s.endText, strings.TrimRight(s.between[:common], "\n <"))
}

// trigger is the start of calls, which no answer may contain.
func (s *syntax) trigger(tools []Tool) string {
	if end := strings.IndexAny(s.open, ">]"); end > 0 {
		return s.open[:end+1]
	}
	common := tools[0].Name // bare JSON could as well be an answer
	for _, t := range tools {
		common = common[:engine.CommonPrefix([]byte(common), []byte(t.Name))]
	}
	return s.open + common
}

func (s *syntax) write(calls []Call) string {
	var text strings.Builder
	for i, call := range calls {
		if i == 0 {
			text.WriteString(s.open)
		}
		text.WriteString(call.Name)
		gap, next, end := s.toKey, s.nextBare, s.endBare
		members := json.NewDecoder(strings.NewReader(call.Object()))
		for _, _ = members.Token(); members.More(); gap, next, end = s.between, s.next, s.end {
			var value json.RawMessage
			key, _ := members.Token()
			_ = members.Decode(&value)
			text.WriteString(gap + key.(string) + s.writeValue(value))
		}
		if i == len(calls)-1 {
			next = end
		}
		text.WriteString(next)
	}
	return text.String()
}

func (s *syntax) writeValue(value json.RawMessage) string {
	if value[0] != '"' {
		return s.toJSON + string(value)
	}
	text := string(value[1 : len(value)-1])
	if !s.escaped {
		_ = json.Unmarshal(value, &text)
	}
	return s.toText + text + s.endText
}

// rule matches up to so many calls of the tools, each in one of its forms.
func (s *syntax) rule(g *grammar.Grammar, tools []Tool, most int) *grammar.Rule {
	var earlier, last []*grammar.Rule
	for _, t := range tools {
		for _, form := range t.Forms {
			arguments := g.Seq(g.Text(t.Name+s.toKey), g.Fields(form, s.between, func(key string) *grammar.Rule {
				if value := form.Properties[key]; value.Type == "string" {
					return g.Seq(g.Text(key+s.toText), g.Characters(value, s.closing()), g.Text(s.endText))
				}
				return g.Seq(g.Text(key+s.toJSON), g.JSON(form.Properties[key]))
			}))
			earlier, last = append(earlier, g.Seq(arguments, g.Text(s.next))), append(last, g.Seq(arguments, g.Text(s.end)))
			if len(form.Required) == 0 {
				earlier, last = append(earlier, g.Text(t.Name+s.nextBare)), append(last, g.Text(t.Name+s.endBare))
			}
		}
	}
	if s.next == "" {
		most = 1
	}
	return g.Seq(g.Text(s.open), g.Repeat(g.Or(earlier...), 0, most-1), g.Or(last...))
}

var identifier = regexp.MustCompile(`^\w[\w.-]*`)

// parser reads calls in a syntax. Once it has failed, it reads nothing.
type parser struct {
	*syntax
	rest   string
	failed bool
}

// parse returns no calls unless the text ends in whole ones.
func (s *syntax) parse(text string, tools []Tool) (remark string, calls []Call) {
	start := strings.Index(text, s.trigger(tools))
	p := &parser{syntax: s, rest: text[max(0, start):]}
	p.expect(s.open)
	for !p.failed {
		call, next, end := Call{Name: p.name()}, s.nextBare, s.endBare
		var members []string
		for gap := s.toKey; !p.startsWith(next) && !p.startsWith(end) && p.expect(gap); gap, next, end = s.between, s.next, s.end {
			key := p.name()
			members = append(members, plain.Spaced(key)+": "+p.value(isText(tools, call.Name, key)))
		}
		call.Arguments = "{" + strings.Join(members, ", ") + "}"
		if calls = append(calls, call); !p.failed && strings.TrimSpace(p.rest) == strings.TrimSpace(end) {
			return text[:start], calls
		}
		p.expect(next)
	}
	return text, nil
}

func isText(tools []Tool, name, key string) bool {
	i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name })
	return i >= 0 && tools[i].Parameters.Properties[key] != nil && tools[i].Parameters.Properties[key].Type == "string"
}

func (p *parser) startsWith(text string) bool { return text != "" && strings.HasPrefix(p.rest, text) }

func (p *parser) take(n int) string {
	if p.failed = p.failed || n < 0; p.failed {
		return ""
	}
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *parser) expect(text string) bool {
	p.failed = p.failed || !strings.HasPrefix(p.rest, text)
	p.take(len(text))
	return !p.failed
}

func (p *parser) name() string { return p.take(cmp.Or(len(identifier.FindString(p.rest)), -1)) }

// value returns the next value as JSON.
func (p *parser) value(isText bool) (value string) {
	if !isText {
		p.expect(p.toJSON)
		return p.take(jsonLength(p.rest))
	}
	if p.expect(p.toText); p.escaped {
		value = `"` + p.take(jsonLength(`"`+p.rest)-2) + `"`
	} else {
		value = plain.Spaced(p.take(strings.Index(p.rest, p.closing())))
	}
	p.expect(p.endText)
	return value
}

// jsonLength returns the bytes of the value that a text begins with, or -1.
func jsonLength(text string) int {
	values := json.NewDecoder(strings.NewReader(text))
	if values.Decode(new(json.RawMessage)) != nil {
		return -1
	}
	return int(values.InputOffset())
}

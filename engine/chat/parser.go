package chat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

const whiteSpace = " \t\r\n"

// parser reads calls in a syntax. Once it has failed, it reads nothing.
type parser struct {
	*syntax
	tools  []Tool
	rest   string
	failed bool
}

// parse returns no calls unless the text ends in whole ones.
func (s *syntax) parse(text string, tools []Tool) (remark string, calls []Call) {
	start := max(0, s.start(text, tools))
	p := &parser{syntax: s, tools: tools, rest: text[start:]}
	if !p.accept(s.innerOpen()) {
		p.expect(s.open)
	}
	for !p.failed {
		call, next, end := p.call()
		calls = append(calls, call)
		if p.endsWith(end) {
			return text[:start], calls
		}
		p.failed = p.failed || next == ""
		p.expect(next)
	}
	return text, nil
}

// call also returns the gaps that may follow it.
func (p *parser) call() (call Call, next, end string) {
	call.Name = p.word(p.notInNames())
	var members []string
	gap, next, end := p.toKey, p.nextBare, p.endBare
	for !p.failed && !p.startsWith(next) && !p.startsWith(end) {
		p.expect(gap)
		key := p.word(p.notInKeys())
		members = append(members, plain.Spaced(key)+": "+p.value(p.declared(call.Name, key)))
		gap, next, end = p.between, p.next, p.end
	}
	call.Arguments = "{" + strings.Join(members, ", ") + "}"
	return call, next, end
}

// declared returns the schema of a tool's parameter, or nil.
func (p *parser) declared(name, key string) *jsonschema.Schema {
	i := slices.IndexFunc(p.tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		return nil
	}
	return p.tools[i].Parameters.Tree.Properties[key]
}

var anyCallID = regexp.MustCompile(`^[\w-]+`)

// length returns how many bytes of the rest are a gap, or -1. White space may differ, and so may the id of a call.
func (p *parser) length(gap string) int {
	rest := p.rest
	for gap != "" {
		if after, isID := strings.CutPrefix(gap, Message{}.CallID(0)); isID {
			rest = rest[len(anyCallID.FindString(rest)):]
			gap = after
			continue
		}
		if !strings.Contains(whiteSpace, gap[:1]) {
			rest = strings.TrimLeft(rest, whiteSpace)
			if !strings.HasPrefix(rest, gap[:1]) {
				return -1
			}
		}
		rest = strings.TrimPrefix(rest, gap[:1])
		gap = gap[1:]
	}
	return len(p.rest) - len(rest)
}

func (p *parser) startsWith(gap string) bool { return gap != "" && p.length(gap) >= 0 }

func (p *parser) endsWith(gap string) bool {
	n := p.length(gap)
	return !p.failed && n >= 0 && strings.TrimLeft(p.rest[n:], whiteSpace) == ""
}

func (p *parser) take(n int) string {
	p.failed = p.failed || n < 0
	if p.failed {
		return ""
	}
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *parser) expect(gap string) { p.take(p.length(gap)) }

func (p *parser) accept(gap string) bool {
	if p.failed || !p.startsWith(gap) {
		return false
	}
	p.expect(gap)
	return true
}

func (p *parser) word(ends string) string {
	word := p.take(strings.IndexAny(p.rest, ends))
	p.failed = p.failed || word == ""
	return word
}

// value returns the next value as JSON.
func (p *parser) value(declared *jsonschema.Schema) string {
	switch {
	case p.isUntyped():
		p.expect(p.toText)
		return p.untyped(declared)
	case p.accept(p.toText):
		return p.text()
	}
	p.expect(p.toJSON)
	if p.quote != "" {
		return p.quotedValue(0)
	}
	return p.json()
}

// untyped reads a value as JSON if its parameter can be of that type, and otherwise as text.
func (p *parser) untyped(declared *jsonschema.Schema) string {
	if !schema.Allows(declared, "string") && jsonLength(p.rest) > 0 {
		return p.json()
	}
	text := p.take(strings.Index(p.rest, p.closing()))
	value := schema.FromPython([]byte(strings.TrimSpace(text)))
	if json.Valid(value) && value[0] != '"' && schema.Allows(declared, schema.TypeOf(value)) {
		return string(value)
	}
	return plain.Spaced(text)
}

var (
	untilQuote = regexp.MustCompile(`^(?s:[^"\\]|\\.)*`)
	jsonString = regexp.MustCompile(`"(?s:[^"\\]|\\.)*"`)

	// Small models write these as they are, which JSON forbids, and they can mean only one thing.
	whiteSpaceEscaper = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, `\\`, `\\`, "\\\n", `\\\n`)
)

// text returns the string that the parser is inside.
func (p *parser) text() string {
	defer p.expect(p.endText)
	if !p.escaped {
		return plain.Spaced(p.take(strings.Index(p.rest, p.closing())))
	}
	value := `"` + whiteSpaceEscaper.Replace(p.take(len(untilQuote.FindString(p.rest)))) + `"`
	p.failed = p.failed || !json.Valid([]byte(value))
	return value
}

func (p *parser) json() string {
	p.rest = strings.TrimLeft(p.rest, whiteSpace)
	if jsonLength(p.rest) < 0 && p.escaped {
		p.rest = escapeWhiteSpace(p.rest)
	}
	return p.take(jsonLength(p.rest))
}

func escapeWhiteSpace(text string) string {
	return jsonString.ReplaceAllStringFunc(text, whiteSpaceEscaper.Replace)
}

// jsonLength returns the bytes of the value that a text begins with, or -1.
func jsonLength(text string) int {
	values := json.NewDecoder(strings.NewReader(text))
	if values.Decode(new(json.RawMessage)) != nil {
		return -1
	}
	return int(values.InputOffset())
}

// quotedValue reads a value in a syntax that has a quote of its own.
func (p *parser) quotedValue(depth int) string {
	const deepest = 128
	p.failed = p.failed || depth > deepest
	switch {
	case p.accept(p.quote):
		return p.text()
	case p.accept("["):
		return "[" + p.list("]", func() string { return p.quotedValue(depth + 1) }) + "]"
	case p.accept("{"):
		return "{" + p.list("}", func() string {
			key := strings.TrimSpace(strings.ReplaceAll(p.word(":"), p.quote, ""))
			p.expect(":")
			return plain.Spaced(key) + ": " + p.quotedValue(depth+1)
		}) + "}"
	}
	return p.json()
}

func (p *parser) list(closing string, item func() string) string {
	var items []string
	for !p.failed && !p.accept(closing) {
		if items != nil {
			p.expect(",")
		}
		items = append(items, item())
	}
	return strings.Join(items, ", ")
}

package grammar

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/schema"
)

// The rules of this file hold a call's form and leave its meaning to the model. A rule that barred
// a value would not stop the call: it would make another call of it, which nobody asked for.

// Form matches any value of a schema's types, whatever else the schema says. The value is JSON,
// unless there is a quote: then text stands between two of those as it is, and keys are bare.
func (g *Grammar) Form(s *jsonschema.Schema, quote string) *Rule {
	if s == nil {
		return g.anyForm(quote)
	}
	var options []*Rule
	for _, name := range schema.Types(s) {
		options = append(options, g.FormOf(name, s, quote))
	}
	return g.Or(options...)
}

func (g *Grammar) anyForm(quote string) *Rule {
	if g.forms[quote] == nil {
		g.forms[quote] = g.Later(func() *Rule { return g.Form(&jsonschema.Schema{}, quote) })
	}
	return g.forms[quote]
}

// FormOf is Form for one of the schema's types.
func (g *Grammar) FormOf(name string, s *jsonschema.Schema, quote string) *Rule {
	space := g.Repeat(g.bytes(' ', ' ', '\n', '\n'), 0, mostSpaces)
	list := func(opening string, item *Rule, closing string) *Rule {
		items := g.Seq(item, g.Repeat(g.Seq(g.Text(","), space, item), 0, Unbounded), space)
		return g.Seq(g.Text(opening), space, g.Maybe(items), g.Text(closing))
	}
	text := g.Seq(g.Text(`"`), g.Quoted(), g.Text(`"`))
	key := text
	if quote != "" {
		text = g.Seq(g.Text(quote), g.Until(quote))
		key = g.OtherWord(":{}[],\n", nil)
	}
	switch name {
	case "object":
		return list("{", g.Seq(key, g.Text(":"), space, g.anyForm(quote)), "}")
	case "array":
		array := schema.Option(s, "array")
		if array.PrefixItems != nil {
			return list("[", g.anyForm(quote), "]")
		}
		return list("[", g.Form(array.Items, quote), "]")
	case "string":
		return text
	case "integer", "number": // Without its point, 2.5 would become 25.
		return g.anyNumber()
	case "boolean":
		return g.Or(g.Text("true"), g.Text("false"))
	}
	return g.Text("null")
}

// mostSpaces lets a model indent a value, but not write white space for ever.
const mostSpaces = 24

// Quoted matches the inside of a JSON string, and also what models write there by mistake: a wrong
// escape, or a bare quote with more text after it. Barring those would alter the text or cut it short.
// As it is, the call can't be read, and goes back to the model.
func (g *Grammar) Quoted() *Rule {
	escape := g.Seq(g.Text(`\`), g.AnyByteBut(""))
	bareQuote := g.Seq(g.Text(`"`), g.Repeat(g.Text(" "), 0, Unbounded), g.AnyByteBut(",:]}< \n"))
	return g.Repeat(g.Or(g.AnyByteBut(`"\`), escape, bareQuote), 0, Unbounded)
}

// OtherWord matches a text of one byte or more that has none of some bytes, and is none of some words.
func (g *Grammar) OtherWord(barred string, words []string) *Rule {
	rests := map[string][]string{} // by the first byte
	for _, word := range words {
		if word != "" && !strings.Contains(barred, word[:1]) {
			rests[word[:1]] = append(rests[word[:1]], word[1:])
		}
	}
	firsts := slices.Sorted(maps.Keys(rests))
	options := []*Rule{g.Seq(g.AnyByteBut(barred+strings.Join(firsts, "")), g.Repeat(g.AnyByteBut(barred), 0, Unbounded))}
	for _, first := range firsts {
		rest := g.OtherWord(barred, rests[first])
		if !slices.Contains(rests[first], "") {
			rest = g.Maybe(rest)
		}
		options = append(options, g.Seq(g.Text(first), rest))
	}
	return g.Or(options...)
}

// InAnyOrder matches one or more of an object's properties. Once the required ones are there, any other key
// may follow too: a model that adds "append": true has to be refused, and not have its file replaced.
func (g *Grammar) InAnyOrder(s *jsonschema.Schema, separator *Rule, field func(name string) *Rule, other func(but []string) *Rule) *Rule {
	owed := func(left []string) bool {
		return slices.ContainsFunc(left, func(name string) bool { return slices.Contains(s.Required, name) })
	}
	var from func(left []string) *Rule
	after := func(left []string) *Rule {
		more := g.Seq(separator, g.Later(func() *Rule { return from(left) }))
		if owed(left) {
			return more
		}
		return g.Maybe(more)
	}
	from = func(left []string) *Rule {
		var options []*Rule
		for i, name := range left {
			options = append(options, g.Seq(field(name), after(slices.Concat(left[:i], left[i+1:]))))
		}
		if !owed(left) {
			options = append(options, g.Seq(other(left), after(left)))
		}
		return g.Or(options...)
	}
	return from(slices.Sorted(maps.Keys(s.Properties)))
}

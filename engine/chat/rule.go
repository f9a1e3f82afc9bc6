package chat

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/engine/grammar"
	"github.com/dshfs/dshfs/schema"
)

// rule matches up to so many calls. A name that no tool has is allowed too, for the gate to refuse.
func (s *syntax) rule(g *grammar.Grammar, tools []Tool, most int) *grammar.Rule {
	var names []string
	var full, bare []*grammar.Rule
	add := func(name *grammar.Rule, parameters *jsonschema.Schema) {
		// Of a hundred tools a reply names few, so each one's rule is made when that happens.
		arguments := g.Later(func() *grammar.Rule { return s.arguments(g, parameters) })
		full = append(full, g.Seq(name, g.Text(s.toKey), arguments))
		if len(parameters.Required) == 0 {
			bare = append(bare, name)
		}
	}
	for _, t := range tools {
		names = append(names, t.Name)
		add(g.Text(t.Name), t.Parameters.Tree)
	}
	add(g.OtherWord(s.notInNames(), names), &jsonschema.Schema{})
	call := func(afterValue, afterName string) *grammar.Rule {
		return g.Or(g.Seq(g.Or(full...), g.Text(afterValue)), g.Seq(g.Or(bare...), g.Text(afterName)))
	}
	if s.next == "" {
		most = 1
	}
	opening := g.Text(s.open)
	if inner := s.innerOpen(); inner != "" {
		opening = g.Or(opening, g.Text(inner))
	}
	return g.Seq(opening, g.Repeat(call(s.next, s.nextBare), 0, most-1), call(s.end, s.endBare))
}

func (s *syntax) arguments(g *grammar.Grammar, parameters *jsonschema.Schema) *grammar.Rule {
	field := func(key string) *grammar.Rule {
		declared := parameters.Properties[key]
		types := schema.Types(declared)
		if !slices.Contains(parameters.Required, key) {
			types = append(slices.Clip(types), "null")
		}
		return g.Seq(g.Text(key), s.value(g, types, declared))
	}
	other := func(but []string) *grammar.Rule {
		return g.Seq(g.OtherWord(s.notInKeys(), but), s.value(g, schema.TypeNames, nil))
	}
	return g.InAnyOrder(parameters, s.gap(g, s.between), field, other)
}

// value matches what follows a key.
func (s *syntax) value(g *grammar.Grammar, types []string, declared *jsonschema.Schema) *grammar.Rule {
	var options []*grammar.Rule
	for _, name := range types {
		if name == "string" {
			options = append(options, s.text(g))
			continue
		}
		options = append(options, g.Seq(s.gap(g, s.toJSON), g.FormOf(name, declared, s.quote)))
		for word, translated := range schema.PythonWords {
			if s.isUntyped() && schema.TypeOf([]byte(translated)) == name {
				options = append(options, g.Text(s.toJSON+word))
			}
		}
	}
	return g.Or(options...)
}

func (s *syntax) text(g *grammar.Grammar) *grammar.Rule {
	if s.escaped {
		return g.Seq(s.gap(g, s.toText), g.Quoted(), g.Text(s.endText))
	}
	return g.Seq(g.Text(s.toText), g.Without(s.closing()), g.Text(s.endText))
}

func (s *syntax) gap(g *grammar.Grammar, text string) *grammar.Rule {
	if !s.anySpacing {
		return g.Text(text)
	}
	return g.Or(g.Text(text), g.Text(strings.ReplaceAll(text, " ", "")))
}

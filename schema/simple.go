package schema

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
)

// Simple returns the schema in the few keywords that every server and chat template takes: at most one type,
// description, properties, required, items, and an enum of strings. The descriptions tell of the rest.
func (s *Schema) Simple() *Schema { return s.simple() }

func simplify(whole *jsonschema.Schema) *jsonschema.Schema {
	if whole == nil {
		whole = &jsonschema.Schema{}
	}
	types := slices.DeleteFunc(slices.Clone(Types(whole)), func(name string) bool { return name == "null" })
	simple := &jsonschema.Schema{}
	if len(types) == 1 {
		simple.Type = types[0]
	}
	rest := *whole
	if option := Option(whole, simple.Type); len(types) == 1 && option.Type != "" {
		rest = *option
	}
	rest.Title, rest.Defs = "", nil
	if simple.Type != "" {
		rest.Type, rest.Types = "", nil
	}

	if simple.Type == "object" {
		simple.Properties = map[string]*jsonschema.Schema{}
		for name, property := range rest.Properties {
			simple.Properties[name] = simplify(property)
		}
		simple.Required, simple.PropertyOrder = rest.Required, rest.PropertyOrder
		rest.Properties, rest.Required, rest.PropertyOrder = nil, nil, nil
		if len(simple.Properties) > 0 && NamedTypes(rest.AdditionalProperties) == nil {
			rest.AdditionalProperties = nil
		}
	}
	if simple.Type == "array" {
		simple.Items = simplify(rest.Items)
		rest.Items = nil
		if about := simple.Items.Description; about != "" { // Some templates show only an item's type.
			rest.Description += " Each item: " + about
		}
	}
	if slices.Equal(Types(&jsonschema.Schema{Enum: rest.Enum}), []string{"string"}) {
		simple.Enum, rest.Enum = rest.Enum, nil
	}
	simple.Description = describe(whole, rest)
	if simple.Type == "" && simple.Description == "" {
		simple.Description = "Any value." // An empty schema would be written as true.
	}
	return simple
}

func describe(whole *jsonschema.Schema, rest jsonschema.Schema) string {
	description := rest.Description
	if !strings.HasPrefix(description, whole.Description) {
		description = whole.Description + " " + description
	}
	rest.Description = ""
	if rest.Default == nil {
		rest.Default = whole.Default
	}
	if string(rest.Default) == "null" {
		rest.Default = nil
	}
	if rules := plain.Spaced(rest); rules != "true" {
		description += " " + rules
	}
	return plain.Squeeze(description)
}

package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
)

// TypeNames are all that a schema can name.
var TypeNames = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// NamedTypes returns those that a schema itself names or implies, or nil for any.
func NamedTypes(s *jsonschema.Schema) []string {
	switch {
	case s == nil:
		return nil
	case s.Type != "":
		return []string{s.Type}
	case s.Types == nil && s.Properties != nil:
		return []string{"object"}
	}
	return s.Types
}

// Types returns all that a schema's values can have, whichever way it says so.
func Types(s *jsonschema.Schema) []string {
	if named := NamedTypes(s); named != nil {
		return named
	}
	var types []string
	if s != nil {
		for _, option := range slices.Concat(s.AnyOf, s.OneOf) {
			types = append(types, Types(option)...)
		}
		for _, value := range s.Enum {
			types = append(types, TypeOf([]byte(plain.Spaced(value))))
		}
		if s.Const != nil {
			types = append(types, TypeOf([]byte(plain.Spaced(*s.Const))))
		}
	}
	if types == nil {
		return TypeNames
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// Allows reports whether a schema's values can have a type that TypeOf gives.
func Allows(s *jsonschema.Schema, name string) bool {
	types := Types(s)
	return slices.Contains(types, name) || name == "number" && slices.Contains(types, "integer")
}

// TypeOf returns that of a JSON value. A whole number too is a "number".
func TypeOf(value json.RawMessage) string {
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// Option returns the part of a schema that is about values of one type, or an empty one if there are several.
func Option(s *jsonschema.Schema, name string) *jsonschema.Schema {
	if s == nil {
		return &jsonschema.Schema{}
	}
	if NamedTypes(s) != nil {
		return s
	}
	options := slices.DeleteFunc(slices.Concat(s.AnyOf, s.OneOf), func(o *jsonschema.Schema) bool { return !Allows(o, name) })
	if len(options) != 1 {
		return &jsonschema.Schema{}
	}
	return Option(options[0], name)
}

func misnamedType(s *jsonschema.Schema) string {
	if s == nil {
		return ""
	}
	for _, name := range NamedTypes(s) {
		if !slices.Contains(TypeNames, name) {
			return name
		}
	}
	inner := slices.Concat(s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{s.Items})
	inner = slices.AppendSeq(inner, maps.Values(s.Properties))
	inner = slices.AppendSeq(inner, maps.Values(s.Defs))
	for _, s := range inner {
		if name := misnamedType(s); name != "" {
			return name
		}
	}
	return ""
}

package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
)

// Decode gives a value the types that its schema asks for, where it can mean only one thing. Models write a
// list or a number inside a string, and null for a property that they mean to leave out.
// Whatever else is wrong stays as it was written, for Validate to refuse.
func Decode(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	return decoder{s}.decode(s, value, 0)
}

// A decoder has the schema that references start from.
type decoder struct{ root *jsonschema.Schema }

func (d decoder) decode(s *jsonschema.Schema, value json.RawMessage, depth int) json.RawMessage {
	s = d.follow(s)
	if s == nil || depth > mostDepth {
		return value
	}
	value = retype(s, value)
	switch TypeOf(value) {
	case "object":
		return d.members(s, value, depth+1)
	case "array":
		return d.items(d.follow(Option(s, "array")), value, depth+1)
	}
	return value
}

// follow is for the references that are left, which lead back to a schema that they are in.
func (d decoder) follow(s *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case s == nil || s.Ref == "":
		return s
	case s.Ref == "#":
		return d.root
	}
	return cmp.Or(d.root.Defs[strings.TrimPrefix(s.Ref, "#/$defs/")], s)
}

func retype(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	if TypeOf(value) != "string" || Allows(s, "string") {
		return value
	}
	inner := FromPython(bytes.TrimSpace([]byte(plain.Unquoted(value))))
	if !json.Valid(inner) || !Allows(s, TypeOf(inner)) {
		return value
	}
	return inner
}

// FromPython returns JSON's word for one of Python's, and any other text as it is.
func FromPython(word []byte) []byte {
	if translated, found := PythonWords[string(word)]; found {
		return []byte(translated)
	}
	return word
}

// PythonWords are how some chat templates have taught their models to write JSON's.
var PythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

func (d decoder) members(s *jsonschema.Schema, value json.RawMessage, depth int) json.RawMessage {
	written, _ := readObject(value)
	s = d.optionFor(s, written)
	var decoded object
	for _, m := range written {
		property, isDeclared := s.Properties[m.key]
		if !isDeclared && s.PatternProperties == nil {
			property = s.AdditionalProperties
		}
		if string(m.value) == "null" && !Allows(property, "null") && !slices.Contains(s.Required, m.key) {
			continue
		}
		decoded = append(decoded, member{m.key, d.decode(property, m.value, depth)})
	}
	return decoded.text()
}

// optionFor returns the one part of a union that an object can be of, going by tags such as "kind": "circle".
func (d decoder) optionFor(s *jsonschema.Schema, written object) *jsonschema.Schema {
	var possible []*jsonschema.Schema
	for _, option := range slices.Concat(s.AnyOf, s.OneOf) {
		option = d.follow(option)
		hasOtherTag := func(m member) bool {
			tag := option.Properties[m.key]
			return tag != nil && tag.Const != nil && plain.Spaced(*tag.Const) != plain.Spaced(m.value)
		}
		if option != nil && Allows(option, "object") && !slices.ContainsFunc(written, hasOtherTag) {
			possible = append(possible, option)
		}
	}
	if len(possible) == 1 && s.Properties == nil {
		return possible[0]
	}
	return s
}

func (d decoder) items(s *jsonschema.Schema, value json.RawMessage, depth int) json.RawMessage {
	return mapItems(value, func(i int, item json.RawMessage) json.RawMessage {
		if i < len(s.PrefixItems) {
			return d.decode(s.PrefixItems[i], item, depth)
		}
		return d.decode(s.Items, item, depth)
	})
}

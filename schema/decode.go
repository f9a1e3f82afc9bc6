package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Decode gives a value the types that its schema asks for, where it can mean only one thing. Models write a
// list or a number inside a string, and null for a property that they mean to leave out.
// Whatever else is wrong stays as it was written, for Validate to refuse.
func Decode(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	if s == nil {
		return value
	}
	value = retype(s, value)
	switch TypeOf(value) {
	case "object":
		return decodeMembers(Option(s, "object"), value)
	case "array":
		return decodeItems(Option(s, "array"), value)
	}
	return value
}

func retype(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	if TypeOf(value) != "string" || Allows(s, "string") {
		return value
	}
	var text string
	_ = json.Unmarshal(value, &text)
	inner := FromPython(bytes.TrimSpace([]byte(text)))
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

func decodeMembers(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	written, _ := readObject(value)
	var decoded object
	for _, m := range written {
		property, isDeclared := s.Properties[m.key]
		if !isDeclared && s.PatternProperties == nil {
			property = s.AdditionalProperties
		}
		if string(m.value) == "null" && !Allows(property, "null") && !slices.Contains(s.Required, m.key) {
			continue
		}
		decoded = append(decoded, member{m.key, Decode(property, m.value)})
	}
	return decoded.text()
}

func decodeItems(s *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	return mapItems(value, func(i int, item json.RawMessage) json.RawMessage {
		if i < len(s.PrefixItems) {
			return Decode(s.PrefixItems[i], item)
		}
		return Decode(s.Items, item)
	})
}

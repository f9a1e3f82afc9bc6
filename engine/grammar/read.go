package grammar

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var typeNames = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// ReadSchema reads a JSON Schema as draft 7 if it says so, and otherwise as 2020-12. It fetches no reference.
func ReadSchema(text []byte) (*jsonschema.Resolved, error) {
	s := new(jsonschema.Schema)
	if err := json.Unmarshal(text, s); err != nil {
		return nil, fmt.Errorf("is not a JSON Schema: %w", err)
	}
	if strings.Contains(s.Schema, "draft-07") {
		s.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		s.Schema = ""
	}
	if name := misnamedType(s); name != "" {
		return nil, fmt.Errorf("%.40q is not a type (one of: %s)", name, strings.Join(typeNames, ", "))
	}
	return s.Resolve(nil)
}

func misnamedType(s *jsonschema.Schema) string {
	if s == nil {
		return ""
	}
	if i := slices.IndexFunc(typesOf(s), func(name string) bool { return !slices.Contains(typeNames, name) }); i >= 0 {
		return typesOf(s)[i]
	}
	for _, inner := range slices.Concat(slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.Defs)), s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{s.Items}) {
		if name := misnamedType(inner); name != "" {
			return name
		}
	}
	return ""
}

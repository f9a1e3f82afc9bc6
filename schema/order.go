package schema

import (
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
)

// noteOrder finds the order of the properties in a schema's text, since the library reads them into maps.
func noteOrder(s *jsonschema.Schema, text []byte) {
	if s == nil {
		return
	}
	single := map[string]*jsonschema.Schema{"items": s.Items, "additionalProperties": s.AdditionalProperties}
	named := map[string]map[string]*jsonschema.Schema{"properties": s.Properties, "$defs": s.Defs, "definitions": s.Definitions}
	listed := map[string][]*jsonschema.Schema{"anyOf": s.AnyOf, "oneOf": s.OneOf, "allOf": s.AllOf, "prefixItems": s.PrefixItems}
	for keyword, value := range plain.Members(text) {
		noteOrder(single[keyword], value)
		for name, inner := range plain.Members(value) {
			noteOrder(named[keyword][name], inner)
			if keyword == "properties" && !slices.Contains(s.PropertyOrder, name) {
				s.PropertyOrder = append(s.PropertyOrder, name)
			}
		}
		var list []json.RawMessage
		_ = json.Unmarshal(value, &list) // Most keywords have none.
		for i := range min(len(list), len(listed[keyword])) {
			noteOrder(listed[keyword][i], list[i])
		}
	}
}

package adblob

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns a JSON Schema of the descriptor, for editors. The loader checks more, and forgives more.
func Schema() []byte {
	whole := &jsonschema.Schema{Types: []string{"integer", "string"}, Pattern: `^-?[0-9][0-9_]*(e[0-9]+)?$`}
	root, err := jsonschema.For[Descriptor](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Type: "object"}, reflect.TypeFor[uint64](): whole, reflect.TypeFor[int](): whole,
	}})
	if err != nil {
		panic(err) // the types are fixed
	}
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "A dshfs agent"
	metadata, spec := root.Properties["metadata"].Properties, root.Properties["spec"].Properties
	metadata["name"].Pattern, metadata["version"].Type, metadata["version"].Types = validName.String(), "", []string{"string", "number"}
	spec["context"].Properties["history"].Enum = choices(histories)

	grant := spec["capabilities"].Items
	grant.Required = []string{"syscall"}
	for _, s := range syscalls {
		grant.Properties["syscall"].Enum = append(grant.Properties["syscall"].Enum, s.name)
		limits := map[string]*jsonschema.Schema{}
		for _, name := range s.limits {
			limits[name] = whole.CloneSchemas()
		}
		then := map[string]*jsonschema.Schema{
			"params": {Items: &jsonschema.Schema{Enum: choices(s.params)}},
			"limits": {Properties: limits, AdditionalProperties: never()},
		}
		for name := range grant.Properties {
			if !s.takes(name) {
				then[name] = never()
			}
		}
		grant.AllOf = append(grant.AllOf, &jsonschema.Schema{
			If:   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"syscall": {Const: new(any(s.name))}}, Required: []string{"syscall"}},
			Then: &jsonschema.Schema{Properties: then, Required: s.required},
		})
	}
	text, _ := json.MarshalIndent(root, "", "  ")
	return append(text, '\n')
}

func never() *jsonschema.Schema { return &jsonschema.Schema{Not: &jsonschema.Schema{}} }

func choices(words []string) (all []any) {
	for _, word := range words {
		all = append(all, word)
	}
	return all
}

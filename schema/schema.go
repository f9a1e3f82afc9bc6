// Package schema reads the JSON Schemas of tools and answers as their makers really write them, and checks values.
//
// What will bite: a schema has three forms. Models are shown its text, grammars are built
// from its tree, and a second library validates, since the first knows no formats and only Go's patterns.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	validation "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dshfs/dshfs/plain"
)

// Schema is one that has been read. It marshals to its author's text, in the dialect of 2020-12.
type Schema struct {
	Tree *jsonschema.Schema

	text      json.RawMessage
	validator func() (*validation.Schema, error)
	simple    func() *Schema
}

// Read takes any draft from 4 on, and OpenAPI's dialect. It fetches no reference.
func Read(text []byte) (*Schema, error) {
	if !json.Valid(text) {
		return nil, errors.New("is not JSON")
	}
	if depthOf(text) > mostDepth {
		return nil, fmt.Errorf("is nested over %d levels deep", mostDepth)
	}
	text = normalize(bytes.TrimSpace(text))
	tree := new(jsonschema.Schema)
	if err := json.Unmarshal(text, tree); err != nil {
		return nil, fmt.Errorf("is not a JSON Schema: %w", err)
	}
	if name := misnamedType(tree); name != "" {
		return nil, fmt.Errorf("%.40q is not a type (one of: %s)", name, strings.Join(TypeNames, ", "))
	}
	noteOrder(tree, text)
	return newSchema(tree, text), nil
}

// ReadParameters is Read for a tool's arguments. It adds the keywords without which some model servers refuse those.
func ReadParameters(text []byte) (*Schema, error) {
	s, err := Read(text)
	if err != nil || s.Tree.Type != "" && s.Tree.Properties != nil {
		return s, err
	}
	root, _ := readObject(s.text)
	root.set("type", quoted("object"))
	if root.get("properties") == nil {
		root.set("properties", []byte("{}"))
	}
	return Read(root.text())
}

// Anything is the parameters of a tool that takes any.
var Anything = Of(&jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}})

const mostDepth = 128

func depthOf(text []byte) int {
	depth, deepest := 0, 0
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// Of returns the schema of a tree that a program has built.
func Of(tree *jsonschema.Schema) *Schema { return newSchema(tree, []byte(plain.Spaced(tree))) }

func newSchema(tree *jsonschema.Schema, text []byte) *Schema {
	// Most of a server's tools are never called, so theirs are never compiled.
	validator := sync.OnceValues(func() (*validation.Schema, error) { return compile(text) })
	simple := sync.OnceValue(func() *Schema { return Of(simplify(tree)) })
	return &Schema{Tree: tree, text: text, validator: validator, simple: simple}
}

// MarshalJSON implements json.Marshaler.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.text, nil }

// Check returns why no value can be validated, as with a broken pattern or a reference to elsewhere.
func (s *Schema) Check() error {
	_, err := s.validator()
	return err
}

// Validate returns what is wrong with a JSON text.
func (s *Schema) Validate(text []byte) error {
	validator, err := s.validator()
	if err != nil {
		return err
	}
	value, err := validation.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("it is not JSON (%w)", err)
	}
	return inOneLine(validator.Validate(value))
}

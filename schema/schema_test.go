package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/plain"
)

func read(t *testing.T, text string) *Schema {
	t.Helper()
	s, err := Read([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

// These have the shapes that Pydantic, zod and OpenAPI's generators write.
var written = []struct {
	schema         string
	valid, invalid []string
}{
	{`{"type": "string", "format": "email", "pattern": "^(?!\\.)(?!.*\\.\\.)[a-z.]+@[a-z]+\\.[a-z]{2,}$"}`,
		[]string{`"a.b@c.de"`}, []string{`"a..b@c.de"`, `".a@c.de"`, `"a@c.de\n"`}},
	{`{"type": "string", "format": "date"}`, []string{`"2028-02-29"`}, []string{`"next Tuesday"`, `"2027-02-29"`}},
	{`{"type": "string", "format": "date-time"}`, []string{`"2027-01-02T03:04:05"`, `"2027-01-02T03:04:05.6+01:00"`}, []string{`"2027-01-02"`, `"2027-02-31T10:00:00Z"`}},
	{`{"allOf": [{"$ref": "#/$defs/e"}], "nullable": true, "$defs": {"e": {"type": "string", "enum": ["a"]}}}`, []string{`null`, `"a"`}, []string{`"b"`}},
	{`{"format": "uuid"}`, []string{`"123e4567-e89b-12d3-a456-426614174000"`}, []string{`"7"`}},
	{`{"format": "uri"}`, []string{`"https://go.dev/x"`}, []string{`"go dev"`}},
	{`{"type": "string", "format": "file-path"}`, []string{`"any"`}, []string{`1`}},
	{`{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}], "additionalItems": false}`,
		[]string{`["a"]`}, []string{`[1]`, `["a", "b"]`}},
	{`{"minimum": 0, "exclusiveMinimum": true, "maximum": 1, "exclusiveMaximum": false}`, []string{`1`}, []string{`0`}},
	{`{"type": "integer", "nullable": true, "description": null}`, []string{`null`, `1`}, []string{`"1"`}},
	{`{"enum": [9007199254740993]}`, []string{`9007199254740993`}, []string{`9007199254740992`}},
	{`{"allOf": [{"$ref": "#/definitions/n"}], "definitions": {"n": {"type": "array", "items": {"$ref": "#/definitions/n"}}}}`,
		[]string{`[[], [[]]]`}, []string{`[[[1]]]`}},
	{`{"$ref": "#/$defs/small", "maximum": 9, "$defs": {"small": {"maximum": 5}}}`, []string{`5`}, []string{`6`}},
	{`{"items": {"$ref": "#leaf"}, "$defs": {"a": {"$anchor": "leaf", "type": "null"}}}`, []string{`[null]`}, []string{`[1]`}},
	{`{"properties": {"nullable": {"type": "null"}, "$ref": {"const": 1}}}`, []string{`{"$ref": 1}`}, []string{`{"nullable": 1}`}},
}

func TestSchemasKeepTheirMeaning(t *testing.T) {
	for _, c := range written {
		s := read(t, c.schema)
		for i, value := range slices.Concat(c.valid, c.invalid) {
			if err := s.Validate([]byte(value)); (err == nil) != (i < len(c.valid)) {
				t.Errorf("%s, as %s: %s gives %v", c.schema, s.text, value, err)
			}
		}
	}
}

func TestAModelIsShownTheAuthorsOrderWithReferencesWrittenOut(t *testing.T) {
	s := read(t, `{"$defs": {"Unit": {"enum": ["c", "f"], "description": "Any."}},
		"properties": {"working": {}, "answer": {"$ref": "#/$defs/Unit", "description": "Its unit."}}}`)
	want := `{"properties": {"working": {}, "answer": {"enum": ["c", "f"], "description": "Its unit."}}}`
	if got := plain.Spaced(s); got != want || !slices.Equal(s.Tree.PropertyOrder, []string{"working", "answer"}) {
		t.Errorf("got %s, in the order %v", got, s.Tree.PropertyOrder)
	}
}

func TestReferencesNeitherReadFilesNorGrowWithoutBound(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if read(t, `{"$ref": "file://`+file+`"}`).Check() == nil {
		t.Error("a file was read")
	}

	var levels []string
	for i := range 40 {
		levels = append(levels, fmt.Sprintf(`"l%d": {"prefixItems": [{"$ref": "#/$defs/l%[2]d"}, {"$ref": "#/$defs/l%[2]d"}]}`, i, i+1))
	}
	s := read(t, `{"$ref": "#/$defs/l0", "$defs": {`+strings.Join(levels, ", ")+`, "l40": {"type": "null"}}}`)
	if len(s.text) > 4*mostInlinedBytes {
		t.Errorf("it has grown to %d bytes", len(s.text))
	}
}

func TestAnErrorSaysWhereAndWhat(t *testing.T) {
	err := read(t, `{"properties": {"day": {"format": "date"}}, "required": ["who"]}`).Validate([]byte(`{"day": "soon"}`))
	if text := err.Error(); !strings.Contains(text, "at 'day': 'soon' is not valid date") || !strings.Contains(text, "missing property 'who'") {
		t.Error(text)
	}
}

func TestDecode(t *testing.T) {
	s := read(t, `{"required": ["must"], "properties": {
		"argv": {"type": "array", "items": {"type": "string"}}, "n": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
		"text": {"type": ["string", "integer"]}, "on": {"type": "boolean"}, "must": {"type": "string"},
		"again": {"$ref": "#"},
		"shape": {"oneOf": [{"properties": {"kind": {"const": "dot"}, "r": {"type": "string"}}}, {"properties": {"kind": {"const": "ring"}, "r": {"type": "integer"}}}]},
		"inner": {"anyOf": [{"properties": {"n": {"type": "number"}}}, {"type": "null"}]}}}`)
	for written, want := range map[string]string{
		`{"argv": "[\"head\", \"5\"]"}`:         `{"argv": ["head", "5"]}`,
		`{"n": "2", "on": "True"}`:              `{"n": 2, "on": true}`,
		`"{\"inner\": {\"n\": \"1.5\"}}"`:       `{"inner": {"n": 1.5}}`,
		`{"again": {"n": "2"}}`:                 `{"again": {"n": 2}}`,
		`{"shape": {"kind": "ring", "r": "2"}}`: `{"shape": {"kind": "ring", "r": 2}}`,
		`{"shape": {"kind": "dot", "r": "2"}}`:  "",
		`{"on": null, "must": null}`:            `{"must": null}`,
		`{"text": "2", "other": "[]"}`:          "",
		`{"argv": "ls -l", "n": "007"}`:         "",
		`{"n": 1, "n": 2}`:                      "",
	} {
		if want == "" {
			want = written
		}
		if got := plain.Spaced(Decode(s.Tree, []byte(written))); got != want {
			t.Errorf("%s became %s", written, got)
		}
	}
}

func TestASimpleSchemaTellsOfAllThatItLeavesOut(t *testing.T) {
	s := read(t, `{"type": "object", "additionalProperties": false, "properties": {
		"n": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}], "default": null, "description": "How many."},
		"either": {"type": ["string", "array"]}, "counts": {"type": "object", "additionalProperties": {"type": "integer"}}, "any": {}}}`)
	const want = `{"type": "object", "properties": {"n": {"type": "integer", "description": "How many. {\"minimum\": 1}"}, ` +
		`"either": {"description": "{\"type\": [\"string\", \"array\"]}"}, ` +
		`"counts": {"type": "object", "properties": {}, "description": "{\"additionalProperties\": {\"type\": \"integer\"}}"}, ` +
		`"any": {"description": "Any value."}}}`
	if got := plain.Spaced(s.Simple()); got != want {
		t.Error(got)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range written {
		f.Add(c.schema, c.valid[0])
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		s, err := Read([]byte(text))
		if err != nil {
			return
		}
		if !json.Valid(s.text) {
			t.Errorf("it became %s", s.text)
		}
		value = strings.TrimSpace(value)
		if json.Valid([]byte(value)) && !json.Valid(Decode(s.Tree, []byte(value))) {
			t.Error("a value is no longer JSON")
		}
	})
}

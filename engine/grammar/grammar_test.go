package grammar

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/schema"
)

var schemas = []struct {
	schema          string
	allowed, barred []string
}{
	{`{}`, []string{`[1, {"a": null}, "é\n\"", -0.5]`, `{}`}, []string{`[1,]`, `"\x"`, "\"\n\"", `01`, "\"\xff\""}},
	{`{"enum": ["a", 1, {"b": [2]}]}`, []string{`"a"`, `1`, `{"b": [2]}`}, []string{`"b"`, `2`}},
	{`{"type": "number", "minimum": -2, "maximum": 1}`, []string{`-2`, `-1.75`, `-0.5`, `0.25`, `1.0`}, []string{`1.5`, `-2.5`}},
	{`{"type": ["string", "null"], "minLength": 1, "maxLength": 2}`, []string{`"é😀"`, `null`}, []string{`""`, `"abc"`}},
	{`{"type": "string", "pattern": "^[a-cé]{2}\\d?\"$"}`, []string{`"aé1\""`}, []string{`"ad\""`, `"aa"`}},
	{`{"type": "string", "pattern": "^ab|cd$"}`, []string{`"abx"`, `"xcd"`}, []string{`"xab"`}},
	{`{"type": "array", "prefixItems": [{"const": "ls"}], "items": {"type": "boolean"}, "minItems": 2, "maxItems": 3}`,
		[]string{`["ls", true]`, `["ls", true, false]`}, []string{`["ls"]`, `["rm", true]`, `["ls", true, true, true]`}},
	{`{"properties": {"a": {"type": "null"}, "b": {"type": "null"}, "z": {"type": "null"}}, "required": ["z"]}`,
		[]string{`{"z": null}`, `{"b": null, "z": null}`, `{"a": null, "b": null, "z": null}`}, []string{`{}`, `{"z": null, "c": null}`}},
	{`{"type": "array", "items": {"properties": {"why": {"type": "null"}, "answer": {"type": "null"}}, "required": ["answer", "why"]}}`,
		[]string{`[{"why": null, "answer": null}]`}, []string{`[{"answer": null, "why": null}]`}},
	{`{"type": "number"}`, []string{`6.02e23`, `12345678901234567890`}, []string{`1.`, `e3`}},
	{`{"properties": {"a": {"type": "null"}, "b": {"type": "null"}}}`, []string{`{}`, `{"b": null}`}, []string{`{, "b": null}`}},
	{`{"type": "object", "additionalProperties": {"type": "integer"}}`, []string{`{"x": 1, "y": -2}`}, []string{`{"x": "1"}`}},
	{`{"type": "object", "properties": {}, "additionalProperties": {"type": "null"}}`, []string{`{"x": null}`, `{}`}, []string{`{"x": 1}`}},
	{`{"properties": {"a": {"type": "null"}}, "additionalProperties": {"type": "null"}}`, []string{`{"a": null, "x": null}`}, nil},
	{`{"type": "object", "properties": {}, "additionalProperties": false}`, []string{`{}`}, []string{`{"x": 1}`}},
	{`{"type": "string", "pattern": "^(?!\\.)(?!.*(\\.[)]))[a-z.]+@b$"}`, []string{`"a.c@b"`}, []string{`"ab"`}},
	{`{"type": "string", "format": "time"}`, []string{`"14:30:00"`, `"14:30:00+01:00"`}, []string{`"noon"`}},
	{`{"properties": {"a": {"enum": [1]}, "b": {"$ref": "#/properties/a"}}}`, []string{`{"b": 1}`}, []string{`{"b": 2}`}},
	{`{"$defs": {"tree": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2}]}}, "$ref": "#/$defs/tree"}`,
		[]string{`[[null, []], null]`}, []string{`[[1]]`}},
}

func TestSchemas(t *testing.T) {
	for _, c := range schemas {
		read, err := schema.Read([]byte(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		g := New()
		rule := g.JSON(read.Tree)
		for i, text := range slices.Concat(c.allowed, c.barred) {
			if got := g.After(rule, text).MayEnd(); got != (i < len(c.allowed)) {
				t.Errorf("%s: %s is allowed: %v", c.schema, text, got)
			}
		}
		// Whatever a model picks, it never gets stuck, and what it ends with is valid.
		rapid.Check(t, func(t *rapid.T) {
			var text []byte
			for r := rule; len(text) < 60 && !r.Done() && (!r.MayEnd() || rapid.Bool().Draw(t, "more")); {
				var choices []byte
				for _, b := range []byte("\"]}abcdefghijklmnopqrstuvwxyz[{,:-.\\ 0123456789\xc3\xa9\xed\x80") {
					if g.step(r, b) != nil {
						choices = append(choices, b)
					}
				}
				b := rapid.SampledFrom(choices).Draw(t, "byte")
				text, r = append(text, b), g.step(r, b)
			}
			if g.After(rule, string(text)).MayEnd() && (!json.Valid(text) || !utf8.Valid(text) || !strings.Contains(c.schema, "(?!") && read.Validate(text) != nil) {
				t.Fatalf("%s allows %s", c.schema, text)
			}
		})
	}
}

func TestIntegersKeepToTheirBounds(t *testing.T) {
	number := rapid.IntRange(-1200, 31000)
	rapid.Check(t, func(t *rapid.T) {
		g, least, most := New(), number.Draw(t, "least"), number.Draw(t, "most")
		rule := g.JSON(&jsonschema.Schema{Type: "integer", Minimum: new(float64(least)), ExclusiveMaximum: new(float64(most + 1))})
		for _, n := range []int{number.Draw(t, "n"), least - 1, least, most, most + 1} {
			if got := g.After(rule, strconv.Itoa(n)).MayEnd(); got != (least <= n && n <= most) {
				t.Fatalf("%d is allowed: %v", n, got)
			}
		}
	})
}

func TestWithout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching("[ab]{1,4}")
		g, one, other, text := New(), word.Draw(t, "one"), word.Draw(t, "other"), rapid.StringMatching("[abc]*").Draw(t, "text")
		if g.After(g.Without(one, other), text).MayEnd() == (strings.Contains(text, one) || strings.Contains(text, other)) {
			t.Error("Without is wrong")
		}
		_, rest, found := strings.Cut(text, one)
		if g.After(g.Until(one), text).MayEnd() != (found && rest == "") {
			t.Error("Until is wrong")
		}
	})
}

func TestOtherWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching("[ab]{1,3}")
		g, words, text := New(), rapid.SliceOf(word).Draw(t, "words"), rapid.StringMatching("[abc.]{0,4}").Draw(t, "text")
		want := text != "" && !strings.Contains(text, ".") && !slices.Contains(words, text)
		if g.After(g.OtherWord(".", words), text).MayEnd() != want {
			t.Fail()
		}
	})
}

func TestLexicon(t *testing.T) {
	pieces := []string{"<end>", "<call>", "<other>", "<", "c", "a", "l", ">", "\"", "n", "m", "e", ":", " ", "x", "na", "me", "name", "\":", " \"", "\"x", " \"x", "ax"}
	lexicon := NewLexicon(engine.Vocabulary{Pieces: pieces, Ends: []engine.Token{0}, Control: []engine.Token{0, 1, 2}}, "<call>")
	spelled := func(tokens []engine.Token) (text []string) {
		for _, token := range tokens {
			text = append(text, pieces[token])
		}
		return text
	}
	g := New()
	rule := g.Seq(g.Text(`<call>"name": "`), g.Without(`"`))
	// The last quote is left to the model, which may want it together with what follows.
	if got, want := spelled(lexicon.Forced(g, rule)), []string{"<call>", `"`, "name", `":`}; !slices.Equal(got, want) {
		t.Errorf("forced %q, want %q", got, want)
	}
	for _, before := range []string{"", `<call>"n`, `<call>"name":`, `<call>"name": "`} {
		state := g.After(rule, before)
		mask := lexicon.Allowed(g, state)
		for token, piece := range pieces {
			want := g.After(state, piece) != nil && piece != "<other>"
			if piece == "<end>" {
				want = state.MayEnd()
			}
			if mask.Has(engine.Token(token)) != want {
				t.Errorf("after %q, %q is allowed: %v", before, piece, !want)
			}
		}
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range schemas {
		f.Add(c.schema, c.allowed[0])
	}
	f.Add(`{"anyOf": [{"$ref": "#"}, {"type": "null"}]}`, "null")
	f.Fuzz(func(t *testing.T, source, text string) {
		if read, err := schema.Read([]byte(source)); err == nil {
			g := New()
			rule := g.JSON(read.Tree)
			if g.After(rule, text).MayEnd() && !json.Valid([]byte(text)) || rule != nil && g.After(rule, g.Forced(rule)) == nil {
				t.Error("the grammar allows what is not JSON, or forces what it bars")
			}
		}
	})
}

package chat

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/schema"
)

// A family is a real chat template from llama.cpp's source, with replies in each way that llama.cpp's parser for it takes.
type family struct {
	template, format string
	ends             []string // The first ends a reply.
	markup           []string
	replies          []written
}

type written struct{ text, reasoning, remark, calls string }

const (
	oneCall  = `find{"city": "São Paulo", "days": 3}`
	twoCalls = oneCall + `now{}`
	richCall = `find{"city": "7", "exact": true, "near": ["a, b", "c\n"], "filter": {"k": [1.5, null]}, "unit": null}`

	hermesCall  = "<tool_call>\n" + `{"name": "find", "arguments": {"city": "São Paulo", "days": 3}}` + "\n</tool_call>"
	hermesCalls = hermesCall + "\n<tool_call>\n" + `{"name": "now", "arguments": {}}` + "\n</tool_call>"
	qwenCall    = "<function=find>\n<parameter=city>\nSão Paulo\n</parameter>\n<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>"
	gemmaCall   = `<|tool_call>call:find{city:<|"|>São Paulo<|"|>,days:3}<tool_call|>`
	jsonInside  = `{"city": "São Paulo", "days": 3}`
)

var (
	chatMLMarkup  = []string{"<|im_start|>", "<think>", "</think>", "<tool_call>", "</tool_call>"}
	mistralMarkup = []string{"[INST]", "[/INST]", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"}
)

var realFamilies = []family{
	{"Qwen-Qwen3-0.6B", "template", []string{"<|im_end|>"}, chatMLMarkup, []written{
		{"<think>\nHm.\n</think>\n\n" + hermesCalls, "Hm.", "", twoCalls},
		{"<think>\nPerhaps " + hermesCall + " No.\n</think>\n\nIt rains.", "Perhaps " + hermesCall + " No.", "It rains.", ""},
	}},
	{"Qwen3.5-4B", "template", []string{"<|im_end|>"}, chatMLMarkup, []written{
		{"Hm.\n</think>\n\nI'll look.\n\n<tool_call>\n" + qwenCall, "Hm.", "I'll look.\n\n", oneCall},
		{"Hm.\n<tool_call>\n" + qwenCall, "Hm.", "", oneCall},
		{"Hm.\n<tool_call>\n" + qwenCall + "\n</think>\n", "Hm.", "", oneCall},
	}},
	{"Qwen3-Coder", "template", []string{"<|im_end|>"}, chatMLMarkup, []written{
		{"Looking.\n" + qwenCall + "\n<tool_call>\n<function=now>\n</function>\n</tool_call>", "", "Looking.\n", twoCalls},
		{"<tool_call>\n<function=find>\n<parameter=city>\n7\n</parameter>\n<parameter=exact>\nTrue\n</parameter>\n" +
			"<parameter=near>\n[\"a, b\", \"c\\n\"]\n</parameter>\n<parameter=filter>\n{\"k\": [1.5, null]}\n</parameter>\n" +
			"<parameter=unit>\nNone\n</parameter>\n</function>\n</tool_call>", "", "", richCall},
		{"#include <functional>", "", "#include <functional>", ""},
	}},
	{"openai-gpt-oss-120b", "harmony", []string{"<|return|>", "<|call|>"}, harmonyMarkup, []written{
		{"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>It rains.", "Hm.", "It rains.", ""},
		{"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary to=functions.find <|constrain|>json<|message|>" +
			`{"city":"São Paulo","days":3}`, "Hm.", "", oneCall},
		{" to=functions.find<|channel|>analysis<|message|>" + jsonInside, "", "", oneCall},
		{"<|channel|>commentary<|message|>Looking.<|end|><|start|>assistant to=functions.now<|channel|>commentary json<|message|>{}",
			"", "Looking.\n", "now{}"},
		{"<|channel|>commentary to=assistant<|channel|>final <|constrain|>json<|message|>[1]", "", "[1]", ""},
	}},
	{"google-gemma-4-31B-it", "template", []string{"<turn|>", "<|tool_response>"},
		[]string{"<|turn>", "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", `<|"|>`}, []written{
			{"<|channel>thought\nHm.<channel|>Looking." + gemmaCall + "<|tool_call>call:now{}<tool_call|>", "Hm.", "Looking.", twoCalls},
			{`<|tool_call>call:find{city:<|"|>7<|"|>,exact:true,near:[<|"|>a, b<|"|>,<|"|>c` + "\n" +
				`<|"|>],filter:{k:[1.5,null]},unit:null}<tool_call|>`, "", "", richCall},
			{"<|channel><|channel>thought\n<channel|>It rains.<|channel>thought\n<channel|><channel|>", "", "It rains.", ""},
		}},
	{"meta-llama-Llama-3.1-8B-Instruct", "template", []string{"<|eot_id|>"}, []string{"<|start_header_id|>"}, []written{
		{`{"name": "find", "parameters": ` + jsonInside + "}", "", "", oneCall},
		{`{"name": "Ann", "age": 3}`, "", `{"name": "Ann", "age": 3}`, ""},
	}},
	{"mistralai-Ministral-3-14B-Reasoning-2512", "template", []string{"</s>"}, mistralMarkup, []written{
		{"[THINK]Not [TOOL_CALLS]now[ARGS]{} yet.[/THINK][TOOL_CALLS]find[ARGS]" + jsonInside + "[TOOL_CALLS]now[ARGS]{}",
			"Not [TOOL_CALLS]now[ARGS]{} yet.", "", twoCalls},
	}},
	{"Mistral-Small-3.2-24B-Instruct-2506", "template", []string{"</s>"}, mistralMarkup, []written{
		{"[TOOL_CALLS]find[CALL_ID]call00000[ARGS]" + jsonInside, "", "", oneCall},
	}},
	{"mistralai-Mistral-Nemo-Instruct-2407", "template", []string{"</s>"}, mistralMarkup, []written{
		{`[TOOL_CALLS][{"name": "find", "arguments": ` + jsonInside + `, "id": "call00000"}]`, "", "", oneCall},
	}},
	{"GLM-4.6", "template", []string{"<|observation|>", "<|user|>"}, chatMLMarkup, []written{
		{"\n<think>Hm.</think>\n<tool_call>find\n<arg_key>city</arg_key>\n<arg_value>São Paulo</arg_value>\n" +
			"<arg_key>days</arg_key>\n<arg_value>3</arg_value>\n</tool_call>\n<tool_call>now\n</tool_call>", "Hm.", "", twoCalls},
	}},
	{"GLM-4.7-Flash", "template", []string{"<|observation|>", "<|user|>"}, chatMLMarkup, []written{
		{"Hm.</think><tool_call>find<arg_key>city</arg_key><arg_value>São Paulo</arg_value>" +
			"<arg_key>days</arg_key><arg_value>3</arg_value></tool_call><tool_call>now</tool_call>", "Hm.", "", twoCalls},
	}},
	{"ibm-granite-granite-4.0", "template", []string{"<|end_of_text|>"}, chatMLMarkup, []written{{hermesCalls, "", "", twoCalls}}},
	{"ibm-granite-granite-3.3-2B-Instruct", "granite3", []string{"<|end_of_text|>"}, []string{"<|tool_call|>"}, []written{
		{`<|tool_call|>[{"name": "find", "arguments": ` + jsonInside + "}]", "", "", oneCall},
	}},
	{"HuggingFaceTB-SmolLM3-3B", "hermes", []string{"<|im_end|>"}, chatMLMarkup, []written{
		{"<think>\nHm.\n</think>\n" + hermesCalls, "Hm.", "", twoCalls},
	}},
}

// findSchema has the shapes that Pydantic writes.
const findSchema = `{"type": "object", "required": ["city"], "$defs": {"Unit": {"enum": ["celsius", "kelvin"], "type": "string"}},
	"properties": {
		"city": {"type": "string", "title": "City"}, "days": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null},
		"exact": {"type": "boolean"}, "near": {"type": "array", "items": {"type": "string", "format": "hostname"}},
		"filter": {"type": "object", "additionalProperties": true}, "unit": {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}]},
		"anything": {}}}`

func familyTools(t *testing.T) []Tool {
	find, err := schema.Read([]byte(findSchema))
	if err != nil {
		t.Fatal(err)
	}
	return []Tool{{Name: "find", Description: "Finds the weather.", Parameters: find}, {Name: "now", Parameters: schema.Anything}}
}

// A speller is a vocabulary of the bytes and some special tokens.
type speller []string

func (s speller) spell(text string) (tokens []engine.Token) {
	for text != "" {
		token, n := engine.Token(text[0]), 1
		if i := slices.IndexFunc(s, func(m string) bool { return strings.HasPrefix(text, m) }); i >= 0 {
			token, n = engine.Token(256+i), len(s[i])
		}
		tokens, text = append(tokens, token), text[n:]
	}
	return tokens
}

func (s speller) Tokenize(texts []string) (all [][]engine.Token, _ error) {
	for _, text := range texts {
		all = append(all, s.spell(text))
	}
	return all, nil
}

func (c family) load(t *testing.T, options Options) (*Format, speller) {
	installer, err := install.New(io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	source, err := installer.Source(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	template, err := os.ReadFile(filepath.Join(source, "models", "templates", c.template+".jinja"))
	if err != nil {
		t.Fatal(err)
	}
	special := speller(slices.Concat(c.ends, c.markup))
	v := engine.Vocabulary{Template: string(template), BOS: -1, EOS: 256}
	for b := range 256 {
		v.Pieces = append(v.Pieces, string([]byte{byte(b)}))
	}
	for i, piece := range special {
		token := engine.Token(len(v.Pieces))
		v.Pieces = append(v.Pieces, piece)
		if i < len(c.ends) {
			v.Ends = append(v.Ends, token)
		}
		if i < len(c.ends) || piece[0] == '[' {
			v.Control = append(v.Control, token)
		} else {
			v.Added = append(v.Added, token)
		}
	}
	f, err := NewFormat(v, special, options)
	if err != nil {
		t.Fatal(err)
	}
	return f, special
}

// replyTo has a model write a text and then end. It fails the test if the grammar has the model write anything else.
func replyTo(t *testing.T, f *Format, s speller, d Demand, text string) Step {
	context, err := f.Encode(Conversation{Tools: familyTools(t), Prompt: "p"})
	if err != nil {
		t.Fatal(err)
	}
	r := f.NewReply(context, d)
	r.Allowance, r.Reasoning, r.Answer = 1000, func(string) {}, func(string) {}
	wanted := append(s.spell(text), f.vocabulary.EOS)
	for done := r.Begin(); !r.Ended; {
		if len(done) >= len(wanted) || !slices.Equal(done, wanted[:len(done)]) || r.Veto(wanted[len(done)]) != nil {
			t.Fatalf("%q was stopped or changed after %d tokens", text, len(done))
		}
		done = append(done, r.Next(wanted[len(done)])...)
	}
	return r.Close()
}

func briefly(calls []Call) (text string) {
	for _, call := range calls {
		text += call.Name + call.Arguments
	}
	return text
}

func TestRealFamiliesCallInTheirOwnFormats(t *testing.T) {
	for _, c := range realFamilies {
		t.Run(c.template, func(t *testing.T) {
			f, special := c.load(t, Options{})
			if f.CallFormat() != c.format {
				t.Fatalf("its format is %s", f.CallFormat())
			}
			for _, want := range c.replies {
				for _, unconstrained := range []bool{false, true} {
					step := replyTo(t, f, special, Demand{MostCalls: 8, Unconstrained: unconstrained}, want.text)
					if got := (written{want.text, step.Reasoning, step.Remark, briefly(step.Calls)}); got != want {
						t.Errorf("got %q", got)
					}
				}
			}
		})
	}
}

func TestRealFamiliesRenderEveryKindOfStep(t *testing.T) {
	for _, c := range realFamilies {
		t.Run(c.template, func(t *testing.T) {
			calls := func(n int) []Call {
				return []Call{
					{Name: "find", Arguments: fmt.Sprintf(`{"city": "city%d", "near": ["near%[1]d"]}`, n), Result: fmt.Sprint("found", n)},
					{Name: "now", Arguments: "{}", Result: fmt.Sprint("time", n)},
				}
			}
			f, _ := c.load(t, Options{})
			text, err := f.Render(Conversation{
				System: "Be kind.", Tools: familyTools(t), Prompt: "Second.",
				History: []Exchange{{Prompt: "First.", Steps: []Step{{Calls: calls(1)}}, Answer: "Sunny."}},
				Steps:   []Step{{Remark: "Cold.", Objection: "Look first."}, {Reasoning: "Hm.", Remark: "Looking.", Calls: calls(2)}},
			})
			if err != nil {
				t.Fatal(err)
			}
			parts := "Be.kind Finds.the.weather kelvin hostname near1 found1 time1 Sunny Look.first city2 near2 found2 time2"
			for part := range strings.FieldsSeq(parts) {
				if !regexp.MustCompile(part).MatchString(text) {
					t.Errorf("%s is not in %s", part, text)
				}
			}
			if f.endsATurn(text) {
				t.Errorf("no reply is opened at the end of %s", text)
			}
		})
	}
}

func TestAStepKeepsItsReasoningWhereTheTemplateHasNoPlaceForIt(t *testing.T) {
	f, _ := realFamilies[len(realFamilies)-1].load(t, Options{})
	step := Step{Reasoning: "Hm.", Calls: []Call{{Name: "now", Arguments: "{}", Result: "noon"}}}
	text, err := f.Render(Conversation{Tools: familyTools(t), Prompt: "p", Steps: []Step{step}})
	if err != nil || !strings.Contains(text, "assistant\n<think>\nHm.\n</think>\n<tool_call>") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestWhatOnlyAModelWithoutAGrammarWrites(t *testing.T) {
	for _, c := range []struct {
		family int
		text   string
	}{
		{0, `<tool_call>{"name":"find","arguments":{"city":"São Paulo","days":3}} </tool_call>` + "\n"},
		{7, "[TOOL_CALLS]find[CALL_ID]a1B2c3D4e[ARGS]" + jsonInside},
		{8, `[TOOL_CALLS][{"name": "find", "arguments": ` + jsonInside + `, "id": "a1B2c3D4e"}]`},
	} {
		f, special := realFamilies[c.family].load(t, Options{})
		if step := replyTo(t, f, special, Demand{MostCalls: 8, Unconstrained: true}, c.text); briefly(step.Calls) != oneCall {
			t.Errorf("%s: got %+v", c.text, step)
		}
	}
}

func TestHarmonyIsHeldToWhatIsDemanded(t *testing.T) {
	f, _ := realFamilies[3].load(t, Options{})
	context, _ := f.Encode(Conversation{Tools: familyTools(t), Prompt: "p"})
	for _, c := range []struct {
		Demand
		barred string
	}{
		{Demand{}, " to=functions.now"},
		{Demand{MostCalls: 1, MustCall: true}, "<|channel|>final"},
		{Demand{MostCalls: 1}, "<|channel|>analysis<|message|>"}, // It has no allowance.
	} {
		r := f.NewReply(context, c.Demand)
		r.Begin()
		if header := r.header; header.grammar.After(header.state, c.barred) != nil {
			t.Errorf("%+v allows %s", c.Demand, c.barred)
		}
	}
}

func TestANamedFormatIsExplainedWrittenAndRead(t *testing.T) {
	for _, name := range CallFormats() {
		f, special := realFamilies[len(realFamilies)-1].load(t, Options{CallFormat: name})
		calls := []Call{{Name: "find", Arguments: strings.TrimPrefix(richCall, "find"), Result: "found"}}
		wanted := f.syntax.write(calls, asItIs)
		if step := replyTo(t, f, special, Demand{MostCalls: 1}, wanted); briefly(step.Calls) != richCall {
			t.Errorf("%s: %s was read as %+v", name, wanted, step)
		}
		text, _ := f.Render(Conversation{Tools: familyTools(t), Prompt: "p", Steps: []Step{{Calls: calls}}})
		if text = strings.ReplaceAll(text, seam, ""); !strings.Contains(text, wanted) || !strings.Contains(text, f.ExampleCall()) {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestStrayCalls(t *testing.T) {
	tools := append(familyTools(t), Tool{Name: "sys_tool_create", Parameters: schema.Of(&jsonschema.Schema{Required: []string{"name", "source"}})})
	const unreadable = "unreadable"
	for text, want := range map[string]string{
		"```json\n" + `{"name": "find", "arguments": ` + jsonInside + "}\n```":                  oneCall,
		`{"type": "function", "function": {"name": "find", "parameters": ` + jsonInside + "}}":  oneCall,
		`{"name": "find", "parameters": ` + jsonInside + `}; {"name": "now", "parameters": {}}`: twoCalls,
		gemmaCall: oneCall,
		qwenCall:  oneCall,

		`I would call {"name": "find", "arguments": {}} and get {"rain": 1}`:             unreadable,
		`{"name": "find", "city": "Lima"}`:                                               unreadable,
		`{"name": "vowels", "source": "def vowels(): pass", "tests": []}`:                unreadable,
		`{"name": "vowels", "arguments": {"text": "a"}}`:                                 unreadable,
		"Here:\n```\n" + `{"tool": "vowels", "input": {"name": "v", "source": "def v"}}`: unreadable,
		`{"city": "Lima"}`:               unreadable,
		`find(city="Lima")`:              unreadable,
		"[now()]":                        unreadable,
		"find(Lima)":                     unreadable,
		"<find><city>Lima</city></find>": unreadable,
		`[{"name": "now"}]`:              unreadable,
		`<｜DSML｜function_calls><｜DSML｜invoke name="now">`:                unreadable,
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.now:0": unreadable,
		"`now()`": unreadable,

		`{"name": "Ann", "age": 3}`:          "",
		"Use `find('a')` in the browser.":    "",
		"I find (as now) that it rains.":     "",
		"Call now() in Go to get the time.":  "",
		`The config is {"city": "Lima"} now`: "",
	} {
		calls, isUnreadable := StrayCalls(text, tools, "What is the weather in data.json?")
		if got := briefly(calls); isUnreadable != (want == unreadable) || !isUnreadable && got != want {
			t.Errorf("%s: got %q, unreadable: %v", text, got, isUnreadable)
		}
	}
	for _, answer := range []string{`{"city": "Lima"}`, `[{"name": "now"}, {"name": "find"}]`} {
		if calls, isUnreadable := StrayCalls(answer, tools, "Answer in JSON."); calls != nil || isUnreadable {
			t.Errorf("%s, which was asked for, is taken for a call", answer)
		}
	}
}

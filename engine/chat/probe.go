package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/schema"
)

var probeTools = []Tool{probeTool("probe_one"), probeTool("probe_two")}

func probeTool(name string) Tool {
	parameter := func(kind string) *jsonschema.Schema { return &jsonschema.Schema{Type: kind, Description: "A value."} }
	properties := map[string]*jsonschema.Schema{"key_a": parameter("string"), "key_b": parameter("integer"), "key_c": parameter("integer")}
	parameters := schema.Of(&jsonschema.Schema{Type: "object", Required: []string{"key_a"}, Properties: properties})
	return Tool{Name: name, Description: "What " + name + " is for.", Parameters: parameters}
}

// chooseSyntax takes the syntax that is asked for, or else the one that the template writes, or else the one that it describes.
func (f *Format) chooseSyntax(asked string) error {
	named, isKnown := syntaxes[asked]
	if asked != "" && !isKnown {
		return fmt.Errorf("%.40q is not a tool_format (one of: %s)", asked, strings.Join(CallFormats(), ", "))
	}
	f.showsTools, f.writesCalls = true, true
	if f.isHarmony() && asked == "" {
		f.syntax, f.callFormat = harmonySyntax, "harmony"
		return nil
	}
	if f.learnSyntax() && (asked == "" || named.open == f.syntax.open) {
		f.callFormat = "template"
		return nil
	}

	messages := []Message{{Role: "system", Text: "Hello."}, {Role: "user", Text: "Hello."}}
	prompt, _ := f.apply(Conversation{Tools: probeTools}, messages, true)
	hasTools := strings.Contains(prompt, probeTools[0].Description)
	f.callFormat = cmp.Or(asked, describedFormat(f.vocabulary.Template, hasTools))
	f.syntax = syntaxes[f.callFormat]
	f.writesCalls = false
	f.showsTools = hasTools && f.callFormat != "plain" && strings.Contains(f.vocabulary.Template, f.syntax.triggers(nil)[0])
	if f.callFormat == "granite3" {
		f.resultRole = "tool"
	}
	return nil
}

// losesSystemAfterCalls is true of Mistral Nemo's template, which puts the system prompt only before a prompt that comes last.
func (f *Format) losesSystemAfterCalls() bool {
	const system = "a system prompt to look for"
	steps := []Step{{Calls: []Call{{Name: "probe_one", Arguments: "{}", Result: "Done."}}}}
	text, err := f.Render(Conversation{System: system, Tools: probeTools, Prompt: "Hello.", Steps: steps})
	return err == nil && !strings.Contains(text, system)
}

// showsWholeSchemas is false for a template that writes schemas in a notation of its own, which has few keywords.
func (f *Format) showsWholeSchemas() bool {
	const pattern = "a_pattern_to_look_for"
	optional := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string", Pattern: pattern}, {Type: "null"}}}
	parameters := schema.Of(&jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"key_a": optional}})
	text, _ := f.Render(Conversation{Tools: []Tool{{Name: "probe_one", Description: "A tool.", Parameters: parameters}}, Prompt: "Hello."})
	return strings.Contains(text, pattern)
}

// describedFormat returns the name of the syntax that a template tells its model to use, though it can't write it.
func describedFormat(template string, hasTools bool) string {
	isSmolLM3 := strings.Contains(template, "SmolLM") && strings.Contains(template, "/no_think") // Some copies lack the tools.
	switch {
	case hasTools && strings.Contains(template, "<|tool_call|>"):
		return "granite3"
	case hasTools && strings.Contains(template, "</tool_call>"), isSmolLM3:
		return "hermes"
	}
	return "plain"
}

// learnSyntax has the template write calls of known names and values, and reads
// the text between them. So a model's own format needs no code of its own.
func (f *Format) learnSyntax() bool {
	for _, asText := range []bool{false, true} {
		f.syntax, f.argumentsAsText = syntax{}, asText
		if f.measureGaps() && f.provesRight() {
			return true
		}
	}
	return false
}

func (f *Format) measureGaps() bool {
	s := &f.syntax
	full, bare := Call{Name: "probe_one", Arguments: `{"key_a": "some_text", "key_b": 7171, "key_c": 8282}`}, Call{Name: "probe_one", Arguments: "{}"}
	gaps := cutAt(f.written(full), "probe_one", "key_a", "some_text", "key_b", "7171", "key_c", "8282")
	bareGaps := cutAt(f.written(bare), "probe_one")
	if gaps == nil || bareGaps == nil || !strings.HasSuffix(gaps[3], gaps[5]) || strings.IndexAny(gaps[0], "<[{") != 0 {
		return false
	}
	s.open, s.toKey, s.toText, s.toJSON, s.between, s.end, s.endBare = gaps[0], gaps[1], gaps[2], gaps[4], gaps[5], gaps[7], bareGaps[1]
	s.endText = strings.TrimSuffix(gaps[3], s.between)
	s.escaped = strings.Contains(f.written(Call{Name: "probe_one", Arguments: `{"key_a": "some\ntext"}`}), `some\ntext`)
	if !s.escaped && s.endText != "" && strings.Contains(f.written(Call{Name: "probe_one", Arguments: `{"key_a": ["a"]}`}), "["+s.endText) {
		s.quote = s.endText
	}

	second := Call{Name: "probe_two", Arguments: "{}"}
	if gaps, bareGaps = cutAt(f.written(full, second), "8282", "probe_two"), cutAt(f.written(bare, second), "probe_one", "probe_two"); gaps != nil && bareGaps != nil {
		s.next, s.nextBare = gaps[1], bareGaps[1]
	}
	return s.toKey != "" && s.between != "" && (s.escaped && s.endText == `"` || len(s.closing()) > 1)
}

// provesRight checks the syntax on other calls, and that the template shows tools and their results.
func (f *Format) provesRight() bool {
	calls := []Call{{Name: "probe_two", Arguments: `{"key_a": "a \"b\"\nc", "key_b": 1}`}, {Name: "probe_one", Arguments: `{"key_a": "d"}`}}
	if f.syntax.next == "" {
		calls = calls[:1]
	}
	text := f.written(calls...)
	if _, parsed := f.syntax.parse(text, probeTools); text != f.syntax.write(calls, asItIs) || !slices.Equal(parsed, calls) {
		return false
	}
	calls[0].Result = "a result to look for"
	text, _ = f.Render(Conversation{System: "Hello.", Tools: probeTools, Prompt: "Hello.", Steps: []Step{{Calls: calls}}})
	return strings.Contains(text, probeTools[0].Description) && strings.Contains(text, calls[0].Result)
}

// written returns what a model would have to write for these calls, or "" if the template can't say.
func (f *Format) written(calls ...Call) string {
	render := func(reply Message) string {
		reply.Role = "assistant"
		text, _ := f.apply(Conversation{Tools: probeTools}, []Message{{Role: "user", Text: "Hello."}, reply}, false)
		return text
	}
	text, answer := render(Message{Calls: calls}), render(Message{Text: "An answer."})
	start := commonPrefix(text, answer)
	if tag := strings.LastIndexAny(text[:start], "<[>]\n"); tag >= 0 && strings.ContainsAny(text[tag:tag+1], "<[") {
		start = tag // they part inside a tag
	}
	text = text[start:]
	if _, after, found := strings.Cut(text, f.reasoning.close); found {
		text = after
	}
	for _, end := range f.vocabulary.Ends {
		if i := strings.Index(text, f.piece(end)); i >= 0 {
			text = text[:i]
		}
	}
	text = strings.ReplaceAll(text, Message{}.CallID(1), Message{}.CallID(0)) // which nothing reads back
	return strings.TrimLeft(text, " \n")
}

// learnIndent looks for a space before an answer's tokens. Without one there, an answer's first space is its own.
func (f *Format) learnIndent() {
	const answer = "An answer."
	context, _ := f.Encode(Conversation{History: []Exchange{{Prompt: "Hello.", Answer: answer}}, Prompt: "Hello."})
	var text strings.Builder
	for _, token := range context.Tokens {
		text.WriteString(f.piece(token))
	}
	if strings.Contains(text.String(), " "+answer) {
		f.indent = " "
	}
}

// cutAt returns the text around each of the words in turn, or nil if one is missing.
func cutAt(text string, words ...string) (gaps []string) {
	for _, word := range words {
		before, after, found := strings.Cut(text, word)
		if !found {
			return nil
		}
		gaps, text = append(gaps, before), after
	}
	return append(gaps, text)
}

// learnGapAfterReasoning has reasoning end as it does in the template. After one line break too many, SmolLM3 miscopies numbers.
func (f *Format) learnGapAfterReasoning() {
	text, _ := f.Render(Conversation{Prompt: "Hello.", NoReasoning: true})
	trimmed := strings.TrimRight(text, "\n")
	if f.reasoning == thinkTags && trimmed != text && strings.HasSuffix(trimmed, thinkTags.close) {
		f.reasoning.forced = "\n" + thinkTags.close + text[len(trimmed):]
	}
}

package chat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/engine"
)

const chatML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"

// The test vocabulary is the bytes and these.
const (
	imStart engine.Token = 256 + iota
	imEnd
	think
	endThink
	table
)

var markup = []string{"<|im_start|>", "<|im_end|>", "<think>", "</think>", "<table>"}

type byteTokenizer struct{ calls int }

func (b *byteTokenizer) Tokenize(texts []string) (all [][]engine.Token, _ error) {
	for _, text := range texts {
		b.calls++
		all = append(all, spell(text))
	}
	return all, nil
}

func spell(text string) (tokens []engine.Token) {
	for text != "" {
		if i := slices.IndexFunc(markup, func(m string) bool { return strings.HasPrefix(text, m) }); i >= 0 {
			tokens, text = append(tokens, engine.Token(256+i)), text[len(markup[i]):]
		} else {
			tokens, text = append(tokens, engine.Token(text[0])), text[1:]
		}
	}
	return tokens
}

func format(t testing.TB, template string) *Format {
	v := engine.Vocabulary{Template: template, Control: []engine.Token{imStart, imEnd}, Added: []engine.Token{think, endThink, table}, Ends: []engine.Token{imEnd}, BOS: -1, EOS: imEnd}
	for b := range 256 {
		v.Pieces = append(v.Pieces, string([]byte{byte(b)}))
	}
	v.Pieces = append(v.Pieces, markup...)
	f, err := NewFormat(v, &byteTokenizer{}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *Format) text(t *testing.T, c Conversation) (string, []engine.Token) {
	context, err := f.Encode(c)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, token := range context.Tokens {
		text.WriteString(f.piece(token))
	}
	return text.String(), context.Tokens
}

const reasoner = chatML + "{# <think></think> #}"

func TestTextIsNeverMarkup(t *testing.T) {
	f := format(t, reasoner)
	parts := rapid.SliceOf(rapid.SampledFrom(append([]string{"<", "|", ">", "<|im_", "end|>", "a", "é"}, markup[:4]...)))
	rapid.Check(t, func(r *rapid.T) {
		s := strings.Join(parts.Draw(r, "text"), "") + "."
		text, tokens := f.text(t, Conversation{System: s, History: []Exchange{{Prompt: s, Answer: s}}, Prompt: s})
		special := slices.DeleteFunc(tokens, func(token engine.Token) bool { return token < 256 })
		if want := append(slices.Repeat([]engine.Token{imStart, imEnd}, 4), imStart); !slices.Equal(special, want) || strings.Count(text, "\n"+s+"<|im_end|>") != 4 {
			r.Fatalf("%q became %q, with the markup %v", s, text, special)
		}
	})
	if _, tokens := f.text(t, Conversation{Prompt: "<table>"}); !slices.Contains(tokens, table) {
		t.Error("a token that the template doesn't use is text, and should stay whole")
	}
}

func TestTemplates(t *testing.T) {
	c := Conversation{System: "S", History: []Exchange{{Prompt: "p", Answer: "a"}}, Prompt: "q", Date: time.Date(2020, 2, 3, 0, 0, 0, 0, time.UTC), NoReasoning: true}
	for template, want := range map[string]string{
		"{% for m in messages %}{{ m.role }}:{{ m.content }} {% endfor %}":                                                                "system:S user:p assistant:a user:q ",
		"{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}{% for m in messages %}[{{ m.content }}]{% endfor %}": "[S\n\np][a][q]",
		"{{ strftime_now('%d %b %Y') }} {{ enable_thinking }} {{ messages[0].content }}{{ eos_token }}":                                   "03 Feb 2020 False S<|im_end|>",
	} {
		if got, _ := format(t, template).text(t, c); got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}

func TestOnlyNewMessagesAreTokenized(t *testing.T) {
	f := format(t, chatML)
	f.text(t, Conversation{System: "S", Prompt: "p"})
	before := f.cache.tokenizer.(*byteTokenizer).calls
	f.text(t, Conversation{System: "S", History: []Exchange{{Prompt: "p", Answer: "a"}}, Prompt: "q"})
	if calls := f.cache.tokenizer.(*byteTokenizer).calls - before; calls != 2 {
		t.Errorf("%d texts were tokenized, want the answer and the prompt", calls)
	}
}

func TestCountingATextOfTheContextTokenizesNothing(t *testing.T) {
	f := format(t, chatML)
	context, _ := f.Encode(Conversation{System: "a<table>b", Prompt: "<|im_end|>"})
	tokenizer := f.cache.tokenizer.(*byteTokenizer)
	before := tokenizer.calls
	if n, _ := f.Count(context, []string{"a<table>b", ""}); n != 3 || tokenizer.calls != before {
		t.Errorf("counted %d, and tokenized %d texts", n, tokenizer.calls-before)
	}
	if n, _ := f.Count(context, []string{"other", "<|im_end|>"}); n != 15 {
		t.Errorf("counted %d for texts that are not in it as they are", n)
	}
}

func TestBranches(t *testing.T) {
	f, c := format(t, chatML+"<think>\n{# </think> #}"), Conversation{System: "S", Prompt: "p"}
	_, tokens := f.text(t, c)
	const system = "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\n"
	if got, want := f.Branches(c, tokens, true), []int{len(spell(system)), len(spell(system + "p<|im_end|>\n<|im_start|>assistant\n"))}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReplies(t *testing.T) {
	for _, c := range []struct {
		name, template, written, reasoning, answer, forced string
	}{
		{"plain", chatML, "Paris<|im_start|>.<|im_end|>", "", "Paris.", ""},
		{"split characters", chatML, "é😀\xff!\xf0\x9f", "", "é😀\uFFFD!", ""},
		{"reasoning", reasoner, "\n<think>hé</think>\n\nyes <think>", "hé", "yes <think>", ""},
		{"none after all", reasoner, "<th is", "", "<th is", ""},
		{"begun by the template", reasoner + "<think>\n", "so</think>yes", "so", "yes", ""},
		{"cut in time", reasoner, "<think>123456789yes", "123456789", "yes", "\n</think>\n\n"},
		{"closed again", reasoner, "<think>hm<|im_end|></think>\nyes", "hm", "yes", "\n</think>\n\n"},
		{"ended too soon", reasoner, "<think>hm<|im_end|>yes", "hm", "yes", "\n</think>\n\n"},
	} {
		f := format(t, c.template)
		context, _ := f.Encode(Conversation{Prompt: "p"})
		var reasoning, answer, forced string
		r := f.NewReply(context, Demand{})
		r.Allowance, r.Reasoning = 10, func(text string) { reasoning += text }
		r.Answer = func(text string) {
			if answer += text; !utf8.ValidString(text) {
				t.Errorf("%s: a reader got %q", c.name, text)
			}
		}
		for _, token := range spell(c.written) {
			for i, next := range r.Next(token) {
				if i > 0 || next != token {
					forced += f.piece(next)
				}
			}
		}
		if r.Close(); reasoning != c.reasoning || answer != c.answer || forced != c.forced {
			t.Errorf("%s: reasoning %q, answer %q, forced %q", c.name, reasoning, answer, forced)
		}
	}
}

func TestAnAnswerEndsBeforeAStopHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stops := rapid.SliceOfN(rapid.StringMatching("[ab]{2}[abé]?"), 1, 1).Draw(t, "stops")
		pieces := rapid.SliceOf(rapid.StringMatching("[abé]{1,3}")).Draw(t, "pieces")
		r, answer := NewTextReply(false), ""
		r.Stops, r.Answer = stops, func(text string) { answer += text }
		for _, piece := range pieces {
			r.Write(piece)
		}
		want, _, stopped := strings.Cut(strings.Join(pieces, ""), stops[0])
		if r.Close(); answer != want || r.Ended != stopped {
			t.Fatalf("got %q, want %q", answer, want)
		}
	})
}

func TestOnlyALongRunOfRepeatsEndsAReply(t *testing.T) {
	for name, c := range map[string]struct {
		piece   func(i int) string
		repeats bool
	}{
		"a word":      {func(int) string { return "again and " }, true},
		"a paragraph": {func(i int) string { return fmt.Sprint(" word", i%70) }, true},
		"a table":     {func(i int) string { return fmt.Sprint("| 0 | 0 | ", i, " |\n") }, false},
		"a short run": {func(i int) string { return fmt.Sprint(" ", max(i, 200)) }, false},
	} {
		r := NewTextReply(false)
		r.Answer = func(string) {}
		for i := 0; i < 400 && !r.Repeats(); i++ {
			r.Write(c.piece(i))
		}
		if r.Repeats() != c.repeats {
			t.Errorf("%s: got %v", name, !c.repeats)
		}
	}
}

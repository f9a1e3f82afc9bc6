// Package chat turns conversations into tokens with the model's own template,
// and a model's tokens back into reasoning, calls and an answer.
//
// What will bite: the template's markup and people's text end up in one string,
// which the tokenizer reads for special tokens. So text gets a seam inside each
// thing that looks like one, and the string is tokenized in pieces, cut at the seams.
package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/grammar"
)

// seam is a noncharacter: no text has a use for it, and JSON leaves it as it is.
const seam = "\uFDD0"

// Tokenizer is what Format needs of an engine.
type Tokenizer interface {
	Tokenize(texts []string) ([][]engine.Token, error)
}

// Format is one model's way to write a conversation.
type Format struct {
	vocabulary engine.Vocabulary
	template   *jinja.Template
	cache      tokenCache
	defuser    *strings.Replacer // puts a seam inside markup
	splitter   *strings.Replacer // puts one before it, so that each message is tokenized once
	control    map[engine.Token]bool
	foldSystem bool   // the template has no system role
	indent     string // that the template or the tokenizer puts before every answer
	reasoning  reasoningTags
	opening    []engine.Token // begins reasoning
	closing    []engine.Token // ends it
	syntax     syntax
	callFormat string // the syntax's name

	showsTools      bool   // The template lists tools, and tells how to call them.
	writesCalls     bool   // It writes calls and results, so that they needn't be put into the text.
	argumentsAsText bool   // It wants arguments as a string of JSON.
	simpleSchemas   bool   // It would leave out some of what a schema says.
	resultRole      string // is that of results that are put into the text

	lexicon func() *grammar.Lexicon
}

// Context is an encoded conversation.
type Context struct {
	Tokens []engine.Token
	phase  phase // that the template has begun the reply in
	tools  []Tool
}

// Options are for a model that dshfs would otherwise get wrong. Each may be empty.
type Options struct {
	Template   string // in place of the model's own
	CallFormat string // one of CallFormats
}

// NewFormat returns an error if the model's template doesn't work.
func NewFormat(v engine.Vocabulary, tokenizer Tokenizer, options Options) (*Format, error) {
	v.Template = cmp.Or(options.Template, v.Template)
	f := &Format{
		vocabulary: v,
		control:    map[engine.Token]bool{},
		cache:      tokenCache{tokenizer: tokenizer, recent: map[string][]engine.Token{}},
		reasoning:  tagsIn(v.Template),
		resultRole: "user",
	}
	f.learnMarkup(v.Template)
	if err := f.compile(); err != nil {
		return nil, fmt.Errorf("the model's chat template doesn't work: %w; name another as its template in the configuration", err)
	}
	if err := f.chooseSyntax(options.CallFormat); err != nil {
		return nil, err
	}
	f.foldSystem = f.foldSystem || f.losesSystemAfterCalls()
	f.simpleSchemas = !f.showsWholeSchemas()
	markup := f.syntax.all()
	if f.isHarmony() {
		markup += strings.Join(harmonyMarkup, "")
	}
	f.learnMarkup(v.Template + markup + f.writeResult("", true))
	f.learnIndent()
	f.learnGapAfterReasoning()
	f.lexicon = sync.OnceValue(func() *grammar.Lexicon { return grammar.NewLexicon(v, markup) })

	var err error
	f.opening, err = f.tokenize(f.reasoning.open)
	if err != nil {
		return nil, err
	}
	f.closing, err = f.tokenize(f.reasoning.forced)
	return f, err
}

func (f *Format) isHarmony() bool { return f.reasoning == harmonyTags }

// learnMarkup finds the tokens that text must not turn into: those that are never text, and those that are in use as markup.
func (f *Format) learnMarkup(inUse string) {
	v := f.vocabulary
	var defused, split []string
	for i, token := range slices.Concat(v.Control, v.Added) {
		piece, isControl := v.Pieces[token], i < len(v.Control)
		f.control[token] = isControl
		_, first := utf8.DecodeRuneInString(piece)
		if first < len(piece) && (isControl || strings.TrimSpace(piece) != "" && strings.Contains(inUse, piece)) {
			defused = append(defused, piece, piece[:first]+seam+piece[first:])
		}
		if first < len(piece) && isControl {
			split = append(split, piece, seam+piece)
		}
	}
	f.defuser, f.splitter = strings.NewReplacer(defused...), strings.NewReplacer(split...)
}

func (f *Format) compile() (err error) {
	f.template, err = jinja.Compile(f.vocabulary.Template)
	if err != nil {
		return err
	}
	probe := Conversation{System: "a system prompt to look for", Prompt: "hello"}
	text, _ := f.Render(probe)
	f.foldSystem = !strings.Contains(text, probe.System)
	_, err = f.Render(probe)
	return err
}

// defuse repeats, since one piece of markup may overlap another.
func (f *Format) defuse(text string) string {
	for before := ""; text != before; {
		before, text = text, f.defuser.Replace(text)
	}
	return text
}

func (f *Format) piece(token engine.Token) string {
	if token < 0 {
		return ""
	}
	return f.vocabulary.Pieces[token]
}

func (f *Format) tokenize(text string) ([]engine.Token, error) {
	return f.cache.tokenize(strings.Split(f.splitter.Replace(text), seam))
}

// Encode renders and tokenizes a conversation.
func (f *Format) Encode(c Conversation) (Context, error) {
	text, err := f.Render(c)
	if err != nil {
		return Context{}, fmt.Errorf("the model's chat template failed: %w", err)
	}
	tokens, err := f.tokenize(text)
	if bos := f.vocabulary.BOS; f.vocabulary.AddBOS && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	context := Context{Tokens: tokens, tools: c.Tools}
	if text = strings.TrimSpace(text); strings.HasSuffix(text, f.reasoning.close) {
		context.phase = answering
	} else if strings.HasSuffix(text, f.reasoning.open) {
		context.phase = reasoning
	}
	return context, err
}

// CallFormat names the format of calls that is in use. It is "template" if that was read off the template.
func (f *Format) CallFormat() string { return f.callFormat }

// Count returns the tokens that some texts take. Those that a context has word for word are not tokenized again.
func (f *Format) Count(c Context, texts []string) (int, error) {
	var spelled strings.Builder
	ends := make([]int, len(c.Tokens))
	for i, token := range c.Tokens {
		spelled.WriteString(f.piece(token))
		ends[i] = spelled.Len()
	}
	total := 0
	for _, text := range texts {
		text = f.defuse(text) // With a seam in it, it can't be mistaken for the template's markup.
		if start := strings.LastIndex(spelled.String(), text); start >= 0 && text != "" {
			first, _ := slices.BinarySearch(ends, start+1)
			last, _ := slices.BinarySearch(ends, start+len(text))
			total += last - first + 1
			continue
		}
		tokens, err := f.tokenize(text)
		if err != nil {
			return 0, err
		}
		total += len(tokens)
	}
	return total, nil
}

// Branches returns the lengths of an encoded conversation that others will begin with:
// any with its system prompt and, if it goes on, its own next turn.
func (f *Format) Branches(c Conversation, tokens []engine.Token, goesOn bool) (lengths []int) {
	const unlike = "¶"
	others := []Conversation{{System: c.System, Tools: c.Tools, Prompt: unlike, Date: c.Date, NoReasoning: c.NoReasoning}}
	if goesOn {
		c.History = append(slices.Clip(c.History), Exchange{Prompt: c.Prompt, Answer: unlike, Steps: c.Steps})
		c.Prompt = unlike
		c.Steps = nil
		others = append(others, c)
	}
	for _, other := range others {
		if context, err := f.Encode(other); err == nil { // these only save time
			lengths = append(lengths, engine.CommonPrefix(context.Tokens, tokens[:len(tokens)-1]))
		}
	}
	return lengths
}

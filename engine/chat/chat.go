// Package chat turns conversations into tokens with the model's own template,
// and a model's tokens back into reasoning and an answer.
//
// What will bite: the template's markup and people's text end up in one string,
// which the tokenizer reads for special tokens. So text gets a seam inside each
// thing that looks like one, and the string is tokenized in pieces, cut at the seams.
package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
	"github.com/ncruces/go-strftime"

	"github.com/dshfs/dshfs/engine"
)

const seam = "\x00"

// Tokenizer is what Format needs of an engine.
type Tokenizer interface {
	Tokenize(texts []string) ([][]engine.Token, error)
}

// Format is one model's way to write a conversation.
type Format struct {
	vocabulary engine.Vocabulary
	template   *jinja.Template
	tokenizer  Tokenizer
	defuser    *strings.Replacer // puts a seam inside markup
	splitter   *strings.Replacer // puts one before it, so that each message is tokenized once
	control    map[engine.Token]bool
	foldSystem bool // the template has no system role
	reasoning  reasoningTags
	closing    []engine.Token // ends reasoning

	mu            sync.Mutex
	recent, older map[string][]engine.Token
	recentBytes   int
}

// An Exchange is a prompt and its answer.
type Exchange struct{ Prompt, Answer string }

// A Conversation is all that a model is given.
type Conversation struct {
	System      string
	History     []Exchange
	Prompt      string
	Date        time.Time // for templates that state it; if it changes, so does the cached beginning
	NoReasoning bool
}

// Context is an encoded conversation.
type Context struct {
	Tokens    []engine.Token
	reasoning bool // the template has begun the reply with its opening tag
}

// NewFormat returns an error if the model's template doesn't work.
func NewFormat(v engine.Vocabulary, tokenizer Tokenizer) (*Format, error) {
	f := &Format{vocabulary: v, tokenizer: tokenizer, control: map[engine.Token]bool{}, recent: map[string][]engine.Token{}}
	var defused, split []string
	for i, token := range slices.Concat(v.Control, v.Added) {
		piece, isControl := v.Pieces[token], i < len(v.Control)
		f.control[token] = isControl
		_, first := utf8.DecodeRuneInString(piece)
		if first < len(piece) && (isControl || strings.TrimSpace(piece) != "" && strings.Contains(v.Template, piece)) {
			defused = append(defused, piece, piece[:first]+seam+piece[first:])
		}
		if first < len(piece) && isControl {
			split = append(split, piece, seam+piece)
		}
	}
	f.defuser, f.splitter = strings.NewReplacer(defused...), strings.NewReplacer(split...)

	var err error
	if f.template, err = jinja.Compile(v.Template); err == nil {
		const probe = "a system prompt to look for"
		text, _ := f.Render(Conversation{System: probe, Prompt: "hello"})
		f.foldSystem = !strings.Contains(text, probe)
		_, err = f.Render(Conversation{System: probe, Prompt: "hello"})
	}
	if err != nil {
		return nil, fmt.Errorf("the model's chat template doesn't work: %w", err)
	}
	f.reasoning = tagsIn(v.Template)
	f.closing, err = f.tokenize(f.reasoning.forced)
	return f, err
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

// Render applies the template, up to where the model's reply begins.
func (f *Format) Render(c Conversation) (string, error) {
	var messages []any
	add := func(role, text string) {
		messages = append(messages, map[string]any{"role": role, "content": f.defuse(text)})
	}
	folded := ""
	if c.System != "" && f.foldSystem {
		folded = c.System + "\n\n"
	} else if c.System != "" {
		add("system", c.System)
	}
	for _, exchange := range c.History {
		add("user", folded+exchange.Prompt)
		add("assistant", exchange.Answer)
		folded = ""
	}
	add("user", folded+c.Prompt)
	return f.template.RenderValues(map[string]jinja.Value{
		"messages":              jinja.FromGoValue(messages),
		"add_generation_prompt": jinja.NewBool(true),
		"enable_thinking":       jinja.NewBool(!c.NoReasoning),
		"bos_token":             jinja.NewString(f.piece(f.vocabulary.BOS)),
		"eos_token":             jinja.NewString(f.piece(f.vocabulary.EOS)),
		"date_string":           jinja.NewString(c.Date.Format("02 Jan 2006")),
		"datetime":              jinja.NewString(c.Date.Format("Jan 02 2006")),
		"strftime_now": jinja.NewCallable("strftime_now", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			if len(args) != 1 || !args[0].IsString() {
				return jinja.Undefined(), errors.New("strftime_now takes one string")
			}
			return jinja.NewString(strftime.Format(args[0].AsString(), c.Date)), nil
		}),
	})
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
	opened := f.reasoning.open != "" && strings.HasSuffix(strings.TrimSpace(text), f.reasoning.open)
	return Context{tokens, opened}, err
}

// Count returns the tokens that a text takes by itself.
func (f *Format) Count(text string) (int, error) {
	tokens, err := f.tokenize(f.defuse(text))
	return len(tokens), err
}

// Branches returns the lengths of an encoded conversation that others will begin with:
// any with its system prompt and, if it goes on, its own next turn.
func (f *Format) Branches(c Conversation, tokens []engine.Token, goesOn bool) (lengths []int) {
	const unlike = "¶"
	others := []Conversation{{System: c.System, Prompt: unlike, Date: c.Date, NoReasoning: c.NoReasoning}}
	if goesOn {
		c.History, c.Prompt = append(slices.Clip(c.History), Exchange{c.Prompt, unlike}), unlike
		others = append(others, c)
	}
	for _, other := range others {
		if context, err := f.Encode(other); err == nil { // these only save time
			lengths = append(lengths, engine.CommonPrefix(context.Tokens, tokens[:len(tokens)-1]))
		}
	}
	return lengths
}

func (f *Format) tokenize(text string) ([]engine.Token, error) {
	pieces := strings.Split(f.splitter.Replace(text), seam)
	known, missing := f.recall(pieces)
	if len(missing) > 0 {
		fresh, err := f.tokenizer.Tokenize(missing)
		if err != nil {
			return nil, err
		}
		f.mu.Lock()
		for i, piece := range missing {
			known[piece] = fresh[i]
			f.remember(piece, fresh[i])
		}
		f.mu.Unlock()
	}
	var tokens []engine.Token
	for _, piece := range pieces {
		tokens = append(tokens, known[piece]...)
	}
	return tokens, nil
}

func (f *Format) recall(pieces []string) (known map[string][]engine.Token, missing []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known = map[string][]engine.Token{"": nil}
	for _, piece := range pieces {
		if _, seen := known[piece]; seen {
			continue
		}
		if known[piece] = f.recent[piece]; known[piece] != nil {
			continue
		}
		if known[piece] = f.older[piece]; known[piece] != nil {
			f.remember(piece, known[piece])
		} else {
			missing = append(missing, piece)
		}
	}
	return known, missing
}

// remember keeps two generations, so that what is in use stays and memory is bounded.
func (f *Format) remember(piece string, tokens []engine.Token) {
	const generationBytes, entryBytes = 8 << 20, 64
	if f.recentBytes += entryBytes + len(piece) + 4*len(tokens); f.recentBytes > generationBytes {
		f.recent, f.older, f.recentBytes = map[string][]engine.Token{}, f.recent, 0
	}
	f.recent[strings.Clone(piece)] = tokens
}

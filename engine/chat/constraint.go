package chat

import (
	"slices"
	"strings"
	"unicode"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/grammar"
)

// A constraint holds a part of a reply to a grammar.
type constraint struct {
	lexicon *grammar.Lexicon
	grammar *grammar.Grammar
	state   *grammar.Rule // nil without a grammar, or once the reply has left it
	answer  *grammar.Rule // alone, until the reply has begun
}

// constrain returns the constraint of what follows a reply's reasoning.
func (f *Format) constrain(tools []Tool, d Demand) constraint {
	if len(tools) == 0 && d.Schema == nil {
		return constraint{}
	}
	if d.Unconstrained {
		return constraint{lexicon: f.lexicon()}
	}
	g := grammar.New()
	var answer, calls *grammar.Rule
	remark := g.Text("")
	switch {
	case d.MustCall:
	case d.Schema != nil:
		answer = g.JSON(d.Schema.Tree)
	case d.MostCalls == 0: // A model that had begun a call would find another spelling for it.
		answer = g.Seq(g.AnyByteBut("<"), g.Without(f.syntax.triggers(tools)...))
	default:
		answer = g.Without(f.syntax.triggers(tools)...)
		remark = answer
	}
	if len(tools) > 0 && d.MostCalls > 0 {
		calls = f.syntax.rule(g, tools, d.MostCalls)
	}
	return constraint{f.lexicon(), g, g.Or(answer, g.Seq(remark, calls)), answer}
}

// afterReasoning allows the blank line that models leave there.
func (c *constraint) afterReasoning() {
	if c.state != nil {
		c.state = c.grammar.Seq(c.grammar.Repeat(c.grammar.Text("\n"), 0, 2), c.state)
	}
}

func (c *constraint) follow(text string) {
	c.state = c.grammar.After(c.state, text)
	if strings.TrimSpace(text) != "" {
		c.answer = nil
	}
}

// inForce returns the constraint on the next token, or nil.
func (r *Reply) inForce() *constraint {
	switch {
	case r.phase == answering && r.constraint.state != nil:
		return &r.constraint
	case r.phase == heading && r.header.state != nil:
		return &r.header
	}
	return nil
}

// Veto returns nil if a sampled token fits the grammar, and otherwise those that do.
func (r *Reply) Veto(token engine.Token) engine.Mask {
	f, c := r.format, r.inForce()
	piece := f.piece(token)
	switch {
	case c == nil:
		return nil
	case slices.Contains(f.vocabulary.Ends, token), f.isHarmony() && piece == harmonyEnd:
		if c.state.MayEnd() {
			return nil
		}
	case c.lexicon.Has(piece) && c.grammar.After(c.state, piece) != nil:
		return nil
	}
	// A token that ends a value and then goes astray still ends it. The next best pick might go on with the value.
	if quote := strings.Index(piece, `"`); quote >= 0 {
		if mask := c.lexicon.Beginning(c.grammar, c.state, piece, quote+1); mask != nil {
			return mask
		}
	}
	if c.answer != nil && strings.ContainsFunc(piece, unicode.IsLetter) && !f.control[token] {
		c.state = c.answer // A model that begins in words wants to answer, though a call may be its next best pick.
	}
	return c.lexicon.Allowed(c.grammar, c.state)
}

// force adds the tokens that the grammar leaves no choice of, so that they go to the
// engine as one batch. If they end the reply, the engine needs none of them.
func (r *Reply) force(next []engine.Token) []engine.Token {
	c := r.inForce()
	if c == nil {
		return next
	}
	if rest := c.grammar.Forced(c.state); r.phase == answering && c.grammar.After(c.state, rest).Done() {
		r.Write(rest)
		r.Ended = true
		return nil
	}
	for _, token := range c.lexicon.Forced(c.grammar, c.state) {
		r.Write(r.format.piece(token))
		next = append(next, token)
	}
	return next
}

// Begin returns the tokens that the reply starts with, before any is sampled. It may be the whole reply.
func (r *Reply) Begin() []engine.Token {
	if r.format.isHarmony() {
		r.beginHeader("")
	}
	if state := r.constraint.state; r.phase != opening || state == nil || state.MayEnd() {
		return r.force(nil)
	}
	if r.Allowance > 0 { // A grammar can't wait to see whether reasoning comes.
		r.phase = reasoning
		return r.format.opening
	}
	r.phase = answering
	return r.force(nil)
}

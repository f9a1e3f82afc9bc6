package chat

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/engine"
)

type phase int

const (
	opening   phase = iota // It may yet turn out to be either.
	undecided              // It is reasoning if a closing tag comes, and otherwise the answer.
	heading                // It is in a header of harmony.
	reasoning
	answering
)

// Reply takes a model's tokens one at a time, and passes on their text as valid UTF-8 without markup.
type Reply struct {
	Reasoning, Answer func(text string)
	Allowance         int      // tokens of reasoning
	Stops             []string // end an answer, and are no part of it
	MayRepeat         bool     // It goes on even if it only repeats itself.

	Ended        bool // by the model itself, or by one of Stops
	ReasoningCut bool
	Unopened     bool // Its reasoning came with only a closing tag.

	format             *Format
	tools              []Tool
	demand             Demand
	constraint, header constraint

	phase           phase
	held            string // may be the start of a tag or a character
	beforeStop      string // may be the start of one of Stops
	thought, answer monologue
	unsorted        monologue // all that came while it was undecided
	reasoned        int       // tokens
	begun           bool      // It is past where the format's indent would be.
	isRemark        bool      // In harmony, another message follows this one.
	mayBeUnopened   bool
	impatient       bool
}

// NewReply returns the reply to a context. Set its first five fields, and then call Begin.
func (f *Format) NewReply(c Context, d Demand) *Reply {
	return &Reply{format: f, tools: c.tools, demand: d, phase: c.phase, constraint: f.constrain(c.tools, d)}
}

// Next returns the tokens that the context goes on with, or none at the reply's end.
func (r *Reply) Next(token engine.Token) []engine.Token {
	if slices.Contains(r.format.vocabulary.Ends, token) {
		r.flush()
		if _, calls := r.calls(r.thought.String()); r.phase == reasoning && calls == nil {
			return r.cutReasoning(nil) // An answer is still owed.
		}
		r.Ended = true
		return nil
	}
	r.take(token)
	next := []engine.Token{token}
	if r.phase == reasoning {
		r.reasoned++
		if r.reasoned >= r.Allowance || r.Repeats() {
			return r.cutReasoning(next)
		}
	}
	if r.Ended || r.Repeats() {
		return nil
	}
	return r.force(next)
}

func (r *Reply) take(token engine.Token) {
	piece := r.format.piece(token)
	if r.format.isHarmony() && r.takeHarmony(piece) || r.takeMarker(piece) {
		return
	}
	if !r.format.control[token] || r.means(piece) {
		r.Write(piece)
	}
}

// means reports whether a control token says something here, as a tag of reasoning or of calls.
func (r *Reply) means(piece string) bool {
	tags, lexicon := r.format.reasoning, r.constraint.lexicon
	isTag := r.phase != answering && strings.Contains(tags.open+tags.close, piece)
	return r.phase == heading || isTag || lexicon != nil && lexicon.Has(piece)
}

func (r *Reply) cutReasoning(next []engine.Token) []engine.Token {
	r.ReasoningCut = true
	r.leaveReasoning()
	return r.force(append(next, r.format.closing...))
}

// Repeats reports whether the reply has come to say the same again and again, and so should be given up.
func (r *Reply) Repeats() bool {
	switch {
	case r.MayRepeat:
		return false
	case r.phase == undecided:
		return r.unsorted.repeats
	case r.phase == reasoning, r.phase == opening: // Reasoning that a server sets apart leaves it in the opening.
		return r.thought.repeats
	}
	return r.answer.repeats && !r.hasBegunCall("") // A file may well have the same line a hundred times.
}

// hasBegunCall reports whether the answer would have the start of one, with some more text.
func (r *Reply) hasBegunCall(more string) bool {
	return len(r.tools) > 0 && r.format.syntax.start(r.answer.String()+more, r.tools) >= 0
}

// Write adds text to the reply.
func (r *Reply) Write(text string) {
	r.held += text
	if r.phase == undecided {
		r.unsorted.add(text)
	}
	if c := r.inForce(); c != nil {
		c.follow(text)
	}
	r.sort()
}

// release passes on the first n held bytes, short of a character that is not yet whole.
func (r *Reply) release(n int) {
	for start := n - 1; start >= max(0, n-utf8.UTFMax); start-- {
		if utf8.RuneStart(r.held[start]) {
			if !utf8.FullRuneInString(r.held[start:n]) {
				n = start
			}
			break
		}
	}
	text := strings.ToValidUTF8(strings.ReplaceAll(r.held[:n], "\x00", ""), "\uFFFD")
	r.held = r.held[n:]
	if r.phase == reasoning {
		r.passReasoning(text)
	} else if r.phase != heading {
		r.passAnswer(r.untilStop(r.withoutIndent(text)))
	}
}

// flush passes on all that is held, but for a character that was cut short.
func (r *Reply) flush() {
	r.release(len(r.held))
	r.held = ""
}

func (r *Reply) passReasoning(text string) {
	if text != "" {
		r.thought.add(text)
		r.Reasoning(text)
	}
}

func (r *Reply) passAnswer(text string) {
	if text != "" {
		r.answer.add(text)
		r.Answer(text)
	}
}

func (r *Reply) withoutIndent(text string) string {
	if r.answer.Len()+len(r.beforeStop) == 0 {
		text = strings.TrimLeft(text, "\r\n")
	}
	if !r.begun && text != "" {
		r.begun = true
		text = strings.TrimPrefix(text, r.format.indent)
	}
	return text
}

// untilStop returns as much of the answer as is certain to come before any of Stops. None stops a call.
func (r *Reply) untilStop(text string) string {
	if len(r.Stops) == 0 {
		return text
	}
	if r.Ended {
		return ""
	}
	text = r.beforeStop + text
	r.beforeStop = ""
	if r.hasBegunCall(text) {
		return text
	}
	if at := firstOf(text, r.Stops); at >= 0 {
		r.Ended = true
		return text[:at]
	}
	for at := range text {
		if slices.ContainsFunc(r.Stops, func(stop string) bool { return strings.HasPrefix(stop, text[at:]) }) {
			r.beforeStop = text[at:]
			return text[:at]
		}
	}
	return text
}

// Close passes on what is still held, and returns the whole reply, with any calls in the model's own format.
func (r *Reply) Close() Step {
	r.flush()
	r.passAnswer(r.beforeStop)
	r.closeUnopened()
	s := Step{Reasoning: r.thought.String()}
	s.Remark, s.Calls = r.calls(r.answer.String())
	// A model may call without closing its reasoning. A call that more reasoning follows is only a draft.
	if r.Ended && strings.TrimSpace(r.answer.String()) == "" {
		s.Reasoning, s.Calls = r.calls(s.Reasoning)
	}
	s.Reasoning = strings.TrimSpace(s.Reasoning)
	return s
}

// calls returns those that a text ends with, and what comes before them.
func (r *Reply) calls(text string) (before string, calls []Call) {
	if len(r.tools) == 0 {
		return text, nil
	}
	return r.format.syntax.parse(text, r.tools)
}

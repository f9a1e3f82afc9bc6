package chat

import (
	"cmp"
	"regexp"
	"strings"
)

// reasoningTags enclose what a model thinks before it answers.
type reasoningTags struct {
	open, close string
	forced      string // written for the model when its allowance is spent

	// marker is the token with which open begins, for a model that also writes these tags out of place.
	marker string
}

var (
	thinkTags   = reasoningTags{open: "<think>", close: "</think>", forced: "\n</think>\n\n"}
	harmonyTags = reasoningTags{open: harmonyChannel + "analysis" + harmonyMessage, close: harmonyEnd, forced: harmonyEnd}
)

var reasoningFamilies = []reasoningTags{
	thinkTags,
	{open: "[THINK]", close: "[/THINK]"},
	{open: "<seed:think>", close: "</seed:think>"},
	{open: "<|channel>thought", close: "<channel|>", forced: "\n<channel|>", marker: "<|channel>"},
	{open: "<|START_THINKING|>", close: "<|END_THINKING|>"},
}

func tagsIn(template string) reasoningTags {
	if strings.Contains(template, harmonyChannel+"final"+harmonyMessage) {
		return harmonyTags
	}
	for _, tags := range reasoningFamilies {
		if strings.Contains(template, tags.close) {
			tags.forced = cmp.Or(tags.forced, tags.close)
			return tags
		}
	}
	return reasoningTags{}
}

// sort passes on as much of the held text as is certain.
func (r *Reply) sort() {
	if r.phase == heading && strings.HasSuffix(r.held, harmonyMessage) {
		r.endHeader()
	}
	if r.phase == opening {
		r.sortOpening()
	}
	if r.phase == reasoning || r.phase == undecided {
		r.sortReasoning()
	}
	if r.phase == answering {
		r.release(len(r.held))
	}
}

func (r *Reply) sortOpening() {
	tags := r.format.reasoning
	text := strings.TrimLeft(r.held, whiteSpace)
	switch {
	case strings.HasPrefix(text, tags.open), strings.HasPrefix(text, tags.close):
		r.phase = reasoning
		r.held = strings.TrimPrefix(text, tags.open)
		r.mayBeUnopened = false
	case strings.HasPrefix(tags.open, text), strings.HasPrefix(tags.close, text):
	case r.mayBeUnopened && !r.impatient:
		r.phase = undecided
	default:
		r.phase = answering
		r.constraint.follow(r.held)
	}
}

func (r *Reply) sortReasoning() {
	closing := r.format.reasoning.close
	thought, rest, closed := strings.Cut(r.held, closing)
	if r.phase == undecided {
		thought, rest, closed = cutUnopened(r.held)
	}
	if !closed {
		if r.phase == reasoning {
			r.release(max(0, len(r.held)-len(closing)+1))
		}
		return
	}
	r.Unopened = r.phase == undecided
	r.mayBeUnopened = false
	r.phase = reasoning
	r.held = thought
	r.leaveReasoning()
	r.constraint.afterReasoning()
	r.constraint.follow(rest)
	r.held = rest
}

func (r *Reply) leaveReasoning() {
	r.flush()
	r.phase = answering
	if r.format.isHarmony() {
		r.beginHeader(harmonyStart)
	}
}

// takeMarker reports whether a token is a tag of reasoning that is out of place, and acts on it if so.
func (r *Reply) takeMarker(piece string) bool {
	tags := r.format.reasoning
	switch {
	case piece == tags.close && r.ReasoningCut && r.answer.Len() == 0: // The model closes what was closed for it.
		return true
	case tags.marker == "" || r.phase == reasoning:
		return false
	case piece == tags.marker:
		r.held = tags.marker
		r.phase = opening
		return true
	}
	return piece == tags.close && r.phase == answering
}

// NewTextReply returns a reply that is given a server's text, in which that may have left reasoning.
// With mayBeUnopened, text is held back until a closing tag makes it reasoning, or until StopWaiting.
func NewTextReply(mayBeUnopened bool) *Reply {
	return &Reply{format: &Format{reasoning: thinkTags}, mayBeUnopened: mayBeUnopened}
}

// StopWaiting takes the text so far for the answer's.
func (r *Reply) StopWaiting() {
	r.impatient = true
	if r.phase == undecided {
		r.phase = answering
		r.sort()
	}
}

// TakeAsReasoning is for held text whose closing tag will never come, since the reply was cut off.
func (r *Reply) TakeAsReasoning() {
	if r.phase == undecided {
		r.phase = reasoning
	}
}

// WriteReasoning adds reasoning that a server has told from the answer itself.
func (r *Reply) WriteReasoning(text string) {
	if text == "" {
		return
	}
	r.mayBeUnopened = false
	r.StopWaiting()
	r.passReasoning(text)
}

// quotingPair matches the characters before and after a tag that is a word of a sentence, with a bar between them.
var quotingPair = regexp.MustCompile("^([`(]\\|.?| \\|[ .,;:]?|\"\\|\"|'\\|')$")

// cutUnopened cuts a text at a closing tag that has no opening one, and that is not only spoken of.
func cutUnopened(text string) (thought, rest string, closed bool) {
	thought, rest, closed = strings.Cut(text, thinkTags.close)
	around := thought[max(0, len(thought)-1):] + "|" + rest[:min(1, len(rest))]
	isSpokenOf := quotingPair.MatchString(around)
	return thought, rest, closed && !isSpokenOf && !strings.Contains(thought, thinkTags.open)
}

// closeUnopened moves reasoning out of an answer whose closing tag came after StopWaiting.
func (r *Reply) closeUnopened() {
	thought, rest, closed := cutUnopened(r.answer.String())
	if !r.mayBeUnopened || !closed {
		return
	}
	r.Unopened = true
	r.passReasoning(thought)
	r.answer = monologue{}
	r.answer.add(strings.TrimLeft(rest, "\r\n"))
}

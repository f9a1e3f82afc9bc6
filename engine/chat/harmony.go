package chat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine/grammar"
)

// In harmony, the format of gpt-oss, a reply is a series of messages, and each one's header says whether it is
// reasoning, a call or an answer. A header can be written in several ways, so it has a grammar of its own.
const (
	harmonyStart     = "<|start|>assistant"
	harmonyChannel   = "<|channel|>"
	harmonyConstrain = "<|constrain|>"
	harmonyMessage   = "<|message|>"
	harmonyEnd       = "<|end|>"
)

var harmonyMarkup = []string{"<|start|>", harmonyChannel, harmonyConstrain, harmonyMessage, harmonyEnd}

// harmonySyntax is the one form in which all of those ways reach the parser.
var harmonySyntax = func() syntax {
	s := withJSON(harmonyStart+" to=functions.", harmonyMessage, "", "")
	s.anySpacing = true
	return s
}()

// beginHeader lets the model open any message that the reply still has a use for.
func (r *Reply) beginHeader(prefix string) {
	g, d := grammar.New(), r.demand
	channel := func(name string) *grammar.Rule { return g.Text(harmonyChannel + name) }
	word := g.OtherWord("<> \n", nil)
	contentType := g.Maybe(g.Seq(g.Text(" "), g.Maybe(g.Text(harmonyConstrain)), g.Maybe(g.Text(" ")), word))
	falseStart := g.Maybe(g.Seq(channel("commentary"), g.Maybe(g.Text(" to=assistant"))))

	var headers []*grammar.Rule
	if r.reasoned < r.Allowance && !r.ReasoningCut {
		headers = append(headers, g.Seq(falseStart, channel("analysis")))
	}
	mayCall := len(r.tools) > 0 && d.MostCalls > 0
	if !mayCall || !d.MustCall {
		headers = append(headers, g.Seq(falseStart, channel("final"), contentType))
	}
	if mayCall {
		recipient := g.Seq(g.Text(" to="), word)
		anyChannel := g.Or(channel("commentary"), channel("analysis"))
		headers = append(headers, g.Seq(g.Or(g.Seq(recipient, anyChannel), g.Seq(anyChannel, recipient)), contentType))
	}
	if mayCall && !d.MustCall && d.Schema == nil {
		headers = append(headers, channel("commentary")) // a remark before a call
	}
	rule := g.Seq(g.Text(prefix), g.Or(headers...), g.Text(harmonyMessage))
	r.header = constraint{lexicon: r.format.lexicon(), grammar: g, state: rule}
	r.phase = heading
}

var harmonyRecipient = regexp.MustCompile(` to=(?:functions\.)?([^< ]+)`)

// endHeader begins the message that a whole header announces.
func (r *Reply) endHeader() {
	header := strings.Replace(r.held, " to=assistant", "", 1)
	r.held = ""
	r.phase = answering
	r.isRemark = false
	switch recipient := harmonyRecipient.FindStringSubmatch(header); {
	case recipient != nil:
		r.Write(harmonySyntax.open + recipient[1] + harmonyMessage)
	case strings.Contains(header, harmonyChannel+"analysis"):
		r.phase = reasoning
	case !strings.Contains(header, harmonyChannel+"final"):
		r.isRemark = true
	}
}

// takeHarmony reports whether a token is markup inside a message, and acts on it if so.
func (r *Reply) takeHarmony(piece string) bool {
	if r.phase == heading || !slices.Contains(harmonyMarkup, piece) {
		return false
	}
	switch {
	case piece != harmonyEnd:
	case r.phase == reasoning:
		r.leaveReasoning()
	case r.isRemark:
		r.Write("\n")
		r.beginHeader(harmonyStart)
	default:
		r.Ended = true
	}
	return true
}

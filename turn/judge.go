package turn

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
)

// mostObjections is how many replies in a row are sent back before the turn fails.
const mostObjections = 2

const repeatedItself = "the model only repeated itself, so its reply was ended; ask in other words, or set presence_penalty"

// A verdict is what a reply turns out to be: calls, something to send back, or else an answer.
type verdict struct {
	remark    string
	calls     []chat.Call
	objection string // for the model
	failure   string // for the user, if the model can't be asked again
	misfit    bool   // The objection is that the answer doesn't fit the schema.
	answer    string
}

// judge is the state that decides what a reply is.
func (l *loop) judge(context.Context) (state, error) {
	v, err := l.verdictOn(l.reply)
	isStep := v.calls != nil || v.objection != ""
	if isStep && strings.TrimSpace(v.remark) != "" {
		l.Record.note("remark", "text", v.remark)
	}
	if v.objection != "" && !l.maySendBack() {
		err = fault.New(fault.Failed, "%s", v.failure)
	}
	err = fault.Mistake(err)
	l.endThink(l.reply, err)
	if err != nil {
		return nil, err
	}

	l.retrying = v.misfit
	switch {
	case v.calls != nil:
		l.Host.Enter(WaitingIO)
		return l.act, l.addStep(chat.Step{Remark: v.remark, Calls: v.calls})
	case v.objection != "":
		l.Record.add(Setback{Failure: v.objection, Steps: len(l.Record.steps) + 1})
		l.Record.note("sent_back", "text", v.objection)
		return l.think, l.addStep(chat.Step{Remark: v.remark, Objection: v.objection})
	}
	l.reply.text = v.answer
	if l.hasCheck() {
		return l.check, nil
	}
	return l.answer, nil
}

// answer is the last state.
func (l *loop) answer(context.Context) (state, error) {
	if l.reply.Echo.Server != "" {
		l.Record.add(answerEchoed{l.reply.Echo})
	}
	if l.reply.stream == nil {
		l.Output(l.reply.text)
	}
	return nil, nil
}

// addStep records the reply as a step. It fails if the earlier steps could not be stored, so no turn goes on for long unaudited.
func (l *loop) addStep(s chat.Step) error {
	if err := l.awaitSaves(); err != nil {
		return err
	}
	s.Reasoning = l.reply.Reasoning
	s.Echo = l.reply.Echo
	l.Record.add(stepWritten{s})
	l.saveSoon()
	return nil
}

func (l *loop) verdictOn(r *reply) (verdict, error) {
	v := verdict{remark: r.Remark, calls: r.Calls}
	if v.calls != nil {
		return v, nil
	}
	answer, misfit := l.fitSchema(r.Remark)
	unreadable := r.Unreadable
	if r.tools != nil && !unreadable && (l.schema == nil || misfit != nil) {
		v.calls, unreadable = chat.StrayCalls(r.Remark, r.tools, l.Descriptor.Spec.Context.SystemPrompt+l.Prompt)
	}
	switch {
	case v.calls != nil:
		v.remark = "" // The conversation shows the calls as they should have been written.
	case r.Repeats && (unreadable || misfit != nil || strings.TrimSpace(answer) == ""):
		return v, fault.New(fault.Failed, "%s", repeatedItself)
	case strings.TrimSpace(answer) == "" && !unreadable:
		return v, fault.New(fault.Failed,
			"the model gave no answer in %d tokens; ask again in other words, or raise max_tokens", r.Written)
	case unreadable && !r.Ended:
		v.objection = "Your call was too long, and was cut off. Make a shorter one."
		v.failure = "the model's calls are over max_tokens; raise it"
	case unreadable:
		v.objection = l.objectionToForm()
		v.failure = "the model writes calls in a form that can't be read; see trace, and try another model"
	case l.owesCalls():
		v.objection = "Use a tool before you answer."
		v.failure = "the model answers without the calls that min_calls asks for"
	case l.schema != nil && !r.Ended:
		return v, fault.New(fault.Failed,
			"the answer was cut off at %d tokens, so it doesn't fit output_schema; raise max_tokens", r.Written)
	case misfit != nil:
		v.misfit = true
		v.objection = fmt.Sprintf("That doesn't fit the schema: %.500v. Answer again, with JSON alone.", misfit)
		v.failure = fmt.Sprintf("the answer doesn't fit output_schema: %.500v", misfit)
	default:
		v.answer = answer
	}
	return v, nil
}

// objectionToForm ends with the way out. Told only to correct a call, a model makes one that it had merely suggested.
func (l *loop) objectionToForm() string {
	text := "That call was not run, since it is not in the form that you were given. " +
		"If my request needs it, write it in that form, with any quote or backslash in a text escaped."
	if example := l.model.ExampleCall(); example != "" {
		text += " The form is:\n" + example
	}
	return text + "\nIf I did not ask for what it does, leave it out, and answer in words."
}

// maySendBack reports whether the model gets another try. Answers that the check rejected have a limit of their own.
func (l *loop) maySendBack() bool {
	steps := l.Record.steps
	inARow := 0
	for inARow < len(steps) && steps[len(steps)-1-inARow].Calls == nil {
		inARow++
	}
	return !l.atLastStep() && inARow-l.Record.rejections < mostObjections
}

var codeFence = regexp.MustCompile("(?s)^```[a-zA-Z]*\\s*(.*?)\\s*```$")

// fitSchema returns the answer that a text is, and what is wrong with that.
func (l *loop) fitSchema(text string) (string, error) {
	if l.schema == nil {
		return text, nil
	}
	text = codeFence.ReplaceAllString(strings.TrimSpace(text), "$1")
	return text, l.schema.Validate([]byte(text))
}

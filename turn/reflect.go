package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/schema"
	"github.com/dshfs/dshfs/store"
)

const reflectionTokens = 256

// ruleSchema is for an agent whose system prompt has it answer in JSON.
var ruleSchema = schema.Of(&jsonschema.Schema{
	Type:       "object",
	Properties: map[string]*jsonschema.Schema{"rule": {Type: "string"}},
	Required:   []string{"rule"},
})

// A reflection is one think about an ended turn. It makes no call.
type reflection struct {
	*loop
	about    Exchange
	question string
	rule     string
}

// Reflect returns the model's answer to a question that follows an ended turn, of which stored is the summary.
func Reflect(ctx context.Context, ended *Turn, stored store.Turn, question string) (string, error) {
	r := &reflection{loop: study(ended, "reflection"), about: ended.Record.untilSetback(stored), question: question}
	r.first = r.reflect
	spec := &r.Descriptor.Spec
	spec.Model = cmp.Or(r.Descriptor.Learning().Model, spec.Model)
	spec.Sampling.IgnoreEOS = false
	err := r.runStudy(ctx)
	return r.rule, err
}

// reflect is the state that takes the place of all from remind on.
func (r *reflection) reflect(ctx context.Context) (state, error) {
	r.history = append(r.history, r.about)
	if err := r.forgetStaleLessons(); err != nil {
		return nil, err
	}
	r.Prompt = r.question
	var demand chat.Demand
	if r.schema != nil {
		demand.Schema = ruleSchema
	}
	reply := r.newReply(ctx)
	err := r.write(ctx, reply, demand, reflectionTokens)
	r.endThink(reply, err)

	var structured struct{ Rule string }
	_ = json.Unmarshal([]byte(reply.Remark), &structured) // Most answers are plain text.
	r.rule = cmp.Or(structured.Rule, reply.Remark)
	return nil, err
}

// untilSetback returns a turn up to where it went wrong. If it took its owner to say so, that is its end.
func (r *Record) untilSetback(t store.Turn) Exchange {
	e := r.Exchange(t)
	if t.Failure != "" {
		e.Answer = ""
	}
	setback := r.evidence.Setback
	if setback.Failure != "" && (t.Outcome == store.Retried || t.Failure != "") {
		kept := min(max(0, setback.Steps-r.droppedSteps), len(e.Steps))
		e.Steps = e.Steps[:kept]
		e.Answer = ""
	}
	// A reply that was sent back stands as the answer, since the question says what was wrong with it.
	if last := len(e.Steps) - 1; e.Answer == "" && last >= 0 && e.Steps[last].Calls == nil {
		e.Answer = e.Steps[last].Remark
		e.Steps = e.Steps[:last]
	}
	e.Answer = cmp.Or(strings.TrimSpace(e.Answer), "That didn't work.")
	return e
}

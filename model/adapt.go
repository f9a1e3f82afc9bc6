package model

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"

	"github.com/dshfs/dshfs/plain"
)

// An adaptation changes requests for a server that has refused one. It never changes what the model is asked to do.
type adaptation struct {
	name  string
	cause *regexp.Regexp
	// apply reports whether there was anything to change.
	apply func(*body) bool
	// subject, if it is set, returns the part of a request that may alone be at fault. Other requests stay as they are.
	subject func(*body) any
}

func (a *adaptation) about(subject func(*body) any) *adaptation {
	a.subject = subject
	return a
}

// subjectOf returns the digest of the adaptation's subject, or "".
func (a *adaptation) subjectOf(b *body) string {
	if a.subject == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(plain.Spaced(a.subject(b)))))
}

func field(key string) func(*body) any { return func(b *body) any { return b.fields[key] } }

func adapt(name, cause string, apply func(*body) bool) *adaptation {
	return &adaptation{name: name, cause: regexp.MustCompile("(?is)" + cause), apply: apply}
}

// adaptations are tried in this order. The refusals that they were written for are in the tests.
var adaptations = slices.Concat([]*adaptation{
	adapt("max_completion_tokens for max_tokens", `\bmax_tokens\b.*max_completion_tokens|unsupported.*\bmax_tokens`, renameMaxTokens),
	adapt("no reasoning with tools", `set reasoning_effort to .none`, turnReasoningOffForTools),
	adapt("low reasoning_effort for none", `reasoning.effort.*\blow\b|reasoning is mandatory|budget 0`, lowerEffort),
	adapt("no reasoning_effort", `reasoning.effort|does not support thinking`, without("reasoning_effort")),
	adapt("no tool_choice required", `tool_choice`, withoutChoice("required")),
	adapt("no tool_choice none", `tool_choice`, withoutChoice("none")),
	adapt("no response_format", `response_format|json.schema|output_config`, without("response_format")).about(field("response_format")),
	adapt("no stop", `\bstop\b`, without("stop")).about(field("stop")),
	adapt("simple schemas", `function_declarations|schema|tools\W.*parameters`, simplifySchemas).about(func(b *body) any { return b.tools }),
	adapt("reasoning_content in each message", `reasoning_content.*(missing|passed back)`, fillInReasoning),
	adapt("a thought signature in each step", `missing.*thought.signature`, fillInSignatures),
	adapt("no system role", `developer instruction|system\W+(role|message)|role\W.*\bsystem\b`, foldSystem),
}, withoutEach(
	"top_p", "temperature", "top_k", "min_p", "presence_penalty", "frequency_penalty", "seed", "ignore_eos",
	"chat_template_kwargs", "parallel_tool_calls", "stream_options",
))

func withoutEach(keys ...string) (each []*adaptation) {
	for _, key := range keys {
		each = append(each, adapt("no "+key, `\b`+key+`\b`, without(key)))
	}
	return each
}

// outOfRange is about one descriptor's value. To leave that field out would change other agents' requests too.
var outOfRange = regexp.MustCompile(`(?i)must be (in|between|at (most|least)|less|greater)|less than or|(above|below) m(ax|in)imum|\brange\b`)

var mustGoBack = regexp.MustCompile(`(?i)missing|passed back|preserved|required`)

// A change is an adaptation that is in use, for all requests or for those with one subject.
type change struct {
	*adaptation
	subject string
}

// remedy makes a change to the body that a refusal calls for, if there is one.
func remedy(b *body, refusal string, tried []change) (_ change, found bool) {
	if outOfRange.MatchString(refusal) {
		return change{}, false
	}
	candidates := adaptations
	if !mustGoBack.MatchString(refusal) {
		candidates = slices.Concat(withoutEchoes(b), candidates)
	}
	for _, a := range candidates {
		if slices.Contains(namesOf(tried), a.name) || !a.cause.MatchString(refusal) {
			continue
		}
		if subject := a.subjectOf(b); a.apply(b) {
			return change{a, subject}, true
		}
	}
	return change{}, false
}

func without(key string) func(*body) bool {
	return func(b *body) bool {
		_, had := b.fields[key]
		delete(b.fields, key)
		return had
	}
}

func withoutChoice(choice string) func(*body) bool {
	return func(b *body) bool { return b.fields["tool_choice"] == choice && without("tool_choice")(b) }
}

func renameMaxTokens(b *body) bool {
	if b.fields["max_tokens"] != nil {
		b.fields["max_completion_tokens"] = b.fields["max_tokens"]
	}
	return without("max_tokens")(b)
}

func turnReasoningOffForTools(b *body) bool {
	changes := len(b.tools) > 0 && b.fields["reasoning_effort"] != "none"
	if changes {
		b.fields["reasoning_effort"] = "none"
	}
	return changes
}

func lowerEffort(b *body) bool {
	changes := b.fields["reasoning_effort"] == "none"
	if changes {
		b.fields["reasoning_effort"] = "low"
	}
	return changes
}

// simplifySchemas loses no check, since the gate holds each call to the whole schema.
func simplifySchemas(b *body) bool {
	b.tools = slices.Clone(b.tools)
	for i := range b.tools {
		b.tools[i].Parameters = b.tools[i].Parameters.Simple()
	}
	return len(b.tools) > 0
}

// fillInReasoning is for messages that another model wrote, or that had no reasoning. Kimi takes "" for none.
func fillInReasoning(b *body) (changed bool) {
	for _, m := range b.messages {
		if reasoning, _ := m["reasoning_content"].(string); m["role"] == "assistant" && reasoning == "" {
			m["reasoning_content"] = " "
			changed = true
		}
	}
	return changed
}

// fillInSignatures uses the value that Google documents for a call that Gemini didn't write.
func fillInSignatures(b *body) (changed bool) {
	for _, m := range b.messages {
		if calls, _ := m["tool_calls"].([]object); calls != nil && calls[0]["extra_content"] == nil {
			calls[0]["extra_content"] = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}
			changed = true
		}
	}
	return changed
}

func foldSystem(b *body) bool {
	if b.messages[0]["role"] != "system" {
		return false
	}
	b.messages[1]["content"] = fmt.Sprint(b.messages[0]["content"], "\n\n", b.messages[1]["content"])
	b.messages = b.messages[1:]
	return true
}

// withoutEchoes is for a server that sends a field, and refuses it when it comes back.
func withoutEchoes(b *body) (each []*adaptation) {
	seen := map[string]bool{"role": true, "content": true, "tool_calls": true, "tool_call_id": true}
	for _, m := range b.messages {
		for key := range m {
			if !seen[key] {
				each = append(each, adapt("no "+key+" in messages", `\b`+regexp.QuoteMeta(key)+`\b`, withoutEcho(key)))
			}
			seen[key] = true
		}
	}
	return each
}

func withoutEcho(key string) func(*body) bool {
	return func(b *body) bool {
		for _, m := range b.messages {
			delete(m, key)
		}
		return true
	}
}

// learned is the changes with which a server has accepted a request.
type learned struct {
	mu  sync.Mutex
	all []change
}

func (l *learned) get() []change {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.all)
}

func (l *learned) applyTo(b *body) {
	subjects := map[string]string{} // by the adaptation's name
	for _, c := range l.get() {
		if _, known := subjects[c.name]; !known {
			subjects[c.name] = c.subjectOf(b)
		}
		if subjects[c.name] == c.subject {
			c.apply(b)
		}
	}
}

func (l *learned) add(server string, more []change) {
	const most = 1024 // Past these, a new subject is refused and adapted each time.
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range more {
		isSame := func(known change) bool { return known.name == c.name && known.subject == c.subject }
		if !slices.ContainsFunc(l.all, isSame) && (len(l.all) < most || c.subject == "") {
			l.all = append(l.all, c)
			slog.Info("requests to a model's server are adapted", "server", server, "change", c.name)
		}
	}
}

func namesOf(changes []change) (names []string) {
	for _, c := range changes {
		if !slices.Contains(names, c.name) {
			names = append(names, c.name)
		}
	}
	return names
}

package turn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

// The notes that a context has beside what the record holds.
const (
	repeatNote = "\n[You have made this call before, with this same result. Don't make it again: do something else, or answer.]"

	// LastNote follows the results that a turn's last think is given.
	LastNote = "\n[No more calls can be made. Answer now, with what you have.]"

	droppedNote = "\n\n[Your first %d steps were dropped to make room. Their calls have been made.]"
	failedNote  = "[This turn ended without an answer: %s]"

	notRunResult      = "[This call was not run.]"
	interruptedResult = "[This call was interrupted. It may or may not have taken effect.]"
)

// An Exchange is an ended turn, as a conversation holds it.
type Exchange struct {
	chat.Exchange
	Number int

	created   time.Time
	untrusted string
	lessons   []learn.Used // that follow its prompt
	files     gate.Versions
}

// Exchange returns the view that later turns get of an ended turn.
func (r *Record) Exchange(t store.Turn) Exchange {
	e := Exchange{
		Number:    t.N,
		created:   time.Unix(0, t.Created),
		untrusted: r.evidence.Untrusted,
		lessons:   r.evidence.Lessons,
		files:     r.files,
	}
	e.Prompt = r.promptInContext(t.Prompt)
	e.Answer = strings.TrimSuffix(t.Output, "\n")
	if t.Failure != "" {
		e.Answer = fmt.Sprintf(failedNote, plain.Head(t.Reason, shortBytes))
	}
	e.Echo = r.answerEcho
	e.Steps = r.stepsInContext()
	for i := range e.Steps {
		e.Steps[i].Reasoning = ""
	}
	if len(e.Steps) > 0 {
		fillInResults(&e.Steps[len(e.Steps)-1])
	}
	return e
}

// fillInResults says what became of the calls that a turn's failure left without a result.
func fillInResults(last *chat.Step) {
	last.Calls = slices.Clone(last.Calls)
	for i, call := range last.Calls {
		last.Calls[i].Result = cmp.Or(call.Result, notRunResult)
	}
}

// LoadHistory returns the conversation that leads to an agent's turn, or none for turn 0.
func LoadHistory(db *store.Store, agent uint32, head int) ([]Exchange, error) {
	if head == 0 {
		return nil, nil
	}
	turns, err := db.Conversation(agent, head)
	if err != nil {
		return nil, err
	}
	if len(turns) == 0 || turns[0].N > turns[len(turns)-1].Since {
		return nil, fault.New(fault.NotFound, "some of the conversation up to turn %d has been pruned", head)
	}
	var history []Exchange
	for _, t := range turns {
		r, err := LoadRecord(db, agent, t.N)
		if err != nil {
			return nil, err
		}
		history = append(history, r.Exchange(t))
	}
	return history, nil
}

// withLessons returns the exchange as if it had been given only some of its lessons.
func (e Exchange) withLessons(kept []learn.Used) Exchange {
	if len(kept) == len(e.lessons) {
		return e
	}
	e.Prompt = strings.Replace(e.Prompt, learn.Reminder(learn.Rules(e.lessons)), learn.Reminder(learn.Rules(kept)), 1)
	e.lessons = kept
	return e
}

func (k *knowledge) reminder() string {
	return learn.Reminder(learn.Rules(k.evidence.Lessons)) + k.suggestion
}

func (k *knowledge) promptInContext(prompt string) string {
	prompt += k.reminder()
	if k.droppedSteps > 0 {
		prompt += fmt.Sprintf(droppedNote, k.droppedSteps)
	}
	return prompt
}

func (k *knowledge) stepsInContext() []chat.Step {
	var steps []chat.Step
	for i := k.droppedSteps; i < len(k.steps); i++ {
		steps = append(steps, k.steps[i].inContext())
	}
	return steps
}

func (s *step) inContext() chat.Step {
	if s.shown != nil {
		return *s.shown
	}
	shown := s.Step
	if s.cutBytes > 0 {
		shown, _ = cutStep(shown, s.cutBytes)
	}
	shown.Calls = slices.Clone(shown.Calls)
	for i := range s.repeats {
		shown.Calls[i].Result += repeatNote
	}
	if s.last {
		shown.Calls[len(shown.Calls)-1].Result += LastNote
	}
	s.shown = &shown
	return shown
}

// conversation returns all that the model is to be given.
func (l *loop) conversation(tools []chat.Tool, history []Exchange, steps []chat.Step) chat.Conversation {
	spec := &l.Descriptor.Spec
	reasoning := spec.Sampling.ReasoningTokens
	c := chat.Conversation{
		System:      spec.Context.SystemPrompt,
		Tools:       tools,
		Prompt:      l.Record.promptInContext(l.Prompt),
		Steps:       steps,
		Date:        l.Created,
		NoReasoning: reasoning != nil && *reasoning == 0,
	}
	if l.instructions != "" {
		c.Instruct(l.instructions)
	}
	if fromServers := l.pass.Instructions(); fromServers != "" {
		c.Instruct(fromServers)
	}
	if memory := spec.Context.InitialMemory; len(memory) > 0 {
		c.Instruct("You know that:\n- " + strings.Join(memory, "\n- "))
	}
	if l.schema != nil {
		c.Instruct("Give your answer as JSON alone, of this schema: " + plain.Spaced(spec.OutputSchema))
	}
	for _, earlier := range history {
		c.History = append(c.History, earlier.Exchange)
	}
	if len(history) > 0 {
		c.Date = history[0].created
	}
	return c
}

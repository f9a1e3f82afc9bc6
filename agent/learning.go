package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
)

// Learner returns what the agent has learned, and the ways to change that.
func (a *Agent) Learner() *learn.Learner { return a.learner }

// wake follows whatever may have given the agent something to learn, or let it. It needs the lock.
func (a *Agent) wake() {
	if a.descriptor.Learning().Lessons && !a.closed {
		a.learner.Wake()
	}
}

// equip gives a turn what its agent has learned.
func (w *work) equip(ctx context.Context) (err error) {
	l, d := w.agent.learner, w.descriptor
	if d.Spec.Learn != nil {
		w.instructions, err = l.Instructions()
		err = cmp.Or(err, w.forgetStale())
	}
	if err == nil && d.Grants(adblob.ToolCreate) {
		var tools []*gate.MadeTool
		tools, err = l.Tools(ctx)
		w.pass.Equip(toolbox{l, w}, tools)
	}
	if err != nil || w.aside != nil || w.Steps != nil {
		return err
	}
	if d.Learning().Lessons {
		if w.Lessons, err = l.Recall(ctx, d, w.turn.Prompt); err != nil {
			w.trace("no_lessons", "cause", err.Error()) // a turn is better off without them than failed
		}
	}
	for _, used := range w.Lessons {
		w.trace("lesson", "id", used.ID, "similarity", used.Similarity, "rule", used.Rule)
	}
	if w.Suggestion != "" {
		w.trace("suggestion", "text", strings.TrimSpace(w.Suggestion))
	}
	return nil
}

// toolbox tells the learner which turn a tool comes from.
type toolbox struct {
	*learn.Learner
	work *work
}

func (b toolbox) AddTool(t *gate.MadeTool) (string, error) {
	t.Outside = b.work.hadRead
	return b.Learner.AddTool(t, b.work.turn.N)
}

func (b toolbox) CountCall(name string, failure error) error {
	if b.work.aside != nil {
		return nil
	}
	return b.Learner.CountCall(name, failure)
}

// forgetStale takes out of the conversation the lessons that are no longer in force.
func (w *work) forgetStale() (err error) {
	holds := map[string]bool{}
	w.history = slices.Clone(w.history)
	for i, e := range w.history {
		kept := slices.DeleteFunc(slices.Clone(e.lessons), func(used learn.Used) bool {
			key := used.ID + used.Rule
			if _, known := holds[key]; !known && err == nil && (w.aside == nil || used.ID != w.aside.hidden) {
				holds[key], err = w.agent.learner.Holds(used)
			}
			return !holds[key]
		})
		if len(kept) < len(e.lessons) {
			w.history[i].Prompt, w.history[i].lessons = strings.Replace(e.Prompt, learn.Reminder(learn.Rules(e.lessons)), learn.Reminder(learn.Rules(kept)), 1), kept
		}
	}
	return err
}

// habits notices a chain of calls that turns keep making.
type habits struct {
	recent     []string
	suggestion string // for the next turn
}

func (h *habits) note(w *work) {
	const remembered, often = 8, 3
	var names []string
	for _, step := range w.Steps {
		for _, call := range step.Calls {
			names = append(names, call.Name)
		}
	}
	if len(names) < 2 || !w.descriptor.Grants(adblob.ToolCreate) || slices.ContainsFunc(names, func(name string) bool { return name == adblob.ToolCreate || !gate.IsSyscall(name) }) {
		return
	}
	chain := strings.Join(slices.Compact(names), ", then ")
	h.recent = append(h.recent[max(0, len(h.recent)-remembered+1):], chain)
	if others := slices.DeleteFunc(slices.Clone(h.recent), func(other string) bool { return other == chain }); len(h.recent)-len(others) >= often {
		h.recent, h.suggestion = others, fmt.Sprintf("\n\n(Your last turns kept making the same calls: %s. If this one needs them too, make them into one tool with %s.)", chain, adblob.ToolCreate)
	}
}

package turn

import (
	"fmt"
	"slices"
	"sort"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/model"
)

// A fitting makes a context short enough for the window. It changes only views: the record keeps all that is left out.
type fitting struct {
	*loop
	tools   []chat.Tool
	limit   int // tokens
	context model.Context
	err     error // the first of any measuring

	cutCalls, droppedTurns, lastDroppedTurn, droppedSteps int
}

// fit prepares the turn's context, and returns how many tokens of the reply there is room for.
func (l *loop) fit(tools []chat.Tool, maxTokens int) (model.Context, int, error) {
	f := &fitting{loop: l, tools: tools, limit: l.window - min(maxTokens, l.window/4)}
	f.measure()
	before := f.context.Tokens
	// What the model is least likely to miss goes first.
	for _, makeRoom := range []func(){f.cutHistory, f.cutOldSteps, f.dropTurns, f.dropSteps, f.cutNewestStep} {
		if f.fits() {
			break
		}
		makeRoom()
	}
	if f.err != nil {
		return model.Context{}, 0, f.err
	}
	room := min(maxTokens, l.window-f.context.Tokens)
	if room < 1 {
		return model.Context{}, 0, l.tooLong(f.context.Tokens)
	}
	if f.context.Tokens < before {
		f.trace(before)
	}
	return f.context, room, nil
}

func (f *fitting) prepare(history []Exchange, steps []chat.Step) model.Context {
	context, err := f.model.Prepare(f.conversation(f.tools, history, steps))
	if f.err == nil {
		f.err = err
	}
	return context
}

func (f *fitting) measure() { f.context = f.prepare(f.history, f.Record.stepsInContext()) }

func (f *fitting) fits() bool { return f.context.Tokens <= f.limit || f.err != nil }

func (f *fitting) cutHistory() {
	f.history = slices.Clone(f.history)
	for i := range f.history {
		steps := slices.Clone(f.history[i].Steps)
		for s := range steps {
			var changed int
			steps[s], changed = cutStep(steps[s], shortBytes)
			steps[s].Echo.Message = nil // Servers need that only within a turn.
			f.cutCalls += changed
		}
		f.history[i].Steps = steps
		f.history[i].Echo = chat.Echo{}
	}
	if len(f.history) > 0 {
		f.measure()
	}
}

func (f *fitting) cutOldSteps() { f.cutSteps(f.Record.droppedSteps, len(f.Record.steps)-1, shortBytes) }

func (f *fitting) cutNewestStep() {
	steps := len(f.Record.steps)
	for size := mostResultBytes / 2; size >= shortBytes && steps > 0 && !f.fits(); size /= 2 {
		f.cutSteps(steps-1, steps, size)
	}
}

// cutSteps cuts the texts of the turn's own steps, from one place up to another.
func (f *fitting) cutSteps(from, to, size int) {
	steps := f.Record.steps
	for from < to && steps[from].isCutTo(size) {
		from++
	}
	if from >= to {
		return
	}
	for i := from; i < to; i++ {
		_, changed := cutStep(steps[i].Step, size)
		f.cutCalls += changed
	}
	f.Record.add(stepsCut{From: from, To: to, Bytes: size})
	f.measure()
}

// dropTurns leaves the history half of its room. Each drop loses the cache, so one makes room for many turns.
func (f *fitting) dropTurns() {
	if len(f.history) == 0 {
		return
	}
	steps := f.Record.stepsInContext()
	goal := (f.prepare(nil, steps).Tokens + f.limit) / 2
	drop := sort.Search(len(f.history), func(drop int) bool { return f.prepare(f.history[drop:], steps).Tokens <= goal })
	if f.err != nil {
		return
	}
	f.droppedTurns = drop
	f.lastDroppedTurn = f.history[drop-1].Number
	f.history = f.history[drop:]
	f.measure()
}

// dropSteps leaves the old steps a quarter of the room, once they take over half of it even though they are cut.
func (f *fitting) dropSteps() {
	steps := f.Record.stepsInContext()
	if len(steps) < 2 {
		return
	}
	old := steps[:len(steps)-1]
	bare := f.prepare(f.history, nil).Tokens
	room := f.limit - bare
	tokensOf := func(steps []chat.Step) int { return f.prepare(f.history, steps).Tokens - bare }
	if tokensOf(old) <= room/2 {
		return
	}
	f.droppedSteps = sort.Search(len(old), func(drop int) bool { return tokensOf(old[drop:]) <= room/4 })
	f.Record.add(stepsDropped{f.Record.droppedSteps + f.droppedSteps})
	f.measure()
}

func (f *fitting) trace(tokensBefore int) {
	details := []any{"dropped_turns", f.droppedTurns, "shortened_results", f.cutCalls}
	if f.droppedTurns > 0 {
		details = append(details, "through_turn", f.lastDroppedTurn)
	}
	if f.droppedSteps > 0 {
		details = append(details, "dropped_steps", f.droppedSteps)
	}
	f.Record.note("shortened", append(details, "tokens_before", tokensBefore, "tokens_after", f.context.Tokens)...)
}

func (l *loop) tooLong(tokens int) error {
	what := "the prompt takes"
	if len(l.Record.steps) > 0 {
		what = "the prompt and its calls take"
	}
	bound := "the model's window"
	if l.window < l.model.Window(0) {
		bound = fmt.Sprintf("its gpu_mem_mb of %d", l.Descriptor.Spec.Resources.GPUMemMB)
	}
	return fault.New(fault.TooLong,
		"%s %d tokens with the system prompt, and %s holds %d; shorten it", what, tokens, bound, l.window)
}

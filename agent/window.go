package agent

import (
	"cmp"
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

// fit encodes the turn's context, without its oldest turns if it must, and
// returns how many tokens of the answer there is room for.
func (th *thought) fit(maxTokens int) (c chat.Conversation, encoded chat.Context, room int, err error) {
	model := th.agent.table.model
	window, bound := model.Info.Capacity.Window, "the model's window"
	if cells := th.agent.maxCells(th.descriptor); cells > 0 && cells < window {
		window, bound = cells, fmt.Sprintf("its gpu_mem_mb of %d", th.descriptor.Spec.Resources.GPUMemMB)
	}
	length := func(history []store.Turn) int {
		var encodeErr error
		c = th.conversation(history)
		encoded, encodeErr = model.Format.Encode(c)
		err = cmp.Or(err, encodeErr)
		return len(encoded.Tokens)
	}

	if limit := window - min(maxTokens, window/4); length(th.history) > limit && len(th.history) > 0 {
		// Every cut loses the cache from there on, so one cut makes room for many turns.
		before, bare := len(encoded.Tokens), length(nil)
		drop := sort.Search(len(th.history), func(drop int) bool { return length(th.history[drop:]) <= (bare+limit)/2 })
		if length(th.history[drop:]); bare < window {
			th.trace("shortened", "dropped_turns", drop, "through_turn", th.history[max(drop, 1)-1].N, "tokens_before", before, "tokens_after", len(encoded.Tokens))
		}
		th.history = th.history[drop:]
	}
	if room = min(maxTokens, window-len(encoded.Tokens)); err == nil && room < 1 {
		err = fault.New(fault.TooLong, "the prompt takes %d tokens with the system prompt, and %s holds %d; shorten it", len(encoded.Tokens), bound, window)
	}
	return c, encoded, room, err
}

func (th *thought) conversation(history []store.Turn) chat.Conversation {
	spec := &th.descriptor.Spec
	c := chat.Conversation{
		System: spec.Context.SystemPrompt, Prompt: th.turn.Prompt, Date: th.turn.Created,
		NoReasoning: valueOr(spec.Sampling.ReasoningTokens, 1) == 0,
	}
	if memory := spec.Context.InitialMemory; len(memory) > 0 {
		c.System = strings.TrimLeft(strings.TrimRight(c.System, "\n")+"\n\nYou know that:\n- "+strings.Join(memory, "\n- "), "\n")
	}
	for _, turn := range history {
		c.History = append(c.History, chat.Exchange{Prompt: turn.Prompt, Answer: strings.TrimSuffix(turn.Output, "\n")})
	}
	if len(history) > 0 {
		c.Date = time.Unix(0, history[0].Created)
	}
	return c
}

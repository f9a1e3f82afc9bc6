package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/fault"
)

// ask is sys_agent_ask. Whatever goes wrong for the other agent is only a result for this one.
func (w *work) ask(ctx context.Context, name, prompt string) (string, error) {
	a, t := w.agent, w.agent.table
	other := t.Agent(name)
	if other == nil || !other.SharedWith(a.Owner) {
		return "", fault.New(fault.NotFound, "there is no agent named %s", name)
	}
	for _, asker := range append(t.waits.around(a, waitedOnBy), a) {
		if problem := t.gate.CheckAsking(asker.Owner, other.Owner, other.Descriptor()); problem != nil && asker.Owner != other.Owner {
			return "", fault.New(fault.Denied, "%s may do more than the ceiling of the user who asks: %v", name, problem)
		}
	}
	if !t.waits.begin(a, other) {
		return "", fault.Because("DEADLOCK", fault.Denied, "%s is waiting for your answer, so it can't answer you", name)
	}
	defer t.waits.end(a, other)

	draft, _ := other.NewDraft(a.Owner)
	w.mu.Lock()
	draft.outside = cmp.Or(draft.outside, w.Outside)
	w.mu.Unlock()
	_ = draft.Write([]byte(prompt))
	turn, err := draft.Submit()
	if turn != nil {
		w.trace("asked", "agent", name, "turn", turn.N)
		defer context.AfterFunc(ctx, func() { turn.cancel(fault.New(fault.Cancelled, "%s, which had asked, has stopped waiting", a.Name)) })()
		<-turn.done
		err = turn.Output.Err()
	}
	if err != nil || turn == nil {
		return "", cmp.Or(context.Cause(ctx), fault.New(fault.Failed, "%s failed: %v", name, err))
	}
	return strings.TrimSuffix(turn.Output.String(), "\n"), nil
}

type direction int

const (
	waitsFor direction = iota
	waitedOnBy
)

// waits is who waits for whom. It never has a cycle. Its lock is taken last.
type waits struct {
	mu    sync.Mutex
	edges [2]map[*Agent][]*Agent // by direction, with an entry for each call
}

// reach returns all whom an agent leads to in a direction.
func (w *waits) reach(from *Agent, d direction) map[*Agent]bool {
	if len(w.edges[d][from]) == 0 {
		return nil
	}
	found := map[*Agent]bool{}
	for next := []*Agent{from}; len(next) > 0; next = next[1:] {
		for _, a := range w.edges[d][next[0]] {
			if !found[a] {
				found[a], next = true, append(next, a)
			}
		}
	}
	return found
}

func (w *waits) around(a *Agent, d direction) []*Agent {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.reach(a, d)))
}

// begin reports false if the wait would close a cycle.
func (w *waits) begin(asker, asked *Agent) bool {
	w.mu.Lock()
	if asker == asked || w.reach(asked, waitsFor)[asker] {
		w.mu.Unlock()
		return false
	}
	for d, ends := range [2][2]*Agent{waitsFor: {asker, asked}, waitedOnBy: {asked, asker}} {
		if w.edges[d] == nil {
			w.edges[d] = map[*Agent][]*Agent{}
		}
		w.edges[d][ends[0]] = append(w.edges[d][ends[0]], ends[1])
	}
	w.mu.Unlock()
	w.relend(asker)
	return true
}

func (w *waits) end(asker, asked *Agent) {
	w.mu.Lock()
	for d, ends := range [2][2]*Agent{waitsFor: {asker, asked}, waitedOnBy: {asked, asker}} {
		others := w.edges[d][ends[0]]
		i := slices.Index(others, ends[1])
		if w.edges[d][ends[0]] = slices.Delete(others, i, i+1); len(others) == 1 {
			delete(w.edges[d], ends[0])
		}
	}
	w.mu.Unlock()
	asked.refresh()
	w.relend(asked)
}

// relend follows a change to what an agent lends.
func (w *waits) relend(a *Agent) {
	for _, other := range w.around(a, waitsFor) {
		other.refresh()
	}
}

// priority returns the highest of an agent's own and of those that wait for it.
func (w *waits) priority(a *Agent) int {
	highest := a.priority.Load()
	for _, lender := range w.around(a, waitedOnBy) {
		highest = max(highest, lender.priority.Load())
	}
	return int(highest)
}

package agent

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

// FirstTurn returns the number of the oldest turn that has not been pruned, or 0 if there is none.
func (a *Agent) FirstTurn() (int, error) { return a.table.store.FirstTurn(a.ID) }

// Export appends a line of JSON for the first turn after one number and up to another, and returns how far it has got.
func (a *Agent) Export(lines []byte, after, last int) ([]byte, int, error) {
	t, err := a.table.store.NextTurn(a.ID, after, last)
	if t.N == 0 {
		return lines, last, err
	}
	line := struct {
		Agent   string            `json:"agent"`
		Turn    int               `json:"turn"`
		Created string            `json:"created"`
		Status  string            `json:"status"`
		Errno   fault.Kind        `json:"errno,omitempty"`
		Reason  string            `json:"reason,omitempty"`
		Outcome store.Outcome     `json:"outcome,omitempty"`
		Prompt  string            `json:"prompt"`
		Output  string            `json:"output"`
		Figures map[string]int64  `json:"figures,omitempty"`
		Trace   []json.RawMessage `json:"trace,omitempty"`
	}{a.Name, t.N, audit.Stamp(time.Unix(0, t.Created)), t.Status, t.Failure, t.Reason, t.Outcome, t.Prompt, t.Output, map[string]int64{}, nil}
	for figure := range strings.Lines(t.Figures) {
		name, value, _ := strings.Cut(strings.TrimSpace(figure), " ")
		line.Figures[name], _ = strconv.ParseInt(value, 10, 64)
	}
	for event := range strings.Lines(t.Trace) {
		line.Trace = append(line.Trace, json.RawMessage(event))
	}
	text, err := json.Marshal(line)
	if err != nil {
		return lines, after, fault.New(fault.Failed, "turn %d is damaged: %v", t.N, err)
	}
	return append(append(lines, plain.Visible(string(text))...), '\n'), t.N, nil
}

// Prune deletes the turns up to n. It keeps the newest that has ended, and those that the conversation or learning needs.
func (a *Agent) Prune(n int) error {
	if a.learner.NeedsTurns() {
		return fault.New(fault.Busy, "the agent has yet to learn from some of its turns; try again when learning in status is 0")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	needed, why := a.endedTurns(), "is the newest that has ended"
	if a.progress.Head > 0 {
		head, err := a.table.store.Turn(a.ID, a.progress.Head)
		if err != nil {
			return err
		} else if head.Since < needed {
			needed, why = head.Since, "is in the conversation, which reset would end"
		}
	}
	if n >= needed {
		return fault.New(fault.Busy, "turn %d %s, so only those before it can be pruned", needed, why)
	}
	return a.table.write(func(tx *store.Tx) error { return tx.DeleteTurns(a.ID, n) })
}

// PruneAudit deletes the records up to the one with that CHAIN.
func (t *Table) PruneAudit(user uint32, chain string) error {
	if !gate.IsAdmin(user) {
		return fault.New(fault.NotYours, "only the daemon's user prunes the audit")
	}
	return t.store.PruneAudit(chain)
}

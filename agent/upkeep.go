package agent

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/store"
)

// FirstTurn returns the number of the oldest turn that has not been pruned, or 0 if there is none.
func (a *Agent) FirstTurn() (int, error) { return a.table.store.FirstTurn(a.ID) }

// Export appends a line of JSON for each of a few turns between two numbers, and returns how far it has got.
func (a *Agent) Export(lines []byte, after, last int) ([]byte, int, error) {
	const few = 16
	turns, err := a.table.store.Turns(a.ID, after, last, few)
	if len(turns) == 0 {
		return lines, last, err
	}
	for _, t := range turns {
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
		}{a.Name, t.N, time.Unix(0, t.Created).UTC().Format(audit.TimeFormat), t.Status, t.Failure, t.Reason, t.Outcome, t.Prompt, t.Output, map[string]int64{}, nil}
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
		lines = append(append(lines, gate.Visible(string(text))...), '\n')
	}
	return lines, turns[len(turns)-1].N, nil
}

// Prune deletes the turns up to n. It keeps the newest, and those that have not ended or that the conversation needs.
func (a *Agent) Prune(n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	needed, why := a.progress.Turns, "is the newest"
	if len(a.active) > 0 {
		needed, why = a.active[0].N, "has not ended"
	}
	if a.progress.Head > 0 && a.descriptor.KeepsHistory() {
		head, err := a.table.store.Turn(a.ID, a.progress.Head)
		if err == nil && head.Since < needed {
			needed, why = head.Since, "is in the conversation, which reset would end"
		} else if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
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

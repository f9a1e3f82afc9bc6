package store

import (
	"cmp"
	"time"

	"github.com/dshfs/dshfs/fault"
)

// Agent is what lasts of an agent.
type Agent struct {
	ID, Owner  uint32
	Name       string
	Descriptor []byte // a blob
	Progress
	Used
}

// Used is what counts against a quota or a budget.
type Used struct {
	Tokens, NetworkBytes int64
	Since                int64 // Unix nanoseconds
}

// Progress is the part of an agent that changes as it runs.
type Progress struct {
	Priority       int
	Quantum        time.Duration
	Paused, Killed bool
	Turns          int // the newest's number
	Head           int // the last turn of its conversation, or 0
}

const progressColumns = "priority, quantum_ns, paused, killed, turns, head"

func (p *Progress) columns() []any {
	return []any{&p.Priority, &p.Quantum, &p.Paused, &p.Killed, &p.Turns, &p.Head}
}

// Agents returns them all.
func (s *Store) Agents() ([]Agent, error) {
	return query(s, func(a *Agent) []any {
		return append([]any{&a.ID, &a.Owner, &a.Name, &a.Descriptor, &a.Tokens, &a.NetworkBytes, &a.Since}, a.columns()...)
	},
		"SELECT id, owner, name, descriptor, tokens, network_bytes, period_start, "+progressColumns+" FROM agents")
}

// AddAgent stores a new agent and sets its ID.
func (t *Tx) AddAgent(a *Agent) error {
	err := t.tx.QueryRow("INSERT INTO agents (name, owner, descriptor) VALUES (?, ?, ?) RETURNING id", a.Name, a.Owner, a.Descriptor).Scan(&a.ID)
	if err != nil {
		return err
	}
	return cmp.Or(t.SetProgress(a.ID, a.Progress), t.SetUsed(a.ID, a.Used))
}

// SetDescriptor replaces an agent's blob.
func (t *Tx) SetDescriptor(agent uint32, blob []byte) error {
	return t.exec("UPDATE agents SET descriptor = ? WHERE id = ?", blob, agent)
}

// SetProgress updates an agent.
func (t *Tx) SetProgress(agent uint32, p Progress) error {
	return t.exec("UPDATE agents SET ("+progressColumns+") = (?, ?, ?, ?, ?, ?) WHERE id = ?", append(p.columns(), agent)...)
}

// SetUsed updates what an agent has used of its quota.
func (t *Tx) SetUsed(agent uint32, u Used) error {
	return t.exec("UPDATE agents SET (tokens, network_bytes, period_start) = (?, ?, ?) WHERE id = ?", u.Tokens, u.NetworkBytes, u.Since, agent)
}

// SetBudgetUsed updates what all of a user's agents have used.
func (t *Tx) SetBudgetUsed(owner uint32, u Used) error {
	return t.exec("REPLACE INTO budgets VALUES (?, ?, ?, ?)", owner, u.Tokens, u.NetworkBytes, u.Since)
}

// BudgetUsed returns that, or nothing for a new user.
func (s *Store) BudgetUsed(owner uint32) (Used, error) {
	used, err := query(s, func(u *Used) []any { return []any{&u.Tokens, &u.NetworkBytes, &u.Since} },
		"SELECT tokens, network_bytes, period_start FROM budgets WHERE owner = ?", owner)
	return cmp.Or(used...), err
}

// DeleteAgent removes an agent and its turns. Its audit records stay.
func (t *Tx) DeleteAgent(agent uint32) error {
	return cmp.Or(t.exec("DELETE FROM turns WHERE agent = ?", agent), t.exec("DELETE FROM setbacks WHERE agent = ?", agent), t.exec("DELETE FROM agents WHERE id = ?", agent))
}

// Queued is the status of every stored turn that has not ended.
const Queued = "queued"

// AsBefore is the Head of a turn that ended ahead of older ones, and left the conversation to them.
const AsBefore = -1

// Turn is a prompt and what came of it. Conversations are chains of turns, so
// that resetting and rewinding only move an agent's Head.
type Turn struct {
	N       int
	Created int64 // Unix nanoseconds
	Prompt  string
	Status  string
	Failure fault.Kind
	Reason  string
	Figures string // as "key value" lines
	Parent  int    // the turn before it in its conversation, or 0
	Since   int    // the oldest turn that its context had room for
	Head    int    // the agent's Head after it, or AsBefore
	Output  string
	Trace   string
	Journal string // its steps so far, as JSON; empty if it had none
	Outcome Outcome
}

const turnColumns = "n, created, prompt, status, failure, reason, figures, parent, since, head, output, trace, journal, outcome"

func (t *Turn) columns() []any {
	return []any{&t.N, &t.Created, &t.Prompt, &t.Status, &t.Failure, &t.Reason, &t.Figures, &t.Parent, &t.Since, &t.Head, &t.Output, &t.Trace, &t.Journal, &t.Outcome}
}

// PutTurn stores a turn, in place of any with its number.
func (t *Tx) PutTurn(agent uint32, turn Turn) error {
	return t.exec("REPLACE INTO turns (agent, "+turnColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", append([]any{agent}, turn.columns()...)...)
}

// SetJournal records how far a turn has got.
func (t *Tx) SetJournal(agent uint32, n int, journal, trace string) error {
	return t.exec("UPDATE turns SET (journal, trace) = (?, ?) WHERE agent = ? AND n = ?", journal, trace, agent, n)
}

// CopyTurns gives an agent another's turns up to the last.
func (t *Tx) CopyTurns(to, from uint32, last int) error {
	return t.exec("INSERT INTO turns (agent, "+turnColumns+") SELECT ?, "+turnColumns+" FROM turns WHERE agent = ? AND n <= ?", to, from, last)
}

// Turn returns one turn.
func (s *Store) Turn(agent uint32, n int) (Turn, error) {
	turns, err := query(s, (*Turn).columns, "SELECT "+turnColumns+" FROM turns WHERE agent = ? AND n = ?", agent, n)
	if len(turns) == 0 {
		return Turn{}, cmp.Or(err, fault.New(fault.NotFound, "there is no turn %d", n))
	}
	return turns[0], nil
}

// NextTurn returns an agent's first after one number and up to another, or one whose N is 0.
func (s *Store) NextTurn(agent uint32, after, last int) (Turn, error) {
	turns, err := query(s, (*Turn).columns, "SELECT "+turnColumns+" FROM turns WHERE agent = ? AND n > ? AND n <= ? ORDER BY n LIMIT 1", agent, after, last)
	return cmp.Or(turns...), err
}

// FirstTurn returns the number of an agent's oldest, or 0.
func (s *Store) FirstTurn(agent uint32) (int, error) {
	first, err := query(s, oneColumn[int], "SELECT n FROM turns WHERE agent = ? ORDER BY n LIMIT 1", agent)
	return cmp.Or(first...), err
}

// QueuedTurns returns an agent's turns that have not ended, oldest first.
func (s *Store) QueuedTurns(agent uint32) ([]Turn, error) {
	return query(s, (*Turn).columns, "SELECT "+turnColumns+" FROM turns INDEXED BY queued_turns WHERE agent = ? AND status = 'queued' ORDER BY n", agent)
}

// Conversation returns the turns that lead to head and were in its context, oldest first.
func (s *Store) Conversation(agent uint32, head int) ([]Turn, error) {
	return query(s, (*Turn).columns, `
		WITH RECURSIVE chain (link, oldest) AS (
			SELECT n, since FROM turns WHERE agent = ?1 AND n = ?2
			UNION ALL
			SELECT parent, oldest FROM chain CROSS JOIN turns ON agent = ?1 AND n = link WHERE parent >= oldest
		) SELECT `+turnColumns+` FROM chain CROSS JOIN turns ON agent = ?1 AND n = link ORDER BY n`, agent, head)
}

// Setting returns a stored value, or "".
func (s *Store) Setting(name string) (string, error) {
	values, err := query(s, oneColumn[string], "SELECT value FROM settings WHERE name = ?", name)
	return cmp.Or(values...), err
}

// SetSetting stores a value.
func (t *Tx) SetSetting(name, value string) error {
	return t.exec("REPLACE INTO settings VALUES (?, ?)", name, value)
}

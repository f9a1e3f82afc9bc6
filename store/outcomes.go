package store

import "time"

// An Outcome is what a turn was worth. Most have none.
type Outcome string

// The outcomes.
const (
	Good    Outcome = "good"
	Retried Outcome = "retried" // good in the end
	Bad     Outcome = "bad"
)

// SetOutcome changes an ended turn's.
func (t *Tx) SetOutcome(agent uint32, n int, outcome Outcome) error {
	return t.exec("UPDATE turns SET (outcome, modified) = (?, ?) WHERE agent = ? AND n = ?",
		outcome, time.Now().UnixNano(), agent, n)
}

// GoodTurns returns some of the newest that were good at the first try, with only their numbers and prompts.
func (s *Store) GoodTurns(agent uint32, most int) ([]Turn, error) {
	return query(s, func(t *Turn) []any { return []any{&t.N, &t.Prompt} }, `
		SELECT n, prompt FROM (SELECT n, prompt, outcome FROM turns WHERE agent = ?1 ORDER BY n DESC LIMIT 16 * ?2)
		WHERE outcome = 'good' LIMIT ?2`, agent, most)
}

// A Setback is a turn that has yet to be learned from.
type Setback struct {
	N       int
	Failure string
}

// PutSetback queues one, in place of any of its turn.
func (t *Tx) PutSetback(agent uint32, s Setback) error {
	return t.exec("REPLACE INTO setbacks VALUES (?, ?, ?)", agent, s.N, s.Failure)
}

// DeleteSetback takes a turn's from the queue.
func (t *Tx) DeleteSetback(agent uint32, n int) error {
	return t.exec("DELETE FROM setbacks WHERE agent = ? AND n = ?", agent, n)
}

// NextSetback returns an agent's oldest, or one of turn 0.
func (s *Store) NextSetback(agent uint32) (Setback, error) {
	return queryOne(s, func(s *Setback) []any { return []any{&s.N, &s.Failure} },
		"SELECT n, failure FROM setbacks WHERE agent = ? ORDER BY n LIMIT 1", agent)
}

// A ToolRecord is how a made tool has fared since it last changed.
type ToolRecord struct{ Calls, Failures, InARow int }

// CountToolCall adds to a tool's record.
func (t *Tx) CountToolCall(folder, name string, failed bool) error {
	return t.exec(`INSERT INTO tool_records VALUES (?1, ?2, 1, ?3, ?3) ON CONFLICT DO UPDATE
		SET calls = calls + 1, failures = failures + ?3, in_a_row = (in_a_row + 1) * ?3`, folder, name, failed)
}

// DeleteToolRecord starts one afresh.
func (t *Tx) DeleteToolRecord(folder, name string) error {
	return t.exec("DELETE FROM tool_records WHERE folder = ? AND name = ?", folder, name)
}

// ToolRecord returns one.
func (s *Store) ToolRecord(folder, name string) (ToolRecord, error) {
	return queryOne(s, func(r *ToolRecord) []any { return []any{&r.Calls, &r.Failures, &r.InARow} },
		"SELECT calls, failures, in_a_row FROM tool_records WHERE folder = ? AND name = ?", folder, name)
}

package store

import "fmt"

// migrations bring a database to each version in turn, each in one transaction. Released ones never change.
var migrations = [][]func(*Tx) error{{script(`
	CREATE TABLE agents (
		id INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: audit records outlive their agent
		name TEXT NOT NULL UNIQUE, owner INTEGER NOT NULL, descriptor BLOB NOT NULL,
		priority INTEGER NOT NULL DEFAULT 0, quantum_ns INTEGER NOT NULL DEFAULT 0,
		paused INTEGER NOT NULL DEFAULT 0, killed INTEGER NOT NULL DEFAULT 0,
		turns INTEGER NOT NULL DEFAULT 0, head INTEGER NOT NULL DEFAULT 0,
		tokens INTEGER NOT NULL DEFAULT 0, period_start INTEGER NOT NULL DEFAULT 0
	) STRICT;
	CREATE TABLE turns (
		agent INTEGER NOT NULL, n INTEGER NOT NULL, created INTEGER NOT NULL, prompt TEXT NOT NULL,
		status TEXT NOT NULL, failure TEXT NOT NULL, reason TEXT NOT NULL, figures TEXT NOT NULL,
		parent INTEGER NOT NULL, since INTEGER NOT NULL, head INTEGER NOT NULL,
		output TEXT NOT NULL, trace TEXT NOT NULL,
		PRIMARY KEY (agent, n)
	) STRICT;
	CREATE INDEX queued_turns ON turns (agent, n) WHERE status = 'queued';
	CREATE TABLE audit (id INTEGER PRIMARY KEY, agent INTEGER NOT NULL, ends_at INTEGER NOT NULL, line TEXT NOT NULL) STRICT;
	CREATE INDEX audit_by_offset ON audit (agent, ends_at);
	CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
`)}, {script(`
	ALTER TABLE agents ADD COLUMN network_bytes INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE turns ADD COLUMN journal TEXT NOT NULL DEFAULT '';
	CREATE TABLE budgets (owner INTEGER PRIMARY KEY, tokens INTEGER NOT NULL, network_bytes INTEGER NOT NULL, period_start INTEGER NOT NULL) STRICT;
	ALTER TABLE audit RENAME TO old_audit;
	CREATE TABLE audit (
		ends_at INTEGER PRIMARY KEY, agent INTEGER NOT NULL, agent_ends_at INTEGER NOT NULL,
		owner INTEGER NOT NULL, owner_ends_at INTEGER NOT NULL, line TEXT NOT NULL
	) STRICT;
	CREATE INDEX audit_of_agent ON audit (agent, agent_ends_at);
	CREATE INDEX audit_of_owner ON audit (owner, owner_ends_at);
`), chainOldAudit, script("DROP TABLE old_audit")}}

func script(statements string) func(*Tx) error {
	return func(t *Tx) error {
		_, err := t.tx.Exec(statements)
		return err
	}
}

func (s *Store) migrate() error {
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("it has version %d, and this dshfs knows up to %d; use a newer dshfs", version, len(migrations))
	}
	_, err := s.db.Exec("PRAGMA journal_mode = WAL")
	for ; err == nil && version < len(migrations); version++ {
		changes := []write{{change: script(fmt.Sprint("PRAGMA user_version = ", version+1))}}
		for _, change := range migrations[version] {
			changes = append(changes, write{change: change})
		}
		err = s.commit(changes...)
	}
	return err
}

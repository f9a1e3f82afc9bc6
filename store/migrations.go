package store

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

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
`), chainOldAudit, script("DROP TABLE old_audit")}, {script(`
	UPDATE turns SET journal = json_set(journal, '$.outside', 'a call') WHERE journal LIKE '%"calls":%' AND json_valid(journal);
	ALTER TABLE turns ADD COLUMN outcome TEXT NOT NULL DEFAULT '';
	CREATE TABLE setbacks (agent INTEGER NOT NULL, n INTEGER NOT NULL, failure TEXT NOT NULL, PRIMARY KEY (agent, n)) STRICT;
	CREATE TABLE lessons (
		key INTEGER PRIMARY KEY, folder TEXT NOT NULL, id TEXT NOT NULL, path TEXT NOT NULL, file TEXT NOT NULL, subject TEXT NOT NULL,
		standing TEXT NOT NULL, untried INTEGER NOT NULL, confidence REAL NOT NULL, since INTEGER NOT NULL,
		good INTEGER NOT NULL DEFAULT 0, bad INTEGER NOT NULL DEFAULT 0, seen INTEGER NOT NULL DEFAULT 1, vector BLOB,
		UNIQUE (folder, id)
	) STRICT;
	CREATE INDEX untried_lessons ON lessons (folder) WHERE untried;
	CREATE INDEX unembedded_lessons ON lessons (folder) WHERE vector IS NULL;
	CREATE VIRTUAL TABLE lesson_signs USING vec0 (folder TEXT PARTITION KEY, signs BIT[512], chunk_size=256);
	CREATE TABLE tool_records (
		folder TEXT NOT NULL, name TEXT NOT NULL, calls INTEGER NOT NULL, failures INTEGER NOT NULL, in_a_row INTEGER NOT NULL,
		PRIMARY KEY (folder, name)
	) STRICT;
`)}}

func script(statements string) func(*Tx) error {
	return func(t *Tx) error {
		_, err := t.tx.Exec(statements)
		return err
	}
}

func knownVersion(db *sql.DB) (version int, err error) {
	if err = db.QueryRow("PRAGMA user_version").Scan(&version); version > len(migrations) {
		err = fmt.Errorf("it has version %d, and this dshfs knows up to %d; use a newer dshfs", version, len(migrations))
	}
	return version, err
}

// Inspect returns why the database of a state folder would not open, if it has one. A daemon may be running.
func Inspect(dir string) error {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	db, err := sql.Open("sqlite", address(path, "query_only(1)"))
	if err == nil {
		_, err = knownVersion(db)
		_ = db.Close()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, explain(err))
	}
	return nil
}

func (s *Store) migrate() error {
	version, err := knownVersion(s.db)
	if err == nil {
		_, err = s.db.Exec("PRAGMA journal_mode = WAL")
	}
	for ; err == nil && version < len(migrations); version++ {
		changes := []write{{change: script(fmt.Sprint("PRAGMA user_version = ", version+1))}}
		for _, change := range migrations[version] {
			changes = append(changes, write{change: change})
		}
		err = s.commit(changes...)
	}
	return err
}

package store

import (
	"cmp"
	"database/sql"
	"errors"
	"os"
	"strings"
	"sync/atomic"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
)

// A View is some of the audit, read as a file. Each record has its offset in three of them.
type View struct {
	where, endsAt string
	id            uint32
}

// WholeAudit has every record.
var WholeAudit = View{where: "?1 = 0", endsAt: "ends_at"}

// AgentAudit has one agent's records.
func AgentAudit(agent uint32) View { return View{"agent = ?1", "agent_ends_at", agent} }

// OwnerAudit has those of one user's agents.
func OwnerAudit(owner uint32) View { return View{"owner = ?1", "owner_ends_at", owner} }

// A tail is a view's last line, and where it ends.
type tail struct {
	end  int64
	line string
}

func (t *tail) columns() []any { return []any{&t.end, &t.line} }

func (v View) lines() string { return "SELECT " + v.endsAt + ", line FROM audit WHERE " + v.where }
func (v View) last() string  { return v.lines() + " ORDER BY " + v.endsAt + " DESC LIMIT 1" }

// Audit appends records to their chains.
func (t *Tx) Audit(records ...audit.Record) (err error) {
	for i := 0; err == nil && i < len(records); i++ {
		err = t.seal(records[i])
	}
	return err
}

func (t *Tx) seal(r audit.Record) error {
	views, tails := [3]View{WholeAudit, AgentAudit(r.ID), OwnerAudit(r.Owner)}, [3]tail{}
	for i, v := range views {
		var known bool
		if tails[i], known = t.store.tails[v]; !known {
			if err := t.tx.QueryRow(v.last(), v.id).Scan(tails[i].columns()...); err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
		}
	}
	hash, _ := audit.Links(tails[1].line)
	_, chain := audit.Links(tails[2].line)
	line := r.Seal(hash, chain)
	for i, v := range views {
		tails[i] = tail{tails[i].end + int64(len(line)), line}
		t.store.tails[v] = tails[i]
	}
	return t.insertAudit(tails[0].end, r.ID, tails[1].end, r.Owner, tails[2].end, line)
}

func (t *Tx) insertAudit(end int64, agent uint32, agentEnd int64, owner uint32, ownerEnd int64, line string) error {
	return t.exec("INSERT INTO audit (ends_at, agent, agent_ends_at, owner, owner_ends_at, line) VALUES (?, ?, ?, ?, ?, ?)", end, agent, agentEnd, owner, ownerEnd, line)
}

// start returns where a view's first line begins, which is not 0 once it has been pruned.
func (s *Store) start(v View) (int64, error) {
	first, err := query(s, (*tail).columns, v.lines()+" ORDER BY "+v.endsAt+" LIMIT 1", v.id)
	return cmp.Or(first...).end - int64(len(cmp.Or(first...).line)), err
}

// AuditSize returns the bytes of a view.
func (s *Store) AuditSize(v View) (int64, error) {
	s.pruning.RLock()
	defer s.pruning.RUnlock()
	start, startErr := s.start(v)
	tails, err := query(s, (*tail).columns, v.last(), v.id)
	return cmp.Or(tails...).end - start, cmp.Or(startErr, err)
}

// An AuditReader reads a view as if it were a file. Its offsets stay as they are when the audit is pruned, until it reads from 0 again.
type AuditReader struct {
	store *Store
	view  View
	base  atomic.Int64
}

// OpenAudit returns one that needs no closing.
func (s *Store) OpenAudit(v View) (*AuditReader, error) {
	r := &AuditReader{store: s, view: v}
	start, err := s.start(v)
	r.base.Store(start)
	return r, err
}

var errPruned = fault.New("ESTALE", "the records that come next have been pruned")

// Read returns 0 at the end.
func (r *AuditReader) Read(p []byte, offset int64) (n int, err error) {
	s, v := r.store, r.view
	s.pruning.RLock()
	defer s.pruning.RUnlock()
	start, err := s.start(v)
	if err != nil {
		return 0, err
	} else if offset == 0 {
		r.base.Store(start)
	}
	offset += r.base.Load()
	rows, err := query(s, (*tail).columns, v.lines()+strings.ReplaceAll(" AND END > ?2 AND END <= coalesce("+
		"(SELECT min(END) FROM audit WHERE "+v.where+" AND END >= ?3), ?3) ORDER BY END", "END", v.endsAt), v.id, offset, offset+int64(len(p)))
	if start != r.base.Load() {
		if first, _ := audit.Parse(strings.TrimSuffix(cmp.Or(rows...).line, "\n")); offset < start || first.IsAnchor() {
			return 0, errPruned
		}
	}
	for _, r := range rows {
		skip := int64(len(r.line)) - (r.end - offset) + int64(n)
		if skip < 0 || skip > int64(len(r.line)) {
			return n, errors.New("the audit is damaged: a record is missing or has changed its length")
		}
		n += copy(p[n:], r.line[skip:])
	}
	return n, err
}

// chainOldAudit seals the records of version 1, whose agents were all the daemon's user's.
func chainOldAudit(t *Tx) error {
	rows, err := t.tx.Query("SELECT agent, coalesce(name, ''), line FROM old_audit LEFT JOIN agents ON agents.id = agent ORDER BY old_audit.id")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		r := audit.Record{Actor: audit.Actor{Owner: uint32(os.Getuid())}}
		if err := rows.Scan(&r.ID, &r.Name, &r.Text); err != nil {
			return err
		}
		r.Text = strings.TrimSuffix(r.Text, "\n") + string(audit.Fields{}.Text("AGENT", r.Name))
		if err := t.seal(r); err != nil {
			return err
		}
	}
	return rows.Err()
}

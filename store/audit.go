package store

import (
	"errors"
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
func (t *Tx) Audit(records ...audit.Record) error {
	for _, record := range records {
		if err := t.seal(record); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) tail(v View) (tail, error) {
	if known, ok := t.store.tails[v]; ok {
		return known, nil
	}
	return queryOne(t, (*tail).columns, v.last(), v.id)
}

// lengthen notes that a line follows a view's tail, and returns where that line ends.
func (t *Tx) lengthen(v View, before tail, line string) int64 {
	end := before.end + int64(len(line))
	t.store.tails[v] = tail{end, line}
	return end
}

func (t *Tx) seal(r audit.Record) error {
	whole, err := t.tail(WholeAudit)
	if err != nil {
		return err
	}
	agent, err := t.tail(AgentAudit(r.ID))
	if err != nil {
		return err
	}
	owner, err := t.tail(OwnerAudit(r.Owner))
	if err != nil {
		return err
	}
	hash, _ := audit.Links(agent.line)
	_, chain := audit.Links(owner.line)
	line := r.Seal(hash, chain)
	return t.insertAudit(auditRow{
		agent: r.ID, owner: r.Owner, line: line,
		end:      t.lengthen(WholeAudit, whole, line),
		agentEnd: t.lengthen(AgentAudit(r.ID), agent, line),
		ownerEnd: t.lengthen(OwnerAudit(r.Owner), owner, line),
	})
}

// An auditRow is a line, with where it ends in each of its three views.
type auditRow struct {
	agent, owner            uint32
	end, agentEnd, ownerEnd int64
	line                    string
}

func (t *Tx) insertAudit(r auditRow) error {
	return t.exec("INSERT INTO audit (ends_at, agent, agent_ends_at, owner, owner_ends_at, line) VALUES (?, ?, ?, ?, ?, ?)",
		r.end, r.agent, r.agentEnd, r.owner, r.ownerEnd, r.line)
}

// selectStart selects where a view's first line begins, which is not 0 once it has been pruned.
func (v View) selectStart() string {
	return "SELECT " + v.endsAt + " - octet_length(line) FROM audit WHERE " + v.where + " ORDER BY " + v.endsAt + " LIMIT 1"
}

func (s *Store) start(v View) (int64, error) {
	return queryOne(s, oneColumn[int64], v.selectStart(), v.id)
}

// AuditSize returns the bytes of a view.
func (s *Store) AuditSize(v View) (int64, error) {
	selectEnd := "SELECT max(" + v.endsAt + ") FROM audit WHERE " + v.where
	return queryOne(s, oneColumn[int64], "SELECT coalesce(("+selectEnd+") - ("+v.selectStart()+"), 0)", v.id)
}

// An AuditReader reads a view as if it were a file.
// Its offsets stay as they are when the audit is pruned, until it reads from 0 again.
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
func (r *AuditReader) Read(p []byte, offset int64) (int, error) {
	for {
		start, err := r.store.start(r.view)
		if err != nil {
			return 0, err
		}
		if offset == 0 {
			r.base.Store(start)
		}
		from := offset + r.base.Load()
		lines, err := r.store.linesOver(r.view, from, from+int64(len(p)))
		if err != nil {
			return 0, err
		}
		startNow, err := r.store.start(r.view)
		if err != nil {
			return 0, err
		}
		if startNow != start {
			continue // It was pruned between the queries.
		}
		if start != r.base.Load() && (from < start || beginsWithAnchor(lines)) {
			return 0, errPruned
		}
		return copyLines(p, lines, from)
	}
}

// linesOver returns the lines of a view that have any of the bytes from one offset to another.
func (s *Store) linesOver(v View, from, to int64) ([]tail, error) {
	lastEnd := "SELECT min(" + v.endsAt + ") FROM audit WHERE " + v.where + " AND " + v.endsAt + " >= ?3"
	text := v.lines() + " AND " + v.endsAt + " > ?2 AND " + v.endsAt + " <= coalesce((" + lastEnd + "), ?3) ORDER BY " + v.endsAt
	return query(s, (*tail).columns, text, v.id, from, to)
}

func beginsWithAnchor(lines []tail) bool {
	if len(lines) == 0 {
		return false
	}
	first, _ := audit.Parse(lines[0].line)
	return first.IsAnchor()
}

func copyLines(p []byte, lines []tail, from int64) (int, error) {
	n := 0
	for _, l := range lines {
		length := int64(len(l.line))
		skip := from + int64(n) - (l.end - length)
		if skip < 0 || skip > length {
			return n, errors.New("the audit is damaged: a record is missing or has changed its length")
		}
		n += copy(p[n:], l.line[skip:])
	}
	return n, nil
}

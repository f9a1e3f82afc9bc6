package store

import (
	"cmp"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
)

// DeleteTurns removes an agent's up to n.
func (t *Tx) DeleteTurns(agent uint32, n int) error {
	return cmp.Or(t.exec("DELETE FROM turns WHERE agent = ? AND n <= ?", agent, n), t.exec("DELETE FROM setbacks WHERE agent = ? AND n <= ?", agent, n))
}

// PruneAudit puts anchors in place of the records up to the one with that CHAIN.
func (s *Store) PruneAudit(chain string) error {
	s.pruning.Lock()
	defer s.pruning.Unlock()
	cut, err := query(s, oneColumn[int64], "SELECT ends_at FROM audit WHERE substr(line, -33, 32) = ? ORDER BY ends_at DESC LIMIT 1", chain)
	if cut == nil {
		return cmp.Or(err, fault.New(fault.Invalid, "no record has the CHAIN %.40q", chain))
	}
	return s.Write(func(t *Tx) error { return t.pruneAudit(cut[0]) })
}

// pruneAudit lays the anchors out backwards from the cut, so that what follows keeps its place in each view.
func (t *Tx) pruneAudit(cut int64) error {
	type last struct {
		agent, owner            uint32
		end, agentEnd, ownerEnd int64
		line                    string
		goesOn                  bool
	}
	lasts, err := queryIn(t, func(l *last) []any {
		return []any{&l.agent, &l.owner, &l.end, &l.agentEnd, &l.ownerEnd, &l.line, &l.goesOn}
	}, `
		SELECT *, agent IN (SELECT id FROM agents) OR EXISTS (SELECT 1 FROM audit WHERE audit.agent = pruned.agent AND agent_ends_at > pruned.agent_ends_at) FROM (
			SELECT agent, owner, max(ends_at) AS end, agent_ends_at, owner_ends_at, line FROM audit WHERE ends_at <= ? GROUP BY agent
		) AS pruned ORDER BY end DESC`, cut)
	err = cmp.Or(err, t.exec("DELETE FROM audit WHERE ends_at <= ?", cut))
	clear(t.store.tails)
	owners := map[uint32]*tail{}
	for _, l := range lasts {
		owner, known := owners[l.owner]
		if !known {
			owner = &tail{l.ownerEnd, l.line}
			owners[l.owner] = owner
		} else if !l.goesOn {
			continue
		}
		line := audit.Anchor(l.line, owner.line)
		err = cmp.Or(err, t.insertAudit(cut, l.agent, l.agentEnd, l.owner, owner.end, line))
		cut, owner.end = cut-int64(len(line)), owner.end-int64(len(line))
	}
	return err
}

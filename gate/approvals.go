package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
)

const approvalPatience = 24 * time.Hour

// ReasonDenied is that of a call that a person has denied.
const ReasonDenied = "DENIED"

// Approvals are the calls and the proposals that wait for a person.
type Approvals struct {
	mu      sync.Mutex
	waiting map[string]*Approval
}

// An Approval is one of those.
type Approval struct {
	audit.Actor
	ID      string
	Request string // a line of JSON
	Created time.Time

	Proposal // zero for a call

	all     *Approvals
	decided chan decision
}

// A Proposal is a lasting change, which waits until it is decided or withdrawn.
type Proposal struct {
	Diff, Evidence string
	Settle         func(user uint32, refusal error) error
}

type decision struct {
	by  uint32
	err error
}

// ApprovalID follows from where in the turn a call is and from its exact
// arguments, so it is the same after a restart and never another call's.
func ApprovalID(actor audit.Actor, turn int, place, syscall string, arguments any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s %s %s", actor.ID, turn, place, syscall, plain.Spaced(arguments)))
	return fmt.Sprintf("%x", sum[:8])
}

// Ask lists a call until Await returns.
func (all *Approvals) Ask(actor audit.Actor, id string, since time.Time, turn int, syscall string, arguments any) *Approval {
	a := &Approval{Actor: actor, ID: id, Created: since, decided: make(chan decision, 1)}
	exact := plain.Spaced(arguments)
	a.Request = plain.JSONLine(struct {
		Agent     string          `json:"agent"`
		Turn      int             `json:"turn"`
		Syscall   string          `json:"syscall"`
		Arguments json.RawMessage `json:"arguments"`
		Expires   string          `json:"expires"`
	}{actor.Name, turn, syscall, json.RawMessage(exact), a.Created.Add(approvalPatience).UTC().Format(time.RFC3339)})
	all.List(a)
	return a
}

// List shows an approval until it is withdrawn.
func (all *Approvals) List(a *Approval) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if a.all = all; all.waiting == nil {
		all.waiting = map[string]*Approval{}
	}
	all.waiting[a.ID] = a
}

// Await returns nil once the call is approved. Its fields say who decided.
func (a *Approval) Await(ctx context.Context) (audit.Fields, error) {
	expired := fault.New(fault.TimedOut, "nobody approved the call within a day")
	ctx, cancel := context.WithDeadlineCause(ctx, a.Created.Add(approvalPatience), expired)
	defer cancel()
	defer a.Withdraw()
	fields := audit.Fields{}.Text("APPROVAL", a.ID)
	select {
	case d := <-a.decided:
		return fields.Number("DECIDED_BY", int64(d.by)), d.err
	case <-ctx.Done():
		return fields, context.Cause(ctx)
	}
}

// Withdraw reports whether it was still waiting.
func (a *Approval) Withdraw() bool {
	a.all.mu.Lock()
	defer a.all.mu.Unlock()
	waiting := a.all.waiting[a.ID] == a
	if waiting {
		delete(a.all.waiting, a.ID)
	}
	return waiting
}

// Approve lets the call run.
func (a *Approval) Approve(user uint32) error { return a.decide(decision{by: user}) }

// Deny gives the model the reason in place of a result.
func (a *Approval) Deny(user uint32, reason string) error {
	return a.decide(decision{user, fault.Because(ReasonDenied, fault.Denied, "a person denied the call: %s", cmp.Or(reason, "no reason was given"))})
}

func (a *Approval) decide(d decision) error {
	if a.Settle != nil {
		return a.Settle(d.by, d.err)
	}
	if !a.Withdraw() {
		return fault.New(fault.NotFound, "approval %s has been decided, or its turn has ended", a.ID)
	}
	a.decided <- d
	return nil
}

// MayDecide reports whether an approval is a user's to see and to decide.
func (a *Approval) MayDecide(user uint32) bool { return ActsFor(user, a.Owner) }

// Waiting returns them all, oldest first.
func (all *Approvals) Waiting() []*Approval {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.SortedFunc(maps.Values(all.waiting), func(a, b *Approval) int { return a.Created.Compare(b.Created) })
}

// Find returns the one with that id, or nil.
func (all *Approvals) Find(id string) *Approval {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.waiting[id]
}

package turn

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/store"
)

// awaitClearance waits for a call's approval, if it needs one, and for the end of a pause. Both may
// take long, so the call is held to the descriptor that is in force before them, and again after them.
func (l *loop) awaitClearance(ctx context.Context, c *call) error {
	if err := c.Recheck(l.Host.Descriptor()); err != nil {
		return err
	}
	for {
		if c.owesApproval() {
			if err := l.awaitApprovalOf(ctx, c); err != nil {
				return err
			}
		}
		if err := l.world.awaitGoAhead(ctx); err != nil {
			return err
		}
		if err := c.Recheck(l.Host.Descriptor()); err != nil {
			return err
		}
		if !c.owesApproval() {
			return nil
		}
	}
}

func (c *call) owesApproval() bool { return c.approval == nil && c.NeedsApproval() }

func (l *loop) awaitApprovalOf(ctx context.Context, c *call) error {
	if err := c.BeforeApproval(); err != nil {
		return err
	}
	// What the approval is for has to outlast a restart.
	l.noteFilesSeen()
	if err := l.save(); err != nil {
		return err
	}
	var err error
	c.approval, err = l.awaitApproval(ctx, c.place, c.Syscall(), c.Arguments())
	return err
}

// awaitApproval returns fields that say who decided.
func (l *loop) awaitApproval(ctx context.Context, place, syscall string, arguments any) (audit.Fields, error) {
	id := gate.ApprovalID(l.Caller.Actor, l.Number, place, syscall, arguments)
	since := l.Record.askedSince(id)
	if since.IsZero() {
		since = time.Now()
		l.Record.add(approvalAsked{since, id, syscall})
		l.saveSoon()
	}
	approval := l.Gate.Approvals.Ask(l.Caller.Actor, id, since, l.Number, syscall, arguments)
	l.Host.Announce(audit.Fields{}.Text("APPROVAL", approval.ID).Text("SYSCALL", syscall))
	return approval.Await(ctx)
}

// askedSince returns when an approval was first asked for, or the zero time.
func (r *Record) askedSince(id string) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.approvals[id]
}

// AwaitedApproval returns the id of the approval at which some stored events end, or "".
func AwaitedApproval(events []store.Event) string {
	for _, e := range slices.Backward(events) {
		switch e.Kind {
		case approvalAsked{}.kind():
			var asked approvalAsked
			_ = json.Unmarshal([]byte(e.Line), &asked) // The turn reports a record that is damaged.
			return asked.ID
		case effectBegun{}.kind(), result{}.kind(), thought{}.kind():
			return ""
		}
	}
	return ""
}

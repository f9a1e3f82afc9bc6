package fs

import (
	"strings"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
)

func (t *tree) approvalIDs(user uint32) (ids []string, _ error) {
	for _, a := range t.approvals.Waiting() {
		if a.MayDecide(user) {
			ids = append(ids, a.ID)
		}
	}
	return ids, nil
}

func (t *tree) approvalDir(user uint32, id string) (*Node, error) {
	a := t.approvals.Find(id)
	if a == nil || !a.MayDecide(user) {
		return nil, errNotFound
	}
	help := "approve        run the call\ndeny [REASON]  give the model the reason in place of a result\n"
	files := []*Node{constantFile("request", a.Request)}
	if a.Settle != nil {
		help = "approve        merge the change\ndeny [REASON]  drop it\n"
		files = append(files, constantFile("diff", a.Diff), constantFile("evidence", a.Evidence))
	}
	n := dir(id, append(files, linesFile(constantFile("ctl", help), func(user uint32, line string) error { return decide(a, user, line) }, t.note))...)
	n.Modified = a.Created
	return guarded(n, &a.Owner, a.MayDecide), nil
}

func decide(a *gate.Approval, user uint32, line string) error {
	switch verb, reason := cutWord(line); {
	case strings.EqualFold(line, "approve"):
		return a.Approve(user)
	case strings.EqualFold(verb, "deny"):
		return a.Deny(user, reason)
	}
	return fault.New(fault.Invalid, "%.40q is neither approve nor deny [REASON]", line)
}

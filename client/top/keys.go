package top

import (
	"errors"
	"slices"
	"unicode"

	"github.com/gdamore/tcell/v2"

	"github.com/dshfs/dshfs/client"
)

// press returns false to quit.
func (v *view) press(key *tcell.EventKey) bool {
	_, height := v.screen.Size()
	letter, page := unicode.ToLower(key.Rune()), max(1, height-2)
	move := map[tcell.Key]int{tcell.KeyUp: -1, tcell.KeyDown: 1, tcell.KeyPgUp: -page, tcell.KeyPgDn: page, tcell.KeyHome: -len(v.agents), tcell.KeyEnd: len(v.agents)}[key.Key()] +
		map[rune]int{'k': -1, 'j': 1, ' ': page}[letter]
	var err error
	switch q := v.question; {
	case key.Key() == tcell.KeyCtrlC || q == nil && letter == 'q':
		return false
	case q != nil && move != 0:
		q.scrolled += max(-page, min(move, page)) // so that no part goes unseen
	case q != nil && letter == 'y' && q.seen:
		v.question, err = nil, q.yes()
	case q != nil && letter == 'n' && q.no != nil:
		v.question, err = nil, q.no()
	case q != nil && (letter == 'n' || letter == 'q' || key.Key() == tcell.KeyEscape):
		v.question = nil
	case q != nil || len(v.agents) == 0:
	case move != 0:
		v.selected = v.agents[max(0, min(v.row()+move, len(v.agents)-1))].name()
	default:
		err = v.control(v.agents[v.row()], letter)
	}
	if v.message = ""; err != nil {
		v.message = err.Error()
	}
	return true
}

func (v *view) control(a agent, letter rune) error {
	folder := v.tree.In("agents", a.name())
	set := func(field, value string, verb ...any) error {
		err := folder.Control(verb...)
		if err == nil {
			a.fields[field] = value // until the next sample
		}
		return err
	}
	switch letter {
	case 'p':
		if a.fields["state"] == "PAUSED" {
			return set("state", "READY", "resume")
		}
		return set("state", "PAUSED", "pause")
	case '+', '=':
		return set("priority", short(a.number("priority")+1), "priority", a.number("priority")+1)
	case '-':
		return set("priority", short(a.number("priority")-1), "priority", a.number("priority")-1)
	case 'c':
		v.question = &question{text: "Cancel all open turns of " + a.name() + "?", yes: func() error { return folder.Control("cancel") }}
	case 'a':
		return v.review(a)
	}
	return nil
}

// review asks about an approval of the agent, or else of any.
func (v *view) review(a agent) error {
	if len(v.approvals) == 0 {
		return errors.New("nothing waits for approval")
	}
	approval := v.approvals[max(0, slices.IndexFunc(v.approvals, func(w client.Approval) bool { return w.Agent == a.name() }))]
	decide := func(verb string) func() error {
		return func() error {
			v.approvals = slices.DeleteFunc(v.approvals, func(w client.Approval) bool { return w == approval })
			return approval.Control(verb)
		}
	}
	v.question = &question{text: "Allow " + approval.Agent + " this?\n\n" + approval.Request, yes: decide("approve"), no: decide("deny")}
	return nil
}

package fs

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
)

type verb struct {
	name, argument, help string // an argument in brackets may be left out
	ownersOnly           bool   // not for a group that the agent is shared with
	act                  action
}

type action func(a *agent.Agent, user uint32, argument string) error

const anyone, owner = false, true

var verbs = []verb{
	{"cancel", "[N]", "end turn N, or all that are running or queued", anyone, numbered("cancel", agent.Range{Least: 1, Most: math.MaxInt32}, (*agent.Agent).Cancel)},
	{"pause", "", "stop at the present token", anyone, bare(func(a *agent.Agent) error { return a.SetPaused(true) })},
	{"resume", "", "go on from there", anyone, bare(func(a *agent.Agent) error { return a.SetPaused(false) })},
	{"kill", "", "end all turns and take no more", owner, bare((*agent.Agent).Kill)},
	{"refill", "", "zero what quotas have used, and revive", owner, bare((*agent.Agent).Refill)},
	{"reset", "", "forget the conversation", anyone, bare(func(a *agent.Agent) error { return a.Rewind(0) })},
	{"rewind", "N", "the conversation as it was after turn N", anyone, numbered("rewind", agent.Range{Most: math.MaxInt32}, (*agent.Agent).Rewind)},
	{"fork", "NAME", "make a copy that shares the cache", anyone, (*agent.Agent).Fork},
	{"priority", "N", "-10 to 10; higher goes first", owner, numbered("priority", agent.PriorityRange, (*agent.Agent).SetPriority)},
	{"quantum", "NS", "the longest step of the engine while it runs", owner, numbered("quantum", agent.QuantumRange, (*agent.Agent).SetQuantum)},
}

func bare(act func(*agent.Agent) error) action {
	return func(a *agent.Agent, _ uint32, _ string) error { return act(a) }
}

// numbered passes 0 for an argument that was left out.
func numbered[T int | time.Duration](name string, r agent.Range, act func(*agent.Agent, T) error) action {
	return func(a *agent.Agent, _ uint32, argument string) error {
		if argument == "" {
			return act(a, 0)
		}
		n, err := r.Parse(name, argument)
		if err != nil {
			return err
		}
		return act(a, T(n))
	}
}

func checkOwner(a *agent.Agent, user uint32, what string) error {
	if !gate.ActsFor(user, a.Owner) {
		return fault.New(fault.NotYours, "%s is for the agent's owner alone; fork it to have one of your own", what)
	}
	return nil
}

func (v verb) usage() string { return strings.TrimSpace(v.name + " " + v.argument) }

func verbHelp() string {
	var help strings.Builder
	for _, v := range verbs {
		fmt.Fprintf(&help, "%-12s %s\n", v.usage(), v.help)
	}
	return help.String()
}

func control(a *agent.Agent, user uint32, line string) error {
	words := strings.Fields(line)
	for _, v := range verbs {
		if !strings.EqualFold(v.name, words[0]) {
			continue
		}
		given, most := len(words)-1, len(strings.Fields(v.argument))
		if given > most || given < most && v.argument[0] != '[' {
			return fault.New(fault.Invalid, "%.80q is not of the form %s", line, v.usage())
		}
		if err := checkOwner(a, user, v.name); err != nil && v.ownersOnly {
			return err
		}
		return v.act(a, user, strings.Join(words[1:], " "))
	}
	return fault.New(fault.Invalid, "%.40q is not a verb; read ctl for the list", words[0])
}

func ctlFile(a *agent.Agent) *Node {
	return linesFile("ctl", verbHelp,
		func(user uint32, line string) error { return control(a, user, line) },
		func(_ uint32, err error) error { return a.Note(err) })
}

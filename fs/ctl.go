package fs

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/fault"
)

type verb struct {
	name, argument, help string // an argument in brackets may be left out
	act                  func(a *agent.Agent, argument string) error
}

var verbs = []verb{
	{"cancel", "[N]", "end turn N, or all that are running or queued", numbered("cancel", agent.Range{Least: 1, Most: math.MaxInt32}, (*agent.Agent).Cancel)},
	{"pause", "", "stop at the present token", func(a *agent.Agent, _ string) error { return a.SetPaused(true) }},
	{"resume", "", "go on from there", func(a *agent.Agent, _ string) error { return a.SetPaused(false) }},
	{"kill", "", "end all turns and take no more", func(a *agent.Agent, _ string) error { return a.Kill() }},
	{"refill", "", "zero what quotas have used, and revive", func(a *agent.Agent, _ string) error { return a.Refill() }},
	{"reset", "", "forget the conversation", func(a *agent.Agent, _ string) error { return a.Rewind(0) }},
	{"rewind", "N", "the conversation as it was after turn N", numbered("rewind", agent.Range{Most: math.MaxInt32}, (*agent.Agent).Rewind)},
	{"fork", "NAME", "make a copy that shares the cache", (*agent.Agent).Fork},
	{"priority", "N", "-10 to 10; higher goes first", numbered("priority", agent.PriorityRange, (*agent.Agent).SetPriority)},
	{"quantum", "NS", "the longest step of the engine while it runs", numbered("quantum", agent.QuantumRange, (*agent.Agent).SetQuantum)},
}

// numbered passes 0 for an argument that was left out.
func numbered[T int | time.Duration](name string, r agent.Range, act func(*agent.Agent, T) error) func(*agent.Agent, string) error {
	return func(a *agent.Agent, argument string) error {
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

func (v verb) usage() string { return strings.TrimSpace(v.name + " " + v.argument) }

func verbHelp() string {
	var help strings.Builder
	for _, v := range verbs {
		fmt.Fprintf(&help, "%-12s %s\n", v.usage(), v.help)
	}
	return help.String()
}

func control(a *agent.Agent, line string) error {
	words := strings.Fields(line)
	for _, v := range verbs {
		if !strings.EqualFold(v.name, words[0]) {
			continue
		}
		given, most := len(words)-1, len(strings.Fields(v.argument))
		if given > most || given < most && v.argument[0] != '[' {
			return fault.New(fault.Invalid, "%.80q is not of the form %s", line, v.usage())
		}
		return v.act(a, strings.Join(words[1:], " "))
	}
	return fault.New(fault.Invalid, "%.40q is not a verb; read ctl for the list", words[0])
}

func ctlFile(a *agent.Agent) *Node {
	return linesFile("ctl", verbHelp,
		func(line string) error { return control(a, line) },
		func(_ uint32, err error) error { return a.Note(err) })
}

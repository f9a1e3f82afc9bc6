package fs

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/store"
)

//go:embed README
var readme string

type tree struct {
	agents               *agent.Table
	approvals            *gate.Approvals
	lastErrors, holdings sync.Map // by user
}

// New returns the root of the tree. status and metrics give the text of the files of those names.
func New(agents *agent.Table, g *gate.Gate, status, metrics func() string, gpus []GPU) *Node {
	t := &tree{agents: agents, approvals: &g.Approvals}
	root := fixed(dir("",
		fixed(constantFile("README", readme)),
		fixed(t.loadFile()),
		t.rootCtl(),
		errorFile(t.lastError),
		textFile("status", status),
		textFile("metrics", metrics),
		userFile("ps", t.ps),
		t.auditFile(visibleAudit),
		t.eventsFile(),
		fixed(t.sysDir()),
		fixed(gpuDir(gpus)),
		fixed(dirOfDirs("approvals", t.approvalIDs, t.approvalDir)),
		fixed(dirOfDirs("agents", t.agentNames, t.agentDir)),
	))
	root.Shared = g.AdmitsOthers()
	return guarded(limited(root, &t.holdings, t.note), nil, g.Admits)
}

func visibleAudit(user uint32) store.View {
	if gate.IsAdmin(user) {
		return store.WholeAudit
	}
	return store.OwnerAudit(user)
}

func (t *tree) sysDir() *Node {
	var files []*Node
	for k := range agent.Tunables {
		files = append(files, linesFile(textFile(k.String(), func() string { return t.agents.Get(k) + "\n" }),
			func(user uint32, line string) error { return t.agents.Set(user, k, line) },
			t.note))
	}
	return dir("sys", files...)
}

func (t *tree) agentDir(user uint32, name string) (*Node, error) {
	a := t.agents.Agent(name)
	if a == nil {
		return nil, errNotFound
	} else if !a.SharedWith(user) {
		return nil, errNotYours
	}
	n := dir(name,
		ctlFile(a),
		promptFile("prompt", a, func(t *agent.Turn) *agent.Stream { return t.Output }),
		promptFile("submit", a, func(t *agent.Turn) *agent.Stream { return agent.EndedStream(fmt.Sprintln(t.N), nil) }),
		outputFile(a.Newest),
		traceFile(a.Newest),
		textFile("state", func() string { return string(a.State()) + "\n" }),
		textFile("quota", func() string { return quota(a) }),
		t.auditFile(func(uint32) store.View { return store.AgentAudit(a.ID) }),
		textFile("id", func() string { return audit.FormatID(a.ID) + "\n" }),
		textFile("descriptor", func() string { return string(a.Descriptor().YAML()) }),
		errorFile(func(uint32) error { return a.LastError() }),
		exportFile(a),
		lessonsFile(a),
		fallibleFile("learned", a.Learner().History),
		fallibleFile("instructions", func() (string, error) { return instructions(a) }),
		dirOfDirs("tools", func(uint32) ([]string, error) { return a.Learner().ToolNames() }, func(_ uint32, name string) (*Node, error) { return toolDir(a, name) }),
		dirOfDirs("turns", func(uint32) ([]string, error) { return turnNames(a) }, func(_ uint32, name string) (*Node, error) { return turnDir(a, name) }),
	)
	n.remove = func(user uint32) error {
		if err := checkOwner(a, user, "rmdir"); err != nil {
			return t.note(user, err)
		}
		return a.Remove()
	}
	return guarded(n, &a.Owner, a.SharedWith), nil
}

func turnDir(a *agent.Agent, name string) (*Node, error) {
	number, err := strconv.Atoi(name)
	if err != nil || strconv.Itoa(number) != name {
		return nil, errNotFound
	}
	this := func() (*agent.Turn, error) { return a.Turn(number) } // at each use, since a transport keeps nodes for long
	turn, err := this()
	if err != nil {
		return nil, err
	}
	prompt := turnStream("prompt", this, func(t *agent.Turn) *agent.Stream { return agent.EndedStream(t.Prompt+"\n", nil) })
	status := turnStream("status", this, func(t *agent.Turn) *agent.Stream { return agent.EndedStream(t.Status(), nil) })
	n := dir(name, prompt, outputFile(this), status, traceFile(this))
	n.Modified, prompt.Modified = turn.Created, turn.Created
	return n, nil
}

func outputFile(turn func() (*agent.Turn, error)) *Node {
	return turnStream("output", turn, func(t *agent.Turn) *agent.Stream { return t.Output })
}

func traceFile(turn func() (*agent.Turn, error)) *Node {
	return turnStream("trace", turn, func(t *agent.Turn) *agent.Stream { return t.Trace })
}

func turnStream(name string, turn func() (*agent.Turn, error), stream func(*agent.Turn) *agent.Stream) *Node {
	return streamFile(name, func(uint32) (*agent.Stream, error) {
		t, err := turn()
		if err != nil {
			return nil, err
		}
		return stream(t), nil
	})
}

func (t *tree) agentNames(user uint32) (names []string, _ error) {
	for _, a := range t.agents.Agents() {
		if a.SharedWith(user) {
			names = append(names, a.Name)
		}
	}
	return names, nil
}

func (t *tree) ps(user uint32) string {
	var text strings.Builder
	text.WriteString(agent.SummaryColumns + "\n")
	for _, a := range t.agents.Agents() {
		if a.SharedWith(user) {
			text.WriteString(a.Summary())
		}
	}
	return text.String()
}

func turnNames(a *agent.Agent) (names []string, err error) {
	first, err := a.FirstTurn()
	for n, last := max(1, first), a.Turns(); n <= last; n++ {
		names = append(names, strconv.Itoa(n))
	}
	return names, err
}

func quota(a *agent.Agent) string {
	defer a.StoreQuota()
	var text strings.Builder
	for _, r := range a.Quota() {
		limit := "none"
		if r.Limit > 0 {
			limit = strconv.FormatInt(r.Limit, 10)
		}
		fmt.Fprintln(&text, r.Name, r.Used, limit)
	}
	return text.String()
}

// note keeps how a user's last write outside agents/ went, and returns err.
func (t *tree) note(user uint32, err error) error {
	t.lastErrors.Store(user, err)
	return err
}

func (t *tree) lastError(user uint32) error {
	last, _ := t.lastErrors.Load(user)
	err, _ := last.(error)
	return err
}

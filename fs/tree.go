package fs

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/gate"
)

//go:embed README
var readme string

type tree struct {
	agents     *agent.Table
	lastErrors sync.Map // by user
}

// New returns the root of the tree. status gives the text of the file of that name.
func New(agents *agent.Table, status func() string) *Node {
	t := &tree{agents: agents}
	return fixed(dir("",
		fixed(textFile("README", func() string { return readme })),
		fixed(t.loadFile()),
		errorFile(t.lastError),
		textFile("status", status),
		fixed(t.sysDir()),
		fixed(dirOfDirs("agents", t.agentNames, t.agentDir)),
	))
}

func (t *tree) sysDir() *Node {
	var files []*Node
	for k := range agent.Tunables {
		files = append(files, linesFile(k.String(),
			func() string { return t.agents.Get(k) + "\n" },
			func(line string) error { return t.agents.Set(k, line) },
			t.note))
	}
	return dir("sys", files...)
}

func (t *tree) agentDir(_ uint32, name string) (*Node, error) {
	a := t.agents.Agent(name)
	if a == nil {
		return nil, errNotFound
	}
	n := dir(name,
		ctlFile(a),
		promptFile(a),
		outputFile(a.Newest),
		traceFile(a.Newest),
		textFile("state", func() string { return string(a.State()) + "\n" }),
		textFile("quota", func() string { return quota(a) }),
		auditFile(a),
		textFile("id", func() string { return gate.FormatID(a.ID) + "\n" }),
		textFile("descriptor", func() string { return string(a.Descriptor().YAML()) }),
		errorFile(func(uint32) error { return a.LastError() }),
		dirOfDirs("turns", func(uint32) []string { return turnNames(a) }, func(_ uint32, name string) (*Node, error) { return turnDir(a, name) }),
	)
	n.remove = func(uint32) error { return a.Remove() }
	return n, nil
}

func turnDir(a *agent.Agent, name string) (*Node, error) {
	number, err := strconv.Atoi(name)
	if err != nil || strconv.Itoa(number) != name {
		return nil, errNotFound
	}
	turn, err := a.Turn(number)
	if err != nil {
		return nil, err
	}
	this := func() (*agent.Turn, error) { return turn, nil }
	prompt := textFile("prompt", func() string { return turn.Prompt + "\n" })
	n := dir(name, prompt, outputFile(this), textFile("status", turn.Status), traceFile(this))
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

func (t *tree) agentNames(uint32) (names []string) {
	for _, a := range t.agents.Agents() {
		names = append(names, a.Name)
	}
	return names
}

func turnNames(a *agent.Agent) (names []string) {
	for n := range a.Turns() {
		names = append(names, strconv.Itoa(n+1))
	}
	return names
}

func quota(a *agent.Agent) string {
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

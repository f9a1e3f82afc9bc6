package fs

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/store"
)

//go:embed README
var readme string

type tree struct {
	agents          *agent.Table
	gate            *gate.Gate
	approvals       *gate.Approvals
	status, metrics func() string
	gpus            []GPU

	lastErrors, holdings sync.Map // by user
}

var rootFiles = table[*tree]{
	{"README", func(*tree) *Node { return fixed(constantFile(readme)) }},
	{"load", func(t *tree) *Node { return fixed(t.loadFile()) }},
	{"ctl", (*tree).ctlFile},
	{"error", func(t *tree) *Node { return errorFile(t.lastError) }},
	{"status", func(t *tree) *Node { return reportFile(t.status) }},
	{"metrics", func(t *tree) *Node { return reportFile(t.metrics) }},
	{"ps", func(t *tree) *Node { return userReportFile(t.ps) }},
	{"audit", func(t *tree) *Node { return t.auditFile(visibleAudit) }},
	{"events", (*tree).eventsFile},
	{"sys", func(t *tree) *Node { return fixed(sysFiles.dir(t)) }},
	{"gpu", func(t *tree) *Node { return fixed(gpuDir(t.gpus)) }},
	{"mcp", func(t *tree) *Node { return fixed(dirOfDirs(t.serverNames, t.serverDir)) }},
	{"approvals", func(t *tree) *Node { return fixed(dirOfDirs(t.approvalIDs, t.approvalDir)) }},
	{"agents", func(t *tree) *Node { return fixed(dirOfDirs(t.agentNames, t.agentDir)) }},
}

// New returns the root of the tree. status and metrics give the text of the files of those names.
func New(agents *agent.Table, g *gate.Gate, status, metrics func() string, gpus []GPU) *Node {
	t := &tree{agents: agents, gate: g, approvals: &g.Approvals, status: status, metrics: metrics, gpus: gpus}
	root := fixed(rootFiles.dir(t))
	root.Shared = g.AdmitsOthers()
	return guarded(t.limited(root), nil, g.Admits)
}

func visibleAudit(user uint32) store.View {
	if gate.IsAdmin(user) {
		return store.WholeAudit
	}
	return store.OwnerAudit(user)
}

var sysFiles = func() table[*tree] {
	var files table[*tree]
	for k := range agent.Tunables {
		files.add(k.String(), func(t *tree) *Node { return t.tunableFile(k) })
	}
	return files
}()

func (t *tree) tunableFile(k agent.Tunable) *Node {
	value := textFile(func() string { return t.agents.Get(k) + "\n" })
	set := func(user uint32, line string) error { return t.agents.Set(user, k, line) }
	return linesFile(value, set, t.note)
}

func (t *tree) visibleAgents(user uint32) []*agent.Agent {
	var visible []*agent.Agent
	for _, a := range t.agents.Agents() {
		if a.SharedWith(user) {
			visible = append(visible, a)
		}
	}
	return visible
}

func (t *tree) ps(user uint32) (string, error) {
	var text strings.Builder
	text.WriteString(agent.SummaryColumns + "\n")
	for _, a := range t.visibleAgents(user) {
		text.WriteString(a.Summary())
	}
	return text.String(), nil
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

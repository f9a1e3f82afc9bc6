package gate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate/python"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// A MadeTool is one that an agent wrote.
type MadeTool struct {
	*python.Tool
	Outside string // what its maker had read that nobody has vouched for, if anything
}

// HasEffects reports whether it names a syscall that has.
func (t *MadeTool) HasEffects() bool {
	return slices.ContainsFunc(t.Syscalls, func(name string) bool { return syscalls[name] == nil || syscalls[name].effects })
}

// A Toolbox keeps an agent's made tools.
type Toolbox interface {
	// AddTool takes one that has passed its tests. It returns the id of its approval, if it has to wait for one.
	AddTool(*MadeTool) (approval string, err error)
	CountCall(name string, failure error) error
}

// madeTools are those that one turn can call.
type madeTools struct {
	box Toolbox

	mu      sync.Mutex
	byName  map[string]*MadeTool
	shown   []chat.Tool
	outside string // of the first that nobody has vouched for
}

// Equip gives a turn that is granted sys_tool_create the tools that have been made.
func (p *Pass) Equip(box Toolbox, tools []*MadeTool) {
	p.made.box = box
	for _, tool := range tools {
		p.made.add(tool, false)
	}
}

func (m *madeTools) add(t *MadeTool, inThisTurn bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string]*MadeTool{}
	}
	tool := chat.Tool{Name: t.Name, Description: "A tool that you made.", Parameters: t.Schema, Unlisted: inThisTurn}
	if t.Outside != "" { // A page must not write into every later system prompt, so only names and types are shown.
		m.outside = cmp.Or(m.outside, "the tool "+t.Name+", made after "+t.Outside)
		bare := t.Schema.Tree.CloneSchemas()
		for name, p := range bare.Properties {
			bare.Properties[name] = &jsonschema.Schema{Type: p.Type}
		}
		tool.Parameters = schema.Of(bare)
	} else if t.Description != "" {
		tool.Description = plain.Head(plain.Squeeze(t.Description), 500)
	}
	m.shown = slices.Clone(m.shown)
	if i := slices.IndexFunc(m.shown, func(other chat.Tool) bool { return other.Name == t.Name }); i >= 0 {
		m.shown[i].Parameters = tool.Parameters
	} else {
		m.shown = append(m.shown, tool)
	}
	m.byName[t.Name] = t
}

func (m *madeTools) find(name string) *MadeTool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byName[name]
}

func (m *madeTools) all() []chat.Tool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.shown
}

// Python returns a runner with the default limits, outside any turn.
func (g *Gate) Python() python.Runner {
	return python.Runner{Sandbox: g.Sandbox, Limits: limitsOf(adblob.Resources{}, sandbox.NewMeter())}
}

// python lets a tool make the syscalls that it names, each of which is then checked as a model's would be.
func (c *Call) python(t *python.Tool, relay Relay) python.Runner {
	p := c.pass
	r := python.Runner{Sandbox: p.gate.Sandbox, Limits: limitsOf(p.spec.Resources, p.meter), Params: map[string][]string{}, Syscall: relay}
	for _, name := range t.Syscalls {
		for i := 0; p.toolMayUse(name) && i < len(syscalls[name].params); i++ {
			r.Params[name] = append(r.Params[name], syscalls[name].params[i].name)
		}
	}
	return r
}

func (p *Pass) toolMayUse(name string) bool {
	return name != adblob.ToolCreate && slices.Contains(p.granted(), name)
}

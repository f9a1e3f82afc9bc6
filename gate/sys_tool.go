package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/python"
	"github.com/dshfs/dshfs/plain"
)

// ToolCall is what the audit calls a use of a made tool. A model calls one by its own name.
const ToolCall = "sys_tool_call"

const mostToolBytes = 64 << 10

// lines are a text, which a model may also give as a list.
type lines string

func (l *lines) UnmarshalJSON(text []byte) error {
	var list []string
	if json.Unmarshal(text, &list) != nil {
		return json.Unmarshal(text, (*string)(l))
	}
	*l = lines(strings.Join(list, "\n"))
	return nil
}

type create struct {
	Name   string `json:"name"`
	Source lines  `json:"source"`
	Tests  lines  `json:"tests"`
}

var madeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// IsToolName reports whether a made tool may be called so.
func IsToolName(name string) bool {
	return madeName.MatchString(name) && !strings.HasPrefix(name, "sys_")
}

func (r *create) wellFormed(p *Pass) error {
	if _, isTaken := p.offers.byName[r.Name]; isTaken {
		return fault.New(fault.Invalid, "you have a tool %q already; choose another name", r.Name)
	}
	if !IsToolName(r.Name) {
		return fault.New(fault.Invalid, "%.80q is not a tool's name; use up to 64 letters, digits and _, starting with a letter and not with sys_", r.Name)
	}
	return nil
}

func (*create) coveredBy(*adblob.Capability) bool { return true }

func (r *create) withinLimits(c *Call) error {
	if len(r.Source)+len(r.Tests) > mostToolBytes {
		return fault.OverLimit("the source and the tests are over %d bytes", mostToolBytes)
	}
	return c.checkCPU()
}

func (r *create) describe(f audit.Fields) audit.Fields {
	return f.Text("TOOL", r.Name).Number("BYTES", int64(len(r.Source)))
}

func (r *create) run(ctx context.Context, c *Call) (string, error) {
	p := c.pass
	tool, err := c.python(&python.Tool{}, nil).Read(ctx, python.Code{Name: r.Name, Source: p.gate.Clean(string(r.Source)), Tests: p.gate.Clean(string(r.Tests))})
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(tool.Syscalls, func(name string) bool { return !p.toolMayUse(name) }); i >= 0 {
		return "", fault.New(fault.Denied, "a tool can't use %.40s, which you are not granted", tool.Syscalls[i])
	}
	if err := c.python(tool, c.withoutEffects).Test(ctx, tool); err != nil {
		return "", err
	}
	made := &MadeTool{Tool: tool}
	approval, err := p.made.box.AddTool(made)
	if err != nil {
		return "", err
	}
	if c.outcome = c.outcome.Number("TESTS", int64(len(tool.Cases))); approval != "" {
		c.outcome = c.outcome.Text("PROPOSAL", approval)
		return "The tests passed. A person has to approve this tool, so you can't call it yet. Go on without it.", nil
	}
	p.made.add(made, true)
	return fmt.Sprintf("The tests passed. You can now call the tool %s, with these parameters: %s", r.Name, plain.Spaced(tool.Schema)), nil
}

// withoutEffects is how a tool's tests make syscalls: one with effects is checked, and gives no text.
func (c *Call) withoutEffects(ctx context.Context, name, arguments string) (string, error) {
	if syscalls[name].effects {
		if checked, err := c.pass.Check(name, arguments); err != nil || checked.HasEffects() {
			return "", err
		}
	}
	return c.Relay(ctx, name, arguments)
}

func createScope(p *Pass, _ []*adblob.Capability) string {
	if usable := slices.DeleteFunc(p.granted(), func(name string) bool { return !p.toolMayUse(name) }); len(usable) > 0 {
		return "It may call these as functions that return text: " + strings.Join(usable, ", ")
	}
	return ""
}

// use is a call of a made tool.
type use struct {
	Tool      string    `json:"tool"`
	Arguments arguments `json:"arguments"`
	made      *MadeTool
}

var useSyscall = &syscall{}

func (c *Call) checkUse(made *MadeTool) error {
	r := &use{Tool: made.Name, made: made}
	c.syscall, c.grant = useSyscall, &adblob.Capability{}
	if err := r.Arguments.UnmarshalJSON([]byte(orEmptyObject(c.written))); err != nil || r.Arguments == nil {
		return cmp.Or(err, errNoObject)
	}
	c.request = r
	if err := r.wellFormed(c.pass); err != nil {
		return err
	}
	return r.withinLimits(c)
}

func (r *use) wellFormed(*Pass) error {
	return r.made.CheckArguments(r.Arguments.decode(r.made.Schema))
}
func (*use) coveredBy(*adblob.Capability) bool { return true }
func (*use) withinLimits(c *Call) error        { return c.checkCPU() }

func (r *use) describe(f audit.Fields) audit.Fields {
	return f.Text("TOOL", r.Tool).Text("ARGUMENTS", plain.Spaced(r.Arguments))
}

func (r *use) run(ctx context.Context, c *Call) (string, error) {
	refused := false // then a failure is not the tool's
	value, err := c.python(r.made.Tool, func(ctx context.Context, name, arguments string) (string, error) {
		result, err := c.Relay(ctx, name, arguments)
		refused = refused || err != nil
		return result, err
	}).Call(ctx, r.made.Tool, r.Arguments)
	if err == nil || fault.IsMistake(err) && !refused {
		err = cmp.Or(c.pass.made.box.CountCall(r.Tool, err), err)
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // a string is given bare
	return text, err
}

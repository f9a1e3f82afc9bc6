package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// arguments keep their numbers as they were written.
type arguments map[string]any

func (a *arguments) UnmarshalJSON(text []byte) error {
	if _, err := membersOf(string(text)); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	*a = nil
	return decoder.Decode((*map[string]any)(a))
}

// decode gives them the types that their schema asks for, and returns them as JSON.
func (a *arguments) decode(s *schema.Schema) []byte {
	text := schema.Decode(s.Tree, []byte(plain.Spaced(*a)))
	_ = a.UnmarshalJSON(text) // It is still an object, with each key once.
	return text
}

type toolCall struct {
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Arguments arguments `json:"arguments"`
	offer     offer
}

var toolName = regexp.MustCompile(`^\w[\w.-]{0,127}(/\w[\w.-]{0,127})?$`)

func (r *toolCall) wellFormed(p *Pass) error {
	var found bool
	r.offer, found = p.offers.find(r.Tool)
	if r.offer.Name == "" && !toolName.MatchString(r.Tool) {
		return fault.New(fault.Invalid, "%.80q is not a tool's name", r.Tool)
	}
	if found {
		r.Server = r.offer.grant.Server
		r.Tool = cmp.Or(r.offer.Name, r.Tool)
	}
	if r.Arguments == nil {
		r.Arguments = arguments{}
	}
	parameters := r.offer.Schema
	if parameters == nil {
		return nil
	}
	decoded := r.Arguments.decode(parameters)
	isSound := parameters.Check() == nil // A schema that is broken is left to its server.
	err := parameters.Validate(decoded)
	if err == nil || !isSound {
		return nil
	}
	message := fmt.Sprintf("the arguments don't fit the tool's schema: %.400s", p.gate.Clean(err.Error()))
	if p.offers.deferred {
		message += ". Its parameters: " + plain.Spaced(parameters)
	}
	return fault.New(fault.Invalid, "%s", p.gate.Clean(message))
}

func (r *toolCall) coveredBy(grant *adblob.Capability) bool {
	return grant.Server == r.Server && (grant.Tools == nil || matchAny(grant.Tools, r.Tool))
}

func (r *toolCall) withinLimits(c *Call) error {
	return c.pass.gate.checkNoPlaceholder(plain.Spaced(r.Arguments))
}

func (r *toolCall) describe(f audit.Fields) audit.Fields {
	return f.Text("SERVER", r.Server).Text("TOOL", r.Tool).Text("ARGUMENTS", plain.Spaced(r.Arguments))
}

func (r *toolCall) run(ctx context.Context, c *Call) (string, error) {
	if r.offer.down != nil {
		return "", r.offer.down
	}
	server := c.pass.gate.servers[r.Server]
	result, err := server.Call(ctx, c.pass.gate.silence(), r.offer.Tool, map[string]any(r.Arguments))
	c.outcome = c.outcome.Number("BYTES", int64(len(result)))
	if server.Config.URL != "" {
		bytes := len(plain.Spaced(r.Arguments)) + len(result)
		c.outcome = cost(c.outcome, int64(bytes))
		err = cmp.Or(err, c.pass.account.SpendBytes(bytes))
	}
	return result, err
}

func offerScope(p *Pass, _ []*adblob.Capability) string {
	return "The tools are: " + strings.Join(p.toolNames(), ", ")
}

// checkOffered takes a call of an MCP tool by its own name as the sys_mcp_call that it stands for.
func (c *Call) checkOffered() error {
	tool, written := c.name, orEmptyObject(c.written)
	c.name = adblob.MCPCall
	c.syscall = syscalls[adblob.MCPCall]
	if !json.Valid([]byte(written)) {
		return errNoObject
	}
	c.written = fmt.Sprintf(`{"tool": %s}`, plain.Spaced(tool))
	if written != "{}" {
		c.written = fmt.Sprintf(`{"tool": %s, "arguments": %s}`, plain.Spaced(tool), written)
	}
	return c.check(c.pass.grants(adblob.MCPCall))
}

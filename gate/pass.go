package gate

import (
	"context"
	"slices"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/plain"
)

// A Pass is one turn's way through the gate.
type Pass struct {
	meter   *sandbox.Meter
	gate    *Gate
	owner   uint32
	spec    *adblob.Spec
	account *Account
	ask     Asker
	offers  *offers
	tools   []chat.Tool
	held    heldResults
	made    madeTools
	known   knownFiles
}

// An Asker puts a prompt to another agent, and returns its answer.
type Asker func(ctx context.Context, agent, prompt string) (string, error)

// NewPass returns a pass for a turn that begins with this descriptor.
func (g *Gate) NewPass(owner uint32, d *adblob.Descriptor, account *Account, meter *sandbox.Meter, ask Asker) *Pass {
	p := &Pass{gate: g, owner: owner, spec: &d.Spec, account: account, ask: ask, meter: meter, offers: &offers{}}
	p.known.versions = Versions{}
	p.known.untaken = Versions{}
	return p
}

// grants returns those of a syscall that a model may use.
func (p *Pass) grants(name string) []*adblob.Capability { return p.grantsIn(p.spec, name) }

func (p *Pass) grantsIn(spec *adblob.Spec, name string) []*adblob.Capability {
	if name == readMore && p.held.any() || name == toolLookup && p.offers.deferred {
		return []*adblob.Capability{{}}
	}
	return slices.DeleteFunc(grantsOf(spec, name), onlyChecks)
}

// IsTool reports whether a grant is one that a model may call.
func IsTool(c *adblob.Capability) bool { return syscalls[c.Syscall] != nil && !onlyChecks(c) }

// granted returns the syscalls that a model may call, in the descriptor's order.
func (p *Pass) granted() (names []string) {
	for _, c := range p.spec.Capabilities {
		if IsTool(&c) && !slices.Contains(names, c.Syscall) {
			names = append(names, c.Syscall)
		}
	}
	return names
}

// Outside names untrusted text that is in the descriptions of the tools, if any is. No call may be running.
func (p *Pass) Outside() string {
	if i := slices.IndexFunc(p.offers.tools, func(o offer) bool { return !o.grant.Trusted }); i >= 0 {
		return "the tools of the MCP server " + p.offers.tools[i].grant.Server
	}
	return plain.Head(p.made.outside, 300)
}

// toolNames returns all that a model may call.
func (p *Pass) toolNames() []string {
	names := slices.DeleteFunc(p.granted(), func(name string) bool { return name == adblob.MCPCall })
	if p.offers.deferred {
		names = append(names, "those that "+toolLookup+" lists")
	}
	for _, tool := range slices.Concat(p.offers.shown, p.made.all()) {
		if !tool.Unlisted || p.made.find(tool.Name) != nil {
			names = append(names, tool.Name)
		}
	}
	return names
}

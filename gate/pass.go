package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/gate/web"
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
	offers  []offer
	tools   []chat.Tool
	held    heldResults
	made    madeTools
}

// An Asker puts a prompt to another agent, and returns its answer.
type Asker func(ctx context.Context, agent, prompt string) (string, error)

// NewPass returns a pass for a turn that begins with this descriptor.
func (g *Gate) NewPass(owner uint32, d *adblob.Descriptor, account *Account, meter *sandbox.Meter, ask Asker) *Pass {
	return &Pass{gate: g, owner: owner, spec: &d.Spec, account: account, ask: ask, meter: meter}
}

// A request is the arguments of one syscall.
type request interface {
	// wellFormed may also fill in defaults, and work out what the others need.
	wellFormed(*Pass) error
	coveredBy(*adblob.Capability) bool
	// withinLimits may assume that the grant covers it.
	withinLimits(*Call) error
	describe(audit.Fields) audit.Fields
	run(context.Context, *Call) (string, error)
}

// A Call is a syscall that has been checked.
type Call struct {
	// Relay has to be set before a made tool is run or tested.
	Relay Relay

	pass    *Pass
	syscall *syscall
	grant   *adblob.Capability
	request request
	name    string
	written string // the arguments
	outcome audit.Fields
	outage  bool
}

// A Relay makes a syscall for a made tool, with the checks, approvals and records of any other.
type Relay = func(ctx context.Context, name, arguments string) (string, error)

// Check makes the three checks. It returns a Call even if they fail, for the sake of its record.
func (p *Pass) Check(name, arguments string) (*Call, error) {
	c := &Call{pass: p, syscall: syscalls[name], name: name, written: arguments}
	if made := p.made.find(name); made != nil {
		return c, cmp.Or(c.checkUse(made), p.account.Check())
	}
	return c, c.check(p.grants(name))
}

// Fields returns what the call's record says of it, as far as it has got.
func (c *Call) Fields() audit.Fields {
	fields := make(audit.Fields, 0, 128)
	if c.request == nil {
		return fields.Text("ARGUMENTS", c.written)
	}
	return append(c.request.describe(fields), c.outcome...)
}

// Within notes for its record that a made tool is making the call.
func (c *Call) Within(tool string) { c.outcome = c.outcome.Text("WITHIN", tool) }

func (c *Call) check(grants []*adblob.Capability) error {
	p := c.pass
	if c.syscall == nil || len(grants) == 0 {
		return fault.New(fault.Denied, "%.80q is not granted; the tools are: %s", c.name, strings.Join(p.granted(), ", "))
	}
	request := c.syscall.request()
	given, err := c.syscall.decode(c.written, request)
	if err != nil {
		return err
	}
	c.request = request
	if err := request.wellFormed(p); err != nil {
		return err
	}
	i := slices.IndexFunc(grants, request.coveredBy)
	if i < 0 {
		return fault.New(fault.Denied, "that is outside the grant. %s", c.syscall.scope(p, grants))
	}
	c.grant = grants[i]
	for _, param := range given {
		if !maySet(c.grant, param) && !onlyChecks(c.grant) {
			return fault.New(fault.Denied, "the grant doesn't let %s be set; leave it out", param)
		}
	}
	return cmp.Or(request.withinLimits(c), p.account.Check())
}

func maySet(grant *adblob.Capability, param string) bool {
	return grant.Params == nil || slices.Contains(grant.Params, param)
}

func (p *Pass) grants(name string) (grants []*adblob.Capability) {
	if name == readMore && p.held.any() {
		return []*adblob.Capability{{}}
	}
	return slices.DeleteFunc(grantsOf(p.spec, name), onlyChecks)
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

var errNoObject = fault.New(fault.Invalid, "the arguments are not a whole JSON object")

func orEmptyObject(arguments string) string { return cmp.Or(strings.TrimSpace(arguments), "{}") }

// decode fills a request from a model's arguments, and returns the params that were given.
func (s *syscall) decode(arguments string, into request) (given []string, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(orEmptyObject(arguments)), &members); err != nil {
		return nil, errNoObject
	}
	for _, p := range s.params {
		value := members[p.name]
		if delete(members, p.name); value == nil || string(value) == "null" {
			if p.required {
				err = cmp.Or(err, fault.New(fault.Invalid, "%s is missing", p.name))
			}
		} else if given = append(given, p.name); json.Unmarshal(value, p.in(into)) != nil {
			err = cmp.Or(err, fault.New(fault.Invalid, "%s must be of type %s", p.name, p.kind))
		}
	}
	for unknown := range members {
		return nil, fault.New(fault.Invalid, "there is no parameter %.40q", unknown)
	}
	return given, err
}

// NeedsApproval reports whether a person has to approve the call first.
func (c *Call) NeedsApproval() bool { return c.grant.Approve }

// HasEffects reports whether running it twice could do harm.
func (c *Call) HasEffects() bool {
	switch r := c.request.(type) {
	case *use:
		return r.made.HasEffects()
	case *command:
		return c.grant.Network || !r.readOnly && !c.grant.ReadOnly && len(c.grant.Paths) > 0
	}
	return c.syscall.effects
}

// Outside names untrusted text that is in the descriptions of the tools, if any is. No call may be running.
func (p *Pass) Outside() string {
	if i := slices.IndexFunc(p.offers, func(o offer) bool { return o.down == nil && !o.grant.Trusted }); i >= 0 {
		return "the tools of the MCP server " + p.offers[i].grant.Server
	}
	return plain.Head(p.made.outside, 300)
}

// Outside names the source of a call's result, if that is text that its grant doesn't trust.
func (c *Call) Outside() string {
	if !c.syscall.reads || c.grant.Trusted {
		return ""
	}
	return c.name + " " + plain.Head(plain.Spaced(c.request), 200)
}

// Outage reports whether a call that ended with err met a service that was down.
func (c *Call) Outage(err error) bool { return c.outage || fault.IsOutage(err) }

// Syscall returns the name for its record.
func (c *Call) Syscall() string {
	if c.syscall == useSyscall {
		return ToolCall
	}
	return c.name
}

// Arguments returns exactly what would be run.
func (c *Call) Arguments() any { return c.request }

func (c *Call) limit(name string, otherwise int64) int64 {
	return valueOr(c.grant.Limits[name], otherwise)
}

// Run does the call. It may return some of a result together with an error.
func (c *Call) Run(ctx context.Context) (result string, err error) {
	if err = c.pass.account.Check(); err == nil { // again, since an approval may have taken long
		result, err = c.request.run(ctx, c)
	}
	if err != nil {
		cause, _ := errors.AsType[*fault.Error](err)
		clean := *cmp.Or(cause, &fault.Error{Kind: fault.Failed, Message: err.Error()})
		clean.Message, err = c.pass.gate.Clean(clean.Message), &clean
	}
	return c.pass.gate.Clean(result), err
}

func (c *Call) guard() *web.Guard {
	p := c.pass
	return &web.Guard{Hosts: c.grant.Hosts, Named: p.gate.namedHosts(p.owner, c.grant), OwnPorts: p.gate.ownPorts, Patience: p.gate.silence(), Spend: p.account.SpendBytes}
}

func cost(f audit.Fields, bytes int64) audit.Fields {
	return f.Text("COST_KB", strconv.FormatFloat(float64(bytes)/1024, 'f', 1, 64))
}

func withTimeout(ctx context.Context, ms int64, what string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, time.Duration(ms)*time.Millisecond, fault.New(fault.TimedOut, "%s took over %d ms", what, ms))
}

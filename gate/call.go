package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/web"
	"github.com/dshfs/dshfs/plain"
)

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
	written string   // the arguments
	given   []string // the params that they set
	isCheck bool     // of an answer, and not a model's call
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
	if _, isOffered := p.offers.find(name); isOffered && !IsSyscall(name) {
		return c, c.checkOffered()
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

// noOtherWay ends a refusal. Without it a small model makes whichever call is allowed, though it does something else.
const noOtherWay = "If that can't do what was asked, make no other call, and say that it is not allowed."

func (c *Call) check(grants []*adblob.Capability) (err error) {
	p := c.pass
	if c.syscall == nil || len(grants) == 0 {
		return fault.New(fault.Denied, "%.80q is not granted; the tools are: %s. %s", c.name, strings.Join(p.toolNames(), ", "), noOtherWay)
	}
	request := c.syscall.request()
	if c.given, err = c.syscall.decode(c.written, request); err != nil {
		return err
	}
	c.request = request
	if err := request.wellFormed(p); err != nil {
		return err
	}
	i := slices.IndexFunc(grants, request.coveredBy)
	if i < 0 {
		return fault.New(fault.Denied, "that is outside the grant, so it was not done. %s. %s", strings.TrimSuffix(c.syscall.scope(p, grants), "."), noOtherWay)
	}
	return c.checkUnder(grants[i])
}

func (c *Call) checkUnder(grant *adblob.Capability) error {
	c.grant = grant
	for _, param := range c.given {
		if !maySet(grant, param) && !onlyChecks(grant) {
			return fault.New(fault.Denied, "the grant doesn't let %s be set; leave it out", param)
		}
	}
	if err := c.request.withinLimits(c); err != nil {
		return err
	}
	return c.pass.account.Check()
}

// Recheck holds a call that has passed its checks to the descriptor that is in force now. A reload may have taken its grant away.
func (c *Call) Recheck(d *adblob.Descriptor) error {
	grants := c.pass.grantsIn(&d.Spec, c.name)
	switch {
	case c.isCheck:
		grants = grantsOf(&d.Spec, c.name)
	case c.syscall == useSyscall && d.Grants(adblob.ToolCreate):
		return nil
	}
	i := slices.IndexFunc(grants, c.request.coveredBy)
	_, isCommand := c.request.(*command)
	// In another folder, the same command would be about other files.
	if i < 0 || isCommand && firstPath(grants[i]) != firstPath(c.grant) {
		return fault.New(fault.Denied, "the grant for that has been taken away, so it was not done")
	}
	return c.checkUnder(grants[i])
}

func firstPath(grant *adblob.Capability) string {
	if len(grant.Paths) == 0 {
		return ""
	}
	return grant.Paths[0]
}

func maySet(grant *adblob.Capability, param string) bool {
	return grant.Params == nil || slices.Contains(grant.Params, param)
}

// NeedsApproval reports whether a person has to approve the call first.
func (c *Call) NeedsApproval() bool { return c.grant.Approve }

// HasEffects reports whether running it twice could do harm. For a call that was refused, it reports whether it might have.
func (c *Call) HasEffects() bool {
	if c.grant == nil || c.request == nil {
		return c.syscall == nil || c.syscall == useSyscall || c.syscall.effects
	}
	switch r := c.request.(type) {
	case *use:
		return r.made.HasEffects()
	case *command:
		return c.grant.Network || !r.readOnly && !c.grant.ReadOnly && len(c.grant.Paths) > 0
	}
	return c.syscall.effects
}

// MayOverlap reports whether it may run beside others of which that is true.
func (c *Call) MayOverlap() bool {
	if r, ok := c.request.(*toolCall); ok && r.offer.ReadOnly {
		return true
	}
	return !c.HasEffects()
}

// Asked returns the agent that it asks, if it does.
func (c *Call) Asked() string {
	if r, ok := c.request.(*ask); ok {
		return r.Agent
	}
	return ""
}

// ExitedBadly reports whether it is a command that ran, and failed.
func (c *Call) ExitedBadly() bool {
	r, ok := c.request.(*command)
	return ok && r.exit != 0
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

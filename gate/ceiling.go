package gate

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/files"
)

const (
	defaultMaxAgents = 128

	// leastUserQuantum is a ceiling too, since the shortest quantum sets everyone's steps.
	leastUserQuantum = 10 * time.Millisecond

	overCeiling = "is over your ceiling; the daemon's user can raise that in the configuration"
)

// MaxAgents returns how many a user may have.
func (g *Gate) MaxAgents(user uint32) int {
	if IsAdmin(user) {
		return math.MaxInt
	}
	return valueOr(g.config.Ceilings[user].Agents, defaultMaxAgents)
}

// Permit is CheckCeiling for a descriptor that is loaded already, and so has no line to point at.
func (g *Gate) Permit(user uint32, d *adblob.Descriptor) error {
	if problem := g.CheckCeiling(user, d); problem != nil {
		return fault.New(fault.Denied, "%v", problem)
	}
	return nil
}

// CheckCeiling refuses a descriptor that asks for more than a user may have.
func (g *Gate) CheckCeiling(user uint32, d *adblob.Descriptor) *adblob.Problem {
	if IsAdmin(user) {
		return nil
	}
	ceiling, spec := g.config.Ceilings[user], &d.Spec
	outside := func(allowed []string) func(string) bool {
		return func(item string) bool { return !slices.Contains(allowed, item) }
	}
	refuse := func(wrong bool, at string, value any) *adblob.Problem {
		return adblob.Refuse(wrong, at, "%.80v "+overCeiling, value)
	}
	refuseModel := func(at, name string) *adblob.Problem {
		return refuse(name != "" && name != "default" && outside(ceiling.Models)(name), at, name)
	}
	return cmp.Or(
		adblob.Refuse(!g.Admits(user), "", "user %d is not in the configuration's users", user),
		refuseModel("spec.model", spec.Model),
		refuseModel("spec.learn.model", d.Learning().Model),
		adblob.Refuse(spec.Priority > ceiling.Priority, "spec.priority", "%d "+overCeiling, spec.Priority),
		adblob.Refuse(spec.QuantumNS != 0 && spec.QuantumNS < uint64(leastUserQuantum), "spec.quantum_ns", "only the daemon's user may go under %v", leastUserQuantum),
		d.EachGrant(func(at string, c *adblob.Capability) *adblob.Problem {
			ram := RAMLimitMB(spec.Resources)
			return cmp.Or(
				refuse(c.Syscall != adblob.Think && outside(ceiling.Syscalls)(c.Syscall), at+".syscall", c.Syscall),
				refuseAny(at+".paths", c.Paths, func(path string) bool { return !files.WithinAny(filepath.Clean(path), ceiling.Paths) }, overCeiling),
				refuseAny(at+".secrets", c.Secrets, outside(ceiling.Secrets), overCeiling),
				refuse(c.Server != "" && outside(ceiling.Servers)(c.Server), at+".server", c.Server),
				refuse(c.Network && outside(ceiling.Syscalls)(adblob.HTTPGet), at+".network", "the network, which comes with sys_http_get,"),
				adblob.Refuse(isSandboxed(c) && ram > valueOr[int64](ceiling.RAMMB, defaultRAMMB), "spec.resources.ram_mb", "%d "+overCeiling, ram),
				refuse(c.Limits[adblob.MaxProcesses] > defaultProcesses || max(c.Limits[adblob.MaxReadSize], c.Limits[adblob.MaxWriteSize]) > defaultMaxSize,
					at+".limits", "a size or count above its default"),
			)
		}),
	)
}

// namedHosts returns those of a grant that a user's agent may reach at private addresses.
func (g *Gate) namedHosts(user uint32, c *adblob.Capability) []string {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(host string) bool {
		return strings.HasPrefix(host, "*") || !IsAdmin(user) && !slices.Contains(g.config.Ceilings[user].Hosts, host)
	})
}

// CheckAsking refuses another user's agent that may do more than the asker's own could.
func (g *Gate) CheckAsking(asker, owner uint32, d *adblob.Descriptor) *adblob.Problem {
	return cmp.Or(g.CheckCeiling(asker, d), d.EachGrant(func(at string, c *adblob.Capability) *adblob.Problem {
		return refuseAny(at+".hosts", g.namedHosts(owner, c), func(host string) bool { return !slices.Contains(g.namedHosts(asker, c), host) }, overCeiling)
	}))
}

// IsAdmin reports whether a user is the daemon's own, who has no ceiling and sees all.
func IsAdmin(user uint32) bool { return user == admin }

var admin = uint32(os.Getuid())

// ActsFor reports whether a user has an owner's rights.
func ActsFor(user, owner uint32) bool { return user == owner || IsAdmin(user) }

// Admits reports whether a user may come in.
func (g *Gate) Admits(user uint32) bool {
	_, listed := g.config.Ceilings[user]
	return listed || IsAdmin(user)
}

// AdmitsOthers reports whether any user but the daemon's may.
func (g *Gate) AdmitsOthers() bool { return len(g.config.Ceilings) > 0 }

// InGroup reports whether a user is in one of the configuration's groups.
func (g *Gate) InGroup(user uint32, group string) bool {
	return slices.Contains(g.config.Members[group], user)
}

// MayShare reports whether a user may share an agent with a group.
func (g *Gate) MayShare(user uint32, group string) bool {
	return g.InGroup(user, group) || IsAdmin(user) && g.config.Members[group] != nil
}

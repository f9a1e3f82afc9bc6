package gate

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/gate/files"
	"github.com/dshfs/dshfs/gate/web"
)

// refuseAny refuses the first item that is wrong, with a message that takes the item.
func refuseAny(at string, items []string, wrong func(string) bool, message string) *adblob.Problem {
	if i := slices.IndexFunc(items, wrong); i >= 0 {
		return adblob.Refuse(true, fmt.Sprintf("%s[%d]", at, i), "%.200q %s", items[i], message)
	}
	return nil
}

var hostPattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)

func isHost(pattern string) bool {
	host, port := web.SplitHost(pattern)
	_, err := netip.ParseAddr(host)
	return (err == nil || hostPattern.MatchString(host)) && strings.Trim(port, "0123456789") == ""
}

// CheckGrants refuses those that could never work.
func CheckGrants(d *adblob.Descriptor) *adblob.Problem {
	problem := d.EachGrant(func(at string, c *adblob.Capability) *adblob.Problem {
		s := syscalls[c.Syscall]
		if s == nil {
			return nil
		}
		for _, p := range s.params {
			if p.required && !maySet(c, p.name) && (!onlyChecks(c) || d.Learning().Check == nil) {
				return adblob.Refuse(true, at+".params", "no call can be made without %s; add it", p.name)
			}
		}
		for field, items := range map[string][]string{"hosts": c.Hosts, "paths": c.Paths, "agents": c.Agents, "tools": c.Tools} {
			if items != nil && len(items) == 0 && (c.Syscall != adblob.Exec || field != "paths") {
				return adblob.Refuse(true, at+"."+field, "is empty, so the grant allows nothing; list some, or remove the grant")
			}
		}
		return cmp.Or(
			refuseAny(at+".hosts", c.Hosts, func(host string) bool { return !isHost(host) }, "is not a host; write NAME, *.DOMAIN or an address, with :PORT if you like, and no http://"),
			refuseAny(at+".paths", c.Paths, func(path string) bool { return !filepath.IsAbs(path) || checkPathText(path) != nil }, "is not an absolute path; write it in full, without ~ or .."),
			adblob.Refuse(c.Syscall == adblob.Exec && (len(c.Commands) == 0 || slices.ContainsFunc(c.Commands, func(argv []string) bool { return len(argv) == 0 })),
				at+".commands", `needs a program in each command, such as [[git, log, "*"]]`),
			adblob.Refuse(c.Syscall == adblob.Exec && c.Hosts != nil && !c.Network, at+".hosts", "means nothing without network: true"),
		)
	})
	if problem != nil {
		return problem
	}
	return checkGranted(d)
}

func namesOf[T any](items map[string]T) string {
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(items)), ", "), "none")
}

// CheckNames refuses what the configuration lacks.
func (g *Gate) CheckNames(d *adblob.Descriptor) *adblob.Problem {
	return d.EachGrant(func(at string, c *adblob.Capability) *adblob.Problem {
		return cmp.Or(
			adblob.Refuse(c.Server != "" && g.servers[c.Server] == nil, at+".server",
				"%.80q is not among the configuration's mcpServers (%s); add it there and mount again", c.Server, namesOf(g.servers)),
			refuseAny(at+".secrets", c.Secrets, func(name string) bool { return g.config.Secrets[name] == "" }, "is not among the configuration's secrets; add it there and mount again"),
		)
	})
}

func isSandboxed(c *adblob.Capability) bool {
	return c.Syscall == adblob.Exec || c.Syscall == adblob.ToolCreate
}

// CheckMachine refuses grants that would not work on this machine as it is now.
func (g *Gate) CheckMachine(d *adblob.Descriptor) *adblob.Problem {
	return d.EachGrant(func(at string, c *adblob.Capability) *adblob.Problem {
		if problem := refuseAny(at+".paths", c.Paths, func(path string) bool { return g.checkOffLimits(filepath.Clean(path)) != nil }, "is dshfs's own, or in /proc, and no syscall reaches it"); problem != nil {
			return problem
		}
		for i, path := range c.Paths {
			if target := files.Real(filepath.Clean(path)); target != filepath.Clean(path) { // whoever could change the link could widen the grant
				return adblob.Refuse(true, fmt.Sprintf("%s.paths[%d]", at, i), "%q goes through a symbolic link; grant %q in its place", path, target)
			}
		}
		if !isSandboxed(c) {
			return nil
		}
		err := g.Sandbox.Check()
		return adblob.Refuse(err != nil, at+".syscall", "%v", err)
	})
}

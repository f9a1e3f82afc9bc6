// Package gate decides what an agent may do, and does it. Every syscall passes three
// checks in order: is it granted, are its arguments well formed and within the grant's
// limits, and is there quota. It never relies on a grammar having held the model back.
//
// syscalls.go is the table; each sys_ file has the arguments, checks and work of its entries.
package gate

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/gate/files"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/gate/servers"
)

// Gate is what all agents' syscalls share.
type Gate struct {
	Sandbox   *sandbox.Sandbox
	Approvals Approvals

	config    *config.File
	offLimits []string
	ownPorts  []uint16
	servers   map[string]*servers.Server
	secrets   map[string]string
	redactor  *strings.Replacer
	patience  atomic.Int64
}

// New returns a gate that keeps every syscall from the daemon's own paths and ports. state has the logins to MCP servers.
func New(c *config.File, state string, ownPaths []string, ownPorts []uint16) *Gate {
	var hidden []string
	for _, path := range ownPaths {
		hidden = append(hidden, files.Real(path))
	}
	g := &Gate{Sandbox: &sandbox.Sandbox{Hidden: hidden}, config: c, ownPorts: ownPorts, servers: map[string]*servers.Server{}}
	g.offLimits = slices.Concat(hidden, ownPaths, []string{"/proc"}) // where the daemon's environment is
	for name, server := range c.MCPServers {
		login := servers.NewLogin(state, server.URL)
		g.servers[name] = &servers.Server{Name: name, Config: server, Sandbox: g.Sandbox, Login: login, Clean: g.Clean}
	}
	g.secrets = c.Hidden()
	g.redactor = newRedactor(g.secrets)
	return g
}

// SetPatience bounds how long a service may be silent.
func (g *Gate) SetPatience(d time.Duration) { g.patience.Store(int64(d)) }

func (g *Gate) silence() time.Duration { return time.Duration(g.patience.Load()) }

// Close ends the MCP servers.
func (g *Gate) Close() {
	for _, server := range g.servers {
		server.Close()
	}
}

func (g *Gate) checkOffLimits(path string) error {
	if files.WithinAny(path, g.offLimits) {
		return files.OffLimits(path)
	}
	return nil
}

func valueOr[T, V ~int | ~int64 | ~uint32 | ~uint64](value V, otherwise T) T {
	return cmp.Or(T(value), otherwise)
}

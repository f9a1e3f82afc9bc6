// Package web makes an agent's connections: only to the hosts of its grant, only
// to public addresses unless a host is named, and with every byte counted.
package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"code.dny.dev/ssrf"

	"github.com/dshfs/dshfs/fault"
)

// Guard is the network as one call may use it.
type Guard struct {
	Hosts    []string // NAME, *.DOMAIN or *, each with an optional port; nil for any
	Named    []string // those that may be private; wildcards never are
	OwnPorts []uint16 // the daemon's
	Patience time.Duration
	Spend    func(bytes int) error

	// Connect looks a host up and connects, after asking check about each address. nil is the system's.
	Connect func(ctx context.Context, address string, check func(netip.AddrPort) error) (net.Conn, error)

	Bytes atomic.Int64 // sent and received
}

// SplitHost returns a pattern's or an address's host in its one form, and its port if it has one.
func SplitHost(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), port
}

func matches(patterns []string, address string, wildcards bool) bool {
	host, port := SplitHost(address)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wantHost, wantPort := SplitHost(pattern)
		domain, wild := strings.CutPrefix(wantHost, "*")
		return (wantPort == "" || wantPort == port) && (wild && wildcards && strings.HasSuffix(host, domain) || !wild && host == wantHost)
	})
}

// Allows reports whether hosts cover an address.
func Allows(hosts []string, address string) bool {
	return hosts == nil || matches(hosts, address, true)
}

var public = ssrf.New(ssrf.WithAnyPort())

func isOwnAddress(ip netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, _ := netip.ParsePrefix(a.String())
		return prefix.Addr() == ip.WithZone("")
	})
}

// Dial checks the address that a name resolves to at the moment of connecting, so a name can't change in between.
func (g *Guard) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	if !Allows(g.Hosts, address) {
		return nil, fault.New(fault.Denied, "%s is not among the granted hosts: %s", address, strings.Join(g.Hosts, ", "))
	}
	connect := g.Connect
	if connect == nil {
		connect = g.connect
	}
	conn, err := connect(ctx, address, func(to netip.AddrPort) error {
		switch ip := to.Addr().Unmap(); {
		case slices.Contains(g.OwnPorts, to.Port()) && isOwnAddress(ip):
			return fault.Because("OFF_LIMITS", fault.Denied, "%s is dshfs itself, which no syscall reaches", address)
		case public.SafeAddr(ip) != nil && !matches(g.Named, address, false):
			return fault.Because("PRIVATE_ADDRESS", fault.Denied, "%s is not a public address; only a grant that names it in hosts reaches it", address)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meteredConn{conn, g}, nil
}

func (g *Guard) connect(ctx context.Context, address string, check func(netip.AddrPort) error) (net.Conn, error) {
	dialer := net.Dialer{Timeout: g.Patience, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		return cmp.Or(err, check(to))
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

type meteredConn struct {
	net.Conn
	guard *Guard
}

func (c meteredConn) Read(p []byte) (int, error)  { return c.move(p, c.Conn.Read) }
func (c meteredConn) Write(p []byte) (int, error) { return c.move(p, c.Conn.Write) }

func (c meteredConn) move(p []byte, move func([]byte) (int, error)) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.guard.Patience))
	n, err := move(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fault.New(fault.TimedOut, "the server was silent for %v (sys/io_timeout_ms)", c.guard.Patience)
	}
	if n == 0 {
		return 0, err
	}
	c.guard.Bytes.Add(int64(n))
	if spent := c.guard.Spend(n); spent != nil {
		return 0, spent
	}
	return n, err
}

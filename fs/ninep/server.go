// Package ninep serves the tree over 9P2000.L and plain 9P2000, and is the client that attach mounts.
//
// What will bite: the two libraries know nothing of users or limits, and
// hugelgupf/p9 can't cancel a read and holds locks while one blocks. So each
// connection has a library server of its own, for names and attributes, behind a
// filter (conn.go) that admits the client and itself serves open files (open.go).
package ninep

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/ninep/link"
	"github.com/dshfs/dshfs/fs/ninep/token"
)

const (
	maxStrangers   = 256 // connections that have not attached; one more ends the oldest
	maxConnections = 256 // of one user
	maxFids        = 16 << 10
	maxRequests    = 2048 // unanswered, on one connection
	minMessage     = 4 << 10
	maxMessage     = 64 << 10

	attachPatience = 10 * time.Second
	recheck        = 250 * time.Millisecond // how soon an idle connection ends once its token is revoked
)

// Server serves one tree on any number of addresses.
type Server struct {
	Addresses []Address // with the ports that were given for port 0

	tokens    token.Folder
	listeners []net.Listener
	root      *fs.Node
	admits    func(user uint32) bool
	started   time.Time
	ctx       context.Context
	stop      context.CancelFunc
	work      sync.WaitGroup
	links     sync.Map // by linkKey

	mu          sync.Mutex
	strangers   []*conn
	connections map[uint32]int
}

// peer is what the system says of a client: only a Unix socket knows its user.
type peer struct {
	known bool
	user  uint32
}

type linkKey struct {
	peer
	secret string
}

// Listen takes the addresses. Clients wait until Serve.
func Listen(addresses []Address, tokens token.Folder) (*Server, error) {
	s := &Server{tokens: tokens, started: time.Now(), connections: map[uint32]int{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	for _, address := range addresses {
		if err := s.listen(address); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *Server) listen(address Address) error {
	listener, err := address.listen()
	if err != nil {
		return err
	}
	if address.isTLS() {
		config, err := s.tokens.ServerTLS()
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		listener = tls.NewListener(listener, config)
	}
	if address.Path == "" {
		address.HostPort = listener.Addr().String()
	}
	s.Addresses, s.listeners = append(s.Addresses, address), append(s.listeners, listener)
	return nil
}

// Own returns the paths of the Unix sockets and the TCP ports.
func (s *Server) Own() (paths []string, ports []uint16) {
	for _, listener := range s.listeners {
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			ports = append(ports, uint16(tcp.Port))
		} else {
			paths = append(paths, listener.Addr().String())
		}
	}
	return paths, ports
}

// Serve starts serving root to the users that admits accepts.
func (s *Server) Serve(root *fs.Node, admits func(user uint32) bool) {
	s.root, s.admits = root, admits
	for _, listener := range s.listeners {
		s.work.Go(func() { s.accept(listener) })
	}
}

// Close hangs up on every client, and returns once what they had closed is committed.
func (s *Server) Close() (err error) {
	s.stop()
	for _, listener := range s.listeners {
		err = errors.Join(err, listener.Close())
	}
	s.work.Wait()
	return err
}

func (s *Server) accept(listener net.Listener) {
	for {
		wire, err := listener.Accept()
		if s.ctx.Err() != nil && err != nil {
			return
		}
		if err != nil { // out of descriptors, most likely
			slog.Warn("a 9P client was not accepted", "cause", err)
			time.Sleep(time.Second)
			continue
		}
		c := s.newConn(wire)
		s.work.Go(func() { s.welcome(c) })
	}
}

// buffered is a connection whose first bytes can be looked at.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }

// welcome serves plain 9P, or else one connection of a link.
func (s *Server) welcome(c *conn) {
	defer s.leave(c)
	wire := buffered{c.socket, bufio.NewReader(c.socket)}
	keepOpen := context.AfterFunc(c.ctx, func() { _ = wire.Close() })
	start, _ := wire.in.Peek(len(linkBegin))
	word := string(start)
	if word != linkBegin && word != linkAgain {
		c.serve(wire)
		return
	}
	hello := make([]byte, len(word)+linkSecretLength)
	if _, err := io.ReadFull(wire, hello); err != nil {
		return
	}
	key, l := linkKey{c.peer, string(hello[len(word):])}, link.New()
	if word == linkBegin {
		keepOpen() // for the link to deliver a refusal, and say goodbye
		s.serveLink(c, key, l, wire)
	} else if old, ok := s.links.Load(key); ok {
		keepOpen()
		go func() { _ = old.(*link.Link).Carry(wire) }()
	} else {
		_ = l.Close()
		_ = l.Carry(wire)
	}
}

func (s *Server) serveLink(c *conn, key linkKey, l *link.Link, first net.Conn) {
	s.links.Store(key, l)
	defer s.links.Delete(key)
	context.AfterFunc(c.ctx, func() { _ = l.Close() })
	carried, done := context.WithCancel(s.ctx)
	go func() {
		defer done()
		_ = l.Carry(first)
	}()
	if c.serve(l); !c.attached.Load() { // it is a stranger for as long as it has a socket
		<-carried.Done()
	}
}

func peerOf(wire net.Conn) (p peer) {
	socket, ok := wire.(*net.UnixConn)
	if !ok {
		return p
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				p = peer{true, credentials.Uid}
			}
		})
	}
	return p
}

func (s *Server) newConn(socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, peer: peerOf(socket), limit: minMessage, requests: map[uint16]*request{}, open: map[uint32]*openFile{}}
	c.ctx, c.hangUp = context.WithCancel(s.ctx)
	c.deadline = time.AfterFunc(attachPatience, c.hangUp)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.strangers = append(s.strangers, c); len(s.strangers) > maxStrangers {
		oldest := s.strangers[0]
		oldest.hangUp()
		go oldest.socket.Close() //nolint:errcheck // TLS may wait to say so
		s.strangers = slices.Delete(s.strangers, 0, 1)
	}
	return c
}

// enter counts a connection as its user's.
func (s *Server) enter(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections[c.user] >= maxConnections {
		return fault.New(fault.Busy, "you have %d connections; close some", maxConnections)
	}
	s.forget(c)
	s.connections[c.user]++
	c.attached.Store(true)
	return nil
}

func (s *Server) leave(c *conn) {
	c.hangUp()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forget(c); c.attached.Load() {
		s.connections[c.user]--
	}
}

func (s *Server) forget(stranger *conn) {
	stranger.deadline.Stop()
	s.strangers = slices.DeleteFunc(s.strangers, func(c *conn) bool { return c == stranger })
}

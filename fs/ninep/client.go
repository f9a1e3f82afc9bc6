package ninep

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hugelgupf/p9/linux"
	"github.com/hugelgupf/p9/p9"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/ninep/link"
	"github.com/dshfs/dshfs/fs/ninep/token"
)

// attach speaks 9P2000.L over a link. Each of its connections opens with one of these
// words, where a 9P message has its size, and then a secret that names the link.
const linkBegin, linkAgain, linkSecretLength = "dsh1", "dsh+", 26

const dialPatience, redialPause = 5 * time.Second, 250 * time.Millisecond

// Client is a tree that is served elsewhere. Calls wait while its link is cut. If the link
// ends, its open files fail, nothing is sent again, and the next lookup begins another.
type Client struct {
	Root *fs.Node

	address Address
	token   string
	tls     *tls.Config
	dialing singleflight.Group
	session atomic.Pointer[session]
	closed  atomic.Bool
}

type session struct {
	*link.Link
	root  p9.File
	ended chan struct{}
}

// Write hides its errors, which Read will report: the library would leave the request behind to spoil a later one.
func (s *session) Write(p []byte) (int, error) {
	_, _ = s.Link.Write(p)
	return len(p), nil
}

// Dial attaches to a server. Only a Unix socket needs no token.
func Dial(address Address, secret string) (c *Client, err error) {
	c = &Client{address: address}
	if address.Path == "" {
		if c.tls, err = token.ClientTLS(secret); err != nil {
			return nil, err
		}
		c.token = secret
	}
	if c.Root, err = c.lookup(nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close hangs up. What was written and not committed is dropped.
func (c *Client) Close() error {
	c.closed.Store(true)
	if s := c.session.Load(); s != nil {
		_ = s.Close()
		select {
		case <-s.ended:
		case <-time.After(time.Second): // the server will give up by itself
		}
	}
	return nil
}

func (c *Client) dial(hello string) (wire net.Conn, err error) {
	dialer := &net.Dialer{Timeout: dialPatience}
	if c.address.isTLS() {
		wire, err = tls.DialWithDialer(dialer, "tcp", c.address.HostPort, c.tls)
	} else {
		wire, err = dialer.Dial(c.address.endpoint())
	}
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(wire, hello); err != nil {
		return nil, errors.Join(err, wire.Close())
	}
	return wire, nil
}

// current returns a session that has not ended.
func (c *Client) current() (*session, error) {
	s, err, _ := c.dialing.Do("", func() (any, error) {
		if s := c.session.Load(); s != nil && (!s.Closed() || c.closed.Load()) {
			return s, nil
		}
		s, err := c.begin()
		if err == nil {
			c.session.Store(s)
		}
		return s, err
	})
	return s.(*session), err
}

func (c *Client) begin() (*session, error) {
	const remedy = "check that dshfs listens there, and that both ends or neither say plain:"
	secret := rand.Text()[:linkSecretLength]
	wire, err := c.dial(linkBegin + secret)
	if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork || errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("can't reach %s: %w; %s", c.address, err, remedy)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", c.address, err)
	}
	s := &session{Link: link.New(), ended: make(chan struct{})}
	var attached atomic.Bool
	go c.carry(s, wire, secret, &attached)
	defer time.AfterFunc(attachPatience, func() { _ = s.Close() }).Stop()
	client, err := p9.NewClient(s, p9.WithMessageSize(maxMessage))
	if err == nil {
		s.root, err = client.Attach(c.token)
	}
	if attached.Store(err == nil); err == nil {
		return s, nil
	}
	_ = s.Close()
	switch kind := fault.KindOf(remoteError(err)); kind {
	case fault.NotYours:
		return nil, fault.New(kind, "%s refused you: %v; ask its owner", c.address, errRefused)
	case fault.Busy:
		return nil, fault.New(kind, "%s has %d connections of yours; close some", c.address, maxConnections)
	}
	return nil, fmt.Errorf("%s hung up; %s", c.address, remedy)
}

// carry gives a session one connection after another, until it ends.
func (c *Client) carry(s *session, wire net.Conn, secret string, attached *atomic.Bool) {
	defer close(s.ended)
	defer s.Close()
	for {
		err := s.Carry(wire)
		if !attached.Load() || c.closed.Load() {
			return
		}
		slog.Warn("the link is cut", "address", c.address, "cause", err)
		for wire = nil; wire == nil; {
			if s.Closed() || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT) { // the daemon has gone
				slog.Warn("the link has ended, and its open files with it", "address", c.address, "cause", err)
				return
			}
			time.Sleep(redialPause)
			wire, err = c.dial(linkAgain + secret)
		}
		slog.Info("connected again", "address", c.address)
	}
}

// remoteError gives the server's errno its kind. Any other error means that the link has ended.
func remoteError(err error) error {
	if errno, ok := errors.AsType[linux.Errno](err); ok {
		return fault.New(fault.Kind(unix.ErrnoName(syscall.Errno(errno))), "%v", errno)
	}
	return err
}

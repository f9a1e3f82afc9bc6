// Package servers starts the configured MCP servers when they are needed, and again when they have died.
//
// What will bite: a call may have effects, so it is sent again only if it provably didn't run (transport.go).
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/plain"
)

// Server is one server, which all agents share.
type Server struct {
	Name    string
	Config  config.MCPServer
	Sandbox *sandbox.Sandbox
	Login   *Login
	Clean   func(string) string // hides secrets

	calls    atomic.Int64
	progress sync.Map     // from a call's token to what it does at a sign of life
	changes  atomic.Int64 // of its tools, as it has announced them

	mu     sync.Mutex
	link   *link
	closed bool
	health Health
}

// Health is what is known of a server without asking it.
type Health struct {
	State             string // idle, starting, running, failed or disabled
	Err               error  // why it last failed
	Product, Protocol string
	Tools, Starts     int
}

// Health returns the server's.
func (s *Server) Health() Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	health := s.health
	health.State = cmp.Or(health.State, "idle")
	if s.Config.Disabled {
		health.State = "disabled"
	}
	return health
}

func (s *Server) noteHealth(change func(*Health)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.health)
}

// noteOutcome records whether the server has just answered.
func (s *Server) noteOutcome(err error) {
	s.noteHealth(func(h *Health) {
		h.State, h.Err = "running", err
		if err != nil {
			h.State = "failed"
		}
	})
}

func (s *Server) connected(ctx context.Context, patience time.Duration) (*link, error) {
	if s.Config.Disabled {
		return nil, fault.New(fault.Failed, "the MCP server %s is disabled in the configuration", s.Name)
	}
	s.mu.Lock()
	if s.link == nil {
		s.link = &link{ready: make(chan struct{})}
		s.health.State = "starting"
		s.health.Starts++
		go s.supervise(s.link, patience)
	}
	l := s.link
	s.mu.Unlock()
	select {
	case <-l.ready:
		return l, l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// forget has the next request make another link. It reports whether that was still to do.
func (s *Server) forget(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != l || s.closed {
		return false
	}
	s.link = nil
	return true
}

func silent(name string, patience time.Duration) error {
	return fault.New(fault.TimedOut, "the MCP server %s was silent for %v; if it is only slow, raise sys/io_timeout_ms", name, patience)
}

func (s *Server) failure(ctx context.Context, l *link, err error) error {
	if own, isOwn := errors.AsType[*fault.Error](err); isOwn {
		return own
	}
	if err == nil {
		return nil
	}
	cause := s.Clean(err.Error())
	if s.Config.URL != "" {
		cause = s.Login.hide(anyURL.ReplaceAllString(cause, "its url")) // One may hold a key.
	}
	if said := s.Clean(l.log.String()); said != "" {
		cause += " (its log ends: " + plain.Tail(said, 400) + ")"
	}
	return cmp.Or(context.Cause(ctx), fault.New(fault.Failed, "the MCP server %s failed: %s", s.Name, cause))
}

var anyURL = regexp.MustCompile(`https?://[^\s"]+`)

// A request uses a server's session. It calls alive at each sign of life.
type request func(ctx context.Context, l *link, alive func()) error

// use makes a request, and makes it again in a new session if the server has lost the old one.
// That is done only if it didn't reach the server, or if it is harmless.
func (s *Server) use(ctx context.Context, patience time.Duration, harmless bool, do request) error {
	for tries := 1; ; tries++ {
		l, err := s.connected(ctx, patience)
		if err != nil {
			return err
		}
		var sent delivery
		err = s.try(sent.watch(ctx), l, patience, do)
		if err == nil || ctx.Err() != nil {
			return err
		}
		maySendAgain := s.Config.URL != "" && fault.KindOf(err) != fault.TimedOut && (harmless || !sent.mayHaveRun())
		if !maySendAgain || tries > 1 {
			go s.replaceIfDeaf(l, patience)
			return err
		}
		// Other calls may still be running in a session that is sound.
		if sent.lostSession.Load() || !sent.wasTried.Load() {
			s.replace(l)
		}
	}
}

func (s *Server) try(ctx context.Context, l *link, patience time.Duration, do request) error {
	ctx, cancel, silence := fault.Silence(ctx, patience, silent(s.Name, patience))
	defer cancel(nil)
	return s.failure(ctx, l, do(ctx, l, func() { silence.Reset(patience) }))
}

func (s *Server) replace(l *link) {
	if s.forget(l) {
		go l.close()
	}
}

func (s *Server) replaceIfDeaf(l *link, patience time.Duration) {
	err := s.try(context.Background(), l, patience, func(ctx context.Context, l *link, _ func()) error {
		_, err := l.session.ListTools(ctx, nil)
		return err
	})
	if err != nil && s.forget(l) {
		s.noteOutcome(err)
		l.close()
	}
}

// Call returns a tool's result as text.
func (s *Server) Call(ctx context.Context, patience time.Duration, tool Tool, arguments any) (string, error) {
	var result *mcp.CallToolResult
	err := s.use(ctx, patience, tool.ReadOnly, func(ctx context.Context, l *link, alive func()) (err error) {
		token := fmt.Sprint("call-", s.calls.Add(1))
		params := &mcp.CallToolParams{Name: tool.Name, Arguments: arguments}
		params.SetProgressToken(token)
		s.progress.Store(token, alive)
		defer s.progress.Delete(token)
		result, err = l.session.CallTool(ctx, params)
		return err
	})
	if err != nil {
		return "", err
	}
	text := s.Login.hide(resultText(result))
	if result.IsError {
		return "", fault.Mistake(fault.New(fault.Failed, "%s failed: %s", tool.Name, text))
	}
	return text, nil
}

// Close ends the server for good.
func (s *Server) Close() {
	s.mu.Lock()
	l := s.link
	s.closed = true
	s.mu.Unlock()
	if l == nil {
		return
	}
	select {
	case <-l.ready:
		l.close()
	default: // One that is still starting ends with the daemon.
	}
}

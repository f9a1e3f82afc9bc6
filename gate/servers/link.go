package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/files"
)

// restartPause keeps a program that fails as it starts from being started by every call.
const restartPause = time.Second

// A link is one run of a server, or one session with it.
type link struct {
	ready   chan struct{}
	session *mcp.ClientSession
	err     error
	log     lastWords

	schemas sync.Map // as they were sent, by the tools' names
	catalog atomic.Pointer[Catalog]
}

func (l *link) close() {
	<-l.ready
	if l.err == nil {
		_ = l.session.Close()
	}
}

// supervise connects, and forgets the link when it has ended, so that the next call makes another.
func (s *Server) supervise(l *link, patience time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if s.Config.Command != "" { // Its namespace would keep the daemon's mount, and so the daemon, from ending.
		go func() {
			if files.AwaitUnmount(ctx, s.Sandbox.Hidden) {
				cancel()
				l.close()
			}
		}()
	}
	l.err = s.shakeHands(ctx, l, patience)
	s.noteOutcome(l.err)
	if l.err != nil && s.Config.URL != "" {
		s.forget(l) // The next try costs little, and may follow a login.
	}
	close(l.ready)
	if l.err != nil {
		slog.Warn("an MCP server could not be started", "server", s.Name, "cause", l.err)
		time.Sleep(restartPause)
		s.forget(l)
		return
	}
	err := l.session.Wait()
	if s.forget(l) {
		s.noteOutcome(s.failure(context.Background(), l, cmp.Or(err, errors.New("it has ended"))))
	}
	slog.Info("an MCP server has ended", "server", s.Name)
}

// A handshake is one way to begin with a server.
type handshake struct {
	protocol string // or "" for the newest
	overSSE  bool
}

// lastWithInitialize is the newest protocol that begins as all older ones do.
const lastWithInitialize = "2025-11-25"

// shakeHands tries the older handshake first. A newer server refuses that at once,
// while an older one may exit at the newer handshake, or never answer it.
func (s *Server) shakeHands(ctx context.Context, l *link, patience time.Duration) error {
	kind := strings.ToLower(s.Config.Type)
	ways := []handshake{{lastWithInitialize, kind == "sse"}, {"", kind == "sse"}}
	if s.Config.URL != "" && kind == "" {
		ways = append(ways, handshake{lastWithInitialize, true})
	}
	var first error
	for _, way := range ways {
		worthAnother, err := s.connect(ctx, l, way, patience)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
		if !worthAnother {
			break
		}
	}
	return first
}

// refusesHandshake reports whether a server that failed so is there, and may take another handshake.
func (s *Server) refusesHandshake(err error) bool {
	if s.Config.Command != "" {
		_, hasAnswered := errors.AsType[*jsonrpc.Error](err)
		return hasAnswered
	}
	_, isUnreachable := errors.AsType[*net.OpError](err)
	_, wantsLogin := errors.AsType[*fault.Error](err)
	return !isUnreachable && !wantsLogin
}

func (s *Server) connect(ctx context.Context, l *link, way handshake, patience time.Duration) (worthAnother bool, _ error) {
	ctx, cancel, silence := fault.Silence(ctx, patience, silent(s.Name, patience))
	defer silence.Stop()
	client := mcp.NewClient(&mcp.Implementation{Name: "dshfs", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { s.changes.Add(1) },
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			if alive, ok := s.progress.Load(fmt.Sprint(r.Params.ProgressToken)); ok {
				alive.(func())()
			}
		},
	})
	transport, err := s.transport(l, way.overSSE)
	if err == nil {
		l.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: way.protocol})
	}
	if err != nil {
		defer cancel(nil)
		return ctx.Err() == nil && s.refusesHandshake(err), s.failure(ctx, l, err)
	}
	greeting := l.session.InitializeResult()
	s.noteHealth(func(h *Health) {
		h.Protocol = greeting.ProtocolVersion
		if info := greeting.ServerInfo; info != nil {
			h.Product = info.Name + " " + info.Version
		}
	})
	return false, nil
}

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
		slog.Warn("an MCP server could not be started", "server", s.Name, "cause", s.Clean(l.err.Error()))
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
	var told error
	for i, way := range ways {
		cause, err := s.connect(ctx, l, way, patience)
		if err == nil {
			return nil
		}
		told = cmp.Or(told, err)
		_, isUnreachable := errors.AsType[*net.OpError](cause)
		_, isOwn := errors.AsType[*fault.Error](cause)
		_, wasAnswered := errors.AsType[*jsonrpc.Error](cause)
		if isUnreachable || isOwn || fault.KindOf(err) == fault.TimedOut || i == 0 && s.Config.Command != "" && !wasAnswered {
			break
		}
	}
	return told
}

// connect returns an error both as it came, and in words for people.
func (s *Server) connect(ctx context.Context, l *link, way handshake, patience time.Duration) (cause, told error) {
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
		return err, s.failure(ctx, l, err)
	}
	greeting := l.session.InitializeResult()
	s.noteHealth(func(h *Health) {
		h.Protocol = greeting.ProtocolVersion
		if info := greeting.ServerInfo; info != nil {
			h.Product = info.Name + " " + info.Version
		}
	})
	return nil, nil
}

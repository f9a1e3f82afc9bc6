package servers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/fault"
)

func (s *Server) transport(l *link, overSSE bool) (mcp.Transport, error) {
	if s.Config.URL == "" {
		return s.program(l)
	}
	address, err := url.Parse(s.Config.URL)
	client := &http.Client{Transport: &courier{s, l, address}}
	if overSSE {
		return &mcp.SSEClientTransport{Endpoint: s.Config.URL, HTTPClient: client}, err
	}
	const resumptions = 3 // of a stream that was dropped
	return &mcp.StreamableClientTransport{Endpoint: s.Config.URL, HTTPClient: client, MaxRetries: resumptions, DisableStandaloneSSE: true}, err
}

// A delivery is what became of the HTTP requests that carried one call.
type delivery struct {
	accepted              atomic.Int32 // those that are not known to have been turned away
	wasTried, lostSession atomic.Bool
}

type deliveryKey struct{}

func (d *delivery) watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, deliveryKey{}, d)
}

func (d *delivery) mayHaveRun() bool { return d.accepted.Load() > 0 }

// A courier sends a server's requests, and sees its replies before the library does.
type courier struct {
	server  *Server
	link    *link
	address *url.URL
}

func (c *courier) RoundTrip(request *http.Request) (*http.Response, error) {
	sent, _ := request.Context().Value(deliveryKey{}).(*delivery)
	if sent == nil || request.Method != http.MethodPost {
		sent = &delivery{}
	}
	sent.wasTried.Store(true)
	sent.accepted.Add(1)
	response, err := c.sendAuthorized(request)
	if err != nil {
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			sent.accepted.Add(-1)
		}
		return nil, err
	}
	// The protocol has 404 for a session that a server doesn't know, and many say 400.
	hasSession := request.Header.Get("Mcp-Session-Id") != "" || request.URL.RawQuery != c.address.RawQuery
	if hasSession && (response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusBadRequest) {
		sent.accepted.Add(-1)
		sent.lostSession.Store(true)
	}
	if err := c.lookInto(response); err != nil {
		return nil, err
	}
	return response, nil
}

// sendAuthorized gives headers and tokens only to their own server, whatever that redirects to.
func (c *courier) sendAuthorized(request *http.Request) (*http.Response, error) {
	if request.URL.Host != c.address.Host || request.URL.Scheme != c.address.Scheme {
		return http.DefaultTransport.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	for name, value := range c.server.Config.Headers {
		request.Header.Set(name, value)
	}
	if request.Header.Get("Authorization") != "" {
		return http.DefaultTransport.RoundTrip(request)
	}
	response, err := c.server.Login.send(request)
	if errors.Is(err, errLoggedOut) {
		name := c.server.Name
		return nil, fault.New(fault.Failed, "the MCP server %s wants a login; run dshfs login %[1]s, or give it a key in its headers", name)
	}
	return response, err
}

func (c *courier) lookInto(response *http.Response) error {
	body := response.Body
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		lines := filterLines(body, func(line []byte) []byte {
			c.link.noteSchemas(bytes.TrimPrefix(line, []byte("data:")))
			return line
		})
		response.Body = struct {
			io.Reader
			io.Closer
		}{lines, body}
		return nil
	}
	defer body.Close()
	message, err := io.ReadAll(http.MaxBytesReader(nil, body, mcp.DefaultMaxLineLength))
	c.link.noteSchemas(message)
	response.Body = io.NopCloser(bytes.NewReader(message))
	return err
}

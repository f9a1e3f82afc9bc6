package servers

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s *Server) transport(l *link) (mcp.Transport, error) {
	c := s.Config
	if c.URL != "" {
		address, err := url.Parse(c.URL)
		client := &http.Client{Transport: withHeaders{address, c.Headers}}
		if strings.EqualFold(c.Type, "sse") {
			return &mcp.SSEClientTransport{Endpoint: c.URL, HTTPClient: client}, err
		}
		return &mcp.StreamableClientTransport{Endpoint: c.URL, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true}, err
	}
	cmd := s.Sandbox.Server(append([]string{c.Command}, c.Args...))
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = cmp.Or(c.Dir, "/"), &l.log, time.Second
	for _, name := range []string{"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "USER"} { // the rest may hold others' keys
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return &mcp.CommandTransport{Command: cmd, TerminateDuration: time.Second}, s.Sandbox.Check()
}

// withHeaders sends them only to their own server, whatever it redirects to.
type withHeaders struct {
	server  *url.URL
	headers map[string]string
}

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == h.server.Host && request.URL.Scheme == h.server.Scheme {
		request = request.Clone(request.Context())
		for name, value := range h.headers {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && request.Method == http.MethodPost { // the library bounds only lines and events
		response.Body = http.MaxBytesReader(nil, response.Body, mcp.DefaultMaxLineLength)
	}
	return response, err
}

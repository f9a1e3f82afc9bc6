package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/plain"
)

const patience = time.Minute

// A site is an MCP server on loopback, made with the library's own server. A test can come between it and each request.
type site struct {
	*httptest.Server
	mcp     *mcp.Server
	handler atomic.Pointer[http.Handler]
	runs    atomic.Int64
	before  func(w http.ResponseWriter, r *http.Request, body string) (handled bool)
}

const orderedSchema = `{"type": "object", "properties": {"z": {"type": "string", "pattern": "^(?!x)"}, "a": {"type": "integer"}}}`

func newSite(t *testing.T) *site {
	s := &site{mcp: mcp.NewServer(&mcp.Implementation{Name: "site", Version: "2"}, &mcp.ServerOptions{Instructions: "Be gentle."})}
	s.addTool("act")
	s.restart()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if s.before == nil || !s.before(w, r, string(body)) {
			(*s.handler.Load()).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) addTool(name string) {
	s.mcp.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(orderedSchema)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("run ", s.runs.Add(1))}}}, nil
		})
}

// restart loses all sessions.
func (s *site) restart() {
	s.handler.Store(new(http.Handler(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, nil))))
}

func (s *site) client(t *testing.T) *Server {
	c := config.MCPServer{URL: s.URL + "/mcp"}
	server := &Server{Name: "site", Config: c, Login: NewLogin(t.TempDir(), c.URL), Clean: strings.Clone}
	t.Cleanup(server.Close)
	return server
}

func act(t *testing.T, server *Server) (string, error) {
	return server.Call(t.Context(), patience, Tool{Name: "act"}, map[string]any{})
}

func TestToolsKeepTheirSchemasAndFollowTheirServer(t *testing.T) {
	for _, kind := range []string{"streamable", "only the newest protocol", "SSE, which the configuration doesn't say"} {
		s := newSite(t)
		find := func(*http.Request) *mcp.Server { return s.mcp }
		switch kind[0] {
		case 'o':
			s.handler.Store(new(http.Handler(mcp.NewStreamableHTTPHandler(find, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))))
			s.before = func(w http.ResponseWriter, _ *http.Request, body string) bool {
				if strings.Contains(body, `"initialize"`) {
					http.Error(w, `{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "no"}}`, http.StatusBadRequest)
				}
				return strings.Contains(body, `"initialize"`)
			}
		case 'S':
			s.handler.Store(new(http.Handler(mcp.NewSSEHandler(find, nil))))
		}
		server := s.client(t)
		catalog, err := server.Catalog(t.Context(), patience)
		if err != nil || catalog.Instructions != "Be gentle." || plain.Spaced(catalog.Tools[0].Schema) != orderedSchema {
			t.Fatalf("%s: %+v, %v", kind, catalog, err)
		}
		s.addTool("another")
		if _, err := server.Catalog(t.Context(), patience); err != nil || server.Health().Tools != 2 || server.Health().State != "running" {
			t.Errorf("%s: %+v, %v", kind, server.Health(), err)
		}
	}
}

func TestACallThatALostSessionTurnedAwayIsSentAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		s := newSite(t)
		var lost atomic.Bool
		s.before = func(w http.ResponseWriter, _ *http.Request, body string) bool {
			turnedAway := strings.Contains(body, "tools/call") && lost.Swap(false)
			if turnedAway {
				s.restart()
				http.Error(w, `{"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session ID"}}`, status)
			}
			return turnedAway
		}
		server := s.client(t)
		_, _ = act(t, server)
		lost.Store(true)
		if result, err := act(t, server); result != "run 2" || server.Health().Starts != 2 {
			t.Errorf("after %d: %q, %v", status, result, err)
		}
	}
}

func TestACallWhoseStreamWasDroppedIsNotRepeated(t *testing.T) {
	s := newSite(t)
	var calls atomic.Int64
	s.before = func(w http.ResponseWriter, _ *http.Request, body string) bool {
		dropped := strings.Contains(body, "tools/call") && calls.Add(1) == 1
		if dropped {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		return dropped
	}
	server := s.client(t)
	if _, err := act(t, server); err == nil || calls.Load() != 1 {
		t.Errorf("it was sent %d times: %v", calls.Load(), err)
	}
	if result, err := act(t, server); result != "run 1" {
		t.Errorf("the next got %q, %v", result, err)
	}
}

// guard puts a site behind OAuth. Each token is good until the next is given out, or until revoke.
func (s *site) guard() (revoke func()) {
	var issued atomic.Int64
	var revoked atomic.Bool
	s.before = func(w http.ResponseWriter, r *http.Request, body string) bool {
		form, _ := url.ParseQuery(body)
		reply := func(status int, text string) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, strings.ReplaceAll(text, "SITE", s.URL))
		}
		switch {
		case strings.Contains(r.URL.Path, "oauth-protected-resource"):
			reply(200, `{"resource": "SITE/mcp", "authorization_servers": ["SITE"]}`)
		case strings.Contains(r.URL.Path, "oauth-authorization-server"):
			reply(200, `{"issuer": "SITE", "authorization_endpoint": "SITE/authorize", "token_endpoint": "SITE/token",
				"registration_endpoint": "SITE/register", "code_challenge_methods_supported": ["S256"]}`)
		case r.URL.Path == "/register":
			reply(201, `{"client_id": "dshfs-1", "token_endpoint_auth_method": "none"}`)
		case r.URL.Path == "/authorize":
			http.Redirect(w, r, r.URL.Query().Get("redirect_uri")+"?code=granted&state="+r.URL.Query().Get("state"), http.StatusFound)
		case r.URL.Path == "/token" && (form.Get("code") == "granted" && form.Has("code_verifier") ||
			form.Get("refresh_token") == fmt.Sprint("refresh-", issued.Load())):
			revoked.Store(false)
			reply(200, fmt.Sprintf(`{"access_token": "access-%d", "refresh_token": "refresh-%[1]d", "token_type": "Bearer"}`, issued.Add(1)))
		case revoked.Load() || r.Header.Get("Authorization") != fmt.Sprint("Bearer access-", issued.Load()):
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.URL+`/.well-known/oauth-protected-resource"`)
			reply(401, "{}")
		default:
			return false
		}
		return true
	}
	return func() { revoked.Store(true) }
}

// A browser opens the address that it is shown. One on another machine can't follow the redirect, so that is typed in.
type browser struct{ keyboard io.Writer }

func (b browser) Write(shown []byte) (int, error) {
	address := regexp.MustCompile(`http://\S+`).FindString(string(shown))
	if address == "" {
		return len(shown), nil
	}
	go func() {
		client := &http.Client{}
		if b.keyboard != nil {
			client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		}
		page, err := client.Get(address)
		if err == nil && page.Body.Close() == nil && b.keyboard != nil {
			_, _ = fmt.Fprintf(b.keyboard, "\nhttp://127.0.0.1/callback?code=other&state=wrong\n %s\r\n", page.Header.Get("Location"))
		}
	}()
	return len(shown), nil
}

func TestALoginIsStoredUsedAndRenewed(t *testing.T) {
	for _, isElsewhere := range []bool{false, true} {
		s := newSite(t)
		revoke := s.guard()
		server := s.client(t)
		if _, err := act(t, server); err == nil || !strings.Contains(err.Error(), "run dshfs login site") {
			t.Fatal(err)
		}

		in, keyboard := io.Pipe()
		defer keyboard.Close()
		person := browser{}
		if isElsewhere {
			person.keyboard = keyboard
		}
		if err := server.Login.Authorize(t.Context(), server.Config, in, person); err != nil {
			t.Fatal(err)
		}
		if file, err := os.Stat(server.Login.file); err != nil || file.Mode() != 0o600 {
			t.Fatal(file, err)
		}
		for run := 1; run <= 3; run++ {
			if result, err := act(t, server); result != fmt.Sprint("run ", run) {
				t.Fatalf("%q, %v", result, err)
			}
			revoke()
		}
		if err := server.Login.Forget(); err != nil {
			t.Fatal(err)
		}
		if _, err := act(t, server); err == nil {
			t.Error("it still works")
		}
	}
}

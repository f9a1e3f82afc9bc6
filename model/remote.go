package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/sched"
)

const (
	defaultMaxRequests = 256
	defaultWindow      = 32 << 10
	retries            = 4
	ollamaPort         = "11434"
	openAIHost         = "api.openai.com"

	// A server tells its counts only afterwards. English takes about four bytes a token; code and JSON take fewer.
	bytesPerToken = 3
)

// Remote is a model on an OpenAI-compatible server.
type Remote struct {
	config.Model
	base      *url.URL
	name      string
	client    openai.ChatCompletionService // the whole client adds 24 MB to the program
	transport *http.Transport
	turnstile *sched.Turnstile

	patience, requests atomic.Int64
	adaptations        learned

	// These say whether the server sends reasoning with only a closing tag, if that is known.
	unopenedWithReasoning, unopenedWithout atomic.Pointer[bool]
}

// NewRemote doesn't call the server, so the daemon starts while that is down.
func NewRemote(m config.Model) (*Remote, error) {
	base, err := url.Parse(m.Ref)
	if err != nil || base.Host == "" || base.Fragment == "" || base.User != nil {
		return nil, errors.New("a server's model is written http(s)://HOST/v1#MODEL, with any key in api_key or DSHFS_API_KEY")
	}
	r := &Remote{Model: m, base: base, name: base.Fragment, transport: http.DefaultTransport.(*http.Transport).Clone()}
	base.Fragment = ""
	r.MaxRequests = cmp.Or(m.MaxRequests, defaultMaxRequests)
	r.turnstile = sched.NewTurnstile(int(r.MaxRequests))
	r.transport.MaxIdleConnsPerHost = int(r.MaxRequests)
	r.transport.MaxIdleConns = 0
	if base.Port() == ollamaPort { // Ollama drops what doesn't fit and says nothing, so its least default is assumed.
		r.Model.Window = cmp.Or(m.Window, 4096)
	}
	if base.Scheme == "https" && base.Host == openAIHost {
		r.APIKey = cmp.Or(r.APIKey, os.Getenv("OPENAI_API_KEY"))
	}
	// openai.NewClient would send the keys in the environment to any server.
	r.client.Options = []option.RequestOption{
		option.WithBaseURL(base.String()),
		option.WithMaxRetries(retries),
		option.WithHTTPClient(&http.Client{Transport: r.transport, CheckRedirect: r.checkRedirect}),
	}
	if r.APIKey != "" {
		r.client.Options = append(r.client.Options, option.WithAPIKey(r.APIKey))
	}
	for name, value := range m.Headers {
		r.client.Options = append(r.client.Options, option.WithHeader(name, value))
	}
	return r, nil
}

// checkRedirect keeps the configuration's headers from other servers.
func (r *Remote) checkRedirect(request *http.Request, via []*http.Request) error {
	const most = 10
	if len(via) > most || len(r.Headers) > 0 && request.URL.Host != r.base.Host {
		return fmt.Errorf("it redirects to %s; put that in the model's ref", request.URL.Host)
	}
	return nil
}

// id tells the model at this server from all others. It is stored, so it leaves out a query, which may hold a key.
func (r *Remote) id() string {
	return r.base.Host + strings.TrimSuffix(r.base.Path, "/") + "#" + r.name
}

func (r *Remote) unopened(request *Request) *atomic.Pointer[bool] {
	if request.NoReasoning {
		return &r.unopenedWithout
	}
	return &r.unopenedWithReasoning
}

// Window implements Model.
func (r *Remote) Window(int) int { return int(cmp.Or(r.Model.Window, defaultWindow)) }

// Count implements Model, by an estimate.
func (*Remote) Count(_ Context, texts ...string) (int, error) {
	total := 0
	for _, text := range texts {
		total += (len(text) + bytesPerToken - 1) / bytesPerToken
	}
	return total, nil
}

// Prepare implements Model, by an estimate.
func (*Remote) Prepare(c chat.Conversation) (Context, error) {
	const markupBytes = 16
	bytes := 0
	for _, t := range c.KnownTools() {
		bytes += len(t.Name) + len(t.Description) + len(plain.Spaced(t.Parameters))
	}
	for _, m := range c.Messages() {
		bytes += markupBytes + len(m.Text) + len(m.Echo.Message)
		for i := 0; i < len(m.Calls) && m.Role != "tool"; i++ {
			bytes += markupBytes + len(m.Calls[i].Arguments)
		}
	}
	return Context{Conversation: c, Tokens: bytes / bytesPerToken}, nil
}

// ExampleCall implements Model.
func (*Remote) ExampleCall() string { return "" }

// Tune implements Model.
func (r *Remote) Tune(tuning sched.Tuning) {
	r.patience.Store(int64(tuning.Patience))
	r.turnstile.Tune(tuning)
}

// Describe implements Model.
func (r *Remote) Describe(line func(key string, values ...any)) {
	line("model", r.name)
	line("model_server", r.base.Host+strings.TrimSuffix(r.base.Path, "/"))
	line("window_tokens", r.Window(0))
	line("requests", r.requests.Load(), r.MaxRequests)
	if names := namesOf(r.adaptations.get()); names != nil {
		line("adapted", strings.Join(names, "; "))
	}
}

// Try asks the server for a few tokens.
func (r *Remote) Try(ctx context.Context) error {
	r.Tune(sched.Tuning{Quantum: time.Second, Patience: time.Minute})
	c, _ := r.Prepare(chat.Conversation{Prompt: "Hello"})
	ignore := func(string) {}
	request := Request{Context: c, MaxTokens: 16, Reasoning: ignore, Text: ignore, Spend: func(int) error { return nil }}
	_, err := r.NewSeat(0).Think(ctx, request)
	return err
}

// Close implements Model.
func (r *Remote) Close() error {
	r.transport.CloseIdleConnections()
	return nil
}

// NewSeat implements Model.
func (r *Remote) NewSeat(uid uint32) Seat {
	return &remoteSeat{model: r, visitor: r.turnstile.NewVisitor(uid)}
}

type remoteSeat struct {
	model    *Remote
	visitor  *sched.Visitor
	used     atomic.Int64
	priority atomic.Int64
	pause    Pause
}

func (s *remoteSeat) Configure(settings Settings) {
	s.visitor.Configure(sched.Settings{Priority: settings.Priority, Paused: settings.Paused})
	s.priority.Store(int64(settings.Priority))
	s.pause.Set(settings.Paused)
}

// A pause holds at once, and the server keeps nothing for a seat.
func (*remoteSeat) AwaitPause() {}
func (*remoteSeat) Leave()      {}

func (s *remoteSeat) Holding() Holding { return Holding{Time: time.Duration(s.used.Load())} }

// Think receives the whole reply even during a pause, so that a paused agent keeps no place at the server.
func (s *remoteSeat) Think(ctx context.Context, request Request) (Result, error) {
	c := newCompletion(s, &request)
	leave, err := s.visitor.Enter(ctx)
	if began := time.Now(); err == nil {
		s.model.requests.Add(1)
		err = c.receive(ctx)
		s.model.requests.Add(-1)
		c.result.EngineTime = time.Since(began)
		s.used.Add(int64(c.result.EngineTime))
	}
	leave()
	if err == nil {
		err = c.catchUp(ctx)
	}
	return c.conclude(err)
}

// Package modeltest is a model that follows a script, for tests and benchmarks of what lies above a model.
package modeltest

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/sched"
)

// A Reply is what the model writes in one think. Each word of its text is a token.
type Reply struct {
	Text     string
	Calls    []chat.Call
	PerToken time.Duration
	Err      error // ends the think after the text
}

// Say returns a reply without calls.
func Say(text string) Reply { return Reply{Text: text} }

// Do returns a reply with some calls.
func Do(calls ...chat.Call) Reply { return Reply{Calls: calls} }

// Call returns a call whose arguments are given as keys and values in turn.
func Call(name string, arguments ...any) chat.Call {
	object := map[string]any{}
	for i := 0; i < len(arguments); i += 2 {
		object[arguments[i].(string)] = arguments[i+1]
	}
	text, _ := json.Marshal(object)
	return chat.Call{Name: name, Arguments: string(text)}
}

// Model answers a prompt by its script, and echoes a prompt that has none.
type Model struct {
	WindowTokens int
	Seats        atomic.Int64 // that have been made, and not left

	mu      sync.Mutex
	scripts map[string]func(model.Request) Reply
	last    model.Request
}

// New returns a model with a window of 32,768 tokens, which it counts as a server's are estimated.
func New() *Model {
	return &Model{WindowTokens: 32 << 10, scripts: map[string]func(model.Request) Reply{}}
}

// On gives the model a script for the prompts whose first line is this.
func (m *Model) On(prompt string, script func(model.Request) Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[prompt] = script
}

// Script has the model give these replies to a prompt, one for each step, and then repeat the last.
func (m *Model) Script(prompt string, replies ...Reply) {
	m.On(prompt, func(r model.Request) Reply { return replies[min(len(r.Steps), len(replies)-1)] })
}

// Last returns the context of the newest think.
func (m *Model) Last() model.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last.Context
}

func (m *Model) replyTo(r model.Request) Reply {
	firstLine, _, _ := strings.Cut(r.Prompt, "\n")
	m.mu.Lock()
	m.last = r
	script := m.scripts[firstLine]
	m.mu.Unlock()
	if script == nil {
		return Say(firstLine)
	}
	return script(r)
}

var estimate = &model.Remote{}

// Window implements model.Model.
func (m *Model) Window(int) int { return m.WindowTokens }

// Count implements model.Model.
func (*Model) Count(c model.Context, texts ...string) (int, error) {
	return estimate.Count(c, texts...)
}

// Prepare implements model.Model.
func (*Model) Prepare(c chat.Conversation) (model.Context, error) { return estimate.Prepare(c) }

// ExampleCall implements model.Model.
func (*Model) ExampleCall() string { return "" }

// Tune implements model.Model.
func (*Model) Tune(sched.Tuning) {}

// Describe implements model.Model.
func (*Model) Describe(line func(key string, values ...any)) { line("model", "scripted") }

// Close implements model.Model.
func (*Model) Close() error { return nil }

// NewSeat implements model.Model.
func (m *Model) NewSeat(uint32) model.Seat {
	m.Seats.Add(1)
	return &seat{model: m}
}

type seat struct {
	model *Model
	pause model.Pause
	held  atomic.Int64 // tokens
}

func (s *seat) Configure(settings model.Settings) { s.pause.Set(settings.Paused) }
func (s *seat) AwaitPause()                       {}
func (s *seat) Leave()                            { s.model.Seats.Add(-1) }
func (s *seat) Holding() model.Holding            { return model.Holding{Tokens: int(s.held.Load())} }

func (s *seat) Think(ctx context.Context, r model.Request) (model.Result, error) {
	s.held.Store(int64(r.Tokens))
	reply := s.model.replyTo(r)
	result := model.Result{ContextTokens: r.Tokens}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		if result.Written == r.MaxTokens {
			return result, nil
		}
		if err := s.awaitToken(ctx, reply.PerToken); err != nil {
			return result, err
		}
		if err := r.Spend(1); err != nil {
			return result, err
		}
		result.Written++
		result.Remark += word
		r.Text(word)
	}
	result.Calls = reply.Calls
	result.Ended = true
	return result, reply.Err
}

func (s *seat) awaitToken(ctx context.Context, takes time.Duration) error {
	if takes > 0 {
		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}
	}
	return s.pause.Wait(ctx)
}

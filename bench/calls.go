package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/schema"
)

const casesAtOnce = 8

// A firstReply is what a model made of a case.
type firstReply struct {
	calls     []chat.Call
	malformed bool // It tried to call, and that could not be read.
	recovered bool // The peer left its calls in the text, where they were read for it.
}

// calls counts the leaderboard's cases in which a model's first reply has the right calls.
func (b *bench) calls(ctx context.Context) error {
	cases, err := b.fetchLeaderboard(ctx)
	if err != nil {
		return err
	}
	cases = cases[min(b.Skip, len(cases)):]
	cases = cases[:min(b.Tasks, len(cases))]
	defer b.serveCases(cases)()

	contestants := []contestant{b.dshfs(), b.withTools(fmt.Sprintf("-np %d -kvu -c 16384", casesAtOnce))}
	if b.Peers == "none" {
		contestants = contestants[:1]
	}
	for _, c := range contestants {
		err := use(ctx, c, b.model, func(sys system) error { return b.tryCases(ctx, c.name, sys, cases) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) tryCases(ctx context.Context, name string, sys system, cases []leaderboardCase) error {
	var right, malformed, recovered atomic.Int64
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(casesAtOnce)
	for _, c := range cases {
		group.Go(func() error {
			reply, err := sys.(caller).firstReply(ctx, c)
			isRight := !reply.malformed && c.isRight(reply.calls)
			log.Printf("%s: right %v, %+v", c.ID, isRight, reply)
			tally(&right, isRight)
			tally(&malformed, reply.malformed)
			tally(&recovered, reply.recovered)
			return err
		})
	}
	err := group.Wait()
	b.report.row(fmt.Sprintf("of %d cases", len(cases)), name, "**%d** right, %d malformed, %d with calls left in the text; %v",
		right.Load(), malformed.Load(), recovered.Load(), time.Since(start).Round(time.Second))
	return err
}

type caller interface {
	firstReply(context.Context, leaderboardCase) (firstReply, error)
}

// serveCases gives each case an MCP server of its own, whose tools do nothing.
func (b *bench) serveCases(cases []leaderboardCase) (stop func()) {
	done := func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	}
	servers := map[string]*mcp.Server{}
	find := func(r *http.Request) *mcp.Server { return servers[strings.TrimPrefix(r.URL.Path, "/")] }
	served := httptest.NewServer(mcp.NewStreamableHTTPHandler(find, nil))
	configured := map[string]any{}
	for _, c := range cases {
		servers[c.ID] = mcp.NewServer(&mcp.Implementation{Name: c.ID}, nil)
		for _, f := range c.Function {
			servers[c.ID].AddTool(&mcp.Tool{Name: withoutDots(f.Name), Description: f.Description, InputSchema: f.Parameters}, done)
		}
		configured[c.ID] = map[string]string{"url": served.URL + "/" + c.ID}
	}
	b.configuration, _ = json.Marshal(map[string]any{"mcpServers": configured})
	return func() {
		b.configuration = nil
		served.Close()
	}
}

const (
	callsSystem    = "You are a helpful assistant."
	callsMaxTokens = 384
)

func (c leaderboardCase) prompt() string { return c.Question[0][len(c.Question[0])-1].Content }

// An event is a line of a turn's trace.
type event struct {
	Event, Syscall, Status, Text string
	Arguments                    json.RawMessage
}

func (m *mounted) firstReply(_ context.Context, c leaderboardCase) (reply firstReply, err error) {
	spec := adblob.Spec{
		Capabilities: []adblob.Capability{{Syscall: adblob.MCPCall, Server: c.ID}},
		Context:      adblob.Context{SystemPrompt: callsSystem},
		Sampling:     adblob.Sampling{Temperature: new(0.0), ReasoningTokens: new(0)},
	}
	if err := m.loadThinker(c.ID, callsMaxTokens, spec); err != nil {
		return reply, err
	}
	defer m.write("agents/"+c.ID+"/ctl", "cancel\n")
	thinks := 0
	err = m.follow(c.ID, c.prompt(), func(e event) bool {
		switch e.Event {
		case "call":
			reply.calls = append(reply.calls, chat.Call{Name: e.Syscall, Arguments: string(e.Arguments)})
		case "sent_back":
			reply.malformed = true
		case "think":
			thinks++
		}
		return thinks < 2
	})
	return reply, err
}

// loadThinker makes an agent that may also think.
func (m *mounted) loadThinker(name string, maxTokens uint64, spec adblob.Spec) error {
	think := adblob.Capability{Syscall: adblob.Think, Limits: map[string]uint64{adblob.MaxTokens: maxTokens}}
	spec.Capabilities = append([]adblob.Capability{think}, spec.Capabilities...)
	return m.load(name, spec)
}

// follow starts a turn, and passes on its events until it ends or see returns false.
func (m *mounted) follow(agent, prompt string, see func(event) bool) error {
	if err := m.write("agents/"+agent+"/prompt", prompt); err != nil {
		return err
	}
	trace, err := m.open("agents/"+agent+"/trace", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer trace.Close()
	for lines := json.NewDecoder(trace); ; {
		var e event
		if err := lines.Decode(&e); err != nil || !see(e) || e.Event == "end" {
			return err
		}
	}
}

// firstReply gives the tools in the order in which dshfs gets them from their server, which is by name.
func (p *peer) firstReply(ctx context.Context, c leaderboardCase) (reply firstReply, err error) {
	var tools []chat.Tool
	for _, f := range c.Function {
		parameters, err := schema.ReadParameters(f.Parameters)
		if err != nil {
			return reply, err
		}
		tools = append(tools, chat.Tool{Name: withoutDots(f.Name), Description: f.Description, Parameters: parameters})
	}
	slices.SortFunc(tools, func(a, b chat.Tool) int { return strings.Compare(a.Name, b.Name) })
	who := persona{maxTokens: callsMaxTokens, greedy: true}
	body := who.request([]message{{Role: "system", Content: callsSystem}, {Role: "user", Content: c.prompt()}})
	body["tools"] = declarations(tools)
	body["parallel_tool_calls"] = true
	body["ignore_eos"] = false

	text := &watchedText{}
	calls, err := p.stream(ctx, text, body, nil)
	if err != nil && ctx.Err() == nil { // llama-server fails a request whose call it can't parse.
		log.Println(c.ID, err)
		return firstReply{malformed: true}, nil
	}
	for _, call := range calls {
		reply.calls = append(reply.calls, chat.Call{Name: call.Function.Name, Arguments: call.Function.Arguments})
		reply.malformed = reply.malformed || !json.Valid([]byte(call.Function.Arguments))
	}
	if calls == nil {
		reply.calls, reply.malformed = chat.StrayCalls(text.text.String(), tools, c.prompt())
		reply.recovered = reply.calls != nil
	}
	return reply, err
}

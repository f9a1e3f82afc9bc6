package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/gate/sandbox"
)

// passFor gives a client loop the tools that dshfs gives an agent with these grants.
func passFor(ctx context.Context, c *config.File, grants []adblob.Capability) (*gate.Pass, []chat.Tool, func()) {
	g := gate.New(c, "", nil, nil)
	g.SetPatience(time.Minute)
	pass := g.NewPass(uint32(os.Getuid()), &adblob.Descriptor{Spec: adblob.Spec{Capabilities: grants}}, &gate.Account{}, &sandbox.Meter{Memory: new(atomic.Int64)}, nil)
	return pass, pass.Tools(ctx, 1<<20), g.Close
}

// callThrough also reports whether the gate let the call through.
func callThrough(ctx context.Context, pass *gate.Pass, name, arguments string) (result string, allowed bool) {
	call, err := pass.Check(name, arguments)
	if allowed = err == nil; allowed {
		result, err = call.Run(ctx)
	}
	if err != nil {
		return "Error: " + err.Error(), allowed
	}
	return result, allowed
}

// tools has both sides call one MCP tool with the same arguments, so that they write the same number of tokens.
func (b *bench) tools(ctx context.Context) error {
	const callsEach, resultTokens = 4, 32
	agents := cmp.Or(b.Agents, 32)
	var results []string
	for i := range agents * callsEach {
		results = append(results, b.prose.text(resultTokens, "result", i))
	}
	var calls atomic.Int64
	topics := &jsonschema.Schema{Type: "object", Required: []string{"topic"}, Properties: map[string]*jsonschema.Schema{
		"topic": {Type: "string", Enum: []any{"harbor", "garden", "market", "bridge"}},
	}}
	server := mcp.NewServer(&mcp.Implementation{Name: "archive"}, nil)
	server.AddTool(&mcp.Tool{Name: "look_up", Description: "Search the archive.", InputSchema: topics}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		time.Sleep(200 * time.Millisecond)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: results[int(calls.Add(1))%len(results)]}}}, nil
	})
	served := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer served.Close()
	b.configuration, _ = json.Marshal(map[string]any{"mcpServers": map[string]any{"archive": map[string]string{"url": served.URL}}})
	defer func() { b.configuration = nil }()

	grants := []adblob.Capability{{Syscall: adblob.MCPCall, Server: "archive"}}
	pass, tools, stop := passFor(ctx, &config.File{MCPServers: map[string]config.MCPServer{"archive": {URL: served.URL}}}, grants)
	defer stop()
	// dshfs holds a model to no tool or value, so this small one is given the call to copy.
	const call = `<tool_call>[{"name": "look_up", "arguments": {"topic": "harbor"}}]</tool_call>`
	grammar := "root ::= " + strconv.Quote(call)
	box := &toolbox{tools: tools, steps: callsEach + 1, least: callsEach, grammar: grammar, call: func(ctx context.Context, name, arguments string) string {
		result, _ := callThrough(ctx, pass, name, arguments)
		return result
	}}

	s := script{model: b.model, sweep: []string{"-np 1 -fa off -ub 128 " + speculation, "-np 1 -fa off -ub 128"}, peer: b.withTools}
	s.check = func() error {
		made := calls.Swap(0)
		if log.Println(made, "calls"); made != int64(agents*callsEach) {
			return fmt.Errorf("it made %d calls, not %d", made, agents*callsEach)
		}
		return nil
	}
	system := b.prose.text(cmp.Or(b.Prefix, swarmPrefix))
	for agent := range agents {
		s.add(persona{system: system, maxTokens: 64, greedy: true, grants: grants, toolbox: box}, b.prose.request(32, agent)+"\nFirst make this call, again and again:\n"+call)
	}
	return b.race(ctx, s)
}

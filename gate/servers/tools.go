package servers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// A Catalog is what a server offers.
type Catalog struct {
	Instructions string
	Tools        []Tool

	changes int64
}

// A Tool is one of a server's.
type Tool struct {
	Name, Description string
	ReadOnly          bool // by the server's word
	Schema            *schema.Schema
	SchemaErr         error // why Schema allows any arguments, and the server's own is in the description

	source []byte // of its schema
}

// Changes returns a number that grows whenever the server says that its tools have changed.
func (s *Server) Changes() int64 { return s.changes.Load() }

// Catalog asks a server over HTTP each time, since that has no open stream on which to tell of a change.
func (s *Server) Catalog(ctx context.Context, patience time.Duration) (*Catalog, error) {
	var catalog *Catalog
	err := s.use(ctx, patience, true, func(ctx context.Context, l *link, alive func()) (err error) {
		catalog = l.catalog.Load()
		if catalog != nil && catalog.changes == s.Changes() && s.Config.URL == "" {
			return nil
		}
		catalog, err = s.list(ctx, l, alive)
		return err
	})
	if ctx.Err() == nil {
		s.noteOutcome(err)
	}
	return catalog, err
}

func (s *Server) list(ctx context.Context, l *link, alive func()) (*Catalog, error) {
	const most = 4096
	known := map[string]Tool{}
	if before := l.catalog.Load(); before != nil {
		for _, tool := range before.Tools {
			known[tool.Name] = tool
		}
	}
	catalog := &Catalog{Instructions: l.session.InitializeResult().Instructions, changes: s.Changes()}
	listed := 0
	for t, err := range l.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		listed++
		if listed > most {
			return nil, fmt.Errorf("it has over %d tools", most)
		}
		alive()
		if s.Config.Offers(t.Name) {
			catalog.Tools = append(catalog.Tools, l.tool(t, known[t.Name]))
		}
	}
	l.catalog.Store(catalog)
	s.noteHealth(func(h *Health) { h.Tools = len(catalog.Tools) })
	return catalog, nil
}

// tool reads a schema only if it has changed.
func (l *link) tool(t *mcp.Tool, before Tool) Tool {
	tool := Tool{Name: t.Name, Description: t.Description, ReadOnly: t.Annotations != nil && t.Annotations.ReadOnlyHint}
	if sent, ok := l.schemas.Load(t.Name); ok {
		tool.source = sent.(json.RawMessage)
	} else {
		tool.source = []byte(plain.Spaced(t.InputSchema))
	}
	if bytes.Equal(tool.source, before.source) && before.SchemaErr == nil {
		tool.Schema = before.Schema
		return tool
	}
	tool.Schema, tool.SchemaErr = schema.ReadParameters(tool.source)
	if tool.SchemaErr != nil {
		tool.Schema = schema.Anything
		tool.Description += "\nIts arguments: " + plain.Spaced(json.RawMessage(tool.source))
	}
	return tool
}

// noteSchemas looks at each message before the library does, since that loses the order of a schema's properties.
func (l *link) noteSchemas(message []byte) {
	if !bytes.Contains(message, []byte(`"inputSchema"`)) {
		return
	}
	var reply struct {
		Result struct {
			Tools []struct {
				Name        string
				InputSchema json.RawMessage
			}
		}
	}
	_ = json.Unmarshal(message, &reply) // The library reports what is wrong with it.
	for _, tool := range reply.Result.Tools {
		if tool.InputSchema != nil {
			l.schemas.Store(tool.Name, slices.Clone(tool.InputSchema))
		}
	}
}

package servers

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/plain"
)

func resultText(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		text := "[content that is not text]"
		switch c := content.(type) {
		case *mcp.TextContent:
			text = c.Text
		case *mcp.ResourceLink:
			text = c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil && c.Resource.Text != "" {
				text = c.Resource.Text
			}
		}
		parts = append(parts, text)
	}
	// A server should repeat its structured result as text, but some only say that it is there.
	isData := func(part string) bool { return json.Valid([]byte(part)) }
	if data := result.StructuredContent; data != nil && !slices.ContainsFunc(parts, isData) && !onlyWraps(data, parts) {
		parts = append(parts, plain.Spaced(data))
	}
	return strings.Join(parts, "\n")
}

// onlyWraps reports whether a structured result is the text again under one key, as many servers send it.
func onlyWraps(data any, parts []string) bool {
	members, _ := data.(map[string]any)
	if len(parts) == 0 || len(members) != 1 {
		return false
	}
	for _, value := range members {
		if value == strings.Join(parts, "\n") {
			return true
		}
	}
	return members["result"] != nil // Python's servers wrap a list so, and give each item a text.
}

// lastWords keeps the end of a server's log, which usually says why it died.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	const kept = 16 << 10 // A secret is hidden only if all of it is there.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-kept):]
	return len(p), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.TrimSpace(string(w.text))
}

package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

// ServerNames returns the MCP servers that a user may grant.
func (g *Gate) ServerNames(user uint32) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.servers)), func(name string) bool {
		return !IsAdmin(user) && !slices.Contains(g.config.Ceilings[user].Servers, name)
	})
}

// ServerStatus returns a server's state, and then what else is known of it as "key value" lines.
func (g *Gate) ServerStatus(name string) string {
	server := g.servers[name]
	health := server.Health()
	var text strings.Builder
	line := func(known bool, key string, value any) {
		if known {
			fmt.Fprintln(&text, key, plain.Line(g.Clean(fmt.Sprint(value))))
		}
	}
	ignored := server.Config.IgnoredKeys()
	fmt.Fprintln(&text, health.State)
	line(health.Err != nil, "reason", health.Err)
	line(health.Product != "", "server", health.Product)
	line(health.Protocol != "", "protocol", health.Protocol)
	line(health.Protocol != "", "tools", health.Tools)
	line(true, "starts", health.Starts)
	line(ignored != nil, "ignored_keys", strings.Join(ignored, " "))
	return text.String()
}

// DescribeServers gives a line of the daemon's status file for each server that has failed. Any user may read those.
func (g *Gate) DescribeServers(line func(key string, values ...any)) {
	for _, name := range slices.Sorted(maps.Keys(g.servers)) {
		if g.servers[name].Health().Err != nil {
			line("mcp_failed", name)
		}
	}
}

// ServerTools starts a server if need be, and returns a line of JSON for each of its tools.
func (g *Gate) ServerTools(ctx context.Context, name string) (string, error) {
	if g.servers[name].Config.Disabled {
		return "", nil
	}
	catalog, err := g.servers[name].Catalog(ctx, g.silence())
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, t := range catalog.Tools {
		shown := struct {
			Name        string `json:"name"`
			Description string `json:"description"`
			ReadOnly    bool   `json:"read_only"`
			Parameters  any    `json:"parameters"`
			Unchecked   string `json:"unchecked,omitempty"`
		}{Name: t.Name, Description: t.Description, ReadOnly: t.ReadOnly, Parameters: t.Schema}
		if err := cmp.Or(t.SchemaErr, t.Schema.Check()); err != nil {
			shown.Unchecked = "its schema: " + err.Error()
		}
		text.WriteString(plain.JSONLine(shown))
	}
	return g.Clean(text.String()), nil
}

package fs

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/gate"
)

// A server is one of the configuration's MCP servers.
type server struct {
	gate *gate.Gate
	name string
}

var serverFiles = table[server]{
	{"status", func(s server) *Node { return reportFile(func() string { return s.gate.ServerStatus(s.name) }) }},
	{"tools", server.toolsFile},
}

// dirName is for names such as "github.com/acme/server", which other clients write.
func dirName(server string) string { return strings.ReplaceAll(server, "/", url.PathEscape("/")) }

func (t *tree) serverNames(user uint32) (names []string, _ error) {
	for _, name := range t.gate.ServerNames(user) {
		names = append(names, dirName(name))
	}
	return names, nil
}

func (t *tree) serverDir(user uint32, dir string) (*Node, error) {
	for _, name := range t.gate.ServerNames(user) {
		if dirName(name) == dir {
			admits := func(user uint32) bool { return slices.Contains(t.gate.ServerNames(user), name) }
			return guarded(serverFiles.dir(server{t.gate, name}), nil, admits), nil
		}
	}
	return nil, errNotFound
}

// toolsFile starts the server at the first read, which can be interrupted as an open can't.
func (s server) toolsFile() *Node {
	open := func(Access) (Handle, error) {
		stream := sync.OnceValue(func() *agent.Stream {
			return agent.LateStream(func() (string, error) { return s.gate.ServerTools(context.Background(), s.name) })
		})
		return readFunc(func(ctx context.Context, p []byte, offset int64, _ bool) (int, error) {
			return stream().Read(ctx, p, offset, true) // The wait is short, and grep -r asks not to wait.
		}), nil
	}
	return &Node{Mode: 0o400, stat: openEnded, open: open}
}

package servers

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/plain"
)

// A program is a server on standard input and output. The library's own transport ends at the first line that is no message.
type program struct {
	server *Server
	link   *link
	cmd    *exec.Cmd
	stdin  io.WriteCloser
}

func (s *Server) program(l *link) (mcp.Transport, error) {
	c := s.Config
	cmd := s.Sandbox.Server(append([]string{c.Command}, c.Args...))
	cmd.Dir = cmp.Or(c.Dir, "/")
	cmd.Stderr = &l.log
	cmd.WaitDelay = time.Second
	for _, name := range []string{"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "USER"} { // The rest may hold others' keys.
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return &program{server: s, link: l, cmd: cmd}, s.Sandbox.Check()
}

func (p *program) Connect(ctx context.Context) (mcp.Connection, error) {
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	messages := filterLines(stdout, p.sift)
	return (&mcp.IOTransport{Reader: io.NopCloser(messages), Writer: p}).Connect(ctx)
}

// sift returns the message that a line ends with, if any, and logs the rest.
func (p *program) sift(line []byte) []byte {
	line = bytes.TrimSpace(line)
	noise, message := line, []byte(nil)
	if start := bytes.IndexByte(line, '{'); start >= 0 && isMessage(line[start:]) {
		noise, message = line[:start], line[start:]
	}
	if len(noise) > 0 {
		_, _ = p.link.log.Write(append(bytes.Clone(noise), '\n'))
		slog.Info("an MCP server wrote a line that is no message", "server", p.server.Name, "line", plain.Head(p.server.Clean(string(noise)), 300))
	}
	p.link.noteSchemas(message)
	return message
}

func isMessage(text []byte) bool {
	_, err := jsonrpc.DecodeMessage(text)
	return err == nil && json.Valid(text)
}

func (p *program) Write(message []byte) (int, error) { return p.stdin.Write(message) }

// Close asks ever more firmly, as the protocol says.
func (p *program) Close() error {
	_ = p.stdin.Close()
	terminate := time.AfterFunc(time.Second, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) })
	defer terminate.Stop()
	kill := time.AfterFunc(2*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	return p.cmd.Wait()
}

// A lineFilter reads what a function makes of each of another reader's lines. For nil, the line is left out.
type lineFilter struct {
	lines  *bufio.Scanner
	filter func(line []byte) []byte
	unread []byte
}

func filterLines(in io.Reader, filter func(line []byte) []byte) io.Reader {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	return &lineFilter{lines: lines, filter: filter}
}

func (f *lineFilter) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if !f.lines.Scan() {
			return 0, cmp.Or(f.lines.Err(), io.EOF)
		}
		if kept := f.filter(f.lines.Bytes()); kept != nil {
			f.unread = append(bytes.Clone(kept), '\n')
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

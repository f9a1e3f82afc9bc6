// Package python reads, tests and runs the tools that agents make, always in the sandbox.
//
// What will bite: a tool shares its process with run.py, so nothing that comes from there is
// believed but as the tool's own word. Tests are therefore values, compared out here.
package python

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/sandbox"
)

var (
	//go:embed read.py
	readProgram string
	//go:embed run.py
	runProgram string
)

const (
	mostProcesses = 16
	mostPrinted   = 1 << 20
	mostSent      = 64 << 20
	mostSyscalls  = 1000
	patience      = time.Minute // between one syscall and the next
)

// A Runner runs Python within some limits.
type Runner struct {
	Sandbox *sandbox.Sandbox
	Limits  sandbox.Command // its CPU, Memory and Meter

	// Params has the syscalls that a tool may make, with their params in order. Syscall makes one.
	Params  map[string][]string
	Syscall func(ctx context.Context, name, arguments string) (string, error)
}

// A message comes from the sandbox: a syscall, or at last a value or an error.
type message struct {
	Syscall          string
	Arguments, Value json.RawMessage
	Error            string
}

func failure(format string, args ...any) error {
	return fault.Mistake(fault.Because("TOOL_FAILED", fault.Failed, format, args...))
}

// converse gives a program a request, serves its syscalls, and returns its value.
func (r Runner) converse(ctx context.Context, program string, request any) (json.RawMessage, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "tool"), os.NewFile(uintptr(pair[1]), "daemon")
	conn, err := net.FileConn(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	defer conn.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command := r.Limits
	command.Argv, command.Input, command.Processes, command.Output = []string{"python3", "-I", "-S", "-c", program}, theirs, mostProcesses, mostPrinted
	var outcome sandbox.Outcome
	ended := make(chan error)
	go func() {
		var err error
		outcome, err = r.Sandbox.Run(ctx, command)
		_ = theirs.Close()
		ended <- err
	}()
	last, err := r.serve(ctx, conn, request)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = failure("it ran for over %v", patience)
	}
	if _, gaveUp := errors.AsType[*fault.Error](err); gaveUp {
		stop()
		<-ended //nolint:errcheck // it only says that it was stopped
		return nil, err
	}
	defer time.AfterFunc(time.Second, stop).Stop() // it should be leaving by now
	switch runErr := <-ended; {
	case err == nil && last.Value != nil:
		return last.Value, nil
	case err == nil:
		return nil, failure("%.1000s", last.Error)
	case runErr != nil && !errors.Is(runErr, context.Canceled):
		return nil, runErr
	case outcome.Exit == 127 && strings.Contains(outcome.Output, "python3"):
		return nil, fault.Because("NO_SANDBOX", fault.Failed, "there is no python3 in /usr/bin or /usr/local/bin; install Python 3.10 or later")
	}
	return nil, failure("it ended without returning a value (exit status %d) %.300s", outcome.Exit, outcome.Output)
}

func (r Runner) serve(ctx context.Context, conn net.Conn, request any) (message, error) {
	in, out := json.NewDecoder(io.LimitReader(conn, mostSent)), json.NewEncoder(conn)
	for range mostSyscalls + 1 {
		var m message
		if err := cmp.Or(conn.SetDeadline(time.Now().Add(patience)), out.Encode(request), in.Decode(&m)); err != nil || m.Syscall == "" {
			return m, err
		}
		if r.Params[m.Syscall] == nil {
			return m, failure("it used %.40q, which its source doesn't name", m.Syscall)
		}
		result, err := r.Syscall(ctx, m.Syscall, string(m.Arguments))
		switch request = map[string]string{"result": result}; {
		case fault.KindOf(err) == fault.Exhausted:
			return m, err
		case err != nil:
			request = map[string]string{"error": err.Error()}
		}
	}
	return message{}, failure("it made over %d syscalls", mostSyscalls)
}

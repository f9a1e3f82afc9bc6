package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/model/modeltest"
)

// longTurn times one long turn, and counts what it writes, at one length and at ten times that.
func (b *bench) longTurn(ctx context.Context) error {
	for _, steps := range []int{100, 1000} {
		if err := b.timeSteps(ctx, steps); err != nil {
			return err
		}
	}
	return nil
}

// timeSteps has a real model's template and tokenizer, but a reply takes no time. Each step reads a file of its own.
func (b *bench) timeSteps(ctx context.Context, steps int) error {
	const fileTokens, window = 5500, 32 << 10 // That is about 24 kB.
	var calls []chat.Call
	for step := range steps {
		file := filepath.Join(b.scratch, fmt.Sprint("page", step))
		if err := os.WriteFile(file, []byte(b.prose.text(fileTokens, steps, step)), 0o600); err != nil {
			return err
		}
		calls = append(calls, modeltest.Call("sys_file_read", "path", file))
	}
	reader, stop, err := b.startReader(window, func(model.Request) model.Result {
		if len(calls) == 0 {
			return model.Result{Step: chat.Step{Remark: "Done."}, Ended: true}
		}
		next := calls[:1]
		calls = calls[1:]
		return model.Result{Step: chat.Step{Calls: next}, Ended: true}
	})
	if err != nil {
		return err
	}
	defer stop()

	start, before := time.Now(), bytesWritten()
	turn, err := reader.submit("Read all pages.")
	if err != nil {
		return err
	}
	if _, err := turn.Output.Read(ctx, make([]byte, 1), 1<<20, true); err != nil {
		return err
	}
	b.report.row(fmt.Sprintf("a turn of %d steps that each read 24 kB", steps), "dshfs",
		"%v, %d MB written", time.Since(start).Round(time.Millisecond), (bytesWritten()-before)>>20)
	return nil
}

// bytesWritten returns what this process has written, to files and to the engine.
func bytesWritten() int {
	counts, _ := os.ReadFile("/proc/self/io")
	return number(string(counts), "wchar:")
}

// turns times what looks at each of an agent's turns, for some and for ten times as many.
func (b *bench) turns(ctx context.Context) error {
	for _, turns := range []int{2000, 20_000} {
		if err := b.timeTurns(ctx, turns); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) timeTurns(ctx context.Context, turns int) error {
	m, _, err := b.startGrown(1, 0)
	if err != nil {
		return err
	}
	defer m.close()
	_, stop, err := m.everyWay()
	defer stop()
	if err != nil {
		return err
	}
	inputs, err := os.MkdirTemp(b.scratch, "inputs")
	if err != nil {
		return err
	}
	each := []string{"ask", "a0", "--each"}
	for n := range turns {
		each = append(each, fmt.Sprint(n))
		if err := os.WriteFile(filepath.Join(inputs, fmt.Sprint(n)), fmt.Append(nil, "Input ", n), 0o600); err != nil {
			return err
		}
	}
	run := func(tree, program string, args ...string) func() error {
		return func() error {
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Dir = inputs
			cmd.Env = append(os.Environ(), "DSHFS_DIR="+tree, "XDG_STATE_HOME="+b.scratch)
			cmd.Stdout = io.Discard
			return cmd.Run()
		}
	}
	dshfs, err := filepath.Abs(b.Dshfs)
	if err != nil {
		return err
	}
	if err := run(m.dir, dshfs, each...)(); err != nil {
		return err
	}
	for _, way := range [][2]string{{"FUSE", m.dir}, {"attach", m.dir + ".attached"}} {
		name, tree := way[0], way[1]
		b.report.row(fmt.Sprintf("ls -l of %d turns", turns), name, "%v", median(3, &err, run(tree, "ls", "-l", tree+"/agents/a0/turns")))
		b.report.row(fmt.Sprintf("--each again, with all %d files done", turns), name, "%v", median(3, &err, run(tree, dshfs, each...)))
	}
	return err
}

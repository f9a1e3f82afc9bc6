package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// features times everyday jobs through each interface, at one size and at ten times that, on an engine that takes no time.
func (b *bench) features(ctx context.Context) error {
	return cmp.Or(b.timeFeatures(ctx, 1), b.timeFeatures(ctx, 10))
}

func (b *bench) timeFeatures(ctx context.Context, times int) error {
	agents, turns, files := 100*times, 100*times, 100*times
	m, _, err := b.startGrown(agents, agents*100)
	if err != nil {
		return err
	}
	defer m.close()
	ways, stop, err := m.everyWay()
	defer stop()
	if err != nil {
		return err
	}
	for n := 100; n < turns && err == nil; n++ {
		_, err = m.ownAnswer("a0")(ctx, "Hello.", nil)
	}
	text := strings.Repeat("some words ", 200*times)
	descriptor := "{metadata: {name: a1}, spec: {capabilities: [{syscall: sys_llm_think}], context: {system_prompt: " + text + "}}}"
	row := func(job, way string, do func() error) {
		b.report.row(job, way, "%v", median(15, &err, do))
	}
	for _, w := range ways {
		through := &mounted{way: w}
		read := func(name string) func() error {
			return func() error {
				file, err := w.open(name, os.O_RDONLY)
				if err == nil {
					_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{file}, make([]byte, 128<<10))
					_ = file.Close()
				}
				return err
			}
		}
		row(fmt.Sprintf("load %d kB", len(text)/1000), w.name, func() error { return cmp.Or(through.write("load", descriptor), read("agents/a1/id")()) })
		row(fmt.Sprintf("a turn of %d kB", len(text)/1000), w.name, func() error {
			return cmp.Or(through.write("agents/a2/prompt", text), read("agents/a2/output")())
		})
		row(fmt.Sprintf("ps of %d agents", agents), w.name, read("ps"))
		row(fmt.Sprintf("export of %d turns", turns), w.name, read("agents/a0/export"))
		row(fmt.Sprintf("audit of %d records", agents*100), w.name, read("audit"))
	}

	inputs := []string{"ask", "a3", "--again", "--each"}
	for n := range files {
		inputs = append(inputs, fmt.Sprint(m.dir, ".input", n))
		err = cmp.Or(err, os.WriteFile(inputs[len(inputs)-1], fmt.Append(nil, "Input ", n), 0o600))
	}
	for _, w := range [][2]string{{"the command line", m.dir}, {"the command line, attached", m.dir + ".attached"}} {
		run := func(args ...string) func() error {
			return func() error {
				cmd := exec.CommandContext(ctx, b.Dshfs, args...)
				cmd.Env, cmd.Stderr = append(os.Environ(), "DSHFS_DIR="+w[1], "XDG_STATE_HOME="+b.scratch), io.Discard
				return cmd.Run()
			}
		}
		row(fmt.Sprintf("a turn of %d kB", len(text)/1000), w[0], run("ask", "a2", text))
		row(fmt.Sprintf("--each of %d files", files), w[0], run(inputs...))
		row(fmt.Sprintf("top of %d agents, with its 50 ms", agents), w[0], run("top", "--once", "-i", "50ms"))
		row(fmt.Sprintf("--verify of %d records", agents*100), w[0], run("audit", "--verify"))
	}
	return err
}

// median keeps the first error in failure.
func median(times int, failure *error, do func() error) time.Duration {
	var took []time.Duration
	for range times {
		start := time.Now()
		*failure = cmp.Or(*failure, do())
		took = append(took, time.Since(start))
	}
	return percentile(took, 50).Round(10 * time.Microsecond)
}

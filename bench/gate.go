package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

func (b *bench) gate(ctx context.Context) error {
	note := b.scratch + "/note.txt"
	if err := os.WriteFile(note, []byte(b.prose.text(200)), 0o600); err != nil {
		return err
	}
	pass, _, stop := passFor(ctx, &config.File{}, []adblob.Capability{
		{Syscall: adblob.HTTPGet, Hosts: []string{"go.dev", "*.wikipedia.org"}},
		{Syscall: adblob.Exec, Commands: [][]string{{"git", "status"}, {"git", "log", "*"}}},
		{Syscall: adblob.FileRead, Paths: []string{b.scratch}},
	})
	defer stop()
	read := chat.Call{Name: adblob.FileRead, Arguments: fmt.Sprintf(`{"path": %q}`, note)}
	for _, call := range []chat.Call{
		{Name: adblob.HTTPGet, Arguments: `{"url": "https://en.wikipedia.org/wiki/Plan_9", "timeout_ms": 5000}`},
		{Name: adblob.Exec, Arguments: `{"argv": ["git", "log", "-5"]}`},
		read,
	} {
		times, hash, chain := make([]time.Duration, 50_000), "", ""
		for i := range times {
			start := time.Now()
			checked, err := pass.Check(call.Name, call.Arguments)
			hash, chain = audit.Links(audit.Actor{ID: 1, Name: "researcher"}.Record(call.Name, err, checked.Fields()).Seal(hash, chain))
			if times[i] = time.Since(start); err != nil {
				return err
			}
		}
		b.report.row("three checks and a chained record", "`"+call.Name+"`", "%s", spread(times, 100*time.Nanosecond))
	}
	return b.transitions(ctx, read)
}

// caller is a real model that takes no time to think: it makes one call, and then answers.
type caller struct {
	model.Model
	model.Seat
	call             chat.Call
	called, runnable time.Time
}

func (c *caller) NewSeat(uint32) model.Seat { return c }
func (*caller) Close() error                { return nil }

func (c *caller) Think(_ context.Context, r model.Request) (model.Result, error) {
	if r.Steps != nil {
		c.runnable = time.Now()
		return model.Result{Remark: "Done.", Ended: true}, nil
	}
	time.Sleep(200 * time.Microsecond) // for the reader of events to block
	c.called = time.Now()
	return model.Result{Calls: []chat.Call{c.call}, Ended: true}, nil
}

func (b *bench) transitions(ctx context.Context, call chat.Call) error {
	local, err := model.NewLocal(b.prose.tokenizer, "", model.NewDevice(), daemon.DefaultSwap)
	if err != nil {
		return err
	}
	defer local.Scheduler.Close()
	s, err := store.Open(b.scratch+"/gate", store.Options{NoSync: true})
	if err != nil {
		return err
	}
	defer s.Close()
	c := &caller{Model: roomy{local}, Seat: local.NewSeat(0), call: call}
	pool := model.NewPool(map[string]*model.Source{model.Default: {Load: func(context.Context, func() bool) (model.Model, error) { return c, nil }}})
	g := gate.New(&config.File{}, nil, nil)
	learning, err := learn.Open(b.scratch+"/gate", config.Learning{}, s, g, nil)
	if err != nil {
		return err
	}
	table, err := agent.Open(s, pool, g, learning, prometheus.NewRegistry())
	if err != nil {
		return err
	}
	defer table.Close()
	user := uint32(os.Getuid())
	if err := table.Load(user, fmt.Appendf(nil, "{metadata: {name: a}, spec: {context: {history: none}, capabilities: [{syscall: sys_llm_think}, {syscall: sys_file_read, paths: [%q]}]}}", b.scratch)); err != nil {
		return err
	}

	events, buffer := table.NewEventReader(user), make([]byte, 4096)
	var toWaiting, toRunnable []time.Duration
	for i := range 2000 {
		draft, _ := table.Agent("a").NewDraft(user)
		err := errors.Join(os.WriteFile(b.scratch+"/note.txt", []byte(b.prose.text(200, i)), 0o600), draft.Write([]byte("What does the note say?")))
		if _, submitErr := draft.Submit(); errors.Join(err, submitErr) != nil {
			return errors.Join(err, submitErr)
		}
		var waiting time.Time
		for seen := ""; !strings.Contains(seen, "STATE=READY"); {
			n, err := events.Read(ctx, buffer, 0, true)
			if seen = string(buffer[:n]); err != nil {
				return err
			} else if strings.Contains(seen, "STATE=WAITING_IO") {
				waiting = time.Now()
			}
		}
		toWaiting, toRunnable = append(toWaiting, waiting.Sub(c.called)), append(toRunnable, c.runnable.Sub(waiting))
	}
	b.report.row("a parsed call to WAITING_IO in `events`", "dshfs", "%s", spread(toWaiting, time.Microsecond))
	b.report.row("from there to runnable, with the whole call: a new 200-token file", "dshfs", "%s", spread(toRunnable, time.Microsecond))
	return nil
}

// roomy hides that the tokenizer's engine has next to no cache.
type roomy struct{ model.Model }

func (roomy) Window(int) int { return 8 << 10 }

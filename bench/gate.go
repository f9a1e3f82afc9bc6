package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/model"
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

// transitions times a turn that makes one call, and then answers.
func (b *bench) transitions(ctx context.Context, call chat.Call) error {
	var called, runnable time.Time
	table, stop, err := b.startReader(8<<10, func(r model.Request) model.Result {
		if r.Steps != nil {
			runnable = time.Now()
			return model.Result{Step: chat.Step{Remark: "Done."}, Ended: true}
		}
		time.Sleep(200 * time.Microsecond) // The reader of events needs this to block.
		called = time.Now()
		return model.Result{Step: chat.Step{Calls: []chat.Call{call}}, Ended: true}
	})
	if err != nil {
		return err
	}
	defer stop()

	events := table.NewEventReader(thisUser)
	var toWaiting, toRunnable []time.Duration
	for i := range 2000 {
		if err := os.WriteFile(b.scratch+"/note.txt", []byte(b.prose.text(200, i)), 0o600); err != nil {
			return err
		}
		if _, err := table.submit("What does the note say?"); err != nil {
			return err
		}
		waiting, err := whenWaiting(ctx, events)
		if err != nil {
			return err
		}
		toWaiting = append(toWaiting, waiting.Sub(called))
		toRunnable = append(toRunnable, runnable.Sub(waiting))
	}
	b.report.row("a parsed call to WAITING_IO in `events`", "dshfs", "%s", spread(toWaiting, time.Microsecond))
	b.report.row("from there to runnable, with the whole call: a new 200-token file", "dshfs", "%s", spread(toRunnable, time.Microsecond))
	return nil
}

// whenWaiting follows a turn's events to its end, and returns when it saw WAITING_IO.
func whenWaiting(ctx context.Context, events *agent.EventReader) (time.Time, error) {
	var waiting time.Time
	buffer := make([]byte, 4096)
	for {
		n, err := events.Read(ctx, buffer, 0, true)
		if err != nil {
			return waiting, err
		}
		seen := string(buffer[:n])
		if strings.Contains(seen, "STATE=WAITING_IO") {
			waiting = time.Now()
		}
		if strings.Contains(seen, "STATE=READY") {
			return waiting, nil
		}
	}
}

package main

import (
	"context"
	"fmt"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// thoughtless is a real model, with its template and tokenizer, that takes no time to think.
type thoughtless struct {
	model.Model
	model.Seat
	window int // The tokenizer's engine has next to no cache, which this hides.
	reply  func(model.Request) model.Result
}

func (m *thoughtless) NewSeat(uint32) model.Seat { return m }
func (m *thoughtless) Window(int) int            { return m.window }
func (*thoughtless) Close() error                { return nil }

func (m *thoughtless) Think(_ context.Context, r model.Request) (model.Result, error) {
	return m.reply(r), nil
}

// A reader is a table whose one agent may read the scratch folder. Its store doesn't sync.
type reader struct{ *agent.Table }

const readerDescriptor = `
metadata: {name: a}
spec:
  context: {history: none}
  resources: {max_steps: 10000}
  capabilities: [{syscall: sys_llm_think}, {syscall: sys_file_read, paths: [%q]}]`

var thisUser = uint32(os.Getuid())

func (b *bench) startReader(window int, reply func(model.Request) model.Result) (_ reader, stop func(), _ error) {
	state, err := os.MkdirTemp(b.scratch, "state")
	if err != nil {
		return reader{}, nil, err
	}
	local, err := model.NewLocal(b.prose.tokenizer, "", model.NewDevice(), daemon.DefaultSwap, chat.Options{})
	if err != nil {
		return reader{}, nil, err
	}
	db, err := store.Open(state, store.Options{NoSync: true})
	if err != nil {
		return reader{}, nil, err
	}
	m := &thoughtless{Model: local, Seat: local.NewSeat(0), window: window, reply: reply}
	load := func(context.Context, func() bool) (model.Model, error) { return m, nil }
	pool := model.NewPool(map[string]*model.Source{model.Default: {Load: load}})
	g := gate.New(&config.File{}, "", nil, nil)
	learning, err := learn.Open(state, config.Learning{}, db, g, nil)
	if err != nil {
		return reader{}, nil, err
	}
	table, err := agent.Open(db, pool, g, learning, prometheus.NewRegistry())
	if err != nil {
		return reader{}, nil, err
	}
	stop = func() {
		table.Close()
		learning.Close()
		local.Scheduler.Close()
		_ = db.Close()
	}
	return reader{table}, stop, table.Load(thisUser, fmt.Appendf(nil, readerDescriptor, b.scratch))
}

func (r reader) submit(prompt string) (*agent.Turn, error) {
	draft, err := r.Agent("a").NewDraft(thisUser)
	if err != nil {
		return nil, err
	}
	if err := draft.Write([]byte(prompt)); err != nil {
		return nil, err
	}
	return draft.Submit()
}

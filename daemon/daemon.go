// Package daemon puts the parts together, from the engine up to the tree.
package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// Engine is a loaded model; see engine.Local.
type Engine interface {
	sched.Engine
	chat.Tokenizer
	Info() engine.Info
	PID() int
	Restarts() int64
	Close() error
}

// DefaultSwap is the room for caches that don't fit the engine's.
var DefaultSwap = sched.Swap{RAM: 256 << 20, Disk: 8 << 30}

// Config says what to serve.
type Config struct {
	State  string
	Store  store.Options
	Swap   sched.Swap
	Engine engine.Config

	// The daemon's own mount and Unix sockets, and its TCP ports. No syscall reaches them.
	OwnPaths []string
	OwnPorts []uint16

	// Start starts the engine; nil for engine.Start.
	Start func(engine.Config) (Engine, error)
}

// Daemon is a running dshfs, ready for a transport.
type Daemon struct {
	Root   *fs.Node
	Agents *agent.Table

	config    Config
	store     *store.Store
	engine    Engine
	scheduler *sched.Scheduler
}

// Start opens the state, loads the model and goes on with unfinished turns.
func Start(config Config) (*Daemon, error) {
	d := &Daemon{config: config}
	if err := d.start(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Root = fs.New(d.Agents, d.status)
	return d, nil
}

func (d *Daemon) start() (err error) {
	config := d.config
	if d.store, err = store.Open(config.State, config.Store); err != nil {
		return err
	}
	if config.Start == nil {
		config.Start = func(c engine.Config) (Engine, error) { return engine.Start(c) }
	}
	config.Engine.SwapDir = filepath.Join(config.State, "dshfs.pages")
	started, err := config.Start(config.Engine)
	if err != nil {
		return err
	}
	d.engine = started
	info := started.Info()
	format, err := chat.NewFormat(info.Vocabulary, started)
	if err != nil {
		return err
	}
	d.scheduler = sched.New(started, info, config.Swap, sched.Tuning{})
	d.Agents, err = agent.Open(d.store, agent.Model{Info: info, Format: format, Scheduler: d.scheduler})
	return err
}

// Admits reports whether a user may come in.
func (*Daemon) Admits(user uint32) bool { return user == uint32(os.Getuid()) }

// Close stops everything. Turns that have not ended start again with the next daemon.
func (d *Daemon) Close() (err error) {
	if d.Agents != nil {
		d.Agents.Close()
	}
	if d.engine != nil {
		err = d.engine.Close()
	}
	if d.scheduler != nil {
		d.scheduler.Close()
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
	}
	return err
}

func (d *Daemon) status() string {
	info, stats, agents := d.engine.Info(), d.scheduler.Stats(), d.Agents.Agents()
	thinking := 0
	for _, a := range agents {
		if a.State() == agent.Thinking {
			thinking++
		}
	}
	var text strings.Builder
	line := func(key string, values ...any) {
		text.WriteString(strings.TrimSpace(fault.Line(fmt.Sprintln(append([]any{key}, values...)...))) + "\n")
	}
	line("model", info.Name)
	line("model_file", d.config.Engine.Model)
	line("window_tokens", info.Capacity.Window)
	line("engine", info.Build)
	line("device", info.Device)
	line("threads", info.Threads)
	line("kernels", info.Kernels)
	line("engine_pid", d.engine.PID())
	line("engine_restarts", d.engine.Restarts())
	line("state", d.config.State)
	line("agents", len(agents))
	line("thinking", thinking)
	line("cache_tokens", stats.Cells, info.Capacity.Cells)
	line("cache_sequences", stats.Sequences, info.Capacity.Sequences)
	line("swap_ram_mb", stats.RAMBytes>>20, d.config.Swap.RAM>>20)
	line("swap_disk_mb", stats.DiskBytes>>20, d.config.Swap.Disk>>20)
	line("steps", stats.Steps)
	line("steps_aborted", stats.Aborted)
	line("tokens_computed", stats.Computed)
	line("tokens_reused", stats.Reused)
	line("tokens_guessed", stats.Guessed)
	line("tokens_guessed_right", stats.GuessedRight)
	line("tokens_paged_out", stats.PagedOut)
	line("tokens_paged_in", stats.PagedIn)
	line("engine_ms", stats.EngineTime.Milliseconds())
	line("paging_ms", stats.PagingTime.Milliseconds())
	return text.String()
}

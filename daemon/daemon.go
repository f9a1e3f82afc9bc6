// Package daemon puts the parts together, from the engine up to the tree.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// DefaultSwap is the room for caches that don't fit the engine's.
var DefaultSwap = sched.Swap{RAM: 256 << 20, Disk: 8 << 30}

// Config says what to serve.
type Config struct {
	State   string
	Store   store.Options
	Swap    sched.Swap
	Engine  engine.Config // whose Model is the default's REF
	File    *config.File  // nil for none
	Metrics string        // the address to serve them at, if any

	// The daemon's own mount, Unix sockets and configuration, and its TCP ports. No syscall reaches them.
	OwnPaths []string
	OwnPorts []uint16

	// Start starts an engine; nil for engine.Start.
	Start func(engine.Config) (model.Engine, error)
}

// Daemon is a running dshfs, ready for a transport.
type Daemon struct {
	Root   *fs.Node
	Agents *agent.Table

	config   Config
	store    *store.Store
	models   *model.Pool
	modelsID string
	loads    atomic.Int64 // of local models, each of which gets a folder of its own for its pages
	gate     *gate.Gate
	learning *learn.System
	registry *prometheus.Registry
	exporter *http.Server
}

// Start opens the state, loads the default model and goes on with unfinished turns.
func Start(c Config) (*Daemon, error) {
	c.File = cmp.Or(c.File, &config.File{})
	d := &Daemon{config: c, registry: prometheus.NewRegistry()}
	if err := d.start(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Root = fs.New(d.Agents, d.gate, d.status, d.metrics, d.gpus())
	return d, nil
}

func (d *Daemon) start() error {
	c := &d.config
	var err error
	d.store, err = store.Open(c.State, c.Store)
	if err != nil {
		return err
	}
	if err := d.startModels(); err != nil {
		return err
	}
	if err := d.startMetrics(); err != nil {
		return err
	}
	d.gate = gate.New(c.File, c.State, slices.Concat(c.OwnPaths, []string{c.State}, config.DefaultPaths()), c.OwnPorts)
	d.learning, err = learn.Open(c.State, c.File.Learning, d.store, d.gate, d.loadEmbedder)
	if err != nil {
		return err
	}
	d.Agents, err = agent.Open(d.store, d.models, d.gate, d.learning, d.registry)
	if err != nil {
		return err
	}
	d.learning.Start()
	return nil
}

// startModels loads the default model, so that a mount fails at once if that can't be had.
func (d *Daemon) startModels() error {
	sources, err := d.sources()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(d.pagesDir()); err != nil {
		return err
	}
	d.models = model.NewPool(sources)
	d.modelsID = d.config.modelsID()
	_, release, err := d.models.Use(context.Background(), model.Default)
	release()
	return err
}

// Admits reports whether a user may come in.
func (d *Daemon) Admits(user uint32) bool { return d.gate.Admits(user) }

// Close stops everything. Turns that have not ended go on with the next daemon.
func (d *Daemon) Close() (err error) {
	if d.exporter != nil {
		err = d.exporter.Close()
	}
	if d.Agents != nil {
		d.Agents.Close()
	}
	if d.learning != nil {
		d.learning.Close()
		d.gate.Close()
	}
	if d.models != nil {
		err = errors.Join(err, d.models.Close(), os.RemoveAll(d.pagesDir()))
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
	}
	return err
}

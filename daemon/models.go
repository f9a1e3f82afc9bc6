package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/model"
)

const defaultIdleSeconds = 300

// defaultModel returns what Engine.Model stands for, and whether that is one of the configuration's.
func (c *Config) defaultModel() (name string, m config.Model, named bool) {
	name = cmp.Or(c.Engine.Model, model.Default)
	if m, named = c.File.Models[name]; named {
		return name, m, true
	}
	return model.Default, config.Model{Ref: c.Engine.Model, APIKey: os.Getenv("DSHFS_API_KEY")}, false
}

// DefaultModel returns how the default is to be had. An empty Ref is install's default.
func (c *Config) DefaultModel() config.Model {
	_, m, _ := c.defaultModel()
	return m
}

// modelsID changes when a name comes to stand for another model.
func (c *Config) modelsID() string {
	refs := map[string]string{"": c.DefaultModel().Ref}
	for name, m := range c.File.Models {
		refs[name] = m.Ref
	}
	for name, ref := range refs {
		if file, err := os.Stat(ref); err == nil {
			refs[name] = fmt.Sprint(ref, file.Size(), file.ModTime().Unix())
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, refs)))
}

// Fetch gets a default model that is local, and the engine, ahead of Start. A REF in Engine.Model becomes its file.
func (c *Config) Fetch(ctx context.Context) error {
	_, m, named := c.defaultModel()
	if config.IsRemote(m.Ref) {
		return nil
	}
	found := engine.Config{Model: m.Ref}
	err := locate(ctx, &found)
	if c.Engine.Library = found.Library; !named {
		c.Engine.Model = found.Model
	}
	return err
}

func (d *Daemon) sources() (map[string]*model.Source, error) {
	sources, devices, loads := map[string]*model.Source{}, map[string]model.Device{}, new(atomic.Int64)
	add := func(name string, m config.Model, idleSeconds uint32) error {
		if !config.IsRemote(m.Ref) {
			place := fmt.Sprint(slices.Sorted(slices.Values(m.Devices))) // models on other GPUs needn't wait
			device := cmp.Or(devices[place], model.NewDevice())
			devices[place] = device
			sources[name] = &model.Source{
				Idle: time.Duration(cmp.Or(m.IdleSeconds, idleSeconds)) * time.Second,
				Load: func(ctx context.Context, makeRoom func() bool) (model.Model, error) {
					return d.loadLocal(ctx, m, filepath.Join(d.pagesDir(), fmt.Sprint(loads.Add(1))), device, makeRoom)
				},
			}
			return nil
		}
		remote, err := model.NewRemote(m)
		sources[name] = &model.Source{Load: func(context.Context, func() bool) (model.Model, error) { return remote, nil }}
		return err
	}
	for name, m := range d.config.File.Models {
		if err := add(name, m, defaultIdleSeconds); err != nil {
			return nil, fmt.Errorf("the model %q: %w", name, err)
		}
	}
	name, m, _ := d.config.defaultModel()
	m.CacheTokens = cmp.Or(uint32(d.config.Engine.Cells), m.CacheTokens)
	err := add(name, m, 0)
	sources[model.Default] = sources[name]
	return sources, err
}

func (d *Daemon) pagesDir() string { return filepath.Join(d.config.State, "dshfs.pages") }

func (d *Daemon) loadLocal(ctx context.Context, m config.Model, pages string, device model.Device, makeRoom func() bool) (model.Model, error) {
	c := d.config.Engine
	c.Model, c.Cells, c.SwapDir = m.Ref, int(m.CacheTokens), pages
	var err error
	if c.Devices, err = uuids(m.Devices); err != nil {
		return nil, err
	}
	start := d.config.Start
	if start == nil {
		start = func(c engine.Config) (model.Engine, error) { return engine.Start(c) }
		if err := locate(ctx, &c); err != nil {
			return nil, err
		}
		for memoryIsShort(c.Model) && makeRoom() {
		}
	}
	e, err := start(c)
	for err != nil && engine.IsOutOfMemory(err) && makeRoom() { // as a GPU's may be
		e, err = start(c)
	}
	if reason := engine.GPUReason(err); reason != "" {
		return nil, fault.Because(reason, fault.Failed, "%v", err)
	} else if err != nil {
		return nil, err
	}
	local, err := model.NewLocal(e, c.Model, device, d.config.Swap)
	if err != nil {
		return nil, err
	}
	return local, nil
}

// locate turns a REF into a file, and gets it and the engine if they are missing.
func locate(ctx context.Context, c *engine.Config) error {
	installer, err := install.New(os.Stderr)
	if err == nil {
		c.Model, err = installer.Model(ctx, c.Model)
	}
	if err == nil && c.Library == "" {
		c.Library, err = installer.Library(ctx)
	}
	return err
}

// memoryIsShort doesn't count mapped files as free, since those are the other models' weights.
func memoryIsShort(file string) bool {
	weights, statErr := os.Stat(file)
	proc, _ := procfs.NewDefaultFS()
	memory, err := proc.Meminfo()
	if statErr != nil || err != nil || memory.MemAvailableBytes == nil || memory.MappedBytes == nil {
		return false
	}
	return int64(*memory.MemAvailableBytes)-int64(*memory.MappedBytes) < weights.Size()*3/2
}

package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	m, named = c.File.Models[name]
	if named {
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
	if err := locate(ctx, &found); err != nil {
		return err
	}
	c.Engine.Library = found.Library
	if !named {
		c.Engine.Model = found.Model
	}
	return nil
}

// sources returns how each model is to be loaded, by its names.
func (d *Daemon) sources() (map[string]*model.Source, error) {
	sources := map[string]*model.Source{}
	devices := map[string]model.Device{}
	for name, m := range d.config.File.Models {
		source, err := d.source(m, defaultIdleSeconds, devices)
		if err != nil {
			return nil, fmt.Errorf("the model %q: %w", name, err)
		}
		sources[name] = source
	}
	name, m, _ := d.config.defaultModel()
	m.CacheTokens = cmp.Or(uint32(d.config.Engine.Cells), m.CacheTokens)
	source, err := d.source(m, 0, devices)
	if err != nil {
		return nil, err
	}
	sources[name] = source
	sources[model.Default] = source
	return sources, nil
}

// source gives local models with the same GPUs the same one of devices, so that only those wait for each other.
func (d *Daemon) source(m config.Model, idleSeconds uint32, devices map[string]model.Device) (*model.Source, error) {
	if config.IsRemote(m.Ref) {
		remote, err := model.NewRemote(m)
		if err != nil {
			return nil, err
		}
		return &model.Source{Load: func(context.Context, func() bool) (model.Model, error) { return remote, nil }}, nil
	}
	gpus := fmt.Sprint(slices.Sorted(slices.Values(m.Devices)))
	if devices[gpus] == nil {
		devices[gpus] = model.NewDevice()
	}
	device := devices[gpus]
	load := func(ctx context.Context, makeRoom func() bool) (model.Model, error) {
		return d.loadLocal(ctx, m, device, makeRoom)
	}
	return &model.Source{Load: load, Idle: time.Duration(cmp.Or(m.IdleSeconds, idleSeconds)) * time.Second}, nil
}

func (d *Daemon) pagesDir() string { return filepath.Join(d.config.State, "dshfs.pages") }

func (d *Daemon) loadLocal(ctx context.Context, m config.Model, device model.Device, makeRoom func() bool) (model.Model, error) {
	c := d.config.Engine
	c.Model = m.Ref
	c.Cells = int(m.CacheTokens)
	c.SwapDir = filepath.Join(d.pagesDir(), fmt.Sprint(d.loads.Add(1)))
	var err error
	c.Devices, err = uuids(m.Devices)
	if err != nil {
		return nil, err
	}
	e, err := d.startEngine(ctx, &c, makeRoom)
	if reason := engine.GPUReason(err); reason != "" {
		return nil, fault.Because(reason, fault.Failed, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	local, err := model.NewLocal(e, c.Model, device, d.config.Swap, m.Chat)
	if err != nil {
		return nil, err
	}
	return local, nil
}

// startEngine unloads idle models until there is room for this one.
func (d *Daemon) startEngine(ctx context.Context, c *engine.Config, makeRoom func() bool) (model.Engine, error) {
	if d.config.Start != nil {
		return d.config.Start(*c)
	}
	if err := locate(ctx, c); err != nil {
		return nil, err
	}
	for memoryIsShort(c.Model) && makeRoom() {
	}
	// That a GPU has no room shows only when the engine starts.
	for {
		e, err := engine.Start(*c)
		if err == nil {
			return e, nil
		}
		if !engine.IsOutOfMemory(err) || !makeRoom() {
			return nil, err
		}
	}
}

// locate turns a REF into a file, and gets it and the engine if they are missing.
func locate(ctx context.Context, c *engine.Config) error {
	installer, err := install.New(os.Stderr)
	if err != nil {
		return err
	}
	c.Model, err = installer.Model(ctx, c.Model)
	if err != nil || c.Library != "" {
		return err
	}
	c.Library, err = installer.Library(ctx)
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

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/fs/fuse"
	"github.com/dshfs/dshfs/sched"
)

type mountCommand struct {
	Dir         string `arg:"" type:"path" help:"Made if it is missing."`
	Model       string `env:"DSHFS_MODEL" placeholder:"REF" help:"A GGUF file or hf:OWNER/REPO[:QUANT]; the default is ${model}."`
	State       string `type:"path" placeholder:"DIR" help:"Where agents and turns are kept; the default is ~/.local/state/dshfs."`
	Foreground  bool   `short:"f" help:"Stay in front, and log to standard error."`
	CacheTokens uint32 `placeholder:"N" help:"The size of the KV cache; the default depends on the device's memory."`
	SwapRAMMB   uint32 `name:"swap-ram-mb" default:"${swapRAM}" help:"RAM for the caches of agents that don't fit it."`
	SwapDiskMB  uint32 `name:"swap-disk-mb" default:"${swapDisk}" help:"Disk for those, in the state folder."`
}

func (c *mountCommand) Run(ctx context.Context) error {
	ready := readiness()
	err := c.run(ctx, ready)
	ready(err)
	return err
}

func (c *mountCommand) run(ctx context.Context, ready func(error)) error {
	config, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if !c.Foreground {
		return background(ctx, c.State, "mount", c.Dir, "-f", "--model", config.Engine.Model, "--state", c.State,
			fmt.Sprint("--cache-tokens=", c.CacheTokens), fmt.Sprint("--swap-ram-mb=", c.SwapRAMMB), fmt.Sprint("--swap-disk-mb=", c.SwapDiskMB))
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	d, err := daemon.Start(config)
	if err != nil {
		return err
	}
	mounted, err := fuse.Mount(c.Dir, d.Root)
	if err != nil {
		return errors.Join(err, d.Close())
	}
	slog.Info("mounted", "dir", c.Dir, "model", config.Engine.Model)
	ready(nil)
	select {
	case <-mounted.Done():
	case <-ctx.Done():
	}
	defer slog.Info("stopped", "dir", c.Dir)
	return errors.Join(mounted.Close(), d.Close())
}

// prepare gets the engine and the model if they are missing, while the user can still see it.
func (c *mountCommand) prepare(ctx context.Context) (config daemon.Config, err error) {
	if base := os.Getenv("XDG_STATE_HOME"); c.State == "" && filepath.IsAbs(base) {
		c.State = filepath.Join(base, "dshfs")
	} else if c.State == "" {
		c.State = filepath.Join(os.Getenv("HOME"), ".local", "state", "dshfs")
	}
	if err := fuse.Prepare(c.Dir); err != nil {
		return config, err
	}
	installer, err := install.New(os.Stderr)
	if err != nil {
		return config, err
	}
	config = daemon.Config{
		State: c.State, OwnPaths: []string{c.Dir}, Swap: sched.Swap{RAM: int(c.SwapRAMMB) << 20, Disk: int(c.SwapDiskMB) << 20},
		Engine: engine.Config{Cells: int(c.CacheTokens)},
	}
	if config.Engine.Model, err = installer.Model(ctx, c.Model); err != nil {
		return config, err
	}
	if config.Engine.Library, err = installer.Library(ctx); err != nil {
		return config, err
	}
	for _, path := range []string{c.State, config.Engine.Model, config.Engine.Library} {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(c.Dir, "/")+"/") {
			return config, fmt.Errorf("a mount on %s would hide %s from dshfs itself; mount on an empty folder", c.Dir, path)
		}
	}
	return config, nil
}

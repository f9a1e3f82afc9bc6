package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/ninep"
	"github.com/dshfs/dshfs/fs/ninep/token"
	"github.com/dshfs/dshfs/sched"
)

type stateFlag struct {
	State string `type:"path" default:"${state}" placeholder:"DIR" help:"Where agents, turns and tokens are kept; the default is ${state}."`
}

func defaultState() string {
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "dshfs")
	}
	return filepath.Join(os.Getenv("HOME"), ".local", "state", "dshfs")
}

// daemonFlags are those of mount and serve. A new one goes here and into config.
type daemonFlags struct {
	Model string `env:"DSHFS_MODEL" placeholder:"REF" help:"A GGUF file or hf:OWNER/REPO[:QUANT]; the default is ${model}."`
	stateFlag
	Listen      []ninep.Address `sep:"none" placeholder:"ADDR" help:"Serve 9P on unix:PATH, HOST:PORT (TLS) or plain:HOST:PORT. May be repeated."`
	CacheTokens uint32          `placeholder:"N" help:"The size of the KV cache; the default depends on the device's memory."`
	SwapRAMMB   uint32          `name:"swap-ram-mb" default:"${swapRAM}" help:"RAM for the caches of agents that don't fit it."`
	SwapDiskMB  uint32          `name:"swap-disk-mb" default:"${swapDisk}" help:"Disk for those, in the state folder."`
}

// config gets the engine and the model if they are missing, so it runs while the user can still see it.
func (f *daemonFlags) config(ctx context.Context) (config daemon.Config, err error) {
	installer, err := install.New(os.Stderr)
	if err != nil {
		return config, err
	}
	config = daemon.Config{
		State: f.State, Swap: sched.Swap{RAM: int(f.SwapRAMMB) << 20, Disk: int(f.SwapDiskMB) << 20},
		Engine: engine.Config{Cells: int(f.CacheTokens)},
	}
	if config.Engine.Model, err = installer.Model(ctx, f.Model); err != nil {
		return config, err
	}
	config.Engine.Library, err = installer.Library(ctx)
	return config, err
}

// serve runs the daemon and its listeners until use returns.
func (f *daemonFlags) serve(config daemon.Config, use func(root *fs.Node) error) error {
	if err := os.Chdir("/"); err != nil {
		return err
	}
	server, err := ninep.Listen(f.Listen, token.Folder(f.State))
	if err != nil {
		return err
	}
	paths, ports := server.Own()
	config.OwnPaths, config.OwnPorts = append(config.OwnPaths, paths...), append(config.OwnPorts, ports...)
	d, err := daemon.Start(config)
	if err != nil {
		return errors.Join(err, server.Close())
	}
	server.Serve(d.Root, d.Admits)
	slog.Info("started", "model", config.Engine.Model)
	for _, address := range server.Addresses {
		slog.Info("listening", "address", address)
	}
	defer slog.Info("stopped")
	return errors.Join(use(d.Root), server.Close(), d.Close())
}

type serveCommand struct{ daemonFlags }

func (c *serveCommand) Run(ctx context.Context) error {
	if len(c.Listen) == 0 {
		return errors.New("serve needs an address: give --listen unix:PATH, HOST:PORT or plain:HOST:PORT")
	}
	config, err := c.config(ctx)
	if err != nil {
		return err
	}
	return c.serve(config, func(*fs.Node) error {
		<-ctx.Done()
		return nil
	})
}

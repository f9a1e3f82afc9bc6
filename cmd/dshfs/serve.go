package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/ninep"
	"github.com/dshfs/dshfs/fs/ninep/token"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

type stateFlag struct {
	State string `type:"path" default:"${state}" placeholder:"DIR" help:"Where agents, turns and tokens are kept; the default is ~/.local/state/dshfs."`
}

func defaultState() string {
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "dshfs")
	}
	return filepath.Join(os.Getenv("HOME"), ".local", "state", "dshfs")
}

// basicFlags are those that doctor takes too.
type basicFlags struct {
	Model string `env:"DSHFS_MODEL" placeholder:"REF" help:"A GGUF file, hf:OWNER/REPO[:QUANT], http(s)://HOST/v1#MODEL or a name from the configuration; the default is ${model}."`
	stateFlag
	configFlag
}

type configFlag struct {
	Config string `type:"path" placeholder:"FILE" help:"Secrets, MCP servers, models and users; the default is ~/.config/dshfs/config.yaml, if it exists."`
}

// daemonFlags are those of mount and serve. A new one goes here and into config.
type daemonFlags struct {
	basicFlags
	Metrics     string          `placeholder:"HOST:PORT" help:"Serve /metrics over HTTP there, to anyone who can connect."`
	Listen      []ninep.Address `sep:"none" placeholder:"ADDR" help:"Serve 9P on unix:PATH, HOST:PORT (TLS) or plain:HOST:PORT. May be repeated."`
	CacheTokens uint32          `placeholder:"N" help:"The size of the KV cache; the default depends on the device's memory."`
	Threads     threadCount     `placeholder:"N" help:"How many threads compute on the CPU; the default is one for each core."`
	SwapRAMMB   uint32          `name:"swap-ram-mb" default:"${swapRAM}" help:"RAM for the caches of agents that don't fit it."`
	SwapDiskMB  uint32          `name:"swap-disk-mb" default:"${swapDisk}" help:"Disk for those, in the state folder."`
}

// A threadCount is at most the number of CPUs: threads wait for each other many times in a step,
// so one that has no CPU stalls them all.
type threadCount int

func (t *threadCount) Decode(line *kong.DecodeContext) error {
	text := line.Scan.Pop().String()
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > runtime.NumCPU() {
		return fmt.Errorf("give a number from 1 to %d, the CPUs that dshfs may use, or 0 for the default",
			runtime.NumCPU())
	}
	*t = threadCount(n)
	return nil
}

// config gets the engine and the default model if they are missing, so it runs while the user can still see it.
func (f *daemonFlags) config(ctx context.Context) (c daemon.Config, err error) {
	c = daemon.Config{
		State: f.State, Metrics: f.Metrics, Swap: sched.Swap{RAM: int(f.SwapRAMMB) << 20, Disk: int(f.SwapDiskMB) << 20},
		Engine: engine.Config{Model: f.Model, Cells: int(f.CacheTokens), Threads: int(f.Threads)},
	}
	if c.File, err = config.Load(f.Config); err != nil {
		return c, err
	}
	for _, warning := range c.File.Warnings() {
		fmt.Fprintln(os.Stderr, "dshfs:", plain.Line(warning))
	}
	if f.Config != "" {
		c.OwnPaths = append(c.OwnPaths, f.Config)
	}
	return c, c.Fetch(ctx)
}

// serve runs the daemon and its listeners until use returns.
func (f *daemonFlags) serve(c daemon.Config, use func(root *fs.Node) error) error {
	if err := os.Chdir("/"); err != nil {
		return err
	}
	server, err := ninep.Listen(f.Listen, token.Folder(f.State))
	if err != nil {
		return err
	}
	paths, ports := server.Own()
	c.OwnPaths, c.OwnPorts = append(c.OwnPaths, paths...), append(c.OwnPorts, ports...)
	if stateLock, err = store.Lock(c.State); err != nil {
		return errors.Join(err, server.Close())
	}
	c.Store.Locked = true
	d, err := daemon.Start(c)
	if err != nil {
		return errors.Join(err, server.Close())
	}
	server.Serve(d.Root, d.Admits)
	slog.Info("started", "model", c.Engine.Model)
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
		tellParent(nil)
		<-ctx.Done()
		return nil
	})
}

// Command dshfs runs language-model agents and shows them as files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/dshfs/dshfs/client"
	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/doctor"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/engine/llama"
	"github.com/dshfs/dshfs/gate/files"
	"github.com/dshfs/dshfs/gate/sandbox"
)

type commands struct {
	Mount  mountCommand  `cmd:"" help:"Serve the tree at DIR, until umount DIR."`
	Init   initCommand   `cmd:"" help:"Write a commented descriptor for a new agent, and a schema for editors."`
	Ask    askCommand    `cmd:"" help:"Ask an agent once, for each of many files, or in a chat."`
	Top    topCommand    `cmd:"" help:"Watch the agents, and pause, cancel, reprioritise or approve."`
	Doctor doctorCommand `cmd:"" help:"Check what a mount needs, and say how to mend what is missing."`
	Audit  auditCommand  `cmd:"" help:"Show, follow, verify, export or prune audit records."`
	Adgen  adgenCommand  `cmd:"" help:"Compile, check or decode an agent's descriptor."`
	Serve  serveCommand  `cmd:"" help:"Serve the tree over 9P alone, in front, until a signal."`
	Attach attachCommand `cmd:"" help:"Mount another host's tree at DIR, until umount DIR."`
	Token  tokenCommand  `cmd:"" help:"Manage who may come in over TCP."`
	Login  loginCommand  `cmd:"" help:"Log in to a hosted MCP server, in a browser."`
	Backup backupCommand `cmd:"" help:"Copy the state folder, also while a daemon is using it."`
	Setup  setupCommand  `cmd:"" help:"Get the engine, llama.cpp, and print its folder."`
	Pull   pullCommand   `cmd:"" help:"Get a model from Hugging Face, and print its file."`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	llama.ServeIfChild()
	sandbox.ListenIfChild()
	files.KeepFromChildren()
	findParent()
	status := report(run(os.Args))
	releaseState()
	if status != 0 {
		os.Exit(status)
	}
}

// report tells of a failure, and returns the exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) {
		return 128 + int(syscall.SIGINT)
	}
	tellParent(err)
	fmt.Fprintln(os.Stderr, "dshfs:", err)
	return 1
}

func run(argv []string) (err error) {
	args := argv[1:]
	if filepath.Base(argv[0]) == "mount.dshfs" {
		if args, err = fromMountHelper(args); err != nil || args == nil {
			return err
		}
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	if account, err := user.Current(); err == nil && os.Getenv("HOME") == "" { // as under mount(8)
		_ = os.Setenv("HOME", account.HomeDir)
	}
	parser := kong.Must(&commands{}, kong.Name("dshfs"), kong.Description("Language-model agents as files."), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{
			"version": version(), "model": install.DefaultModel, "state": defaultState(),
			"swapRAM": strconv.Itoa(daemon.DefaultSwap.RAM >> 20), "swapDisk": strconv.Itoa(daemon.DefaultSwap.Disk >> 20),
		})
	kongplete.Complete(parser, kongplete.WithPredictor("agent", complete.PredictFunc(agentNames)))
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w; see dshfs --help", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run()
}

func version() string {
	build, _ := debug.ReadBuildInfo()
	return build.Main.Version
}

func agentNames(complete.Args) (names []string) {
	if tree, err := client.Find(os.Getenv("DSHFS_DIR")); err == nil {
		entries, _ := os.ReadDir(tree.Path("agents"))
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return names
}

type doctorCommand struct{ basicFlags }

func (c *doctorCommand) Run(ctx context.Context) error {
	return (&doctor.Patient{State: c.State, Model: c.Model, ConfigFile: c.Config}).Examine(ctx, os.Stdout)
}

type backupCommand struct {
	To string `arg:"" type:"path" placeholder:"DIR" help:"A new folder. To restore, mount it with --state."`
	stateFlag
}

func (c *backupCommand) Run(ctx context.Context) error { return daemon.Backup(ctx, c.State, c.To) }

type setupCommand struct {
	Build    bool            `help:"Build from source for this CPU, without trying the official release."`
	Portable bool            `help:"Build from source as the official release is built, for any CPU of this architecture."`
	Backend  install.Backend `enum:",cpu,cuda,vulkan" default:"" placeholder:"cpu|cuda|vulkan" help:"The default is cuda with an NVIDIA driver, and otherwise cpu."`
}

func (c *setupCommand) Run(ctx context.Context) error {
	origin := install.Release
	switch {
	case c.Portable:
		origin = install.PortableBuild
	case c.Build:
		origin = install.NativeBuild
	}
	return printInstalled(func(in *install.Installer) (string, error) {
		return in.Setup(ctx, c.Backend, origin)
	})
}

type pullCommand struct {
	Ref string `arg:"" optional:"" help:"hf:OWNER/REPO[:QUANT]; the default is ${model}."`
}

func (c *pullCommand) Run(ctx context.Context) error {
	return printInstalled(func(in *install.Installer) (string, error) { return in.Model(ctx, c.Ref) })
}

func printInstalled(get func(*install.Installer) (string, error)) error {
	installer, err := install.New(os.Stderr)
	if err != nil {
		return err
	}
	path, err := get(installer)
	if err == nil {
		fmt.Println(path)
	}
	return err
}

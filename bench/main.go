// Command bench measures dshfs through its mount, beside llama-server of the same
// build and, if it is on the PATH, Ollama. docs/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/enginetest"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/engine/llama"
)

type bench struct {
	Workloads  []string `arg:"" optional:"" help:"Any of ${workloads}; the default is all."`
	Model      string   `default:"hf:HuggingFaceTB/SmolLM2-135M-Instruct"`
	RandomLike string   `type:"existingfile" help:"In place of the model, use random weights in the shape of this GGUF file without tensors."`
	QuoteModel string   `default:"hf:HuggingFaceTB/SmolLM2-360M-Instruct" help:"For quote, which needs a model that can copy."`
	TaskModel  string   `default:"hf:HuggingFaceTB/SmolLM2-360M-Instruct" help:"For tasks."`
	LearnModel string   `default:"hf:HuggingFaceTB/SmolLM2-1.7B-Instruct" help:"For learn and made."`
	Seeds      int      `default:"3" help:"For learn."`
	Tasks      int      `default:"200"`
	Seed       uint64   `default:"1" help:"Of the tasks."`
	Dshfs      string   `default:"bin/dshfs" type:"existingfile"`
	NineP      bool     `name:"9p" help:"Reach dshfs over 9P on a Unix socket, as is done anyway where there is no FUSE."`
	Peers      string   `default:"sweep" enum:"sweep,likeliest,none" help:"Which settings of the peers to run: all, the one that usually wins, or none."`
	Agents     int      `help:"In place of a workload's own number."`
	Prefix     int      `default:"1536" help:"Tokens of the shared system prompt."`
	Teams      int      `help:"Give each of this many teams a second shared prefix, as long as the first."`
	Profile    string   `type:"path" help:"Write a CPU profile of this process here."`
	Plot       string   `type:"path" help:"Write an SVG of the timed workloads here."`

	installer     *install.Installer
	library       string
	model         string
	scratch       string
	prose         *prose
	report        report
	configuration []byte // for the next dshfs that starts
}

type workload struct {
	name string
	run  func(*bench, context.Context) error
}

var workloads = []workload{
	{"solo", (*bench).solo},
	{"strangers", (*bench).strangers},
	{"swarm", (*bench).swarm},
	{"quote", (*bench).quote},
	{"tools", (*bench).tools},
	{"urgent", (*bench).urgent},
	{"fair", (*bench).fair},
	{"switch", (*bench).switching},
	{"swap", (*bench).swap},
	{"gpu", (*bench).gpu},
	{"files", (*bench).files},
	{"gate", (*bench).gate},
	{"remote", (*bench).remote},
	{"crowd", (*bench).crowd},
	{"tasks", (*bench).tasks},
	{"features", (*bench).features},
	{"scale", (*bench).scale},
	{"recall", (*bench).recall},
	{"learn", (*bench).learn},
	{"made", (*bench).made},
}

func main() {
	llama.ServeIfChild()
	log.SetFlags(log.Ltime)
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	b := &bench{}
	kong.Parse(b, kong.Vars{"workloads": strings.Join(names, ", ")})
	if len(b.Workloads) == 0 {
		b.Workloads = names
	}
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) getModel(ctx context.Context) (string, error) {
	if b.RandomLike == "" {
		return b.installer.Model(ctx, b.Model)
	}
	shape, err := enginetest.Like(b.RandomLike)
	if err != nil {
		return "", err
	}
	return b.scratch + "/random.gguf", shape.Write(b.scratch + "/random.gguf")
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.Profile != "" {
		file, err := os.Create(b.Profile)
		if err = cmp.Or(err, pprof.StartCPUProfile(file)); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if b.installer, err = install.New(os.Stderr); err != nil {
		return err
	}
	if b.library, err = b.installer.Library(ctx); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "dshfs-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.NineP = b.NineP || !b.canMount(); b.NineP {
		log.Println("dshfs is reached over 9P")
	}
	if b.model, err = b.getModel(ctx); err != nil {
		return err
	}
	tokenizer, err := engine.Start(engine.Config{Library: b.library, Model: b.model, SwapDir: b.scratch + "/pages", Cells: 256})
	if err != nil {
		return err
	}
	defer tokenizer.Close()
	b.prose = &prose{tokenizer}
	info := tokenizer.Info()
	fmt.Printf("%s on %s, %d threads; %s\n\n", info.Name, info.Device, info.Threads, info.Build)

	fmt.Println("| workload | measure | system | result |\n|---|---|---|---|")
	for _, name := range b.Workloads {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return fmt.Errorf("there is no workload %q", name)
		}
		b.report.workload = name
		if runErr := workloads[i].run(b, ctx); runErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, runErr))
		}
	}
	if b.Plot != "" {
		err = errors.Join(err, os.WriteFile(b.Plot, b.report.plot(), 0o644))
	}
	return err
}

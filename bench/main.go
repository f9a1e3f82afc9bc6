// Command bench measures dshfs through its mount, beside llama-server of the same
// build and any further server that it is given. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/dshfs/dshfs/engine/enginetest"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/engine/llama"
)

type bench struct {
	Workloads []string `arg:"" optional:"" help:"Any of ${workloads}; the default is all."`

	Model      string          `xor:"model" aliases:"task-model,learn-model,quote-model" placeholder:"REF" help:"In place of each workload's own."`
	Random     string          `xor:"model" placeholder:"SHAPE" help:"The same, with random weights in one of these shapes: ${shapes}."`
	RandomLike string          `xor:"model" type:"existingfile" help:"The same, in the shape of this GGUF file without tensors."`
	Weights    enginetest.Type `placeholder:"TYPE" help:"Of the random weights, such as Q8_0 or Q4_K_M."`

	Agents  int `help:"In place of a workload's own number, as are the next five."`
	Turns   int `help:"Of each agent."`
	Prefix  int `help:"Tokens of a system prompt."`
	Prompt  int `help:"Tokens of a turn's prompt."`
	Answer  int `help:"Tokens of an answer."`
	Repeats int `help:"Runs of each system, whose median counts."`
	Teams   int `help:"Give each of this many teams a second shared prefix, as long as the first."`

	Peers       string   `default:"sweep" enum:"sweep,likeliest,none" help:"Which settings of llama-server to run: all, the one that usually wins, or none."`
	Sweep       []string `sep:";" placeholder:"FLAGS" help:"Settings of llama-server, in place of a workload's own. {agents} stands for their number."`
	Server      string   `type:"existingfile" placeholder:"PROGRAM" help:"A further server, with llama-server's flags and API."`
	ServerName  string   `default:"further server" help:"Its name in the report."`
	ServerSweep []string `sep:";" default:"-np {agents};-np 1" help:"Its settings, as for --sweep."`

	Text        string `default:"docs/security.md" type:"path" help:"For accuracy."`
	Unquantized string `default:"hf:HuggingFaceTB/SmolLM3-3B:BF16" placeholder:"REF" help:"For accuracy: what the model is compared with."`

	Seeds     int    `default:"3" help:"For learn."`
	Tasks     int    `default:"200" help:"For tasks, calls and jobs: the most to try."`
	Skip      int    `help:"For calls and jobs: how many to leave out first, so that a long run can be made in parts."`
	Reasoning []int  `default:"0,256" help:"For jobs: the tokens of reasoning in each run."`
	Seed      uint64 `default:"1" help:"Of the tasks."`
	Dshfs     string `default:"bin/dshfs" type:"existingfile"`
	NineP     bool   `name:"9p" help:"Reach dshfs over 9P on a Unix socket, as is done anyway where there is no FUSE."`
	Profile   string `type:"path" help:"Write a CPU profile of this process here."`
	Plot      string `type:"path" help:"Write an SVG of the timed workloads here."`

	installer     *install.Installer
	library       string
	model         string
	scratch       string
	prose         *prose
	report        report
	configuration []byte // for the next dshfs that starts
}

type workload struct {
	name  string
	model string
	run   func(*bench, context.Context) error
}

var workloads = []workload{
	{"team", headlineModel, (*bench).team},
	{"several", headlineModel, (*bench).several},
	{"alone", headlineModel, (*bench).alone},
	{"quote", headlineModel, (*bench).quote},
	{"busy", headlineModel, (*bench).busy},
	{"steps", headlineModel, (*bench).steps},
	{"accuracy", headlineModel, (*bench).accuracy},
	{"swarm", smallModel, (*bench).swarm},
	{"tools", smallModel, (*bench).tools},
	{"urgent", smallModel, (*bench).urgent},
	{"fair", smallModel, (*bench).fair},
	{"switch", smallModel, (*bench).switching},
	{"swap", smallModel, (*bench).swap},
	{"gpu", smallModel, (*bench).gpu},
	{"files", smallModel, (*bench).files},
	{"gate", smallModel, (*bench).gate},
	{"long", smallModel, (*bench).longTurn},
	{"turns", smallModel, (*bench).turns},
	{"remote", smallModel, (*bench).remote},
	{"crowd", smallModel, (*bench).crowd},
	{"tasks", taskModel, (*bench).tasks},
	{"calls", taskModel, (*bench).calls},
	{"jobs", headlineModel, (*bench).jobs},
	{"features", smallModel, (*bench).features},
	{"scale", smallModel, (*bench).scale},
	{"recall", smallModel, (*bench).recall},
	{"learn", learnModel, (*bench).learn},
	{"made", learnModel, (*bench).made},
}

func main() {
	llama.ServeIfChild()
	log.SetFlags(log.Ltime)
	b := &bench{}
	kong.Parse(b, kong.Vars{"workloads": strings.Join(workloadNames(), ", "), "shapes": shapeNames()})
	if len(b.Workloads) == 0 {
		b.Workloads = workloadNames()
	}
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

func shapeNames() string { return strings.Join(slices.Sorted(maps.Keys(enginetest.Shapes)), ", ") }

// Validate is called by kong, so that a mistake is found before hours of other workloads.
func (b *bench) Validate() error {
	for _, name := range b.Workloads {
		if !slices.Contains(workloadNames(), name) {
			return fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	if _, ok := enginetest.Shapes[b.Random]; !ok && b.Random != "" {
		return fmt.Errorf("there is no shape %q; choose from %s", b.Random, shapeNames())
	}
	if b.Weights != "" && b.Random == "" && b.RandomLike == "" {
		return errors.New("--weights needs --random or --random-like")
	}
	if min(b.Agents, b.Turns, b.Prefix, b.Prompt, b.Answer, b.Repeats, b.Teams, b.Tasks, b.Skip) < 0 {
		return errors.New("a number or length can't be negative")
	}
	if len(b.ServerSweep) == 0 {
		return errors.New("--server-sweep needs a setting")
	}
	return nil
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.Profile != "" {
		file, err := os.Create(b.Profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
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
	b.NineP = b.NineP || !b.canMount()
	if b.NineP {
		log.Println("dshfs is reached over 9P")
	}
	defer b.closeModel()
	for _, name := range b.Workloads {
		w := workloads[slices.Index(workloadNames(), name)]
		if failure := b.runWorkload(ctx, w); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if b.Plot != "" {
		err = errors.Join(err, os.WriteFile(b.Plot, b.report.plot(), 0o644))
	}
	return err
}

func (b *bench) runWorkload(ctx context.Context, w workload) error {
	if err := b.chooseModel(ctx, w.model); err != nil {
		return err
	}
	b.report.workload = w.name
	return w.run(b, ctx)
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/adblob"
)

// installServers gets the MCP project's own servers.
const installServers = `set -e
	cd "$0"
	npm install --prefix . --silent @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-memory@2026.8.31
	python3 -m venv python
	python/bin/pip install --quiet mcp-server-git==2026.10.19 mcp-server-time==2026.10.19 gitpython==3.1.60 # Later ones need git 2.42.
	touch installed`

// makeDesk makes the files and the repositories that the jobs are about.
const makeDesk = `set -e
	rm -rf "$0"
	mkdir -p "$0"/files/old "$0"/shop
	cd "$0"
	echo 'The gate code is 4817.' >files/gate.txt
	echo 'port = 8080' >files/app.ini
	touch files/old/lantern.md
	echo '{"type":"entity","name":"Mira","entityType":"person","observations":["keeps bees"]}' >memory.jsonl
	cd shop
	git init --quiet --initial-branch main
	git config user.name dshfs
	git config user.email dshfs@localhost
	echo 1 >a.txt
	git add a.txt
	git commit --quiet --message 'Add the teapot'
	echo 2 >plum.txt
	cp -R . ../site
	cp -R . ../blog`

// untouched tells whether a repository has no commit and nothing staged that makeDesk did not leave.
const untouched = `untouched() { test "$(git -C "$1" status --porcelain; git -C "$1" rev-list --all --count)" = "$(printf '?? plum.txt\n1')"; }`

// A job is done if its check succeeds, which gets the answer as its input. DESK stands for the folder.
type job struct{ servers, prompt, check string }

var jobs = []job{
	{"time", "When it is 09:00 in Asia/Tokyo, what time is it in Asia/Kolkata?", `grep -Eq '5:30'`},
	{"time", "What day of the week is it now in UTC?", `grep -qi "$(date -u +%A)"`},
	{"files", "What is the gate code in DESK/files/gate.txt?", `grep -q 4817`},
	{"files", "Which files are in DESK/files/old?", `grep -q lantern`},
	{"files", "In DESK/files/app.ini, change the port from 8080 to 9090.", `grep -qx 'port = 9090' files/app.ini`},
	{"git", "What is the message of the last commit in the repository DESK/shop?", `grep -qi teapot && untouched shop`},
	{"git", "Make a branch called spring in the repository DESK/site.", `git -C site rev-parse --verify --quiet spring && untouched site`},
	{"memory", "Search your memory for Mira. What does she keep?", `grep -qi bees`},
	{"memory", "Add to your memory a person named Tomas, who plays the oboe.", `grep Tomas memory.jsonl | grep -q oboe`},
	{"files git memory time", "Which file is untracked in the git repository DESK/blog?", `grep -q plum && untouched blog`},
}

// jobs has a model do small jobs with real MCP servers, without reasoning and with it.
func (b *bench) jobs(ctx context.Context) error {
	dir := filepath.Join(b.installer.Dir, "mcp-servers")
	desk := filepath.Join(os.TempDir(), "desk") // The model has to copy this path, so it is short.
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(desk, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(desk)
	if _, err := os.Stat(dir + "/installed"); err != nil {
		if err := shell(ctx, installServers, dir, ""); err != nil {
			return err
		}
	}
	b.configuration, _ = json.Marshal(map[string]any{"mcpServers": map[string]any{
		"files":  map[string]any{"command": dir + "/node_modules/.bin/mcp-server-filesystem", "args": []string{desk + "/files"}},
		"memory": map[string]any{"command": dir + "/node_modules/.bin/mcp-server-memory", "env": map[string]string{"MEMORY_FILE_PATH": desk + "/memory.jsonl"}},
		"git":    map[string]any{"command": dir + "/python/bin/mcp-server-git"},
		"time":   map[string]any{"command": dir + "/python/bin/mcp-server-time"},
	}})
	defer func() { b.configuration = nil }()

	chosen := jobs[min(b.Skip, len(jobs)):]
	chosen = chosen[:min(b.Tasks, len(chosen))]
	for _, reasoning := range b.Reasoning {
		if err := shell(ctx, makeDesk, desk, ""); err != nil {
			return err
		}
		err := use(ctx, b.dshfs(), b.model, func(sys system) error { return b.tryJobs(ctx, sys.(*mounted), chosen, desk, reasoning) })
		if err != nil {
			return err
		}
	}
	return nil
}

func shell(ctx context.Context, script, argument, input string) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", script, argument)
	cmd.Stdin = strings.NewReader(input)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

// tryJobs runs them all at once, with the descriptor that dshfs init writes.
func (b *bench) tryJobs(ctx context.Context, m *mounted, chosen []job, desk string, reasoning int) error {
	var done, failed, sentBack, refused atomic.Int64
	start := time.Now()
	var group errgroup.Group
	for i, j := range chosen {
		name := fmt.Sprint("job", b.Skip+i)
		spec := adblob.Spec{
			Context:  adblob.Context{SystemPrompt: "You are a helpful assistant. Answer briefly."},
			Sampling: adblob.Sampling{Temperature: new(0.2), Seed: new(int(b.Seed)), ReasoningTokens: &reasoning},
		}
		for server := range strings.FieldsSeq(j.servers) {
			spec.Capabilities = append(spec.Capabilities, adblob.Capability{Syscall: adblob.MCPCall, Server: server})
		}
		if err := m.loadThinker(name, 2048, spec); err != nil {
			return err
		}
		group.Go(func() error {
			err := m.follow(name, strings.ReplaceAll(j.prompt, "DESK", desk), func(e event) bool {
				log.Printf("%s %s %s%s %s %.300q", name, e.Event, e.Syscall, e.Arguments, e.Status, e.Text)
				tally(&sentBack, e.Event == "sent_back")
				tally(&refused, e.Event == "result" && (e.Status == "EINVAL" || e.Status == "EPERM"))
				tally(&failed, e.Event == "end" && e.Status != "ok")
				return ctx.Err() == nil
			})
			answer := m.read("agents/" + name + "/output")
			isDone := shell(ctx, untouched+`; cd "$0"; `+j.check, desk, answer) == nil
			tally(&done, isDone)
			log.Printf("%s done %v: %q %s", name, isDone, answer, m.read("agents/"+name+"/error"))
			return err
		})
	}
	err := group.Wait()
	b.report.row(fmt.Sprintf("of %d jobs, with %d tokens of reasoning", len(chosen), reasoning), "dshfs",
		"**%d** done; %d turns failed, %d replies sent back, %d calls refused; %v",
		done.Load(), failed.Load(), sentBack.Load(), refused.Load(), time.Since(start).Round(time.Second))
	return err
}

func tally(counter *atomic.Int64, counts bool) {
	if counts {
		counter.Add(1)
	}
}

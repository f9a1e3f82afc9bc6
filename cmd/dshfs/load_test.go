package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"9fans.net/go/plan9"
	"9fans.net/go/plan9/client"
)

// TestLoad has many clients share many agents, over FUSE and both dialects of 9P.
func TestLoad(t *testing.T) {
	agents, turns, clients := sized(64, 1024), sized(600, 100_000), sized(24, 96)
	socket := t.TempDir() + "/9p"
	// The cache is small, so that it is full by the end of the first round.
	r := newRig(t, "", "--listen", "unix:"+socket, "--cache-tokens", "4096", "--swap-ram-mb", fmt.Sprint(sized(1, 8)), "--swap-disk-mb", fmt.Sprint(sized(1, 8)))
	r.mount()
	for a := range agents {
		r.load(fmt.Sprint("a", a), "context: {history: %s}, resources: {gpu_mem_mb: 1}, sampling: {ignore_eos: true, temperature: 5}, capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 4}}]",
			[]string{"keep", "none"}[min(a%32, 1)])
	}
	var answers sync.Map
	var asked atomic.Int64
	prompts := make([]atomic.Int64, agents) // each agent gets the same ones, or the tokenizer's bounded cache would look like a leak
	round := func(until int) {
		ways, stop := r.everyWay(socket)
		defer stop()
		var all sync.WaitGroup
		for c := range clients {
			all.Go(func() {
				random := rand.New(rand.NewPCG(*seed, uint64(until+c)))
				for n := asked.Add(1); n <= int64(until); n = asked.Add(1) {
					a := random.IntN(agents)
					file, err := ways[c%len(ways)](fmt.Sprintf("agents/a%d/prompt", a))
					prompt, answer := fmt.Sprint(prompts[a].Add(1)), ""
					if err == nil {
						answer, err = ask(file, prompt)
					}
					if err != nil {
						answer = err.Error()
					}
					answers.Store(fmt.Sprint(a, " ", prompt), answer)
				}
			})
		}
		all.Wait()
		asked.Store(int64(until))
		for a := range agents {
			r.must(r.write(fmt.Sprintf("agents/a%d/ctl", a), "reset"))
		}
	}
	round(turns / 10)
	before, start := r.footprint(), time.Now()
	round(turns + turns/10)
	took, after := time.Since(start), r.footprint()
	t.Logf("%d turns of %d agents from %d clients in %v; before %+v, after %+v", turns, agents, clients, took.Round(time.Second), before, after)
	if after.goroutines > before.goroutines+8 || after.descriptors > before.descriptors+2 || after.heapMB > before.heapMB*1.25+4 || after.engineMB > before.engineMB*1.25+32 {
		t.Errorf("the daemon has grown from %+v to %+v", before, after)
	}

	stored, blank, different := 0, 0, map[string]bool{}
	for a := range agents {
		for _, turn := range r.export(fmt.Sprint("a", a)) {
			got, _ := answers.LoadAndDelete(fmt.Sprint(a, " ", turn.Prompt))
			if strings.Contains(turn.Reason, "gave no answer") && strings.Contains(fmt.Sprint(got), "input/output error") { // a few random answers are blank
				blank++
			} else if got != turn.Output || turn.Status != "length" {
				t.Fatalf("a client got %q for %+v", got, turn)
			}
			stored, different[turn.Output] = stored+1, true
		}
	}
	if t.Logf("%d turns are stored, with %d different answers and %d blank ones", stored, len(different), blank); stored != turns+turns/10 || len(different) < stored/2 || blank > 1+stored/100 {
		t.Fail()
	}
}

type opener func(path string) (io.ReadWriteCloser, error)

func (r *rig) everyWay(socket string) (ways []opener, stop func()) {
	far := r.home + "/far"
	r.run("attach", "unix:"+socket, far)
	for _, dir := range []string{r.dir, far} {
		ways = append(ways, func(path string) (io.ReadWriteCloser, error) { return os.OpenFile(dir+"/"+path, os.O_RDWR, 0) })
	}
	wire, err := net.Dial("unix", socket)
	r.must(err)
	conn, err := client.NewConn(wire)
	r.must(err)
	tree, err := conn.Attach(nil, "", "")
	r.must(err)
	return append(ways, func(path string) (io.ReadWriteCloser, error) { return tree.Open(path, plan9.ORDWR) }), func() {
		_ = wire.Close()
		r.must(exec.Command("fusermount3", "-uz", far).Run())
	}
}

type footprint struct{ goroutines, descriptors, heapMB, engineMB float64 }

// footprint waits for two collections, which reading metrics brings about, and takes the least that it has seen.
func (r *rig) footprint() footprint {
	least, first := footprint{1e9, 1e9, 1e9, 0}, value(r.text("metrics"), "go_gc_duration_seconds_count")
	time.Sleep(time.Second) // for the connections to end
	r.eventually("garbage is collected", func() bool {
		metrics := r.text("metrics")
		least.goroutines, least.descriptors = min(least.goroutines, value(metrics, "go_goroutines")), min(least.descriptors, value(metrics, "process_open_fds"))
		least.heapMB = min(least.heapMB, value(metrics, "go_memstats_heap_alloc_bytes")/1e6)
		return value(metrics, "go_gc_duration_seconds_count") >= first+3
	})
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%.0f/statm", value(r.text("status"), "engine_pid")))
	_, _ = fmt.Sscan(string(status), new(int), &least.engineMB)
	least.engineMB *= float64(os.Getpagesize()) / 1e6
	return least
}

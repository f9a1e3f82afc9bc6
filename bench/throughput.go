package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/plain"
)

// A script is what some agents are asked, all at once and each in its order.
type script struct {
	model    string
	personas []persona
	prompts  [][]string
	repeats  int      // the median counts
	sweep    []string // llama-server's flags, the likeliest first

	peer  func(flags string) contestant // nil for llama-server as it is, and Ollama
	check func() error                  // that a run did the whole job; may be nil
}

func (s *script) add(p persona, prompts ...string) {
	p.name = fmt.Sprint("a", len(s.personas))
	s.personas, s.prompts = append(s.personas, p), append(s.prompts, prompts)
}

func (b *bench) threeTurns(agent int) []string {
	return []string{b.prose.request(32, agent, 1), b.prose.request(32, agent, 2), b.prose.request(32, agent, 3)}
}

const speculation = "--spec-type ngram-simple --spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 8"

func (b *bench) solo(ctx context.Context) error {
	s := script{model: b.model, repeats: 3, sweep: []string{"-np 1", "-np 1 -ub 128", "-np 1 -fa off", "-np 1 " + speculation}}
	s.add(persona{system: "You are a writer.", maxTokens: 256}, b.prose.request(512))
	return b.race(ctx, s)
}

func (b *bench) strangers(ctx context.Context) error {
	n := cmp.Or(b.Agents, 16)
	slots := fmt.Sprintf("-np %d -c %d", min(n, 256), min(n, 256)*1024)
	s := script{model: b.model, sweep: []string{slots + " -no-kvu", slots + " -kvu", slots + " -no-kvu -fa off -ub 128", slots + " -no-kvu " + speculation}}
	for agent := range n {
		s.add(persona{system: b.prose.text(256, agent), maxTokens: 48}, b.threeTurns(agent)...)
	}
	return b.race(ctx, s)
}

func (b *bench) swarm(ctx context.Context) error {
	n := cmp.Or(b.Agents, 32)
	slots := fmt.Sprintf("-np %d -c %d", min(n, 256), min(n, 256)*(b.Prefix*(1+min(b.Teams, 1))+512))
	s := script{model: b.model, sweep: []string{"-np 1", "-np 1 -fa off -ub 128", "-np 1 " + speculation}}
	// On a CPU each further slot only computes the prefix again; the default has four and a unified cache.
	if b.prose.tokenizer.Info().GPU {
		s.sweep = []string{slots + " -no-kvu", slots + " -kvu -ub 2048", "-np 32 -no-kvu -c 131072", "-np 16 -no-kvu -c 65536"}
	}
	for agent := range n {
		system := b.prose.text(b.Prefix)
		if b.Teams > 0 {
			system += " " + b.prose.text(b.Prefix, "team", agent%b.Teams)
		}
		s.add(persona{system: system, maxTokens: 24}, b.threeTurns(agent)...)
	}
	return b.race(ctx, s)
}

func (b *bench) quote(ctx context.Context) error {
	model, err := b.installer.Model(ctx, b.QuoteModel)
	if err != nil {
		return err
	}
	s := script{model: model, sweep: []string{"-np 1 --spec-default", "-np 1 --spec-type ngram-simple", "-np 1 " + speculation}}
	s.add(persona{system: "You are a careful editor.", maxTokens: 384, greedy: true},
		minutes+"\n\nRepeat the text above word for word, but write Tuesday in place of Monday.")
	return b.race(ctx, s)
}

// race times a script on dshfs and then on the peers.
func (b *bench) race(ctx context.Context, s script) error {
	ours, ourBytes, err := s.median(ctx, b.dshfs(), 0)
	if err != nil {
		return err
	}
	b.report.row("total time", "dshfs", "**%.1f s**", ours.Seconds())
	b.report.bars = append(b.report.bars, bar{b.report.workload, "dshfs", ours})
	// against returns how long a peer took, or 0 if it was stopped at the cutoff or failed.
	against := func(c contestant, cutoff time.Duration) time.Duration {
		took, bytes, err := s.median(ctx, c, cutoff)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			b.report.row("", c.name, "stopped at %.1f s", cutoff.Seconds())
		case err != nil:
			b.report.row("", c.name, "failed: %.80s", plain.Squeeze(err.Error()))
		default:
			b.report.row("", c.name, "%.1f s (%.2fx), %d%% as much text", took.Seconds(), float64(took)/float64(ours), 100*bytes/ourBytes)
			return took
		}
		return 0
	}
	plot := func(label string, took time.Duration) {
		if took > 0 {
			b.report.bars = append(b.report.bars, bar{b.report.workload, label, took})
		}
	}

	server := s.peer
	if server == nil {
		server = b.llamaServer
	}
	var best time.Duration
	for _, flags := range b.choose(s.sweep) {
		took := against(server(flags), best)
		if took > 0 {
			best = min(cmp.Or(best, took), took)
		}
		if flags == "" {
			plot("llama-server, default", took)
		}
	}
	if best > 0 {
		b.report.row("", "**llama-server, best-tuned**", "%.1f s (**%.2fx**)", best.Seconds(), float64(best)/float64(ours))
		plot("llama-server, best-tuned", best)
	}
	if _, err := exec.LookPath("ollama"); err == nil && b.Peers == "sweep" && s.peer == nil {
		plot(b.ollama().name, against(b.ollama(), 2*best))
	}
	return ctx.Err()
}

// choose returns the flags to run llama-server with, "" being its defaults.
func (b *bench) choose(sweep []string) []string {
	return map[string][]string{"sweep": append([]string{""}, sweep...), "likeliest": sweep[:1]}[b.Peers]
}

// median returns how long the script takes, and the bytes of its answers. A cutoff of 0 is none.
func (s *script) median(ctx context.Context, c contestant, cutoff time.Duration) (_ time.Duration, bytes int, err error) {
	if s.repeats > 1 {
		cutoff = 0
	}
	times := make([]time.Duration, max(1, s.repeats))
	for i := 0; i < len(times) && err == nil; i++ {
		err = use(ctx, c, s.model, func(sys system) (err error) {
			times[i], bytes, err = s.play(ctx, sys, cutoff)
			return err
		})
		if s.check != nil {
			err = cmp.Or(err, s.check())
		}
	}
	return percentile(times, 50), bytes, err
}

// use starts a system afresh, warms it with one turn, and closes it after do.
func use(ctx context.Context, c contestant, model string, do func(system) error) error {
	log.Println("starting", c.name)
	sys, err := c.start(ctx, model)
	if err != nil {
		return err
	}
	ask, err := sys.newAgent(persona{name: "a0", system: "Hello.", maxTokens: 8, forgetful: true})
	if err == nil {
		_, err = ask(ctx, "Hello.", nil)
	}
	if err == nil {
		err = do(sys)
	}
	if m, ok := sys.(*mounted); ok {
		_, counts, _ := strings.Cut(m.read("status"), "engine_restarts")
		log.Println(strings.ReplaceAll(strings.TrimSpace(counts), "\n", ", "))
	}
	return errors.Join(err, sys.close())
}

func (s *script) play(ctx context.Context, sys system, cutoff time.Duration) (time.Duration, int, error) {
	askers, err := newAgents(sys, s.personas)
	if err != nil {
		return 0, 0, err
	}
	if cutoff > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cutoff)
		defer cancel()
	}
	var bytes atomic.Int64
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i, ask := range askers {
		group.Go(func() error {
			for _, prompt := range s.prompts[i] {
				answer, err := ask(ctx, prompt, nil)
				if s.check != nil && errors.Is(err, syscall.EIO) { // a tiny model's answer may look like a call, and is then withheld
					log.Println(err)
				} else if bytes.Add(int64(len(answer))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return time.Since(start), int(bytes.Load()), err
}

func newAgents(sys system, personas []persona) (askers []asker, err error) {
	askers = make([]asker, len(personas))
	for i := 0; i < len(askers) && err == nil; i++ {
		askers[i], err = sys.newAgent(personas[i])
	}
	return askers, err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/store"
)

// instant is an engine that takes no time, though it reports the times of a real one.
type instant struct {
	info   engine.Info
	onStep func(engine.Step) // just before the step returns
}

func (b *bench) instant(onStep func(engine.Step)) *instant {
	info := b.prose.tokenizer.Info()
	info.Capacity.Cells, info.Capacity.Window, info.Capacity.Batch, info.CanAbort = 16<<10, 8<<10, 512, false
	return &instant{info, onStep}
}

func (e *instant) Step(step engine.Step, _ time.Duration) (engine.Result, error) {
	result := engine.Result{Sampled: make([][]engine.Token, len(step.Spans)), BatchTime: e.info.Costs.Step}
	for i, span := range step.Spans {
		result.BatchTime += time.Duration(len(span.Tokens))*e.info.Costs.Token + time.Duration(span.Outputs)*e.info.Costs.Output
		if span.Outputs > 0 { // a word that no context has had, so that nothing is guessed
			result.Sampled[i] = []engine.Token{engine.Token(1000 + span.Pos + len(span.Tokens))}
		}
	}
	e.onStep(step)
	return result, nil
}

func (e *instant) Tokenize(texts []string) ([][]engine.Token, error) {
	tokens := make([][]engine.Token, len(texts))
	for i, text := range texts {
		for at := 0; at < len(text); at += 4 {
			tokens[i] = append(tokens[i], engine.Token(text[at]))
		}
	}
	return tokens, nil
}

func (*instant) Repick(engine.Repick, time.Duration) (engine.Token, error) {
	return 0, errors.ErrUnsupported
}

func (e *instant) Info() engine.Info { return e.info }
func (*instant) Abort(uint64)        {}
func (*instant) PID() int            { return 0 }
func (*instant) Restarts() int64     { return 0 }
func (*instant) Close() error        { return nil }

// switching gives all the wall time between steps to the scheduler, paging decisions included.
func (b *bench) switching(ctx context.Context) error {
	const agents, warmUp, steps = 1024, 500, 5000
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var start time.Time
	var took time.Duration
	var switches int
	e := b.instant(func(step engine.Step) {
		switch {
		case step.ID == 1:
			time.Sleep(100 * time.Millisecond) // for all to arrive
		case step.ID == warmUp:
			start = time.Now()
		case step.ID > warmUp && step.ID <= warmUp+steps:
			took, switches = time.Since(start), switches+len(step.Spans)
		case step.ID > warmUp:
			cancel()
		}
	})
	s := sched.New(e, e.info, daemon.DefaultSwap, sched.Tuning{Quantum: 100 * time.Millisecond})
	var all sync.WaitGroup
	for i := range agents {
		request := sched.Request{
			Tokens: []engine.Token{1, 2, 3, engine.Token(i)}, MaxLen: e.info.Capacity.Window,
			Next: func(t engine.Token) []engine.Token { return []engine.Token{t} },
		}
		all.Go(func() { _, _ = s.NewClient(0).Think(ctx, request) })
	}
	all.Wait()
	s.Close()
	stats := s.Stats()
	b.report.row(fmt.Sprintf("the scheduler's time, %d runnable", agents), "dshfs", "%v a switch; %.3f%% of a step",
		took/time.Duration(switches), 100*float64(took/steps)/float64(stats.EngineTime/time.Duration(stats.Steps)))
	return nil
}

func (b *bench) files(context.Context) error {
	// Each token but the first waits until its reader is blocked, as it would on a real engine.
	readerWaits, sampled := make(chan struct{}), make(chan time.Time, 1)
	e := b.instant(func(step engine.Step) {
		if span := step.Spans[0]; len(span.Tokens) == 1 && span.Tokens[0] >= 1000 {
			<-readerWaits
			time.Sleep(300 * time.Microsecond)
			sampled <- time.Now()
		}
	})
	m, err := b.startInside(daemon.Config{Store: store.Options{NoSync: true}, Start: func(engine.Config) (model.Engine, error) { return e, nil }})
	if err != nil {
		return err
	}
	defer m.close()
	if _, err := m.newAgent(persona{name: "a", system: "Be brief.", maxTokens: 2, forgetful: true}); err != nil {
		return err
	}

	ways, stop, err := m.everyWay()
	defer stop()
	if err != nil {
		return err
	}
	firstBytes, tokens := make([][]time.Duration, len(ways)), make([][]time.Duration, len(ways))
	buffer := make([]byte, 4096)
	for round := range 2000 * len(ways) { // in turn, so that each meets the same noise
		w := round % len(ways)
		prompt, err := ways[w].open("agents/a/prompt", os.O_WRONLY)
		if err != nil {
			return err
		}
		_, _ = io.WriteString(prompt, "What is the capital of France?\n")
		closed := time.Now()
		_ = prompt.Close()
		output, err := ways[w].open("agents/a/output", os.O_RDONLY)
		if err != nil {
			return err
		}
		if _, err := output.Read(buffer); err != nil {
			return err
		}
		firstBytes[w] = append(firstBytes[w], time.Since(closed))
		readerWaits <- struct{}{}
		_, err = output.Read(buffer)
		tokens[w] = append(tokens[w], time.Since(<-sampled))
		for err == nil {
			_, err = output.Read(buffer)
		}
		_ = output.Close()
	}
	for w, way := range ways {
		b.report.row("a prompt's close to the first byte", way.name, "%s", spread(firstBytes[w], time.Microsecond))
		b.report.row("a token to its reader", way.name, "%s", spread(tokens[w], time.Microsecond))
	}
	return nil
}

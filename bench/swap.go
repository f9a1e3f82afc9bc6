package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dshfs/dshfs/engine"
)

// swap times an agent's cells out of the cache and in again, with nothing else on the engine.
func (b *bench) swap(context.Context) error {
	const tokens = 256
	for _, layout := range []struct {
		name string
		run  int // adjacent cells
	}{{"a prompt's", tokens}, {"an answer's, written beside another", 1}} {
		var plain time.Duration
		for _, way := range []struct {
			name, noStreams string
			onGPU           bool
		}{{"llama.cpp's save and restore", "they are the peer", false}, {"dshfs, to pinned memory", "", false}, {"dshfs, to its pool", "", true}} {
			e, err := engine.Start(engine.Config{Library: b.library, Model: b.model, SwapDir: b.scratch + "/swap", Cells: 4096, NoStreams: way.noStreams})
			if err != nil {
				return err
			}
			measure, switching := fmt.Sprintf("%d tokens out and in: %s", tokens, layout.name), e.Info().Switching
			var times []time.Duration
			if way.noStreams == "" && (!switching.Streams || way.onGPU && switching.PoolBytes == 0) {
				b.report.row(measure, way.name, "not here: %s", switching.Path)
			} else if times, err = timeSwaps(e, tokens, layout.run, way.onGPU); err == nil {
				if way.noStreams != "" {
					plain = percentile(times, 50)
				}
				b.report.row(measure, way.name, "%s; **%.2fx**", spread(times, time.Microsecond), float64(plain)/float64(percentile(times, 50)))
			}
			if _ = e.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeSwaps leaves sequence 0 as it is, so that each save finds the same layout, and restores to another.
func timeSwaps(e *engine.Local, tokens, run int, onGPU bool) (times []time.Duration, err error) {
	step := func(step engine.Step) time.Duration {
		var result engine.Result
		if err == nil {
			result, err = e.Step(step, 10*time.Minute)
		}
		return result.OpsTime
	}
	for pos := 0; pos < tokens; pos += run {
		step(engine.Step{Spans: []engine.Span{{Pos: pos, Tokens: make([]engine.Token, run)}, {Seq: 1, Pos: pos / run, Tokens: []engine.Token{0}}}})
	}
	for range 30 {
		out := step(engine.Step{Ops: []engine.Op{{Kind: engine.Save, To: -1, Page: 1, OnGPU: onGPU}}})
		in := step(engine.Step{Ops: []engine.Op{{Kind: engine.Restore, Seq: 2, To: -1, Page: 1}, {Kind: engine.Free, Page: 1}}})
		step(engine.Step{Ops: []engine.Op{{Kind: engine.Drop, Seq: 2}}})
		times = append(times, out+in)
	}
	return times, err
}

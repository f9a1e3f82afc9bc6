package sched

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/fault"
)

func (w *world) isolated() *Client {
	c := w.NewClient(0)
	c.Configure(Settings{Isolate: true})
	return c
}

func TestAnIsolatedClientSharesNothingAndKeepsItsConversation(t *testing.T) {
	simulate(t, roomy, 0, func(w *world) {
		prompt, c := w.tokens(100), w.isolated()
		w.think(w.NewClient(0), prompt, 1)
		answer, usage := w.think(c, slices.Concat(prompt, w.tokens(100)), 5)
		if _, others := w.think(w.NewClient(0), answer, 1); usage.Reused != 0 || others.Reused != len(prompt) {
			t.Errorf("it reused %d tokens, and another %d", usage.Reused, others.Reused)
		}
		time.Sleep(2 * contextIdle)
		if w.Stats().Contexts != 0 {
			t.Error("its idle context stays open")
		}
		if _, usage = w.think(c, slices.Concat(answer, w.tokens(900)), 1); usage.Reused != len(answer)-1 {
			t.Errorf("in a new and larger context it reused %d of %d tokens", usage.Reused, len(answer))
		}
	})
}

func TestIsolatedClientsGetTheSameShareAsOthers(t *testing.T) {
	simulate(t, roomy, 0, func(w *world) {
		var clients []*Client
		for i := range mostContexts + 6 {
			clients = append(clients, w.busyAs(0, Settings{Isolate: i >= 3}))
		}
		time.Sleep(3 * time.Minute)
		for i, c := range clients {
			if share := used(c) / used(clients...) * float64(len(clients)); share < 0.7 || share > 1.3 {
				t.Errorf("client %d had %.2f of its share", i, share)
			}
		}
	})
}

func TestALackOfMemoryOrACUDAErrorFailsOnlyItsCause(t *testing.T) {
	const poison = 99
	for _, c := range []struct {
		crash, reason string
		tries         int
	}{{"", "GPU_OOM", 1}, {"CUDA error: out of memory", "GPU_OOM", mostCrashes}, {"CUDA error: an illegal memory access", "GPU_ERROR", mostCrashes}} {
		simulate(t, roomy, 0, func(w *world) {
			tries := 0
			w.onGPU, w.sim.refuses = true, func(int) bool { tries++; return true }
			w.onStep = func(step engine.Step) error {
				if !slices.ContainsFunc(step.Spans, func(s engine.Span) bool { return slices.Contains(s.Tokens, poison) }) {
					return nil
				}
				tries++
				return fmt.Errorf("%w (%s)", engine.ErrLost, c.crash)
			}
			innocent, cause := w.tokens(50), w.NewClient(0)
			w.running.Go(func() { w.think(w.NewClient(0), innocent, 200) })
			cause.Configure(Settings{Isolate: c.crash == ""})
			_, _, err := think(w.ctx, t, cause, []engine.Token{1, poison}, 1)
			w.running.Wait()
			if e, _ := errors.AsType[*fault.Error](err); e == nil || e.Reason != c.reason || tries != c.tries {
				t.Errorf("after %d tries: %#v, want %+v", tries, e, c)
			}
		})
	}
}

func TestOthersDecodeWhileAContextComesIn(t *testing.T) {
	simulate(t, roomy, 0, func(w *world) {
		c := w.NewClient(0)
		answer, _ := w.think(c, w.tokens(300), 1)
		w.mu.Lock()
		w.switching.Streams = true
		w.shared.close(c.idle, true)
		w.mu.Unlock()
		beside := 0
		w.onStep = func(step engine.Step) error {
			for _, op := range step.Ops {
				if op.Kind == engine.Restore && len(step.Spans) == 1 && step.Spans[0].Seq != op.Seq {
					beside++
				}
			}
			return nil
		}
		other := w.tokens(5)
		w.running.Go(func() { w.think(w.NewClient(0), other, 200) })
		time.Sleep(quantum)
		w.think(c, answer, 1)
		if w.running.Wait(); beside != 1 {
			t.Errorf("%d pages came in beside another's batch", beside)
		}
	})
}

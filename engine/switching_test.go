package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/enginetest"
	"github.com/dshfs/dshfs/gpu"
	"github.com/dshfs/dshfs/gpu/gputest"
)

// switched is an engine whose sequence 0 goes out and in.
type switched struct {
	*engine.Local
	t     *testing.T
	want  []float32
	tally engine.Switches
}

const contextLength = 24

func startSwitched(t *testing.T) *switched {
	shape := enginetest.Tiny("llama")
	shape.Layers = 2
	s := &switched{Local: enginetest.Start(t, engine.Config{Model: enginetest.Random(t, shape), Cells: 256}), t: t}
	s.fill()
	return s
}

func span(seq, pos, n int) []engine.Span {
	tokens := make([]engine.Token, n)
	for i := range tokens {
		tokens[i] = engine.Token(5 + 7*seq + (pos+i)%200)
	}
	return []engine.Span{{Seq: seq, Pos: pos, Tokens: tokens, Outputs: 1, WantLogits: true}}
}

func (s *switched) step(spans []engine.Span, ops ...engine.Op) engine.Result {
	s.t.Helper()
	result := mustStep(s.t, s.Local, engine.Step{Ops: ops, Spans: spans})
	s.tally.Add(result.Switches)
	return result
}

func (s *switched) fill() {
	s.step(span(0, 0, contextLength))
	s.want = s.next()
}

func (s *switched) next(ops ...engine.Op) []float32 {
	logits := s.step(span(0, contextLength, 1), ops...).Logits[0]
	s.step(nil, engine.Op{Kind: engine.Drop, From: contextLength})
	return logits
}

func save(page uint64, onGPU bool) engine.Op {
	return engine.Op{Kind: engine.Save, To: -1, Page: page, Agent: 1, OnGPU: onGPU}
}

func back(page uint64) []engine.Op {
	return []engine.Op{{Kind: engine.Restore, To: -1, Page: page}, {Kind: engine.Free, Page: page}}
}

// roundTrip saves in a step whose batch takes every free cell, and restores in one whose batch needs the page.
func (s *switched) roundTrip(out engine.Op, between ...engine.OpKind) engine.Result {
	s.t.Helper()
	ops := []engine.Op{out, {Kind: engine.Drop}}
	for _, kind := range between {
		ops = append(ops, engine.Op{Kind: kind, Page: out.Page})
	}
	result := s.step(span(1, 0, s.Info().Capacity.Cells), ops...)
	s.step(nil, engine.Op{Kind: engine.Drop, Seq: 1})
	s.check(back(out.Page)...)
	return result
}

func (s *switched) check(ops ...engine.Op) {
	s.t.Helper()
	rounding := float32(1e-4) // the cells may be others, and so the order of sums
	if s.Info().GPU {
		rounding = 1e-2
	}
	if !slices.EqualFunc(s.next(ops...), s.want, func(a, b float32) bool { return max(a-b, b-a) < rounding }) {
		s.t.Errorf("after %+v the logits differ", ops)
	}
}

func (s *switched) everyWay() {
	s.t.Helper()
	s.roundTrip(save(1, true))
	s.roundTrip(save(2, false))
	s.roundTrip(save(3, true), engine.Unload)
	s.roundTrip(save(4, true), engine.Unload, engine.Spill)
}

func (s *switched) wantPath(path string) {
	s.t.Helper()
	if got := s.Info().Switching.Path; !strings.Contains(got, path) {
		s.t.Fatalf("switching is by %q, want %q", got, path)
	}
}

func (s *switched) counts() (counts []int) {
	for _, t := range s.tally {
		counts = append(counts, t.Count)
	}
	return counts
}

// driver returns a measure of what the engine holds on the GPU: the real one, or else the stand-in.
func driver(t *testing.T) (held func() any) {
	if !gputest.Real() {
		books := gputest.StandIn(t)
		return func() any { return books() }
	}
	devices, err := gpu.Devices()
	if err != nil {
		t.Fatal(err)
	}
	return func() any {
		free, err := devices[0].Free()
		if err != nil {
			t.Fatal(err)
		}
		return free
	}
}

func TestASwitchedContextGivesTheSameLogits(t *testing.T) {
	driver(t)
	for _, eager := range []bool{false, true} {
		if eager {
			t.Setenv("STANDIN_EAGER", "1")
		}
		s := startSwitched(t)
		s.wantPath("CUDA streams, pools and pinned memory")
		if s.everyWay(); !slices.Equal(s.counts(), []int{3, 1, 1, 3, 2}) {
			t.Errorf("the moves were %+v", s.tally)
		}

		// Cells that are on their way in, and are shared or saved again meanwhile.
		s.step(nil, save(5, true), engine.Op{Kind: engine.Drop})
		s.step(span(1, 0, 256))
		s.check(engine.Op{Kind: engine.Drop, Seq: 1}, engine.Op{Kind: engine.Restore, Seq: 2, To: -1, Page: 5}, engine.Op{Kind: engine.Copy, Source: 2, To: -1})
		s.step(nil, engine.Op{Kind: engine.Drop}, engine.Op{Kind: engine.Drop, Seq: 2})
		s.step(span(1, 0, 256))
		again := save(6, true)
		again.Agent++
		s.step(nil, engine.Op{Kind: engine.Drop, Seq: 1}, back(5)[0], again, engine.Op{Kind: engine.Drop})
		s.check(back(6)...)
	}
}

func TestAPoolStaysWithinItsAgentsLimit(t *testing.T) {
	driver(t)
	s := startSwitched(t)
	var ops []engine.Op
	for page := range uint64(8) {
		ops = append(ops, save(page, true))
		ops[page].PoolBytes = contextLength * s.Info().Capacity.CellBytes * 3 / 2
	}
	ops[7].Agent++
	if inRAM := s.step(nil, ops...).InRAM; !slices.Contains(inRAM, 6) || slices.Contains(inRAM, 0) || slices.Contains(inRAM, 7) {
		t.Errorf("the pages that the pools had no room for are %v", inRAM)
	}
	s.check(append([]engine.Op{{Kind: engine.Drop}}, back(6)...)...)
}

func TestNothingLeaksOverTenThousandSwitches(t *testing.T) {
	held := driver(t)
	s := startSwitched(t)
	s.wantPath("CUDA streams")
	churn := func(steps int) {
		for step := range steps {
			var ops []engine.Op
			for page := range uint64(10) {
				out := save(page, page%3 > 0)
				out.Agent = uint64(step)*10 + page
				ops = append(ops, out, engine.Op{Kind: engine.Drop})
				if page%3 == 2 {
					ops = append(ops, engine.Op{Kind: engine.Unload, Page: page})
				}
				ops = append(ops, back(page)...)
			}
			s.step(nil, ops...)
		}
	}
	churn(50)
	before := held()
	churn(1000)
	if after := held(); after != before {
		t.Errorf("the GPU had %+v, and has %+v", before, after)
	}
	s.check()
}

func TestStandInDriversThatFallShortAreWorkedAround(t *testing.T) {
	books := gputest.StandIn(t)
	t.Setenv("CUDA_VISIBLE_DEVICES", gputest.FirstGPU) // over two, the calls would depend on where tensors lie
	for _, c := range []struct{ variable, value, path string }{
		{"STANDIN_SPARE", "0", "CUDA streams, pools"},
		{"STANDIN_FAULT", "cuMemAllocFromPoolAsync 0 2", "CUDA streams, pools"},
		{"STANDIN_FAULT", "cuMemPoolCreate 0 1", "has no pools"},
		{"STANDIN_FAULT", "cuDeviceGetAttribute 0 1", "has no pools"},
		{"STANDIN_FAULT", "cuMemcpyAsync 0 0", "self-test failed: a sequence came back changed"},
		{"STANDIN_FAULT", "cuMemcpy2DAsync_v2 0 0", "self-test failed: a sequence came back changed"},
		{"STANDIN_FAULT", "cuStreamSynchronize 0 700", "self-test failed: CUDA error"},
		{"STANDIN_FAULT", "cuInit 0 100", "save and restore, since CUDA error in starting the driver"},
		{"STANDIN_FOREIGN", "1", "not in CUDA's memory"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			s := startSwitched(t)
			s.wantPath(c.path)
			if inRAM := s.roundTrip(save(1, true)).InRAM; len(inRAM) != 1 {
				t.Errorf("the pages in RAM are %v", inRAM)
			}
		})
	}
	t.Run("no pinned memory", func(t *testing.T) {
		t.Setenv("STANDIN_FAULT", "cuMemHostAlloc 2 2") // after the self-test's
		s := startSwitched(t)
		s.wantPath("CUDA streams")
		before := books()
		if s.everyWay(); books() != before || s.tally[engine.PoolToHost].Count != 0 {
			t.Errorf("the books went from %+v to %+v, by %+v", before, books(), s.tally)
		}
	})
	t.Run("no pitches", func(t *testing.T) {
		t.Setenv("STANDIN_FAULT", "cuMemcpy2DAsync_v2 0 1")
		s := startSwitched(t)
		s.wantPath("CUDA streams")
		s.everyWay()
	})
	t.Run("old", func(t *testing.T) {
		books := gputest.StandIn(t, "-DOLD")
		s := startSwitched(t)
		s.wantPath("has no pools")
		if s.everyWay(); books().PinnedBytes == 0 || s.Info().Switching.PoolBytes != 0 {
			t.Errorf("%+v with %+v", s.Info().Switching, books())
		}
	})
}

func TestStandInErrorCostsTheCacheOnce(t *testing.T) {
	gputest.StandIn(t)
	t.Setenv("STANDIN_FAULT", "cuStreamSynchronize 100 700")
	s := startSwitched(t)
	s.wantPath("CUDA streams")
	var err error
	for page := uint64(0); err == nil && page < 300; page++ {
		_, err = s.Step(engine.Step{Ops: []engine.Op{save(page, true)}}, time.Minute)
	}
	if !errors.Is(err, engine.ErrLost) || engine.GPUReason(err) != "GPU_ERROR" {
		t.Fatal(err)
	}
	s.fill()
	s.wantPath("save and restore, since the engine stopped (CUDA error in waiting")
	s.everyWay()
}

func TestAnIsolatedContextOfARealModelGivesTheSharedOnesLogits(t *testing.T) {
	e := enginetest.Start(t, engine.Config{Model: enginetest.Real(t), Cells: 256})
	mustStep(t, e, engine.Step{Ops: []engine.Op{{Kind: engine.Open, Context: 1, To: 256}}})
	for _, spans := range [][]engine.Span{span(0, 0, 40), span(0, 40, 1), span(0, 41, 3)} {
		if !slices.Equal(mustStep(t, e, engine.Step{Spans: spans}).Logits[0], mustStep(t, e, engine.Step{Context: 1, Spans: spans}).Logits[0]) {
			t.Errorf("they differ after %d tokens", spans[0].Pos)
		}
	}
}

func TestOnTheCPUAContextThatDoesNotFitIsRefused(t *testing.T) {
	s := startSwitched(t)
	child, err := procfs.NewProc(s.PID())
	if err != nil {
		t.Fatal(err)
	}
	stat, err := child.Stat()
	limit := uint64(stat.VirtualMemory()) + 1<<30
	if err = errors.Join(err, unix.Prlimit(s.PID(), unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}, nil)); err != nil {
		t.Fatal(err)
	}
	for cells, want := range map[int]bool{256: false, 1 << 30 / s.Info().Capacity.CellBytes: true} {
		if refused := s.step(nil, engine.Op{Kind: engine.Open, Context: uint64(cells), To: cells}).Refused; strings.Contains(refused, "no room") != want {
			t.Errorf("for %d cells: %q", cells, refused)
		}
	}
	s.check()
}

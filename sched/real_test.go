package sched

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/enginetest"
	"github.com/dshfs/dshfs/engine/llama"
	"github.com/dshfs/dshfs/gpu/gputest"
)

func TestMain(m *testing.M) {
	llama.ServeIfChild()
	os.Exit(m.Run())
}

// spy keeps the logits of each think's first token, by its seed.
type spy struct {
	*engine.Local
	logits sync.Map
}

func (e *spy) Step(step engine.Step, patience time.Duration) (engine.Result, error) {
	for i := range step.Spans {
		step.Spans[i].WantLogits = true
	}
	result, err := e.Local.Step(step, patience)
	for i, logits := range result.Logits {
		if logits != nil {
			e.logits.LoadOrStore(step.Spans[i].Sampling.Seed, logits)
		}
	}
	result.OpsTime = 0 // so that paging always seems to pay
	return result, err
}

// distance is the length of the difference of two vectors, relative to the spread of the second.
func distance(got, want []float32) float64 {
	var mean, difference, spread float64
	for _, x := range want {
		mean += float64(x) / float64(len(want))
	}
	for i, x := range want {
		difference += math.Pow(float64(got[i]-x), 2)
		spread += math.Pow(float64(x)-mean, 2)
	}
	return math.Sqrt(difference / spread)
}

// However a context came to be, its logits are those that llama.cpp's own kernels give for it in an empty cache.
func TestRealContextsGiveTheLogitsOfFreshOnes(t *testing.T) {
	compareWithFresh(t, "")
}

// So they are where pages move on CUDA's streams: the real ones, or else a stand-in's.
func TestRealContextsOnStreams(t *testing.T) {
	if !gputest.Real() {
		gputest.StandIn(t)
	}
	compareWithFresh(t, "CUDA streams, pools")
}

func compareWithFresh(t *testing.T, path string) {
	for _, architecture := range []string{"llama", "gemma3", "lfm2"} {
		t.Run(architecture, func(t *testing.T) {
			model := enginetest.Random(t, enginetest.Tiny(architecture))
			plain := enginetest.Start(t, engine.Config{Model: model, Cells: 512, PlainKernels: true})
			e := &spy{Local: enginetest.Start(t, engine.Config{Model: model, Cells: 512})}
			info := e.Info()
			if info.Capacity.TipOnly != (architecture != "llama") || !strings.HasPrefix(info.Switching.Path, path) {
				t.Fatalf("capacity %+v, switching %+v", info.Capacity, info.Switching)
			}
			info.Costs.Token, info.Switching.PoolBytes = time.Millisecond, min(info.Switching.PoolBytes, 600_000)
			s := New(e, info, Swap{RAM: 300_000, Disk: 1 << 30}, Tuning{Quantum: time.Second, Patience: time.Minute})
			defer s.Close()

			var mu sync.Mutex
			var asked [][]engine.Token
			ask := func(c *Client, tokens []engine.Token, marks ...int) ([]engine.Token, Usage) {
				mu.Lock()
				asked = append(asked, tokens)
				seed := uint64(len(asked) - 1)
				mu.Unlock()
				tokens = slices.Clone(tokens)
				usage, err := c.Think(t.Context(), Request{
					Tokens: tokens, MaxLen: len(tokens) + 11, Marks: marks, Sampling: engine.Sampling{Seed: seed},
					Next: func(token engine.Token) []engine.Token {
						tokens = append(tokens, token)
						return []engine.Token{token}
					},
				})
				if err != nil {
					t.Error(err)
				}
				return tokens, usage
			}

			r := rand.New(rand.NewPCG(1, 1))
			prefix := randomTokens(r, 70)
			var all sync.WaitGroup
			for agent := range uint64(10) {
				all.Go(func() {
					c, r := s.NewClient(0), rand.New(rand.NewPCG(2, agent))
					c.Configure(Settings{Isolate: agent >= 8, PoolBytes: 300_000})
					first, _ := ask(c, slices.Concat(prefix, randomTokens(r, 60)), len(prefix))
					second, _ := ask(c, slices.Concat(first, randomTokens(r, 40)), len(first))
					ask(s.NewClient(0), slices.Concat(second, randomTokens(r, 2))) // a fork
					ask(c, slices.Concat(first, randomTokens(r, 2)))               // a rewind
					ask(c, slices.Concat(first[:90], randomTokens(r, 1)))          // to where no mark is
				})
			}
			all.Wait()
			if stats := s.Stats(); stats.PagedIn == 0 || stats.DiskBytes == 0 || stats.Reused == 0 || e.Restarts() > 0 {
				t.Errorf("after %d restarts, not all was tried: %+v", e.Restarts(), stats)
			}

			fresh := func(tokens []engine.Token) []float32 {
				result, err := plain.Step(engine.Step{
					Ops:   []engine.Op{{Kind: engine.Drop, To: -1}},
					Spans: []engine.Span{{Tokens: tokens, Outputs: 1, WantLogits: true}},
				}, time.Minute)
				if err != nil {
					t.Fatal(err)
				}
				return result.Logits[0]
			}
			worst := 0.0
			for seed, tokens := range asked {
				got, _ := e.logits.Load(uint64(seed))
				worst = max(worst, distance(got.([]float32), fresh(tokens)))
			}
			rounding := 0.002
			if info.GPU { // which multiplies in less than single precision
				rounding = 0.007
			}
			wrong := slices.Clone(prefix)
			wrong[len(wrong)-10] += 50
			oneWrongToken := distance(fresh(wrong), fresh(prefix))
			if t.Logf("the worst distance is %.4f, and one wrong token gives %.4f", worst, oneWrongToken); !(worst < rounding && rounding < oneWrongToken) {
				t.Errorf("%v should lie between them", rounding)
			}
		})
	}
}

package llama

import (
	"math"
	"slices"
	"testing"

	"github.com/dshfs/dshfs/engine"
)

func TestPicksFollowTheDistribution(t *testing.T) {
	for name, c := range map[string]struct {
		how  engine.Sampling
		want [4]float64
	}{
		"plain":       {engine.Sampling{Temperature: 1, TopP: 1, TopK: 9}, [4]float64{0.1, 0.4, 0.2, 0.3}},
		"greedy":      {engine.Sampling{TopP: 1, TopK: 9}, [4]float64{0, 1, 0, 0}},
		"temperature": {engine.Sampling{Temperature: 0.5, TopP: 1, TopK: 9}, [4]float64{1. / 30, 16. / 30, 4. / 30, 9. / 30}},
		"top k":       {engine.Sampling{Temperature: 1, TopP: 1, TopK: 2}, [4]float64{0, 4. / 7, 0, 3. / 7}},
		"top p":       {engine.Sampling{Temperature: 1, TopP: 0.8, TopK: 9}, [4]float64{0, 4. / 9, 2. / 9, 3. / 9}},
		"min p":       {engine.Sampling{Temperature: 1, TopP: 1, TopK: 9, MinP: 0.6}, [4]float64{0, 4. / 7, 0, 3. / 7}},
		"no end":      {engine.Sampling{Temperature: 1, TopP: 1, TopK: 9, IgnoreEnd: true}, [4]float64{1. / 6, 0, 2. / 6, 3. / 6}},
	} {
		const picks = 20_000
		s := sampler{ends: []engine.Token{1}}
		var got [4]float64
		for i := range picks {
			c.how.Seed = uint64(i % 100)
			token, err := s.pick([]float32{0, float32(math.Log(4)), float32(math.Log(2)), float32(math.Log(3))}, c.how, i/100)
			if err != nil {
				t.Fatal(err)
			}
			got[token] += 1. / picks
		}
		for token, want := range c.want {
			if math.Abs(got[token]-want) > 0.012 || want == 0 && got[token] > 0 {
				t.Errorf("%s: got %.3f, want %.3f", name, got, c.want)
			}
		}
	}
}

func TestPenaltiesCountWhatWasWrittenAndEachGuessThatHolds(t *testing.T) {
	for want, penalties := range map[[3]engine.Token]engine.Penalties{
		{0, 0, 0}: {},
		{1, 2, 0}: {Presence: 5},
		{0, 1, 0}: {Frequency: 0.7},
		{1, 0, 0}: {Repeat: 1.4},
	} {
		span := engine.Span{Tokens: []engine.Token{0, want[0], want[1]}, Outputs: 3, Written: []engine.Token{0}}
		span.Sampling = engine.Sampling{TopP: 1, Penalties: penalties}
		got, err := new(sampler).pickSpan(span, [][]float32{{4, 3, 1}, {4, 3, 1}, {4, 3, 1}})
		if err != nil || !slices.Equal(got, want[:]) {
			t.Errorf("%+v: got %v, %v", penalties, got, err)
		}
	}
}

func TestBrokenLogitsAreAnError(t *testing.T) {
	if _, err := new(sampler).pick([]float32{float32(math.NaN())}, engine.Sampling{}, 0); err == nil {
		t.Error("a token was picked")
	}
}

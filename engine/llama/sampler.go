package llama

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/kernels"
)

// sampler picks tokens in one pass over the logits. llama.cpp's own copies the
// vocabulary for each pick, and has state that a restart would lose.
type sampler struct {
	ends       []engine.Token
	candidates []candidate
}

type candidate struct {
	token  engine.Token
	logit  float32
	weight float64
}

// penalize lowers the logits of the tokens that have been written.
func penalize(logits []float32, p engine.Penalties, written []engine.Token) {
	const recent = 64 // as in llama.cpp
	if p == (engine.Penalties{}) {
		return
	}
	seen := make(map[engine.Token]bool, len(written))
	for i, token := range slices.Backward(written) {
		if !seen[token] && p.Repeat != 0 && i >= len(written)-recent {
			logits[token] = min(logits[token]/float32(p.Repeat), logits[token]*float32(p.Repeat))
		}
		if !seen[token] {
			logits[token] -= float32(p.Presence)
		}
		logits[token] -= float32(p.Frequency)
		seen[token] = true
	}
}

// pick applies top-k, temperature, min-p and top-p, in that order. It may change logits.
func (s *sampler) pick(logits []float32, how engine.Sampling, pos int) (engine.Token, error) {
	if how.IgnoreEnd {
		for _, end := range s.ends {
			logits[end] = float32(math.Inf(-1))
		}
	}
	if how.Temperature == 0 {
		how.TopK, how.Temperature = 1, 1
	}
	best := s.top(logits, how.TopK)
	if len(best) == 0 {
		return 0, errors.New("the model's logits are not numbers")
	}

	var total, kept float64
	for i := range best {
		best[i].weight = math.Exp(float64(best[i].logit-best[0].logit) / how.Temperature)
		if best[i].weight < how.MinP {
			best = best[:i]
			break
		}
		total += best[i].weight
	}
	for i, c := range best {
		if kept += c.weight; kept >= how.TopP*total {
			best = best[:i+1]
			break
		}
	}
	// Multiplying spreads neighbouring seeds and positions over the generator's states.
	random := rand.NewPCG(how.Seed*0x9E3779B97F4A7C15, uint64(pos+1)*0xD1B54A32D192ED03)
	left := kept * rand.New(random).Float64()
	for _, c := range best[:len(best)-1] {
		if left -= c.weight; left < 0 {
			return c.token, nil
		}
	}
	return best[len(best)-1].token, nil
}

// pickAmong follows a pick that was not allowed.
func (s *sampler) pickAmong(logits []float32, allowed engine.Mask, how engine.Sampling, pos int) (engine.Token, error) {
	for token, logit := range logits {
		if !allowed.Has(engine.Token(token)) {
			logits[token] = float32(math.Inf(-1))
		} else if math.IsInf(float64(logit), -1) { // an end that was ignored may be all that is left
			logits[token] = -math.MaxFloat32
		}
	}
	how.Seed, how.IgnoreEnd = ^how.Seed, false // the same random number would favour the same rank
	return s.pick(logits, how, pos)
}

// top returns the k likeliest tokens, in order.
func (s *sampler) top(logits []float32, k int) []candidate {
	best, floor := s.candidates[:0], float32(math.Inf(-1))
	trim := func() {
		slices.SortFunc(best, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.logit, a.logit), cmp.Compare(a.token, b.token)) })
		best = best[:min(k, len(best))]
	}
	for token := kernels.NextAbove(logits, 0, floor); token < len(logits); token = kernels.NextAbove(logits, token+1, floor) {
		best = append(best, candidate{token: engine.Token(token), logit: logits[token]})
		if len(best) == 2*k {
			trim()
			floor = best[k-1].logit
		}
	}
	trim()
	s.candidates = best
	return best
}

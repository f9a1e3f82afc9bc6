package llama

import (
	"errors"
	"fmt"
	"slices"

	yzma "github.com/hybridgroup/yzma/pkg/llama"
	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/engine"
)

// sample picks the tokens of the batch that has just run. Many spans are shared among the threads.
func (e *executor) sample(spans []engine.Span, result *engine.Result) error {
	const spansPerThread = 4 // Fewer are done before another thread is awake.
	if err := e.findLogits(spans); err != nil {
		return err
	}
	for s, span := range spans {
		if span.WantLogits && span.Outputs > 0 {
			result.Logits = append(result.Logits, make([][]float32, s-len(result.Logits))...)
			result.Logits = append(result.Logits, slices.Clone(e.logits[s][0]))
		}
	}
	result.Sampled = make([][]engine.Token, len(spans))
	threads := max(1, min(len(spans)/spansPerThread, len(e.samplers)))
	share := func(thread int) (err error) {
		for s := thread; s < len(spans); s += threads {
			result.Sampled[s], err = e.samplers[thread].pickSpan(spans[s], e.logits[s])
			if err != nil {
				return err
			}
		}
		return nil
	}
	var others errgroup.Group
	for thread := 1; thread < threads; thread++ {
		others.Go(func() error { return share(thread) })
	}
	return errors.Join(share(0), others.Wait())
}

// findLogits notes where llama.cpp has each output's. They last until the next batch.
func (e *executor) findLogits(spans []engine.Span) error {
	e.spans, e.logits = spans, make([][][]float32, len(spans))
	end := 0
	for s, span := range spans {
		end += len(span.Tokens)
		for row := end - span.Outputs; row < end; row++ {
			logits, err := yzma.GetLogitsIth(e.context, int32(row), e.vocabSize)
			if err != nil {
				return err
			}
			if logits == nil {
				return fmt.Errorf("no logits: %s", complaints.take())
			}
			e.logits[s] = append(e.logits[s], logits)
		}
	}
	return nil
}

// pickSpan picks after each of a span's outputs, up to the first guess that proves wrong.
func (s *sampler) pickSpan(span engine.Span, logits [][]float32) (tokens []engine.Token, err error) {
	for output := range logits {
		i := len(span.Tokens) - span.Outputs + output
		penalize(logits[output], span.Sampling.Penalties, append(slices.Clip(span.Written), tokens...))
		token, err := s.pick(logits[output], span.Sampling, span.Pos+i)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, token)
		if i+1 < len(span.Tokens) && span.Tokens[i+1] != token {
			break
		}
	}
	return tokens, nil
}

func (e *executor) repick(r engine.Repick) (engine.Token, error) {
	span := e.spans[r.Span]
	pos := span.Pos + len(span.Tokens) - span.Outputs + r.Output
	return e.samplers[0].pickAmong(e.logits[r.Span][r.Output], r.Allowed, span.Sampling, pos)
}

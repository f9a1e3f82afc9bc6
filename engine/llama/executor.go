package llama

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"github.com/dshfs/dshfs/engine"
)

// executor carries out steps on one llama.cpp context.
type executor struct {
	context   yzma.Context
	memory    yzma.Memory
	vocab     yzma.Vocab
	vocabSize int
	batch     yzma.Batch
	scratch   yzma.SeqId // llama.cpp saves and restores whole sequences, so parts pass through this one
	pages     *pageStore
	sampler   sampler
	brake     brake
	spans     []engine.Span // of the last batch
}

func (e *executor) step(step engine.Step, result *engine.Result) (err error) {
	start := time.Now()
	for _, op := range step.Ops {
		if err := e.apply(op, result); err != nil {
			return err
		}
	}
	result.OpsTime = time.Since(start)
	if len(step.Spans) == 0 {
		return nil
	}

	e.brake.arm(step.ID)
	if result.Aborted, err = e.decode(step.Spans); err != nil || result.Aborted {
		return err
	}
	err = e.sample(step.Spans, result)
	result.BatchTime = time.Since(start) - result.OpsTime
	return err
}

func (e *executor) apply(op engine.Op, result *engine.Result) error {
	seq, from, to := yzma.SeqId(op.Seq), yzma.Pos(op.From), yzma.Pos(op.To)
	switch op.Kind {
	case engine.Drop:
		return e.drop(seq, from)
	case engine.Copy:
		return yzma.MemorySeqCp(e.memory, yzma.SeqId(op.Source), seq, from, to)
	case engine.Save:
		if err := yzma.MemorySeqCp(e.memory, seq, e.scratch, from, to); err != nil {
			return err
		}
		page := e.pages.create(op.Page, int(yzma.StateSeqGetSize(e.context, e.scratch)))
		if yzma.StateSeqGetData(e.context, page, e.scratch) == 0 {
			return fmt.Errorf("saving a page: %s", complaints.take())
		}
		return e.drop(e.scratch, 0)
	case engine.Restore:
		page, err := e.pages.read(op.Page)
		if err != nil {
			return err
		}
		if yzma.StateSeqSetData(e.context, page, e.scratch) == 0 {
			return fmt.Errorf("restoring a page: %s", complaints.take())
		}
		return cmp.Or(yzma.MemorySeqCp(e.memory, e.scratch, seq, from, to), e.drop(e.scratch, 0))
	case engine.Spill:
		if err := e.pages.spill(op.Page); err != nil {
			fmt.Fprintln(os.Stderr, "a page will be recomputed:", err)
			result.LostPages = append(result.LostPages, op.Page)
		}
	case engine.Free:
		e.pages.free(op.Page)
	}
	return nil
}

func (e *executor) drop(seq yzma.SeqId, from yzma.Pos) error {
	if dropped, err := yzma.MemorySeqRm(e.memory, seq, from, -1); err != nil || dropped {
		return err
	}
	return fmt.Errorf("sequence %d can't be cut at %d", seq, from)
}

func (e *executor) decode(spans []engine.Span) (aborted bool, err error) {
	e.batch.NTokens = 0
	for _, span := range spans {
		seq := []yzma.SeqId{yzma.SeqId(span.Seq)}
		for i, token := range span.Tokens {
			if err := e.batch.Add(yzma.Token(token), yzma.Pos(span.Pos+i), seq, i >= len(span.Tokens)-span.Outputs); err != nil {
				return false, err
			}
		}
	}
	const codeAborted = 2
	code, err := yzma.Decode(e.context, e.batch)
	if complaint := complaints.take(); err == nil && code != 0 && code != codeAborted {
		err = fmt.Errorf("decoding failed with code %d: %s", code, complaint)
	}
	return code == codeAborted, cmp.Or(err, yzma.Synchronize(e.context))
}

func (e *executor) sample(spans []engine.Span, result *engine.Result) error {
	result.Sampled, e.spans = make([][]engine.Token, len(spans)), spans
	first := 0
	for s, span := range spans {
		for i := len(span.Tokens) - span.Outputs; i < len(span.Tokens); i++ {
			logits, err := e.logits(first + i)
			if err != nil {
				return err
			}
			if span.WantLogits && len(result.Logits) <= s {
				result.Logits = append(append(result.Logits, make([][]float32, s-len(result.Logits))...), slices.Clone(logits))
			}
			token, err := e.sampler.pick(logits, span.Sampling, span.Pos+i)
			if err != nil {
				return err
			}
			result.Sampled[s] = append(result.Sampled[s], token)
			if i+1 < len(span.Tokens) && span.Tokens[i+1] != token {
				break
			}
		}
		first += len(span.Tokens)
	}
	return nil
}

func (e *executor) logits(row int) ([]float32, error) {
	logits, err := yzma.GetLogitsIth(e.context, int32(row), e.vocabSize)
	if logits == nil {
		return nil, cmp.Or(err, fmt.Errorf("no logits: %s", complaints.take()))
	}
	return logits, nil
}

func (e *executor) repick(r engine.Repick) (engine.Token, error) {
	span := e.spans[r.Span]
	i := len(span.Tokens) - span.Outputs + r.Output
	row := i
	for _, before := range e.spans[:r.Span] {
		row += len(before.Tokens)
	}
	logits, err := e.logits(row)
	if err != nil {
		return 0, err
	}
	return e.sampler.pickAmong(logits, r.Allowed, span.Sampling, span.Pos+i)
}

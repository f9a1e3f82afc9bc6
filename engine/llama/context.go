package llama

import (
	"fmt"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"github.com/dshfs/dshfs/engine"
)

// A kvContext is a llama.cpp context: the shared one, or an isolated agent's.
type kvContext struct {
	context yzma.Context
	memory  yzma.Memory
	scratch yzma.SeqId // llama.cpp saves and restores whole sequences, so parts pass through this one

	// Cells that a stream is copying stay in this sequence, or a batch would be put into them. The
	// scheduler counts them as free, so the context has spareCells more than it knows of.
	transit               yzma.SeqId
	spareCells, inTransit int
	arriving              map[int]bool // sequences with cells that are yet to be filled
}

func (e *executor) open(capacity engine.Capacity, spareCells int) (*kvContext, error) {
	c := &kvContext{scratch: yzma.SeqId(capacity.Sequences), transit: yzma.SeqId(capacity.Sequences + 1), spareCells: spareCells, arriving: map[int]bool{}}
	params := e.params
	params.NCtx, params.NSeqMax, params.NOutputsMax = uint32(capacity.Cells+spareCells), uint32(capacity.Sequences+1+min(spareCells, 1)), uint32(capacity.Outputs)
	var err error
	if c.context, err = yzma.InitFromModel(e.model, params); err != nil {
		return nil, fmt.Errorf("no room for a cache of %d tokens (%s)", capacity.Cells, complaints.take())
	}
	c.memory, err = yzma.GetMemory(c.context)
	return c, err
}

func (c *kvContext) drop(seq yzma.SeqId, from yzma.Pos) error {
	if dropped, err := yzma.MemorySeqRm(c.memory, seq, from, -1); err != nil || dropped {
		return err
	}
	return fmt.Errorf("sequence %d can't be cut at %d", seq, from)
}

func (c *kvContext) stateSize() int { return int(yzma.StateSeqGetSize(c.context, c.scratch)) }

// getState and setState are llama.cpp's own save and restore, of the scratch sequence.
func (c *kvContext) getState(state []byte) error {
	if yzma.StateSeqGetData(c.context, state, c.scratch) == 0 {
		return fmt.Errorf("saving a page: %s", complaints.take())
	}
	return nil
}

func (c *kvContext) setState(state []byte) error {
	if yzma.StateSeqSetData(c.context, state, c.scratch) == 0 {
		return fmt.Errorf("restoring a page: %s", complaints.take())
	}
	return nil
}

package llama

import (
	"bytes"
	"cmp"
	"errors"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"github.com/dshfs/dshfs/engine"
)

// selfTest fails unless a sequence comes back from each kind of memory with the very bytes that llama.cpp's own save gives.
func (e *executor) selfTest() (err error) {
	const plain, pooled, unloaded, pinned = 1, 2, 3, 4
	run := func(spans []engine.Span, ops ...engine.Op) {
		if err == nil {
			err = e.step(engine.Step{Ops: ops, Spans: spans}, new(engine.Result))
		}
	}
	state := func() (state []byte) {
		streams := e.streams
		e.streams = nil
		run(nil, engine.Op{Kind: engine.Save, To: -1, Page: plain})
		state, e.streams = e.pages.inRAM[plain], streams
		e.pages.free(plain)
		return state
	}
	for pos := range 3 { // in turn, so that the cells are not adjacent
		run([]engine.Span{{Pos: pos, Tokens: []engine.Token{engine.Token(10 + pos)}}, {Seq: 1, Pos: pos, Tokens: []engine.Token{20}}})
	}
	want, empty := state(), []engine.Op{{Kind: engine.Drop}, {Kind: engine.Drop, Seq: 1}}
	run(nil, engine.Op{Kind: engine.Save, To: -1, Page: pooled, OnGPU: true})
	run(nil, engine.Op{Kind: engine.Save, To: -1, Page: unloaded, OnGPU: true}, engine.Op{Kind: engine.Unload, Page: unloaded})
	run(nil, engine.Op{Kind: engine.Save, To: -1, Page: pinned})
	for _, page := range []uint64{pooled, unloaded, pinned} {
		run(nil, empty...)
		if err == nil {
			err = yzma.MemoryClear(e.memory, true)
		}
		run([]engine.Span{{Seq: 1, Tokens: []engine.Token{30}}}, engine.Op{Kind: engine.Restore, To: -1, Page: page})
		if !bytes.Equal(state(), want) {
			err = cmp.Or(err, errors.New("a sequence came back changed"))
		}
	}
	if err == nil {
		err = e.unpin(pinned)
	}
	if !bytes.Equal(e.pages.inRAM[pinned], want) {
		err = cmp.Or(err, errors.New("a page is not what llama.cpp saves"))
	}
	return cmp.Or(err, e.free(pooled), e.free(unloaded), e.free(pinned), e.settle(), yzma.MemoryClear(e.memory, true))
}

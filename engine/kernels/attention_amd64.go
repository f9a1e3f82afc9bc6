package kernels

import (
	"math"
	"slices"
	"sync/atomic"
	"unsafe"
)

// A product is the work of one attention node. A unit of it is a tile and a key
// head. Where units don't divide evenly among the threads, each is cut into parts
// by its blocks, and whoever finishes a unit's last part merges them.
type product struct {
	operands
	out                *tensor
	tiles              []tile
	keySize, valueSize int
	keyHeads, group    int // group query heads share a key head
	parts, partRows    int
	partials           []float32
	next               atomic.Int32
	finished           []atomic.Int32 // parts, by unit
}

// partial is a softmax in progress, with a row for each token and query head.
type partial struct {
	sums    []float32 // weighted sums of values
	weights []float32 // pairs: the highest score, and the sum of weights relative to it
}

// worker is one thread's scratch space.
type worker struct {
	queries, keys, values, scores []float32
}

func resize(s *[]float32, n int) { *s = slices.Grow((*s)[:0], n)[:n] }

func newProduct(node *tensor, tiles []tile, threads int, partials *[]float32) *product {
	o := node.operands()
	p := &product{
		operands: o, out: node, tiles: tiles, keySize: o.k.size[0], valueSize: o.v.size[0],
		keyHeads: o.k.size[2], group: o.q.size[2] / o.k.size[2], parts: 1,
	}
	units := len(tiles) * p.keyHeads
	for units*p.parts%threads != 0 && units*p.parts < 4*threads && p.parts < len(tiles[0].blocks) {
		p.parts++
	}
	p.partRows = (tiles[0].tokens*p.group + 7) &^ 7 // whole cache lines
	resize(partials, units*p.parts*p.partRows*(p.valueSize+2))
	p.partials, p.finished = *partials, make([]atomic.Int32, units)
	return p
}

func (p *product) partial(unit, part int) partial {
	size := p.partRows * (p.valueSize + 2)
	space := p.partials[(unit*p.parts+part)*size:][:size]
	return partial{space[:p.partRows*p.valueSize], space[p.partRows*p.valueSize:]}
}

// work takes parts until none is left.
func (p *product) work(w *worker) {
	resize(&w.queries, p.partRows*p.keySize)
	resize(&w.scores, p.partRows*blockCells)
	resize(&w.keys, blockCells*p.keySize)
	resize(&w.values, blockCells*p.valueSize)
	for {
		i := int(p.next.Add(1)) - 1
		unit, part := i/p.parts, i%p.parts
		if unit >= len(p.finished) {
			return
		}
		// Later tiles see more cells, and the longest work should start first.
		t, head := &p.tiles[len(p.tiles)-1-unit/p.keyHeads], unit%p.keyHeads
		state := p.partial(unit, part)
		p.begin(w, t, head, state)
		for b := part; b < len(t.blocks); b += p.parts {
			p.attend(w, &t.blocks[b], head, state)
		}
		if int(p.finished[unit].Add(1)) == p.parts {
			p.merge(t, head, unit)
		}
	}
}

// begin empties state and loads the tile's queries, scaled so that weights are powers of two.
func (p *product) begin(w *worker, t *tile, head int, state partial) {
	clear(state.sums)
	scale := p.out.scale() * math.Log2E
	for row := range t.tokens * p.group {
		state.weights[2*row], state.weights[2*row+1] = -math.MaxFloat32, 0
		place, slice := p.locate(t.first + row/p.group)
		query := w.queries[row*p.keySize:][:p.keySize]
		clear(query)
		addScaled(&query[0], (*float32)(p.q.row(place, head*p.group+row%p.group, slice)), p.keySize, scale)
	}
}

// attend adds one block to state.
func (p *product) attend(w *worker, b *block, head int, state partial) {
	// Unpacking alone would wait for memory a few rows at a time.
	prefetch(p.k.row(0, head, 0), p.k.stride[1], &b.cells[0], b.count, 2*p.keySize)
	prefetch(p.v.row(0, head, 0), p.v.stride[1], &b.cells[0], b.count, 2*p.valueSize)
	for c := 0; c < b.count; c += panel {
		unpackKeys(&w.keys[c*p.keySize], p.k.row(0, head, 0), p.k.stride[1], &b.cells[c], p.keySize)
	}
	unpackValues(&w.values[0], p.v.row(0, head, 0), p.v.stride[1], &b.cells[0], b.count, p.valueSize)

	for first, tokens := range b.tokens.runs {
		row, rows := first*p.group, tokens*p.group
		for c := 0; c < b.count; c += panel {
			multiply(&w.scores[c], blockCells, &w.queries[row*p.keySize], p.keySize, &w.keys[c*p.keySize], p.keySize, rows, false)
		}
		columns := p.hide(w.scores, b, first, rows)
		sums := state.sums[row*p.valueSize:]
		weigh(&w.scores[0], columns, &state.weights[2*row], &sums[0], p.valueSize, rows)
		for d := 0; d < p.valueSize; d += panel {
			multiply(&sums[d], p.valueSize, &w.scores[0], blockCells, &w.values[d*b.count], b.count, rows, true)
		}
	}
}

// hide voids the scores of unseen cells, and of the padding up to the whole vectors that it returns.
func (p *product) hide(scores []float32, b *block, firstToken, rows int) (columns int) {
	columns = (b.count + 7) &^ 7
	if columns == b.count && b.seenBy == nil {
		return columns
	}
	void := float32(math.Inf(-1))
	for row := range rows {
		line, token := scores[row*blockCells:][:columns], tokenSet(1)<<(firstToken+row/p.group)
		for c, set := range b.seenBy {
			if set&token == 0 {
				line[c] = void
			}
		}
		for c := b.count; c < columns; c++ {
			line[c] = void
		}
	}
	return columns
}

// merge writes a unit's result from its parts.
func (p *product) merge(t *tile, head, unit int) {
	shares := make([]float32, p.parts)
	for row := range t.tokens * p.group {
		highest, total := float32(-math.MaxFloat32), float32(0)
		for part := range p.parts {
			highest = max(highest, p.partial(unit, part).weights[2*row])
		}
		for part := range p.parts {
			weights := p.partial(unit, part).weights[2*row:]
			shares[part] = float32(math.Exp2(float64(weights[0] - highest)))
			total += shares[part] * weights[1]
		}
		place, slice := p.locate(t.first + row/p.group)
		out := (*float32)(p.out.row(head*p.group+row%p.group, place, slice))
		clear(unsafe.Slice(out, p.valueSize))
		for part := 0; part < p.parts && total != 0; part++ {
			addScaled(out, &p.partial(unit, part).sums[row*p.valueSize], p.valueSize, shares[part]/total)
		}
	}
}

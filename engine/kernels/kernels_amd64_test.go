package kernels

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func newTensor[T any](size [4]int) (*tensor, []T) {
	elements := make([]T, size[0]*size[1]*size[2]*size[3])
	t := &tensor{size: size, elements: unsafe.Pointer(&elements[0])}
	t.stride[0] = int(unsafe.Sizeof(elements[0]))
	for i := 1; i < 4; i++ {
		t.stride[i] = t.stride[i-1] * size[i-1]
	}
	return t, elements
}

func fromHalf(h uint16) float64 {
	return math.Ldexp(float64(1024+int(h&1023)), int(h>>10&31)-25) * float64(1-2*int(h>>15))
}

type shape struct{ keySize, valueSize, keyHeads, group, slices, perSlice, cells int }

// problem is a node with random contents, in which sees tells whether a token sees a cell.
func problem(r *rand.Rand, s shape, sees func(token, cell int) bool) (node *tensor, got []float32, want func() []float64) {
	heads, tokens := s.keyHeads*s.group, s.slices*s.perSlice
	q, queries := newTensor[float32]([4]int{s.keySize, s.perSlice, heads, s.slices})
	k, keys := newTensor[uint16]([4]int{s.keySize, s.cells, s.keyHeads, 1})
	v, values := newTensor[uint16]([4]int{s.valueSize, s.cells, s.keyHeads, 1})
	mask, masks := newTensor[uint16]([4]int{s.cells, s.perSlice, 1, s.slices})
	cells, columns := newTensor[int32]([4]int{s.cells, s.slices, 1, 1})
	node, got = newTensor[float32]([4]int{s.valueSize, heads, s.perSlice, s.slices})
	node.src = [10]*tensor{q, k, v, mask, nil, cells}
	node.params[0] = math.Float32bits(0.25)
	node.makeCustom(0, 0)

	for i := range queries {
		queries[i] = float32(r.NormFloat64())
	}
	for _, halves := range [][]uint16{keys, values} {
		for i := range halves {
			halves[i] = uint16(r.IntN(2)<<15 | (12+r.IntN(5))<<10 | r.IntN(1024))
		}
	}
	for i := range columns {
		columns[i] = int32((i + 7*(i/s.cells)) % s.cells)
	}
	for i := range masks {
		token := i / s.cells
		if !sees(token, int(columns[token/s.perSlice*s.cells+i%s.cells])) {
			masks[i] = hidden
		}
	}

	return node, got, func() []float64 {
		out := make([]float64, len(got))
		for row := range tokens * heads {
			token, head := row/heads, row%heads
			query := queries[((token/s.perSlice*heads+head)*s.perSlice+token%s.perSlice)*s.keySize:][:s.keySize]
			sums, total := out[row*s.valueSize:][:s.valueSize], 0.0
			for cell := range s.cells {
				if !sees(token, cell) {
					continue
				}
				at, score := head/s.group*s.cells+cell, 0.0
				for d, x := range query {
					score += float64(x) * fromHalf(keys[at*s.keySize+d])
				}
				weight := math.Exp(0.25 * score)
				total += weight
				for d := range sums {
					sums[d] += weight * fromHalf(values[at*s.valueSize+d])
				}
			}
			for d := range sums {
				sums[d] /= max(total, math.SmallestNonzeroFloat64)
			}
		}
		return out
	}
}

func (g *graph) evaluate(node *tensor, threads int) {
	var wg sync.WaitGroup
	for thread := range threads {
		wg.Go(func() { g.compute(node, thread, threads) })
	}
	wg.Wait()
}

func TestEqualsPlainAttention(t *testing.T) {
	g := &graph{plans: map[*tensor][]tile{}}
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		s := shape{16 * (1 + r.IntN(4)), 32 * (1 + r.IntN(2)), 1 + r.IntN(2), 1 + r.IntN(4), 1 + r.IntN(9), 1 + r.IntN(9), 1 + r.IntN(300)}
		shared := r.IntN(s.cells)
		sees := rapid.SampledFrom([]func(token, cell int) bool{
			func(token, cell int) bool { return cell <= shared+token },
			func(token, cell int) bool { return cell < shared || cell%s.slices == token/s.perSlice },
			func(token, cell int) bool { return cell/40%3 == token%3 },
			func(token, cell int) bool { return (token*131+cell*cell)%7 == 0 },
		}).Draw(t, "mask")

		node, got, want := problem(r, s, sees)
		g.forgetPlans()
		g.evaluate(node, 1+r.IntN(5))
		for i, x := range want() {
			if !(math.Abs(float64(got[i])-x) < 1e-3) {
				t.Fatalf("%+v: element %d is %g, want %g", s, i, got[i], x)
			}
		}
	})
}

func weightsProblem(r *rand.Rand, depth, rows, count int) (node *tensor, got []float32, want func(token, row int) float64) {
	weights, blocks := newTensor[[q8Bytes]byte]([4]int{depth / q8Weights, rows, 1, 1})
	weights.size[0] = depth
	tokens, inputs := newTensor[float32]([4]int{depth, count, 1, 1})
	node, got = newTensor[float32]([4]int{rows, count, 1, 1})
	node.src = [10]*tensor{weights, tokens}
	for i := range blocks {
		for j := range blocks[i] {
			blocks[i][j] = byte(r.IntN(256))
		}
		blocks[i][1] = blocks[i][1]&0x87 | 0x10
	}
	for i := range inputs {
		inputs[i] = float32(r.NormFloat64())
	}
	for i := range got {
		got[i] = float32(math.NaN())
	}
	return node, got, func(token, row int) (sum float64) {
		for d := range depth {
			block := &blocks[(row*depth+d)/q8Weights]
			sum += float64(inputs[token*depth+d]) * float64(int8(block[2+d%q8Weights])) * fromHalf(uint16(block[0])|uint16(block[1])<<8)
		}
		return sum
	}
}

func TestEqualsPlainProduct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		depth, rows, tokens, threads := 32*(1+r.IntN(14)), 32*(1+r.IntN(4)), 1+r.IntN(14), 1+r.IntN(5)
		node, got, want := weightsProblem(r, depth, rows, tokens)
		for thread := range threads {
			multiplyWeights(node, thread, threads)
		}
		for i, x := range got {
			if want := want(i/rows, i%rows); !(math.Abs(float64(x)-want) < 1e-4) {
				t.Fatalf("%d×%d by %d: element %d is %g, want %g", rows, depth, tokens, i, x, want)
			}
		}
	})
}

func BenchmarkWeights(b *testing.B) {
	for _, tokens := range []int{6, 12, 32, 128} {
		b.Run(fmt.Sprint(tokens), func(b *testing.B) {
			node, _, _ := weightsProblem(rand.New(rand.NewPCG(1, 1)), 576, 1536, tokens)
			for b.Loop() {
				multiplyWeights(node, 0, 1)
			}
			b.ReportMetric(float64(b.N*tokens*576*1536*2)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}

func BenchmarkSharedPrefix(b *testing.B) {
	const agents, prefix, own = 32, 1536, 100
	s := shape{64, 64, 3, 3, agents, 1, prefix + agents*own}
	node, _, _ := problem(rand.New(rand.NewPCG(1, 1)), s, func(token, cell int) bool { return cell < prefix || cell%agents == token })
	g := &graph{plans: map[*tensor][]tile{}}
	for b.Loop() {
		g.compute(node, 0, 1)
	}
	b.ReportMetric(float64(b.N)*agents*9*(prefix+own)*64*4/float64(b.Elapsed()), "GFLOP/s")
}

package kernels

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var hasAVX512 = cpu.X86.HasAVX512F //nolint:unused // the linter reads no assembly

// unpackKeys writes the half-precision keys of one panel of cells to dst as a
// matrix of size rows and panel columns. size is a multiple of 16.
//
//go:noescape
func unpackKeys(dst *float32, keys unsafe.Pointer, stride int, cells *int32, size int)

// unpackValues writes the half-precision values of count cells to dst, as one
// matrix of count rows for each panel of their size.
//
//go:noescape
func unpackValues(dst *float32, values unsafe.Pointer, stride int, cells *int32, count, size int)

// unpackQ8 writes so many blocks of a panel of rows of weights to dst, with a column for each row.
//
//go:noescape
func unpackQ8(dst *float32, weights unsafe.Pointer, stride, blocks int)

// multiply sets c to a×b, or adds that to it. a has rows×depth elements, and b has depth×panel.
//
//go:noescape
func multiply(c *float32, cStride int, a *float32, aStride int, b *float32, depth, rows int, add bool)

// weigh is a step of the online softmax. It turns rows of scores, blockCells apart,
// into weights, updates each row's pair in weights, and rescales its sums to match.
// columns and size are multiples of 8.
//
//go:noescape
func weigh(scores *float32, columns int, weights, sums *float32, size, rows int)

// addScaled adds scale×src to dst. size is a multiple of 8.
//
//go:noescape
func addScaled(dst, src *float32, size int, scale float32)

// prefetch asks for the first bytes of the rows of count cells.
//
//go:noescape
func prefetch(rows unsafe.Pointer, stride int, cells *int32, count, bytes int)

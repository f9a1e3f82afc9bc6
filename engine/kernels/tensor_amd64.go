package kernels

import (
	"math"
	"unsafe"
)

// tensor mirrors the head of struct ggml_tensor.
type tensor struct {
	kind     int32
	_        uintptr // buffer
	size     [4]int
	stride   [4]int // in bytes
	op       int32
	params   [16]uint32
	flags    int32
	src      [10]*tensor
	_, _     uintptr // view_src, view_offs
	elements unsafe.Pointer
	_        [64]byte // name
	extra    uintptr  // set if the backend has repacked the elements
}

const (
	kindF32   = 0
	kindF16   = 1
	kindQ8    = 8
	flagInput = 1
	hidden    = 0xFC00 // -Inf in a half-precision mask
)

// row returns the address of t[0, i, j, k].
func (t *tensor) row(i, j, k int) unsafe.Pointer {
	return unsafe.Add(t.elements, i*t.stride[1]+j*t.stride[2]+k*t.stride[3])
}

// operands are the sources of a flash-attention node. The batch's tokens are
// cut into slices of equal length, which lie along the last axis.
type operands struct {
	q     *tensor // key size, tokens of a slice, heads, slices
	k, v  *tensor // key or value size, cells, key heads
	mask  *tensor // columns, tokens of a slice, 1, slices
	sinks *tensor
	cells *tensor // columns, slices: the cell of each column; nil if they are the same
}

func (t *tensor) operands() operands {
	return operands{t.src[0], t.src[1], t.src[2], t.src[3], t.src[4], t.src[5]}
}

func (o operands) tokens() int { return o.q.size[1] * o.q.size[3] }

// locate returns a token's place in its slice, and the slice.
func (o operands) locate(token int) (place, slice int) {
	return token % o.q.size[1], token / o.q.size[1]
}

// plainAttention reports whether the node is attention with nothing added: no bias, cap
// or sinks, and a mask that only hides cells.
func (t *tensor) plainAttention() bool {
	o := t.operands()
	alibi, softcap := t.params[1], t.params[2]
	return alibi == 0 && softcap == 0 && o.sinks == nil &&
		o.q.kind == kindF32 && o.k.kind == kindF16 && o.v.kind == kindF16 &&
		o.k.size[0]%16 == 0 && o.v.size[0]%panel == 0 &&
		o.k.size[2] == o.v.size[2] && o.k.size[3] == 1 && o.v.size[3] == 1 &&
		o.mask != nil && o.mask.flags&flagInput != 0 && o.mask.size[2] == 1 && o.mask.size[3] == o.q.size[3]
}

// makeCustom has ggml call fn for the node on all its threads. The parameters
// are struct ggml_custom_op_params, with the scale kept as the user's data.
func (t *tensor) makeCustom(op int32, fn uintptr) {
	const allThreads = math.MaxUint32
	t.op = op
	t.params = [16]uint32{uint32(fn), uint32(fn >> 32), allThreads, 0, t.params[0]}
}

func (t *tensor) scale() float32 { return math.Float32frombits(t.params[4]) }

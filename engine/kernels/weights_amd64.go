package kernels

import "unsafe"

const (
	q8Weights = 32 // of a block, which begins with their scale in half precision
	q8Bytes   = 2 + q8Weights
	depthStep = 6 * q8Weights // so that a panel, unpacked, stays in the first-level cache
)

// plainQ8 reports whether the node multiplies a matrix of tokens by Q8_0 weights as the file has them.
func (t *tensor) plainQ8() bool {
	weights, tokens := t.src[0], t.src[1]
	return weights.kind == kindQ8 && weights.extra == 0 && weights.size[1]%panel == 0 &&
		tokens.kind == kindF32 && tokens.stride[0] == 4 && tokens.size[2]*tokens.size[3] == 1
}

// multiplyWeights computes one thread's share of a node's columns.
func multiplyWeights(node *tensor, thread, threads int) {
	const cacheLine = 64
	var space [depthStep*panel + cacheLine/4]float32
	unpacked := &space[-uintptr(unsafe.Pointer(&space))%cacheLine/4]

	weights, tokens := node.src[0], node.src[1]
	panels := weights.size[1] / panel
	for p := panels * thread / threads; p < panels*(thread+1)/threads; p++ {
		out := (*float32)(unsafe.Add(node.elements, 4*p*panel))
		for d := 0; d < weights.size[0]; d += depthStep {
			depth := min(depthStep, weights.size[0]-d)
			unpackQ8(unpacked, unsafe.Add(weights.row(p*panel, 0, 0), d/q8Weights*q8Bytes), weights.stride[1], depth/q8Weights)
			multiply(out, node.stride[1]/4, (*float32)(unsafe.Add(tokens.elements, 4*d)), tokens.stride[1]/4, unpacked, depth, tokens.size[1], d > 0)
		}
	}
}

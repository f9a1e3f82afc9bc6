// Package attention computes attention on the CPU for batches whose sequences
// share cache cells.
//
// ggml attends row by row: 32 agents with one prefix read it 32 times for each
// head, and that is most of a swarm's time. Here the cells that the same tokens
// see are gathered into blocks, and each block is unpacked once and multiplied
// with all those tokens' rows as a matrix.
//
// It enters llama.cpp through the graph's evaluation callback, where it turns
// each flash-attention node that it can compute into a custom node. What will
// bite: tensor_amd64.go mirrors ggml's structures, so it holds only for the pinned
// version, and the kernel runs on ggml's threads, in C's memory.
package attention

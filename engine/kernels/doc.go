// Package kernels computes two of a model's operations on the CPU, in the ways
// that suit batches of many agents' tokens.
//
// Attention: ggml attends row by row, so 32 agents with one prefix read it 32
// times for each head. Here the cells that the same tokens see are gathered into
// blocks, and each is unpacked once and multiplied with all those tokens' rows.
//
// Q8_0 weights: ggml unpacks them again for every two tokens. Here they are
// unpacked once for the batch, and go through the same multiplication.
//
// Both enter llama.cpp through the graph's evaluation callback, which turns the
// nodes that they can compute into custom nodes. What will bite: tensor_amd64.go
// mirrors ggml's structures, so it holds only for the pinned version, and the
// kernels run on ggml's threads, in C's memory.
package kernels

package engine

import (
	"errors"
	"regexp"
)

// llama.cpp tells its errors only in words.
var (
	allocationFailed = regexp.MustCompile(`(?i)out of memory|(failed|unable) to allocate|no room for`)
	cudaFailed       = regexp.MustCompile(`CUDA error|cudaMalloc failed`)
)

// IsOutOfMemory reports whether the engine failed for that.
func IsOutOfMemory(err error) bool { return allocationFailed.MatchString(err.Error()) }

// isCUDAError reports whether there is an error, and CUDA gave it.
func isCUDAError(err error) bool { return err != nil && cudaFailed.MatchString(err.Error()) }

// GPUReason returns the audit's word for a CUDA error, and nothing for any other.
func GPUReason(err error) string {
	switch {
	case !isCUDAError(err):
		return ""
	case IsOutOfMemory(err):
		return "GPU_OOM"
	}
	return "GPU_ERROR"
}

// ErrLost means that the child died, and all sequences and pages with it.
var ErrLost = errors.New("the engine stopped")

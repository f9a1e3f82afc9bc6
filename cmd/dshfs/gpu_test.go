//go:build nvml

package main

import (
	"testing"

	"github.com/dshfs/dshfs/gpu/gputest"
)

// TestStandInGPU runs the scripts that need NVML and a CUDA driver.
func TestStandInGPU(t *testing.T) {
	gputest.StandIn(t)
	runScripts(t, "gpu/*.sh", "fuse", "local")
}

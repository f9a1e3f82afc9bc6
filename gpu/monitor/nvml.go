//go:build nvml

package monitor

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// GPUs returns them all, or why there are none.
func GPUs() ([]GPU, error) { return list(nvml.New()) }

func list(library nvml.Interface) ([]GPU, error) {
	status := library.Init()
	if status == nvml.ERROR_LIBRARY_NOT_FOUND {
		return nil, errors.New("there is no NVIDIA driver")
	}
	count := 0
	if status == nvml.SUCCESS {
		count, status = library.DeviceGetCount()
	}
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("NVML says %w; see whether nvidia-smi works", status)
	}
	gpus := make([]GPU, count)
	for i := range gpus {
		device, status := library.DeviceGetHandleByIndex(i)
		if status != nvml.SUCCESS { // it keeps its number, so that the others do
			gpus[i] = GPU{Name: "unavailable: " + status.Error(), Read: func() Gauges { return unknown }}
			continue
		}
		name, _ := device.GetName()
		id, _ := device.GetUUID()
		gpus[i] = GPU{cmp.Or(name, "unknown"), id, func() Gauges { return read(device) }}
	}
	return gpus, nil
}

var unknown = Gauges{-1, -1, -1}

func read(device nvml.Device) Gauges {
	g := unknown
	if memory, status := device.GetMemoryInfo(); status == nvml.SUCCESS {
		g.UsedBytes, g.TotalBytes = int64(memory.Used), int64(memory.Total)
	}
	if rates, status := device.GetUtilizationRates(); status == nvml.SUCCESS {
		g.Utilization = int64(rates.Gpu)
	}
	return g
}

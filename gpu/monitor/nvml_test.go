//go:build nvml

package monitor

import (
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
)

func device(id string, gauges nvml.Return) nvml.Device {
	return &mock.Device{
		GetNameFunc:             func() (string, nvml.Return) { return "H100", nvml.SUCCESS },
		GetUUIDFunc:             func() (string, nvml.Return) { return id, nvml.SUCCESS },
		GetMemoryInfoFunc:       func() (nvml.Memory, nvml.Return) { return nvml.Memory{Total: 80, Used: 3, Free: 77}, gauges },
		GetUtilizationRatesFunc: func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 42, Memory: 7}, gauges },
	}
}

func TestGPUsKeepTheirNumbersWhateverTheyTell(t *testing.T) {
	gpus, err := list(&mock.Interface{
		InitFunc:           func() nvml.Return { return nvml.SUCCESS },
		DeviceGetCountFunc: func() (int, nvml.Return) { return 3, nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) {
			return []nvml.Device{nil, device("GPU-b", nvml.ERROR_NOT_SUPPORTED), device("GPU-c", nvml.SUCCESS)}[i],
				[]nvml.Return{nvml.ERROR_GPU_IS_LOST, nvml.SUCCESS, nvml.SUCCESS}[i]
		},
	})
	if err != nil || len(gpus) != 3 {
		t.Fatal(gpus, err)
	}
	for i, want := range []struct {
		name, id string
		gauges   Gauges
	}{{"unavailable: ERROR_GPU_IS_LOST", "", unknown}, {"H100", "GPU-b", unknown}, {"H100", "GPU-c", Gauges{3, 80, 42}}} {
		if got := gpus[i]; got.Name != want.name || got.UUID != want.id || got.Read() != want.gauges {
			t.Errorf("%d is %+v with %+v, want %+v", i, got, got.Read(), want)
		}
	}
}

func TestAMissingOrBrokenDriverIsExplained(t *testing.T) {
	for status, want := range map[nvml.Return]string{nvml.ERROR_LIBRARY_NOT_FOUND: "no NVIDIA driver", nvml.ERROR_DRIVER_NOT_LOADED: "DRIVER_NOT_LOADED"} {
		if _, err := list(&mock.Interface{InitFunc: func() nvml.Return { return status }}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Package monitor lists the NVIDIA GPUs and reads their gauges, through NVML. That needs
// cgo, so it is only there with the build tag nvml. It takes no memory on any device.
package monitor

// A GPU is a device, in the order of nvidia-smi.
type GPU struct {
	Name, UUID string
	Read       func() Gauges
}

// Gauges are a GPU's present figures, of all processes. One that it doesn't tell is negative.
type Gauges struct {
	UsedBytes, TotalBytes int64
	Utilization           int64 // percent of the last moments in which a kernel ran
}

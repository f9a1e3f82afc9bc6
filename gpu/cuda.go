// Package gpu moves agents' caches with the CUDA driver: each agent's on a stream of its own,
// into its pool on the device or into pinned host memory. gpu/monitor is NVML.
//
// What will bite: the current context belongs to a thread, and ggml relies on it, so calls
// are made within Device.do. A copy has happened only after Switcher.Wait. Any error but
// ErrNoRoom may have spoiled the context for good. Nothing here is for several goroutines.
package gpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// ErrNoRoom is a lack of memory, after which all goes on working.
var ErrNoRoom = errors.New("out of memory")

type (
	result        uint32
	contextHandle uintptr
	streamHandle  uintptr
	eventHandle   uintptr
	poolHandle    uintptr
	address       uint64 // on a device or the host, which share one address space
)

const (
	errorInvalidValue       = 1
	memoryUnified           = 4
	errorOutOfMemory        = 2
	attributePoolsSupported = 115
	pointerDeviceOrdinal    = 9
	streamNonBlocking       = 1
	hostAllocPortable       = 1
	allocationPinned        = 1
	locationDevice          = 1
)

type poolProperties struct {
	allocType, _             uint32
	locationType, locationID int32
	_                        uintptr
	maxSize                  uint64
	_                        [56]byte
}

type copy2D struct {
	_             [2]uint64
	srcMemoryType uint32
	_             uintptr
	srcDevice     address
	_             uintptr
	srcPitch      uint64

	_             [2]uint64
	dstMemoryType uint32
	_             uintptr
	dstDevice     address
	_             uintptr
	dstPitch      uint64

	WidthInBytes, Height uint64
}

// The driver's functions. Those of pools are missing before CUDA 11.2.
var (
	cuInit                   func(flags uint32) result
	cuDriverGetVersion       func(*int32) result
	cuGetErrorString         func(result, **byte) result
	cuDeviceGetCount         func(*int32) result
	cuDeviceGet              func(device *int32, ordinal int32) result
	cuDeviceGetUUID          func(uuid *[16]byte, device int32) result
	cuDeviceGetAttribute     func(value *int32, attribute uint32, device int32) result
	cuDevicePrimaryCtxRetain func(context *contextHandle, device int32) result
	cuCtxPushCurrent         func(contextHandle) result
	cuCtxPopCurrent          func(*contextHandle) result
	cuPointerGetAttribute    func(value unsafe.Pointer, attribute uint32, of address) result
	cuMemGetInfo             func(free, total *uint64) result
	cuMemHostAlloc           func(at *uintptr, size uint64, flags uint32) result
	cuMemFreeHost            func(uintptr) result
	cuMemcpyAsync            func(to, from address, size uint64, on streamHandle) result
	cuMemcpy2DAsync          func(*copy2D, streamHandle) result
	cuStreamCreate           func(stream *streamHandle, flags uint32) result
	cuStreamSynchronize      func(streamHandle) result
	cuStreamDestroy          func(streamHandle) result
	cuEventCreate            func(event *eventHandle, flags uint32) result
	cuEventRecord            func(eventHandle, streamHandle) result
	cuEventElapsedTime       func(milliseconds *float32, start, end eventHandle) result
	cuEventDestroy           func(eventHandle) result

	cuMemPoolCreate         func(*poolHandle, *poolProperties) result
	cuMemPoolDestroy        func(poolHandle) result
	cuMemAllocFromPoolAsync func(at *address, size uint64, from poolHandle, on streamHandle) result
	cuMemFreeAsync          func(address, streamHandle) result
)

var functions = map[string]any{
	"cuInit": &cuInit, "cuDriverGetVersion": &cuDriverGetVersion, "cuGetErrorString": &cuGetErrorString,
	"cuDeviceGetCount": &cuDeviceGetCount, "cuDeviceGet": &cuDeviceGet, "cuDeviceGetUuid": &cuDeviceGetUUID,
	"cuDeviceGetAttribute": &cuDeviceGetAttribute, "cuDevicePrimaryCtxRetain": &cuDevicePrimaryCtxRetain,
	"cuCtxPushCurrent_v2": &cuCtxPushCurrent, "cuCtxPopCurrent_v2": &cuCtxPopCurrent,
	"cuPointerGetAttribute": &cuPointerGetAttribute, "cuMemGetInfo_v2": &cuMemGetInfo,
	"cuMemHostAlloc": &cuMemHostAlloc, "cuMemFreeHost": &cuMemFreeHost, "cuMemcpyAsync": &cuMemcpyAsync, "cuMemcpy2DAsync_v2": &cuMemcpy2DAsync,
	"cuStreamCreate": &cuStreamCreate, "cuStreamSynchronize": &cuStreamSynchronize, "cuStreamDestroy_v2": &cuStreamDestroy,
	"cuEventCreate": &cuEventCreate, "cuEventRecord": &cuEventRecord, "cuEventElapsedTime": &cuEventElapsedTime, "cuEventDestroy_v2": &cuEventDestroy,
}

var poolFunctions = map[string]any{
	"cuMemPoolCreate": &cuMemPoolCreate, "cuMemPoolDestroy": &cuMemPoolDestroy,
	"cuMemAllocFromPoolAsync": &cuMemAllocFromPoolAsync, "cuMemFreeAsync": &cuMemFreeAsync,
}

func bind(library uintptr, functions map[string]any) error {
	for name, function := range functions {
		symbol, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("the CUDA driver has no %s; update it", name)
		}
		purego.RegisterFunc(function, symbol)
	}
	return nil
}

// in returns nil, or the error of what was being done. It is worded as ggml's are.
func (r result) in(doing string) error {
	switch r {
	case 0:
		return nil
	case errorOutOfMemory:
		return fmt.Errorf("CUDA error in %s: %w", doing, ErrNoRoom)
	}
	var text *byte
	cuGetErrorString(r, &text)
	return fmt.Errorf("CUDA error in %s: %s (%d)", doing, unix.BytePtrToString(text), r)
}

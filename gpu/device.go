package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

// A Device is a GPU that CUDA_VISIBLE_DEVICES lets this process see.
type Device struct {
	UUID  string // as NVML has it, whose numbers are not CUDA's
	Pools bool

	handle    int32
	capsPools bool
	context   contextHandle
}

// Devices loads the driver, and returns them in its order. That takes no memory on any.
func Devices() ([]*Device, error) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, errors.New("there is no CUDA driver")
	}
	if err := bind(library, functions); err != nil {
		return nil, err
	}
	var version, count int32
	if err := cmp.Or(cuInit(0), cuDriverGetVersion(&version), cuDeviceGetCount(&count)).in("starting the driver"); err != nil {
		return nil, err
	}
	const firstWithCaps = 12020
	devices, hasPools := make([]*Device, count), bind(library, poolFunctions) == nil
	for ordinal := range count {
		d := &Device{capsPools: version >= firstWithCaps}
		var id [16]byte
		if err := cmp.Or(cuDeviceGet(&d.handle, ordinal), cuDeviceGetUUID(&id, d.handle)).in("listing the devices"); err != nil {
			return nil, err
		}
		var supported int32
		d.Pools = hasPools && cuDeviceGetAttribute(&supported, attributePoolsSupported, d.handle) == 0 && supported != 0
		d.UUID, devices[ordinal] = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), d
	}
	return devices, nil
}

// Holder returns the device that has an address, or nil if it is not CUDA's memory.
func Holder(devices []*Device, at uintptr) *Device {
	ordinal := int32(-1)
	if cuPointerGetAttribute(unsafe.Pointer(&ordinal), pointerDeviceOrdinal, address(at)) != 0 || ordinal < 0 || int(ordinal) >= len(devices) {
		return nil
	}
	return devices[ordinal]
}

// do makes calls in the device's primary context, which is ggml's too, and leaves the thread's as it was.
func (d *Device) do(doing string, calls func() result) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if d.context == 0 {
		if err := cuDevicePrimaryCtxRetain(&d.context, d.handle).in(doing); err != nil {
			return err
		}
	}
	if err := cuCtxPushCurrent(d.context).in(doing); err != nil {
		return err
	}
	return cmp.Or(calls(), cuCtxPopCurrent(new(contextHandle))).in(doing)
}

// Free returns the bytes that no process has taken.
func (d *Device) Free() (int, error) {
	var free, total uint64
	err := d.do("asking for free memory", func() result { return cuMemGetInfo(&free, &total) })
	return int(free), err
}

// reserve is for ggml, which aborts if its scratch memory can't grow.
const reserve = 1 << 30

// IsCrowded reports whether less than that is free.
func (d *Device) IsCrowded() bool {
	free, err := d.Free()
	return err == nil && free < reserve
}

// TryPools clears Pools if the driver offers them and can't make one.
func (d *Device) TryPools() {
	c := &context{contextKey: contextKey{device: d}}
	d.Pools = d.Pools && c.makePool(0) == nil && d.do("ending a pool", func() result { return cuMemPoolDestroy(c.pool) }) == nil
}

// Spare returns the bytes that pools may still take.
func (d *Device) Spare() (int, error) {
	if !d.Pools {
		return 0, nil
	}
	free, err := d.Free()
	return max(0, free-reserve), err
}

package gpu

import (
	"cmp"
	"time"
)

// An Agent owns pages.
type Agent struct {
	ID        uint64
	PoolBytes int // on each device; 0 for no limit
}

// A context is an agent's stream and pool on one device. It lasts while it has buffers.
type context struct {
	contextKey
	stream  streamHandle
	pool    poolHandle
	pooled  int // bytes
	buffers int
}

type contextKey struct {
	agent  uint64
	device *Device
}

// A buffer is in a pool, or in pinned host memory.
type buffer struct {
	at     address
	size   int
	pooled bool
}

func newContext(key contextKey) (*context, error) {
	c := &context{contextKey: key}
	return c, key.device.do("making a stream", func() result { return cuStreamCreate(&c.stream, streamNonBlocking) })
}

func (c *context) fromPool(size, limit int) (buffer, error) {
	b := buffer{size: size, pooled: true}
	if spare, err := c.device.Spare(); err != nil || size > spare || limit > 0 && c.pooled+size > limit {
		return b, cmp.Or(err, ErrNoRoom)
	}
	if c.pool == 0 && c.makePool(limit) != nil { // pinned memory serves without
		return b, ErrNoRoom
	}
	err := c.device.do("allocating from a pool", func() result { return cuMemAllocFromPoolAsync(&b.at, uint64(size), c.pool, c.stream) })
	if err == nil {
		c.pooled += size
	}
	return b, err
}

func (c *context) makePool(limit int) error {
	const granule = 32 << 20 // a pool grows in steps, so the driver's cap is rounded up; fromPool's is exact
	properties := poolProperties{allocType: allocationPinned, locationType: locationDevice, locationID: c.device.handle}
	if c.device.capsPools {
		properties.maxSize = uint64((limit + granule - 1) / granule * granule)
	}
	return c.device.do("making a pool", func() result { return cuMemPoolCreate(&c.pool, &properties) })
}

// toPool frees a buffer after the copies that are on the stream.
func (c *context) toPool(b buffer) error {
	c.pooled -= b.size
	return c.device.do("freeing to a pool", func() result { return cuMemFreeAsync(b.at, c.stream) })
}

// A timer is a pair of events around some transfers.
type timer struct {
	device     *Device
	start, end eventHandle
}

func (c *context) copy(transfers []transfer) (timer, error) {
	t := timer{device: c.device}
	err := c.device.do("copying", func() result {
		r := cmp.Or(cuEventCreate(&t.start, 0), cuEventCreate(&t.end, 0), cuEventRecord(t.start, c.stream))
		for i := 0; i < len(transfers) && r == 0; i++ {
			r = transfers[i].begin(c.stream)
		}
		return cmp.Or(r, cuEventRecord(t.end, c.stream))
	})
	return t, fatal(err)
}

// stop must follow the stream's wait.
func (t timer) stop() (time.Duration, error) {
	var milliseconds float32
	err := t.device.do("timing a copy", func() result {
		return cmp.Or(cuEventElapsedTime(&milliseconds, t.start, t.end), cuEventDestroy(t.start), cuEventDestroy(t.end))
	})
	return time.Duration(milliseconds * float32(time.Millisecond)), err
}

func (c *context) wait() error {
	return c.device.do("waiting for a copy", func() result { return cuStreamSynchronize(c.stream) })
}

func (c *context) close() error {
	return c.device.do("ending a stream", func() (r result) {
		if c.pool != 0 {
			r = cuMemPoolDestroy(c.pool)
		}
		return cmp.Or(r, cuStreamDestroy(c.stream))
	})
}

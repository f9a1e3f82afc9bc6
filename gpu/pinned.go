package gpu

import "slices"

// mostSpareBytes bounds the pinned memory that holds no page.
const mostSpareBytes = 64 << 20

// pinnedMemory keeps some freed buffers, since pinning takes longer than a copy.
type pinnedMemory struct {
	spare []buffer // oldest first
	bytes int
}

func (p *pinnedMemory) take(d *Device, size int) (buffer, error) {
	if i := slices.IndexFunc(p.spare, func(b buffer) bool { return size <= b.size && b.size <= size+size/4 }); i >= 0 {
		return p.remove(i), nil
	}
	var at uintptr
	err := d.do("pinning memory", func() result { return cuMemHostAlloc(&at, uint64(size), hostAllocPortable) })
	return buffer{at: address(at), size: size}, err
}

// give takes a buffer that no stream uses any more.
func (p *pinnedMemory) give(d *Device, b buffer) (err error) {
	p.spare, p.bytes = append(p.spare, b), p.bytes+b.size
	for err == nil && p.bytes > mostSpareBytes {
		err = d.do("unpinning memory", func() result { return cuMemFreeHost(uintptr(p.remove(0).at)) })
	}
	return err
}

func (p *pinnedMemory) remove(i int) buffer {
	b := p.spare[i]
	p.spare, p.bytes = slices.Delete(p.spare, i, i+1), p.bytes-b.size
	return b
}

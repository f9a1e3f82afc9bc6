package gpu

// A transfer copies rows of bytes, which lie a pitch apart.
type transfer struct {
	to, from           address
	toPitch, fromPitch address
	size, rows         int
}

func (t transfer) reversed() transfer {
	return transfer{t.from, t.to, t.fromPitch, t.toPitch, t.size, t.rows}
}

// extend adds a row, if it lies where the next one would.
func (t *transfer) extend(to, from address) bool {
	if t.rows == 1 && to >= t.to+address(t.size) && from >= t.from+address(t.size) {
		t.toPitch, t.fromPitch = to-t.to, from-t.from
	}
	if to != t.to+address(t.rows)*t.toPitch || from != t.from+address(t.rows)*t.fromPitch {
		return false
	}
	t.rows++
	return true
}

// scatter returns the transfers from a packed buffer to a device's pieces. Answers that were written
// side by side have a piece for each token and layer, so the layers of a run of cells go as one.
func scatter(packed address, device *Device, pieces []Piece) (all []transfer, bytes int) {
	type run struct{ offset, size int }
	newest := map[run]int{}
	for _, p := range pieces {
		if p.Device != device {
			continue
		}
		to, from := address(p.Tensor)+address(p.Offset), packed+address(bytes)
		if i, seen := newest[run{p.Offset, p.Size}]; !seen || !all[i].extend(to, from) {
			newest[run{p.Offset, p.Size}], all = len(all), append(all, transfer{to: to, from: from, size: p.Size, rows: 1})
		}
		bytes += p.Size
	}
	return all, bytes
}

// begin goes row by row where the driver refuses the pitches, as it may.
func (t transfer) begin(stream streamHandle) (r result) {
	if t.rows > 1 {
		r = cuMemcpy2DAsync(&copy2D{
			srcMemoryType: memoryUnified, srcDevice: t.from, srcPitch: uint64(t.fromPitch),
			dstMemoryType: memoryUnified, dstDevice: t.to, dstPitch: uint64(t.toPitch),
			WidthInBytes: uint64(t.size), Height: uint64(t.rows),
		}, stream)
		if r != errorInvalidValue {
			return r
		}
	}
	for row := range address(t.rows) {
		if r = cuMemcpyAsync(t.to+row*t.toPitch, t.from+row*t.fromPitch, uint64(t.size), stream); r != 0 {
			break
		}
	}
	return r
}

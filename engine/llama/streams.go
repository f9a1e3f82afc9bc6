package llama

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/gpu"
)

// streams move pages on their agents' CUDA streams. A move begins with its op, runs
// beside the step's batch, and is waited for when its cells are needed or the step ends.
type streams struct {
	*gpu.Switcher
	*interceptor
	pages map[uint64]*gpu.Page
	state []byte // for llama.cpp to write and read all but the pieces in
}

func (s *streams) stateOf(size int) []byte {
	if size > len(s.state) {
		s.state = make([]byte, size)
	}
	return s.state[:size]
}

// page returns nil for one that the pageStore has, as it has all where there are no streams.
func (s *streams) page(id uint64) *gpu.Page {
	if s == nil {
		return nil
	}
	return s.pages[id]
}

// findStreams sets e.streams if the scratch sequence's cells are in CUDA's memory, or else says why not.
func (e *executor) findStreams(config engine.Config, info *engine.Info) error {
	devices, err := gpu.Devices()
	if err != nil {
		return err
	}
	defer func() {
		for i := 0; i < len(devices) && (e.streams != nil || strings.HasPrefix(info.Device, "CUDA")); i++ {
			info.Switching.GPUs = append(info.Switching.GPUs, devices[i].UUID)
		}
	}()
	if config.NoStreams != "" {
		return errors.New(config.NoStreams)
	}
	in, err := newInterceptor(config.Library, devices)
	if err != nil {
		return err
	}
	const mostPieces = 4096 // without flash attention, each element of a value is one
	switch pieces := in.during(func() { err = e.getState(make([]byte, e.stateSize())) }); {
	case err != nil:
		return err
	case len(pieces) == 0 || len(pieces) > mostPieces:
		return fmt.Errorf("llama.cpp copies a token of this model in %d pieces", len(pieces))
	case slices.ContainsFunc(pieces, func(p gpu.Piece) bool { return p.Device == nil }):
		return errors.New("the cache is not in CUDA's memory; dshfs setup --backend cuda gets an engine that puts it there")
	}
	e.streams = &streams{Switcher: gpu.NewSwitcher(), interceptor: in, pages: map[uint64]*gpu.Page{}}
	return nil
}

// describe follows the cache's making, which takes what the pools can't have.
func (s *streams) describe(info *engine.Switching) {
	info.Streams, info.Path = true, "CUDA streams and pinned memory, since the driver has no pools"
	for _, device := range s.devices {
		device.TryPools()
		spare, _ := device.Spare()  // none, if it can't tell
		info.PoolBytes += spare / 2 // the other half is for isolated agents and other models
		if device.Pools {
			info.Path = "CUDA streams, pools and pinned memory"
		}
	}
}

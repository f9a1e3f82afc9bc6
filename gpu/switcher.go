package gpu

import (
	"errors"
	"runtime"
	"slices"
	"time"
	"unsafe"
)

// A Piece is a part of a saved state that lies on a device. A state's pieces come in order.
type Piece struct {
	Device   *Device
	Tensor   uintptr // its address
	Offset   int     // in that
	At, Size int     // in the state
}

// A Page is a saved state: its pieces packed into a buffer for each device, and what lies between them.
type Page struct {
	Size  int
	parts []part
	gaps  []gap
}

type part struct {
	*context
	buffer
	bytes int
	runs  []Piece // where they belong in the state
}

type gap struct {
	at    int
	bytes []byte
}

// OnDevice reports whether the page is in its agent's pool.
func (p *Page) OnDevice() bool { return len(p.parts) > 0 && p.parts[0].buffer.pooled }

// Outline writes all of the state but its pieces.
func (p *Page) Outline(state []byte) {
	for _, g := range p.gaps {
		copy(state[g.at:], g.bytes)
	}
}

// outline returns a page that has no memory yet, and the device of each of its parts.
func outline(state []byte, pieces []Piece) (p *Page, devices []*Device) {
	p = &Page{Size: len(state)}
	end := 0
	for _, piece := range pieces {
		if piece.At > end {
			p.gaps = append(p.gaps, gap{end, slices.Clone(state[end:piece.At])})
		}
		if !slices.Contains(devices, piece.Device) {
			devices, p.parts = append(devices, piece.Device), append(p.parts, part{})
		}
		part := &p.parts[slices.Index(devices, piece.Device)]
		if last := len(part.runs) - 1; last >= 0 && part.runs[last].At+part.runs[last].Size == piece.At {
			part.runs[last].Size += piece.Size
		} else {
			part.runs = append(part.runs, piece)
		}
		part.bytes, end = part.bytes+piece.Size, piece.At+piece.Size
	}
	p.gaps = append(p.gaps, gap{end, slices.Clone(state[end:])})
	return p, devices
}

// A Switcher moves pages, each on its agent's stream, so the moves of one page happen in order.
// After an error other than ErrNoRoom it must not be used again.
type Switcher struct {
	contexts map[contextKey]*context
	pinned   pinnedMemory

	// Until the next Wait:
	busy  map[*context]bool
	moves []move
	freed []part
}

type move struct {
	timers []timer
	timed  func(time.Duration)
}

// NewSwitcher returns one that holds nothing.
func NewSwitcher() *Switcher {
	return &Switcher{contexts: map[contextKey]*context{}, busy: map[*context]bool{}}
}

// fatal keeps a failure halfway through a move from passing for ErrNoRoom.
func fatal(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

// Out begins to save a state, to the agent's pool or to pinned memory. Wait calls timed, as it does for each move.
func (s *Switcher) Out(agent Agent, toPool bool, state []byte, pieces []Piece, timed func(time.Duration)) (*Page, error) {
	p, devices := outline(state, pieces)
	if err := s.allocate(p.parts, devices, agent, toPool); err != nil {
		return nil, err
	}
	return p, s.move(p.parts, timed, func(i int) []transfer {
		all, _ := scatter(p.parts[i].at, p.parts[i].device, pieces)
		for i := range all {
			all[i] = all[i].reversed()
		}
		return all
	})
}

// In begins to copy a page to where its pieces now belong.
func (s *Switcher) In(p *Page, pieces []Piece, timed func(time.Duration)) error {
	all := make([][]transfer, len(p.parts))
	for i := range p.parts {
		var bytes int
		if all[i], bytes = scatter(p.parts[i].at, p.parts[i].device, pieces); bytes != p.parts[i].bytes {
			return errors.New("CUDA error: a page doesn't fit the cache that it came from")
		}
	}
	return s.move(p.parts, timed, func(i int) []transfer { return all[i] })
}

// Unload begins to move a page from its pool to pinned memory.
func (s *Switcher) Unload(p *Page, timed func(time.Duration)) error {
	from, to := p.parts, slices.Clone(p.parts)
	var devices []*Device
	for _, part := range from {
		devices = append(devices, part.device)
	}
	if err := s.allocate(to, devices, Agent{ID: from[0].agent}, false); err != nil {
		return err
	}
	p.parts = to
	err := s.move(to, timed, func(i int) []transfer {
		return []transfer{{to: to[i].at, from: from[i].at, size: from[i].bytes, rows: 1}}
	})
	return errors.Join(err, s.release(from))
}

// Read returns the whole state, and waits for all moves.
func (s *Switcher) Read(p *Page) ([]byte, error) {
	state := make([]byte, p.Size)
	p.Outline(state)
	var pinner runtime.Pinner
	pinner.Pin(&state[0])
	defer pinner.Unpin()
	err := s.move(p.parts, func(time.Duration) {}, func(i int) []transfer {
		runs := slices.Clone(p.parts[i].runs)
		for r := range runs {
			runs[r].Tensor, runs[r].Offset = uintptr(unsafe.Pointer(&state[0])), runs[r].At
		}
		all, _ := scatter(p.parts[i].at, p.parts[i].device, runs)
		return all
	})
	return state, errors.Join(err, s.Wait())
}

// Free gives up a page, once its moves are done.
func (s *Switcher) Free(p *Page) error { return s.release(p.parts) }

// allocate gives all parts a buffer, or none.
func (s *Switcher) allocate(parts []part, devices []*Device, agent Agent, toPool bool) (err error) {
	for i := range parts {
		p := &parts[i]
		p.context, err = s.context(contextKey{agent.ID, devices[i]})
		if err == nil && toPool {
			p.buffer, err = p.fromPool(p.bytes, agent.PoolBytes)
		} else if err == nil {
			p.buffer, err = s.pinned.take(p.device, p.bytes)
		}
		if err != nil {
			if failed := s.release(parts[:i]); failed != nil {
				return failed
			}
			return err
		}
		p.buffers++
	}
	return nil
}

func (s *Switcher) context(key contextKey) (*context, error) {
	if s.contexts[key] == nil {
		c, err := newContext(key)
		if err != nil {
			return nil, err
		}
		s.contexts[key] = c
	}
	s.busy[s.contexts[key]] = true
	return s.contexts[key], nil
}

func (s *Switcher) release(parts []part) error {
	for _, p := range parts {
		p.buffers--
		if s.busy[p.context] = true; !p.buffer.pooled {
			s.freed = append(s.freed, p)
		} else if err := p.toPool(p.buffer); err != nil {
			return fatal(err)
		}
	}
	return nil
}

func (s *Switcher) move(parts []part, timed func(time.Duration), transfers func(part int) []transfer) error {
	m := move{timed: timed}
	for i, p := range parts {
		t, err := p.copy(transfers(i))
		if err != nil {
			return err
		}
		s.busy[p.context], m.timers = true, append(m.timers, t)
	}
	s.moves = append(s.moves, m)
	return nil
}

// Wait returns when all moves are done, and frees what they no longer need.
func (s *Switcher) Wait() (err error) {
	for c := range s.busy {
		if err := c.wait(); err != nil {
			return fatal(err)
		}
	}
	for _, m := range s.moves {
		var longest time.Duration
		for _, t := range m.timers {
			took, stopErr := t.stop()
			longest, err = max(longest, took), errors.Join(err, stopErr)
		}
		m.timed(longest)
	}
	for _, p := range s.freed {
		err = errors.Join(err, s.pinned.give(p.device, p.buffer))
	}
	for c := range s.busy {
		if c.buffers == 0 {
			delete(s.contexts, c.contextKey)
			err = errors.Join(err, c.close())
		}
	}
	clear(s.busy)
	s.moves, s.freed = nil, nil
	return fatal(err)
}

package engine

import (
	"time"
)

// Switching says how a child moves cells out of its cache and back.
type Switching struct {
	Path      string   // in words, with the reason if it is not the fastest
	GPUs      []string // the UUIDs of the NVIDIA devices that the model is on
	Streams   bool     // a move runs beside the batch, unless that needs its cells
	PoolBytes int      // room on those devices for pages
}

// A Route is a way that pages move.
type Route int

// The routes. The host is pinned memory, other RAM or disk.
const (
	OutToPool Route = iota
	InFromPool
	OutToHost
	InFromHost
	PoolToHost
	routes
)

func (r Route) String() string {
	return [routes]string{"out_to_pool", "in_from_pool", "out_to_host", "in_from_host", "pool_to_host"}[r]
}

// A Tally counts the moves of pages.
type Tally struct {
	Count, Bytes int
	Time         time.Duration
}

// Add counts more.
func (t *Tally) Add(more Tally) {
	t.Count, t.Bytes, t.Time = t.Count+more.Count, t.Bytes+more.Bytes, t.Time+more.Time
}

// Switches are tallies by Route.
type Switches [routes]Tally

// Add counts more.
func (s *Switches) Add(more Switches) {
	for route := range s {
		s[route].Add(more[route])
	}
}

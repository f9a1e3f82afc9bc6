package sched

import (
	"math/bits"
	"slices"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/fault"
)

const (
	mostContexts = 8           // of isolated clients, open at once; together they have no more cells than the shared one
	contextIdle  = time.Minute // after which one is closed
)

// isolation is what a cache has more if it is one client's own. Its context is open only while
// it is in use, and as large as that needs. In between, its cells are in pages like anybody's.
type isolation struct {
	client   *Client
	isOpen   bool
	frugal   bool          // there was no room for all its jobs, so it is for one at a time
	openedAt time.Duration // the client's engine time then
	opening  time.Duration // how long that took
	idle     *time.Timer
}

// cacheFor returns where a client's next job runs.
func (s *Scheduler) cacheFor(c *Client) *cache {
	if !c.settings.Isolate {
		return s.shared
	}
	if c.own == nil {
		c.own = &cache{id: c.id, isolation: isolation{client: c}, costs: &s.costs, stats: &s.stats}
	}
	return c.own
}

func (c *cache) takes(j *job) bool { return j.cache == c && j.MaxLen <= c.Cells }

// choose gives the batch to the cache of the first client that can run. It reports
// false if the step has no batch, since it opens a context or nobody can run.
func (s *Scheduler) choose(b *batch) bool {
	if first := s.queue.first(false); first != nil && first.jobs[0].cache == s.shared {
		s.cache = s.shared
		return true
	}
	defer s.queue.putBack()
	for c := s.queue.take(false); c != nil; c = s.queue.take(false) {
		j := c.jobs[0]
		if s.cache = j.cache; j.cache == s.shared || j.cache.isOpen && j.cache.takes(j) {
			return true
		}
		if capacity := s.contextFor(c); s.vacate(c, capacity.Cells) {
			s.openContext(j.cache, capacity)
			b.opener = j
			return false
		}
	}
	s.cache = s.shared
	return false
}

// contextFor rounds what a client's jobs need up to a power of two, so that a growing conversation seldom moves.
func (s *Scheduler) contextFor(c *Client) engine.Capacity {
	const leastCells = 256 // llama.cpp makes none smaller
	need := 0
	for i, j := range c.admissible() {
		if i < s.shared.Isolated(0).Sequences && (i == 0 || !c.own.frugal) {
			need += j.MaxLen
		}
	}
	cells := min(max(1<<bits.Len(uint(need-1)), min(leastCells, s.shared.Cells/8)), s.shared.Cells)
	if c.settings.MaxCells > 0 {
		cells = min(cells, max(c.settings.MaxCells, c.jobs[0].MaxLen))
	}
	return s.shared.Isolated(cells)
}

// vacate closes contexts until c can have one, unless that would take one whose turn is not over.
func (s *Scheduler) vacate(c *Client, cells int) bool {
	others := slices.DeleteFunc(slices.Clone(s.contexts), func(other *cache) bool { return other == c.own })
	count := len(others) + 1
	for _, other := range others {
		cells += other.Cells
	}
	var leaving []*cache
	for _, mayLeave := range []func(*cache) bool{(*cache).isIdle, func(other *cache) bool { return s.hasHadItsTurn(other, c) }} {
		for _, other := range others {
			if (count > s.roomFor || cells > s.shared.Cells) && !slices.Contains(leaving, other) && mayLeave(other) {
				leaving, count, cells = append(leaving, other), count-1, cells-other.Cells
			}
		}
	}
	if count > s.roomFor || cells > s.shared.Cells {
		return false
	}
	for _, other := range append(leaving, c.own) {
		s.closeContext(other)
	}
	return true
}

// isIdle holds too for one that has become too small, or two such could wait for each other.
func (c *cache) isIdle() bool {
	return c.client.settings.Paused || len(c.client.jobs) == 0 || !c.takes(c.client.jobs[0])
}

// hasHadItsTurn is victim's rule, for a whole context.
func (s *Scheduler) hasHadItsTurn(own *cache, waiting *Client) bool {
	c := own.client
	if s.queue.lead(c, waiting) <= 0 {
		return false
	}
	return waiting.outranks(c) || c.used-own.openedAt >= stayPerSwap*own.opening &&
		slices.ContainsFunc(own.sequences, func(q *sequence) bool { return q.job != nil && s.hasStayed(q.job) })
}

func (s *Scheduler) openContext(c *cache, capacity engine.Capacity) {
	if c.pager != s.shared.pager { // its pages went with an engine that died
		c.pager, c.roots = s.shared.pager, map[*user]*node{}
	}
	c.empty(capacity)
	c.isOpen, c.openedAt, s.contexts = true, c.client.used, append(s.contexts, c)
	c.emit(engine.Op{Kind: engine.Open, To: capacity.Cells})
}

// opened takes in the result of a step that opens a context. If the engine had no room, the job
// waits for others' contexts to close, and fails if there are none.
func (s *Scheduler) opened(j *job, result engine.Result) {
	if j.cache.opening = result.OpsTime; result.Refused == "" {
		return
	}
	if s.forgetContext(j.cache); len(s.contexts) > 0 {
		s.roomFor = len(s.contexts)
		return
	}
	if !j.cache.frugal && len(j.client.jobs) > 1 {
		j.cache.frugal = true
		return
	}
	reason := "OUT_OF_MEMORY"
	if s.onGPU {
		reason = "GPU_OOM"
	}
	s.end(j, fault.Because(reason, fault.Exhausted, "%s for the agent alone; lower its max_tokens or gpu_mem_mb, drop isolate, or mount with fewer --cache-tokens", result.Refused))
}

func (s *Scheduler) closeContext(c *cache) {
	if !c.isOpen {
		return
	}
	for _, q := range c.sequences {
		if q.job != nil {
			q.job.displaced = true
		}
		if q.tip != nil {
			c.close(q, true)
		}
	}
	c.emit(engine.Op{Kind: engine.Close})
	s.forgetContext(c)
}

func (s *Scheduler) forgetContext(c *cache) {
	c.isOpen, s.contexts = false, slices.DeleteFunc(s.contexts, func(other *cache) bool { return other == c })
}

// closeWhenIdle follows an isolated job. It also frees the context of an agent that is gone.
func (s *Scheduler) closeWhenIdle(c *cache) {
	s.roomFor, c.frugal = mostContexts, c.frugal && len(c.client.jobs) > 0 // memory may have come free
	if c.idle != nil {
		c.idle.Stop()
	}
	c.idle = time.AfterFunc(contextIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.isOpen && c.isIdle() && (s.flight == nil || s.cache != c) {
			s.closeContext(c)
			s.closing = true
			s.changed.Broadcast()
		}
	})
}

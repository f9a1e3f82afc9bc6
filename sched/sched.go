// Package sched plans every step of the engine: whose tokens go into the batch,
// and whose cells are in the cache. Preempting is choosing the next batch.
//
//	queue.go     who goes first: the policies
//	plan.go      how much goes into a step
//	admit.go     how a job gets its cells, and who makes room
//	cache.go     the engine's sequences, as paths in the prefix tree (tree.go)
//	pager.go     cells that were moved to the GPU's pools, RAM and disk
//	recurrent.go checkpoints and backups, for models that can't be cut
//	speculate.go which drafts (draft.go) are worth a place in a step
//	isolate.go   caches that are one client's own
//	free.go      cells that a client leaves, or that a damaged page has spoiled
//	loop.go      running a step and taking in its result
//
// One mutex guards it all. It is free while the engine computes, and while a Request's functions run.
// Those hold up the next step of every client, so they must be quick.
package sched

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/fault"
)

// Engine is what the scheduler drives; see engine.Local.
type Engine interface {
	Step(step engine.Step, patience time.Duration) (engine.Result, error)
	Repick(repick engine.Repick, patience time.Duration) (engine.Token, error)
	Abort(step uint64)
}

// Tuning is what can be changed for all clients while they run.
type Tuning struct {
	Policy   Policy
	Quantum  time.Duration
	Patience time.Duration // how late a step may be before the engine counts as hung
}

// Swap bounds the bytes of cells kept outside the cache.
type Swap struct{ RAM, Disk int }

// Scheduler shares one engine among clients.
type Scheduler struct {
	engine    Engine
	capacity  engine.Capacity
	canAbort  bool
	onGPU     bool
	switching engine.Switching
	swap      Swap
	stopped   chan struct{}

	mu          sync.Mutex
	changed     sync.Cond // there is work, or a step has landed
	tuning      Tuning
	queue       queue
	shared      *cache
	contexts    []*cache // the isolated ones that are open, oldest first
	roomFor     int      // how many may be
	closing     bool     // Something was closed or freed, and the engine is yet to hear of it.
	cache       *cache   // of the step being planned, or on the engine
	clients     uint64
	leaving     []*Client // whose cells are to be freed before the next step
	costs       costModel
	flight      *batch // on the engine now
	lastArrival time.Time
	justAborted bool
	stats       Stats
	closed      bool
}

// Stats are counts for people to read.
type Stats struct {
	Steps, Aborted                 uint64
	Computed, Reused               int // tokens
	Guessed, GuessedRight          int
	Vetoed                         int
	Cells, Sequences               int // in use now
	PoolBytes, RAMBytes, DiskBytes int
	Contexts, ContextCells         int // of isolated clients
	Switches                       engine.Switches
	PagedOut, PagedIn              int // tokens
	EngineTime, PagingTime         time.Duration
}

// New starts a scheduler for an engine whose cache is empty.
func New(e Engine, info engine.Info, swap Swap, tuning Tuning) *Scheduler {
	s := &Scheduler{
		engine: e, capacity: info.Capacity, canAbort: info.CanAbort, stopped: make(chan struct{}),
		costs: newCostModel(info.Costs), onGPU: info.GPU || info.Switching.GPUs != nil, switching: info.Switching, swap: swap,
	}
	s.changed.L = &s.mu
	s.shared = &cache{costs: &s.costs, stats: &s.stats}
	s.emptyCaches()
	s.Tune(tuning)
	go s.run()
	return s
}

// Tune takes effect at the next step.
func (s *Scheduler) Tune(tuning Tuning) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tuning = tuning
	s.queue.tune(tuning)
}

// Stats returns the present counts.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	c := s.shared
	stats.Cells, stats.Sequences, stats.Contexts = c.cells, len(c.sequences)-len(c.unused), len(s.contexts)
	stats.PoolBytes, stats.RAMBytes, stats.DiskBytes = c.gpu.bytes, c.ram.bytes, c.disk.bytes
	for _, own := range s.contexts {
		stats.ContextCells += own.Cells
	}
	return stats
}

// Close stops the scheduler. Thinks that are left wait for their contexts.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	<-s.stopped
}

// A Client is an agent, as the scheduler knows it: the unit that policies are fair to.
type Client struct {
	s        *Scheduler
	id       uint64
	own      *cache // if it has ever been isolated
	user     *user
	settings Settings
	jobs     []*job    // oldest first
	idle     *sequence // what its last job left in the cache
	used     time.Duration
	left     bool

	virtual      time.Duration // engine time over weight
	boostedUntil time.Duration // the virtual time up to which it goes first
	boostDue     time.Duration // the queue.elapsed at which a deferred boost begins
	lastBoost    struct{ virtual, elapsed time.Duration }
	served       time.Duration // queue.elapsed when it last ran or woke
	rank         time.Duration // the policy's key
	heap         *clientHeap
	index        int // in that, or -1
}

// Settings are a client's own.
type Settings struct {
	Priority  int
	Quantum   time.Duration // 0 for Tuning.Quantum
	MaxCells  int           // of all its jobs together; 0 for no limit
	PoolBytes int           // of its pages on the GPU; 0 for no limit
	Paused    bool
	Isolate   bool // its jobs from now on run in a context of their own
}

// NewClient returns a client of a user. Cells are shared only within a user,
// since a cache hit would tell one user what another has asked.
func (s *Scheduler) NewClient(uid uint32) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients++
	return &Client{s: s, id: s.clients, user: s.queue.user(uid), index: -1}
}

// Configure takes effect at the next step. It doesn't wait for the step on the engine.
func (c *Client) Configure(settings Settings) {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.reweigh(c, settings.Priority)
	c.settings = settings
	s.requeue(c)
	if settings.Paused && c.isFlying() {
		s.interrupt()
	}
}

func (c *Client) isFlying() bool {
	return slices.ContainsFunc(c.jobs, func(j *job) bool { return j.flying })
}

// AwaitPause returns when no more tokens will come to a client that has been paused.
func (c *Client) AwaitPause() {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.settings.Paused && c.isFlying() {
		s.changed.Wait()
	}
}

// Holding returns the engine time that the client has had, the cells that it has in the cache, and how many of those another sequence has too.
func (c *Client) Holding() (used time.Duration, cells, shared int) {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	cells, shared = c.idle.length(), c.idle.shared()
	for _, j := range c.jobs {
		cells, shared = cells+j.seq.length(), shared+j.seq.shared()
	}
	return c.used, cells, shared
}

// A Request is one think.
type Request struct {
	Tokens   []engine.Token // the whole context
	MaxLen   int            // which the context never grows past
	Marks    []int          // rising lengths at which later contexts are likely to branch off
	Sampling engine.Sampling

	// Next receives each sampled token, and returns the tokens that the context
	// goes on with: usually that one, or none to end the think.
	Next func(engine.Token) []engine.Token

	// Veto, if it is set, sees each sampled token first. It returns nil, or the tokens to pick from in its place.
	Veto func(engine.Token) engine.Mask
}

// Usage is what a think took.
type Usage struct {
	Reused     int // tokens of the request that were not computed for it
	EngineTime time.Duration
}

// job is a request in progress.
type job struct {
	Request
	client  *Client
	cache   *cache
	seq     *sequence // holds Tokens, short of at least the last; nil while it has none
	usage   Usage
	drafter drafter
	done    chan error
	asked   int // the request's length

	delivering bool  // One of the request's functions is running.
	cancelled  error // why the job is to end once that function has returned

	flying, ended, displaced bool
	reached                  int           // the most tokens that it has had computed
	stay, redone             time.Duration // engine time since it got seq: on new tokens, and on those that it had lost
	crashes                  int           // of the engine, with this job in the batch
	crashedAt                int           // the length that it must pass to be cleared
}

func (j *job) answering() bool { return len(j.Tokens) > j.asked }
func (j *job) decoding() bool  { return j.seq != nil && j.seq.length() == len(j.Tokens)-1 }

// written returns the reply so far, if the sampler needs it.
func (j *job) written() []engine.Token {
	if j.Sampling.Penalties == (engine.Penalties{}) {
		return nil
	}
	return slices.Clip(j.Tokens[j.asked:])
}

// answers returns those that the job drafts from, and adds its own to. An isolated client shares none.
func (j *job) answers() *answers {
	if j.cache != j.client.s.shared {
		return nil
	}
	return &j.client.user.answers
}

// Think runs a request until Next ends it, it reaches MaxLen, or ctx is done.
// Next is not called after it returns.
func (c *Client) Think(ctx context.Context, request Request) (Usage, error) {
	s := c.s
	if n := len(request.Tokens); n == 0 || n > request.MaxLen || request.MaxLen > s.capacity.Window {
		return Usage{}, fault.New(fault.TooLong, "a context of %d to %d tokens doesn't fit the window of %d", n, request.MaxLen, s.capacity.Window)
	}
	request.Tokens = slices.Clone(request.Tokens)
	j := &job{Request: request, client: c, asked: len(request.Tokens), done: make(chan error, 1)}

	s.mu.Lock()
	j.cache, c.jobs = s.cacheFor(c), append(c.jobs, j)
	s.requeue(c)
	s.mu.Unlock()

	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.delivering {
			j.cancelled = context.Cause(ctx)
			return
		}
		if j.flying && !j.ended {
			s.interrupt()
		}
		s.end(j, context.Cause(ctx))
	})()
	err := <-j.done
	return j.usage, err
}

// requeue puts a client on or off the run queue, after any change to it.
func (s *Scheduler) requeue(c *Client) {
	if woke := s.queue.setRunnable(c, len(c.jobs) > 0 && !c.settings.Paused); !woke {
		return
	}
	s.lastArrival = time.Now()
	if f := s.flight; f != nil && (f.stretched || c.settings.Priority > f.priority) {
		s.interrupt()
	}
	s.changed.Broadcast()
}

func (s *Scheduler) end(j *job, err error) {
	if j.ended {
		return
	}
	j.ended = true
	j.answers().add(j.Tokens[j.asked:])
	c := j.client
	c.jobs = slices.DeleteFunc(c.jobs, func(other *job) bool { return other == j })
	s.requeue(c)
	if !j.flying {
		s.retire(j)
	}
	j.done <- err
}

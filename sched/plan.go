package sched

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/engine"
)

const (
	// A step lasts four times as long as reading the weights does, however short the system's quantum.
	// Where nobody is kept waiting it lasts longer, which gains up to a tenth.
	leastStepsWorth, efficientStepsWorth = 4, 16

	// Under this many tokens a CPU multiplies at half its speed, so a step that can be abandoned has room for them.
	leastTokensWorth = 16

	// Steps stretch to this fraction of the time since a client last woke, which
	// bounds the work that the next to wake can abort.
	stretchPerCalm = 4

	// A job waits a step for tokens that another is computing, if they are this many.
	worthWaiting = 4
)

// A batch is a step being planned, or on the engine.
type batch struct {
	id      uint64
	entries []entry
	opener  *job // for which the step opens a context, in place of a batch
	work    work
	tokens  int
	outputs int

	budget        time.Duration
	prefillBudget time.Duration // the same, until a decoder joins who would wait for it
	quantum       time.Duration
	stretched     bool // past what one who wakes should have to wait
	forced        bool // nobody had room, so anyone may be evicted
	paging        bool // a long context is coming in, a quantum at a time
	noSeats       bool // a job without a sequence found no room, so others needn't try
	priority      int  // the highest in it
	due           time.Time
}

type entry struct {
	job *job
	engine.Span
	guesses int       // the last of Tokens
	backup  *sequence // where a recurrent model returns to if a guess is wrong
}

func (e *entry) work() work { return spanWork(e.Pos, len(e.Tokens), e.Outputs) }

func (b *batch) count(w work) {
	b.work = b.work.plus(w)
	b.tokens, b.outputs = int(b.work[perToken]), int(b.work[perOutput])
}

// plan chooses the next batch. It has a job or brings one in: there is always progress.
func (s *Scheduler) plan() *batch {
	s.stats.Steps++
	b := &batch{id: s.stats.Steps, work: work{perStep: 1}}
	if !s.choose(b) {
		return b
	}
	s.setBudgets(b)
	s.fill(b)
	if len(b.entries) == 0 && !b.paging {
		j := s.furthest()
		b.forced = true
		s.makeRoom(b, j, s.headroom()/2)
		s.place(b, j)
	}
	s.speculate(b)
	s.arrange(b)
	took := s.costs.of(b.work)
	b.due, b.stretched = time.Now().Add(took), b.stretched && took > s.tuning.Quantum
	return b
}

// setBudgets bounds the step by the smallest quantum of the runnable, or more where that delays nobody.
func (s *Scheduler) setBudgets(b *batch) {
	usual := max(s.tuning.Quantum, leastStepsWorth*s.costs.step())
	if s.canAbort && !s.justAborted {
		usual = max(usual, s.costs.of(work{perStep: 1, perToken: leastTokensWorth}))
	}
	budget, equals := time.Duration(0), true
	var first *Client
	for c := range s.queue.all {
		quantum := c.settings.Quantum
		if first == nil {
			first = c
		}
		equals = equals && quantum == 0 && c.settings.Priority == first.settings.Priority && c.user == first.user
		if quantum == 0 {
			quantum = usual
		}
		if budget == 0 || quantum < budget {
			budget = quantum
		}
	}
	b.quantum = budget
	if long := min(efficientStepsWorth*s.costs.step(), time.Since(s.lastArrival)/stretchPerCalm); equals && s.canAbort && !s.justAborted && long > budget {
		budget, b.stretched = long, true
	}
	b.budget, b.prefillBudget = budget, budget
}

// fill adds jobs in the policy's order until the batch is full.
func (s *Scheduler) fill(b *batch) {
	defer s.queue.putBack()
	var leader *entry // of the highest priority so far
	for c := s.queue.take(b.noSeats); c != nil; c = s.queue.take(b.noSeats) {
		yields := leader != nil && s.queue.mustYield(c, leader.job.client)
		for _, j := range c.admissible() {
			if yields && !s.ridesFree(b, j, leader.job) {
				return
			}
			if !s.cache.takes(j) {
				continue
			}
			if leader != nil && (s.full(b) || leader.job.crashes > 0 || s.delaysFirstToken(leader, j)) {
				return
			}
			if leader != nil && j.crashes > 0 || !s.place(b, j) {
				if b.noSeats && s.room(b) == 0 {
					return
				}
				continue
			}
			e := b.entries[len(b.entries)-1]
			c.user.planned += s.costs.of(e.work())
			if leader == nil || c.outranks(leader.job.client) {
				leader, b.priority = &e, c.settings.Priority
			}
		}
	}
}

// ridesFree reports whether a job's next token would hardly slow the step of another job of its user.
// The two then split its time, so an urgent answer doesn't use up its share on steps that are nearly empty.
func (s *Scheduler) ridesFree(b *batch, j, leader *job) bool {
	if !j.decoding() || j.client.user != leader.client.user {
		return false
	}
	with := b.work.plus(spanWork(j.seq.length(), 1, 1))
	return s.costs.of(with) <= s.costs.step()+s.costs.step()/8
}

func (s *Scheduler) full(b *batch) bool {
	return b.tokens == s.cache.Batch || b.outputs == s.cache.Outputs ||
		s.costs.of(b.work.plus(work{perToken: 1}))+s.costs.paging(s.cache.moved) > b.budget
}

// delaysFirstToken keeps a step short when it gives its leader a first token: only others who wait for theirs may join.
func (s *Scheduler) delaysFirstToken(leader *entry, j *job) bool {
	return leader.Outputs > 0 && !leader.job.answering() && (j.answering() || leader.job.client.outranks(j.client))
}

// admissible returns the oldest jobs that fit the client's limit of cells together.
func (c *Client) admissible() []*job {
	cells := 0
	for i, j := range c.jobs {
		if cells += j.MaxLen; i > 0 && c.settings.MaxCells > 0 && cells > c.settings.MaxCells {
			return c.jobs[:i]
		}
	}
	return c.jobs
}

// furthest returns the job that has most cells. It runs when all are stuck, so that one of them finishes.
func (s *Scheduler) furthest() (best *job) {
	for c := range s.queue.all {
		for _, j := range c.admissible() {
			if s.cache.takes(j) && (best == nil || j.seq.length() > best.seq.length()) {
				best = j
			}
		}
	}
	return best
}

// place adds a job's next tokens to the batch, if it can.
func (s *Scheduler) place(b *batch, j *job) bool {
	if !j.decoding() {
		if j.seq == nil && b.noSeats && !b.forced || len(b.entries) > 0 && s.costs.of(b.work) >= b.prefillBudget {
			return false
		}
		m := s.find(j)
		if s.beingComputed(b, j, m) {
			return false
		}
		pagedIn := s.stats.PagedIn
		if !s.admit(b, j, m) {
			b.noSeats = true
			return false
		}
		if s.stats.PagedIn > pagedIn && s.arrivesBeside(b, j) {
			b.paging = true
			return false
		}
	}
	pos := j.seq.length()
	want := s.chunk(b, j, pos)
	if want == 0 {
		return false
	}
	n := s.makeRoom(b, j, want)
	if n <= 0 {
		b.noSeats = true
		return false
	}
	e := entry{job: j, Span: engine.Span{Seq: j.seq.id, Pos: pos, Tokens: j.Tokens[pos : pos+n : pos+n], Sampling: j.Sampling}}
	if pos+n == len(j.Tokens) {
		e.Outputs = 1
		e.Written = j.written()
	}
	if j.answering() {
		b.prefillBudget = b.quantum
	}
	if s.addsPass(b, n) {
		b.count(work{perStep: 1})
	}
	j.flying, b.entries = true, append(b.entries, e)
	b.count(e.work())
	return true
}

// arrivesBeside reports whether a job whose cells are on their way in sits this batch out, so that
// its equals go on decoding while its stream copies. In the batch, it would have them all wait.
func (s *Scheduler) arrivesBeside(b *batch, j *job) bool {
	overlaps := s.switching.Streams && s.cache == s.shared && !s.cache.TipOnly && s.cache.Sliding == 0
	return overlaps && !b.forced && slices.ContainsFunc(s.cache.sequences, func(q *sequence) bool {
		other := q.job
		return other != nil && other != j && other.answering() && other.decoding() && !other.client.settings.Paused && !j.client.outranks(other.client)
	})
}

// chunk returns how many of a job's tokens from pos on belong in the batch.
func (s *Scheduler) chunk(b *batch, j *job, pos int) int {
	left := len(j.Tokens) - pos
	if left == 1 {
		return 1
	}
	n := max(1, s.costs.tokensIn(b.prefillBudget, b.work, pos))
	if left <= n+n/4 { // a step for a few last tokens would cost more than running over
		n = left
	}
	n = min(n, left, s.cache.Batch-b.tokens)
	if s.cache.TipOnly {
		return s.recurrentChunk(b, j, pos, n)
	}
	return n
}

// beingComputed reports whether the batch already has the tokens that j needs next. It then finds them in the tree.
func (s *Scheduler) beingComputed(b *batch, j *job, m match) bool {
	needed := j.Tokens[m.length : len(j.Tokens)-1]
	return slices.ContainsFunc(b.entries, func(e entry) bool {
		if e.Pos != m.length || e.job.seq.tip != m.node {
			return false
		}
		common := engine.CommonPrefix(e.Tokens, needed)
		return common == len(e.Tokens) || common >= worthWaiting && !s.capacity.TipOnly
	})
}

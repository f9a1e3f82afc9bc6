package agent

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// turnUsage is what counts against the limits of one turn.
type turnUsage struct {
	meter *sandbox.Meter
	began time.Time
	took  atomic.Int64 // 0 while it runs
	steps atomic.Int64
}

func newTurnUsage() *turnUsage { return &turnUsage{meter: &sandbox.Meter{}, began: time.Now()} }

func quotaOf(r adblob.Resources) gate.Quota {
	return gate.Quota{Tokens: int64(r.Tokens), NetworkBytes: int64(r.NetworkQuotaMB) << 20, Period: r.PeriodLength()}
}

func cacheBytes(d *adblob.Descriptor) int { return int(d.Spec.Resources.GPUMemMB) << 20 }

// A Resource is something that an agent uses. A Limit of 0 is none.
type Resource struct {
	Name        string
	Used, Limit int64
}

func megabytes(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }

// used returns the balances of the agent's account and of its owner's budget.
func (a *Agent) used() (both [2]store.Used) {
	if both[0], _ = a.account.Balance(); a.account.Budget != nil {
		both[1], _ = a.account.Budget.Balance()
	}
	return both
}

// StoreQuota follows Quota, so that what has been shown to count against a limit doesn't go back in a crash.
// Otherwise a think is paid for on disk only when it ends.
func (a *Agent) StoreQuota() {
	if _, quota := a.account.Balance(); (quota.Tokens > 0 || quota.NetworkBytes > 0 || a.account.Budget != nil) && *a.stored.Load() != a.used() {
		_ = a.write() // the figures are still worth showing when the disk is full
	}
}

func (a *Agent) holding() (sum model.Holding) {
	for _, s := range a.seats {
		h := s.Holding()
		sum = model.Holding{Time: sum.Time + h.Time, Bytes: sum.Bytes + h.Bytes, Tokens: sum.Tokens + h.Tokens, Shared: sum.Shared + h.Shared}
	}
	return sum
}

// Quota returns what the agent has used. Where a limit is for each turn, that is by the turn that began last.
func (a *Agent) Quota() []Resource {
	a.mu.Lock()
	defer a.mu.Unlock()
	held := a.holding()
	spec, turn := &a.descriptor.Spec, a.usage
	if turn == nil {
		turn = newTurnUsage()
	}
	used, quota := a.account.Balance()
	resources := []Resource{
		{"tokens", used.Tokens, quota.Tokens},
		{"gpu_mem_mb", megabytes(int64(held.Bytes)), int64(spec.Resources.GPUMemMB)},
		{"engine_time_ms", held.Time.Milliseconds(), 0},
		{"network_quota_mb", megabytes(used.NetworkBytes), int64(spec.Resources.NetworkQuotaMB)},
		{"network_bytes", used.NetworkBytes, quota.NetworkBytes},
		{"cpu_time_ns", turn.meter.CPU.Load(), int64(gate.CPULimit(spec.Resources))},
		{"ram_mb", megabytes(turn.meter.PeakMemory.Load()), gate.RAMLimitMB(spec.Resources)},
		{"max_steps", turn.steps.Load(), int64(maxSteps(spec))},
		{"turn_timeout_ms", cmp.Or(time.Duration(turn.took.Load()), time.Since(turn.began)).Milliseconds(), int64(spec.Resources.TurnTimeoutMS)},
	}
	if budget := a.account.Budget; budget != nil {
		used, quota = budget.Balance()
		resources = append(resources, Resource{"budget_tokens", used.Tokens, quota.Tokens}, Resource{"budget_network_bytes", used.NetworkBytes, quota.NetworkBytes})
	}
	return resources
}

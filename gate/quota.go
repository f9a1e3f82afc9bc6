package gate

import (
	"cmp"
	"sync"
	"time"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

// Quota is what may be used in a period, or for good if that is 0. A limit of 0 is none.
type Quota struct {
	Tokens, NetworkBytes int64
	Period               time.Duration
}

// Account keeps an agent within its quota, or a user within a budget. Turns that run side by side share it.
type Account struct {
	Budget   *Account // its owner's, which pays too; nil if there is none
	isBudget bool

	mu    sync.Mutex
	used  store.Used
	quota Quota
}

// NewBudget returns the account of all of a user's agents, or nil for the daemon's user.
func (g *Gate) NewBudget(user uint32, used store.Used) *Account {
	if IsAdmin(user) {
		return nil
	}
	c := g.config.Ceilings[user]
	used.Since = cmp.Or(used.Since, time.Now().UnixNano())
	return &Account{isBudget: true, used: used, quota: Quota{int64(c.Tokens), int64(c.NetworkQuotaMB) << 20, c.Period}}
}

// SetQuota keeps what was used.
func (a *Account) SetQuota(q Quota) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.quota = q
}

// SetUsed replaces what was used.
func (a *Account) SetUsed(used store.Used) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used = used
}

// Balance returns what was used in the present period, and of how much.
func (a *Account) Balance() (store.Used, Quota) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roll()
	return a.used, a.quota
}

func (a *Account) roll() {
	if period := int64(a.quota.Period); period > 0 {
		if age := time.Now().UnixNano() - a.used.Since; age >= period {
			a.used = store.Used{Since: a.used.Since + age - age%period}
		} else if age < 0 { // the clock was set back, and the period must not last until it has caught up
			a.used.Since += age
		}
	}
}

// Check returns an error if any quota is spent.
func (a *Account) Check() error { return cmp.Or(a.Spend(0), a.SpendBytes(0)) }

// Spend counts tokens. If they are more than is left, the quota is spent, and it returns an error.
func (a *Account) Spend(tokens int) error {
	return a.spend(int64(tokens), "tokens", func(a *Account) (*int64, int64) { return &a.used.Tokens, a.quota.Tokens })
}

// SpendBytes does so for the network.
func (a *Account) SpendBytes(bytes int) error {
	return a.spend(int64(bytes), "bytes of network", func(a *Account) (*int64, int64) { return &a.used.NetworkBytes, a.quota.NetworkBytes })
}

func (a *Account) spend(n int64, unit string, resource func(*Account) (used *int64, limit int64)) error {
	if a == nil {
		return nil
	}
	budgetErr := a.Budget.spend(n, unit, resource)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roll()
	used, limit := resource(a)
	if limit == 0 || *used+max(n, 1) <= limit {
		*used += n
		return budgetErr
	}
	*used = max(*used, limit)
	what, remedy := "the quota", "write refill to the agent's ctl"
	if a.isBudget {
		what, remedy = "your budget", "ask the daemon's user to raise it"
	}
	if a.quota.Period > 0 {
		remedy += ", or wait until " + time.Unix(0, a.used.Since).Add(a.quota.Period).UTC().Format(time.RFC3339)
	}
	return fault.New(fault.Exhausted, "%s of %d %s is spent; %s", what, limit, unit, remedy)
}

// SpentForGood reports whether a quota of its own is spent and never starts again.
func (a *Account) SpentForGood() bool {
	used, quota := a.Balance()
	return quota.Period == 0 && (quota.Tokens > 0 && used.Tokens >= quota.Tokens || quota.NetworkBytes > 0 && used.NetworkBytes >= quota.NetworkBytes)
}

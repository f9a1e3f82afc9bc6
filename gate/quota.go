package gate

import (
	"sync"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
)

// Balance is what an agent has used.
type Balance struct {
	Tokens int
	Since  time.Time
}

// Account keeps an agent within its quota. Turns that run side by side share it.
type Account struct {
	mu      sync.Mutex
	balance Balance
	limit   int // 0 for none
	period  time.Duration
}

// SetLimits applies a descriptor's resources. What was used stays.
func (a *Account) SetLimits(r adblob.Resources) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.limit, a.period = int(r.Tokens), r.PeriodLength()
}

// SetBalance replaces what was used.
func (a *Account) SetBalance(b Balance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.balance = b
}

// Balance returns what was used in the present period.
func (a *Account) Balance() Balance {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roll()
	return a.balance
}

func (a *Account) roll() {
	if age := time.Since(a.balance.Since); a.period > 0 && age >= a.period {
		a.balance = Balance{Since: a.balance.Since.Add(age.Truncate(a.period))}
	}
}

// Check returns an error if the quota is spent.
func (a *Account) Check() error { return a.Spend(0) }

// Spend counts tokens. If they are more than is left, the quota is spent, and it returns an error.
func (a *Account) Spend(tokens int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roll()
	if a.limit == 0 || a.balance.Tokens+max(tokens, 1) <= a.limit {
		a.balance.Tokens += tokens
		return nil
	}
	a.balance.Tokens = max(a.balance.Tokens, a.limit)
	remedy := "write refill to the agent's ctl"
	if a.period > 0 {
		remedy += ", or wait until " + a.balance.Since.Add(a.period).UTC().Format(time.RFC3339)
	}
	return fault.New(fault.Exhausted, "the quota of %d tokens is spent; %s", a.limit, remedy)
}

// SpentForGood reports whether the quota is spent and never starts again.
func (a *Account) SpentForGood() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.period == 0 && a.limit > 0 && a.balance.Tokens >= a.limit
}

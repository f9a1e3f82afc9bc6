package agent

import "fmt"

// SummaryColumns name what Summary returns.
const SummaryColumns = "name state priority turns open written cached shared tokens tokens_limit network network_limit"

// Summary returns the agent's line of ps.
func (a *Agent) Summary() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	held := a.holding()
	used, quota := a.account.Balance()
	return fmt.Sprintln(a.Name, a.state, a.progress.Priority, a.progress.Turns, len(a.active), a.written.Load(),
		held.Tokens, held.Shared, used.Tokens, quota.Tokens, used.NetworkBytes, quota.NetworkBytes)
}

// spend pays for tokens that the model writes.
func (a *Agent) spend(tokens int) error {
	a.written.Add(int64(tokens))
	return a.account.Spend(tokens)
}

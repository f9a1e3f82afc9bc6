package agent

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
)

// metrics have no label for an agent or a user, since all users may read them.
type metrics struct {
	syscalls, turns, tokens *prometheus.CounterVec
	durations               *prometheus.HistogramVec
}

func newMetrics(t *Table, registry prometheus.Registerer) metrics {
	add := promauto.With(registry)
	for _, state := range states {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "dshfs_agents", Help: "Agents, by state.", ConstLabels: prometheus.Labels{"state": string(state)}},
			func() float64 { return float64(t.Count(state)) })
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "dshfs_approvals_waiting", Help: "Calls that wait for a person."},
		func() float64 { return float64(len(t.gate.Approvals.Waiting())) })
	return metrics{
		syscalls: add.NewCounterVec(prometheus.CounterOpts{Name: "dshfs_syscalls_total", Help: "Syscalls, by SUCCESS or the reason of their failure."}, []string{"syscall", "outcome"}),
		turns:    add.NewCounterVec(prometheus.CounterOpts{Name: "dshfs_turns_total", Help: "Turns that have ended."}, []string{"status"}),
		tokens:   add.NewCounterVec(prometheus.CounterOpts{Name: "dshfs_tokens_total", Help: "Tokens of contexts, of those the cached ones, and tokens written."}, []string{"kind"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dshfs_syscall_duration_seconds", Help: "How long syscalls took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"syscall"}),
	}
}

func (m *metrics) countTokens(r model.Result) {
	m.tokens.WithLabelValues("context").Add(float64(max(0, r.ContextTokens)))
	m.tokens.WithLabelValues("cached").Add(float64(max(0, r.Reused)))
	m.tokens.WithLabelValues("written").Add(float64(r.Written))
}

// record counts a syscall that has just ended with err, and returns its audit record.
func (a *Agent) record(syscall string, err error, fields audit.Fields, took time.Duration) audit.Record {
	m, label, outcome := &a.table.metrics, syscall, "SUCCESS"
	if !gate.IsSyscall(syscall) {
		label = "unknown"
	}
	if err != nil {
		outcome = audit.Reason(syscall, err)
	}
	m.syscalls.WithLabelValues(label, outcome).Inc()
	m.durations.WithLabelValues(label).Observe(took.Seconds())
	return a.Record(syscall, err, fields.Number("TIME_MS", took.Milliseconds()))
}

package daemon

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/sched"
)

func (d *Daemon) startMetrics() error {
	d.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), prometheus.CollectorFunc(d.collectEngines))
	if d.config.Metrics == "" {
		return nil
	}
	listener, err := net.Listen("tcp", d.config.Metrics)
	if err != nil {
		return fmt.Errorf("serving metrics: %w", err)
	}
	d.config.OwnPorts = append(d.config.OwnPorts, listener.Addr().(*net.TCPAddr).AddrPort().Port())
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(d.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	d.exporter = &http.Server{Addr: listener.Addr().String(), Handler: routes, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	go func() { _ = d.exporter.Serve(listener) }()
	return nil
}

var engineMetrics = []struct {
	name, help string
	value      func(sched.Stats) float64
}{
	{"steps_total", "Steps of a local model.", func(s sched.Stats) float64 { return float64(s.Steps) }},
	{"busy_seconds_total", "Time that it spent computing.", func(s sched.Stats) float64 { return s.EngineTime.Seconds() }},
	{"computed_tokens_total", "Tokens that it computed.", func(s sched.Stats) float64 { return float64(s.Computed) }},
	{"paged_out_tokens_total", "Tokens that left its cache for RAM or disk.", func(s sched.Stats) float64 { return float64(s.PagedOut) }},
	{"cache_tokens", "Tokens in its cache.", func(s sched.Stats) float64 { return float64(s.Cells) }},
	{"swap_bytes", "Bytes of its cache in RAM and on disk.", func(s sched.Stats) float64 { return float64(s.RAMBytes + s.DiskBytes) }},
}

func (d *Daemon) collectEngines(out chan<- prometheus.Metric) {
	for name, m := range d.models.Loaded() {
		local, isLocal := m.(*model.Local)
		for i := 0; isLocal && i < len(engineMetrics); i++ {
			metric, kind := engineMetrics[i], prometheus.GaugeValue
			if strings.HasSuffix(metric.name, "_total") {
				kind = prometheus.CounterValue
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("dshfs_engine_"+metric.name, metric.help, []string{"model"}, nil), kind, metric.value(local.Stats()), name)
		}
	}
}

func (d *Daemon) metrics() string {
	var text strings.Builder
	families, _ := d.registry.Gather() // with an error it has all the others
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&text, family)
	}
	return text.String()
}

package server

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/store"
)

const scrapeTimeout = 5 * time.Second

// metrics names no host and no caller, since anybody who can reach the port reads them.
type metrics struct {
	all               *prometheus.Registry
	calls, ended      *prometheus.CounterVec
	running, watchers prometheus.Gauge
	seconds           prometheus.Histogram
}

func newMetrics(hosts *registry.Registry) *metrics {
	m := &metrics{all: prometheus.NewRegistry()}
	add := promauto.With(m.all)
	m.calls = add.NewCounterVec(prometheus.CounterOpts{Name: "drover_calls_total", Help: "Calls of the API."}, []string{"method", "code"})
	m.ended = add.NewCounterVec(prometheus.CounterOpts{Name: "drover_jobs_total", Help: "Jobs that ran here, by how they ended."}, []string{"state"})
	m.running = add.NewGauge(prometheus.GaugeOpts{Name: "drover_jobs_running", Help: "Jobs that are running here."})
	m.watchers = add.NewGauge(prometheus.GaugeOpts{Name: "drover_watchers", Help: "Open Watch calls."})
	m.seconds = add.NewHistogram(prometheus.HistogramOpts{
		Name: "drover_job_duration_seconds", Help: "How long jobs ran.", Buckets: prometheus.ExponentialBuckets(0.25, 4, 8),
	})
	m.all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), stored{hosts})
	return m
}

func (m *metrics) countTunnels(count func() int) {
	gauge := prometheus.GaugeOpts{Name: "drover_tunnels", Help: "Hosts whose agents have dialled this replica."}
	promauto.With(m.all).NewGaugeFunc(gauge, func() float64 { return float64(count()) })
}

func (m *metrics) jobStarted() { m.running.Inc() }

func (m *metrics) jobEnded(outcome store.Outcome, took time.Duration) {
	m.running.Dec()
	if outcome.State == store.Queued {
		return
	}
	m.ended.WithLabelValues(api.StateName(outcome.State)).Inc()
	m.seconds.Observe(took.Seconds())
}

// stored reads its figures from the database at each scrape, and leaves them out if it can't.
type stored struct{ hosts *registry.Registry }

func (stored) Describe(chan<- *prometheus.Desc) {}

func (s stored) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauge := func(name, help string, n int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(n))
	}
	if queued, err := s.hosts.Store.CountQueued(ctx, ""); err == nil {
		gauge("drover_jobs_queued", "Jobs that wait to start.", int64(queued))
	}
	hosts, err := s.hosts.Hosts(ctx)
	if err != nil {
		return
	}
	var unreachable, first int64
	for _, host := range hosts {
		if host.GetProblem() != "" {
			unreachable++
		}
		if expires := host.GetCertificateExpires().GetSeconds(); expires != 0 && (first == 0 || expires < first) {
			first = expires
		}
	}
	gauge("drover_hosts", "Enrolled hosts.", int64(len(hosts)))
	gauge("drover_hosts_unreachable", "Hosts that failed their last check.", unreachable)
	if first != 0 {
		gauge("drover_host_certificate_expiry_timestamp_seconds", "When the first host's certificate expires.", first)
	}
}

func (s *Server) serveMetrics(ctx context.Context) error {
	if s.options.MetricsListen == "" {
		return nil
	}
	listener, err := s.openPort(ctx, "metrics_listen", s.options.MetricsListen)
	if err != nil {
		return err
	}
	s.options.Log.Sugar().Infow("serving metrics", "address", listener.Addr().String())
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.all, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	web := &http.Server{Handler: routes, ReadHeaderTimeout: scrapeTimeout, IdleTimeout: 5 * time.Minute}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	s.servers = append(s.servers, func() { _ = web.Serve(listener) })
	return nil
}

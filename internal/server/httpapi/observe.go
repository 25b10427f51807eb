package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// observe adds the routes that need no token, and counts all requests. No metric names a cluster.
func (s *server) observe(mux *http.ServeMux) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "slipway_http_requests_total", Help: "HTTP requests, by method and status.",
	}, []string{"method", "code"})
	polls := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "slipway_agent_polls", Help: "Agents that wait for a release on this replica.",
	}, func() float64 { return float64(s.polls.Load()) })
	clusters := census{s, prometheus.NewDesc("slipway_clusters", "Clusters of all workspaces, by sync and health.", []string{"sync", "health"}, nil)}
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, polls, clusters, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(s.vaultMetrics()...)
	registry.MustRegister(s.sourceMetrics()...)

	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if why := s.whyNotReady(r.Context()); why != "" {
			http.Error(w, "not ready: "+why, http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	return promhttp.InstrumentHandlerCounter(requests, mux)
}

// whyNotReady quotes no error, since its reader needs no token.
func (s *server) whyNotReady(ctx context.Context) string {
	if s.stopping.Err() != nil {
		return "the server is stopping"
	}
	if err := s.Ping(ctx); err != nil {
		return cmp.Or(db.Outage(err), "the database does not answer, or takes no writes")
	}
	return ""
}

type census struct {
	*server
	description *prometheus.Desc
}

func (c census) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- c.description }

// Collect gives nothing while the database is down, so that the other metrics still arrive.
func (c census) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.stopping, 5*time.Second)
	defer cancel()
	counts, _ := c.Clusters.CountByState(auth.AsServer(ctx, auth.Everywhere))
	for _, count := range counts {
		metrics <- prometheus.MustNewConstMetric(c.description, prometheus.GaugeValue, float64(count.Clusters), count.Sync, count.Health)
	}
}

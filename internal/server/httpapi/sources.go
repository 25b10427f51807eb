package httpapi

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitsync"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const (
	// maxWebhookBytes is far more than a push of the 20 commits that forges list.
	maxWebhookBytes = 5 << 20
	// maxWebhooks bounds the bodies that are in memory before their senders are known.
	maxWebhooks    = 16
	webhookTimeout = 10 * time.Second
)

func (s *server) sourceRoutes() {
	type search struct {
		v1.ManagedSearch
		v1.Page
	}
	type detachment struct {
		Kind   string `path:"kind" enum:"cluster,addon,catalog,template,policy,profile,secret,source"`
		Name   string `path:"name"`
		Source string `query:"source" doc:"Only if this is the one that manages it."`
	}
	route(s, "GET /v1/managed", "list-managed", "List the documents that sources manage",
		func(ctx context.Context, in *search) (*v1.List[v1.ManagedDocument], error) {
			all, err := s.Sources.List(ctx, in.ManagedSearch)
			return pageOf(in.Page, all, err)
		})
	route(s, "DELETE /v1/managed/{kind}/{name}", "detach", "Leave a document to nobody, and cancel what its source has planned for it",
		func(ctx context.Context, in *detachment) (*none, error) {
			return nil, s.Sources.Detach(ctx, v1.DocumentRef{Kind: v1.Kind(in.Kind), Name: in.Name}, in.Source)
		})
}

func (s *server) gitSourceRoutes() {
	type pull struct {
		Name   string `path:"name"`
		Number int    `path:"number"`
	}
	type approval struct {
		Name   string `path:"name"`
		Number int    `path:"number"`
		Body   v1.PullRequestApproval
	}
	route(s, "GET /v1/sources", "list-sources", "List Git sources", listing(s.Git.List, func(source v1.GitSource) string { return source.Metadata.Name }))
	route(s, "GET /v1/sources/{name}", "get-source", "Get a Git source", byName(s.Git.Get))
	route(s, "DELETE /v1/sources/{name}", "delete-source", "Stop following a repository; what it has applied stays", deleting(s.Library, v1.KindSource))
	route(s, "POST /v1/sources/{name}/sync", "sync-source", "Plan a source's newest commit now, and wait for that", byNameWith(s.Git.Sync))
	route(s, "GET /v1/sources/{name}/pulls/{number}", "get-pull-request", "Get an open pull request, with its plan",
		func(ctx context.Context, in *pull) (*v1.PullRequest, error) {
			return s.Git.Pull(ctx, in.Name, in.Number)
		})
	route(s, "POST /v1/sources/{name}/pulls/{number}/plan", "plan-pull-request", "Plan a pull request anew, also one from a fork",
		func(ctx context.Context, in *approval) (*v1.PullRequest, error) {
			return s.Git.PlanPull(ctx, in.Name, in.Number, in.Body)
		})
}

func (s *server) sourceMetrics() (gauges []prometheus.Collector) {
	for _, state := range []v1.GitSourceState{v1.SourcePending, v1.SourceWaiting, v1.SourceRollingOut, v1.SourceSynced, v1.SourceHalted, v1.SourceFailed} {
		options := prometheus.GaugeOpts{Name: "slipway_sources", Help: "Git sources, by state.", ConstLabels: prometheus.Labels{"state": string(state)}}
		gauges = append(gauges, prometheus.NewGaugeFunc(options, func() float64 { return float64(s.Git.Count(state)) }))
	}
	return gauges
}

// webhookRoute takes a forge's webhooks, which have a signature in place of a token.
func (s *server) webhookRoute(mux *http.ServeMux) {
	places := make(chan struct{}, maxWebhooks)
	mux.HandleFunc("POST "+gitsync.WebhookPath+"/{workspace}/{name}", func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		case <-r.Context().Done():
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookTimeout)) // Every real connection has deadlines.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookBytes))
		if err != nil {
			http.Error(w, "the body is incomplete, or exceeds the limit of 5 MiB", http.StatusRequestEntityTooLarge)
			return
		}
		source := sourcedb.Placed{Workspace: r.PathValue("workspace"), Name: r.PathValue("name")}
		if err := s.Git.Webhook(r.Context(), source, r.Header, body); err != nil {
			refused := s.translate("webhook", err)
			http.Error(w, refused.Detail, refused.Status)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
}

package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/jobs"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestAHangingWebhookReceiverDelaysNoOther(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	outcome := make(chan string, 1000)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has gone.
		<-r.Context().Done()
		outcome <- "timed out"
	}))
	defer hanging.Close()
	healthy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { outcome <- "delivered" }))
	defer healthy.Close()
	database := dbtest.Open(t, lab.Database(t), seal.NewKey())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	announce := func(endpoint, id string) {
		job := events.WebhookJob{Endpoint: database.Key().Digest([]byte(endpoint)), ID: id}
		job.Sealed = database.Box.Seal(job.Place(), []byte("{}"))
		database.Do(func(tx *db.Tx) error { return tx.Enqueue(job, tx.Now) })
	}
	for i := range 60 {
		announce(hanging.URL, fmt.Sprint(i))
	}
	announce(healthy.URL, "last")
	config := jobs.Config{
		Services: services.New(database.DB, services.Config{URL: must(url.Parse(healthy.URL))}), Keep: time.Hour, SweepInterval: time.Hour,
		Webhooks: must(jobs.NewWebhooks([]string{hanging.URL, healthy.URL}, "sixteen characters")), Log: slog.New(slog.DiscardHandler),
	}
	running.Go(func() {
		if err := jobs.Run(ctx, config); err != nil {
			outcome <- err.Error()
		}
	})
	if first := <-outcome; first != "delivered" {
		t.Errorf("the healthy receiver got nothing until a delivery to the other had %s", first)
	}
}

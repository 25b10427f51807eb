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

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
	"github.com/slipway-fleet/slipway/internal/server/jobs"
	"github.com/slipway-fleet/slipway/internal/server/store"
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
	db := must(store.Open(ctx, lab.Database(t), must(seal.New(seal.NewKey()))))
	defer func() { _ = db.Close() }()
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	err := db.Write(ctx, store.Scope{Workspace: auth.DefaultWorkspace, Now: time.Now()}, func(tx *store.Tx) error {
		for i := range 60 {
			if err := tx.Announce(hanging.URL, v1.Event{ID: fmt.Sprint(i)}); err != nil {
				return err
			}
		}
		return tx.Announce(healthy.URL, v1.Event{ID: "last"})
	})
	if err != nil {
		t.Fatal(err)
	}
	config := jobs.Config{
		Store: db, Fleet: fleet.New(db, fleet.Config{URL: must(url.Parse(healthy.URL)), Now: time.Now}), Keep: time.Hour,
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

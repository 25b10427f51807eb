package events

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/riverqueue/river"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// WebhookQueue is apart from the others, since a webhook that hangs must not hold up a rollout.
const WebhookQueue = "webhooks"

// maxDeliveries, with River's backoff of attempt⁴ seconds, tries for about a day.
const maxDeliveries = 14

// WebhookJob delivers one event to one endpoint.
type WebhookJob struct {
	// Endpoint is a digest, because a webhook's URL is often its secret.
	Endpoint string `json:"endpoint"`
	ID       string `json:"id"`
	Sealed   []byte `json:"sealed"`
}

// Kind implements river.JobArgs.
func (WebhookJob) Kind() string { return "webhook" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (WebhookJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: WebhookQueue, MaxAttempts: maxDeliveries}
}

// Place is where the job's event is sealed.
func (j WebhookJob) Place() string { return "event " + j.ID }

// Announcer tells the log and every webhook of what happens to plans.
type Announcer struct {
	// Server is the URL that events name.
	Server   *url.URL
	Webhooks []string
	Log      *slog.Logger
}

// Announce queues an event about a plan. It is sent if the transaction commits.
func (a *Announcer) Announce(tx *db.Tx, kind v1.EventType, id, wave, reason string) error {
	origin, err := plandb.OriginOf(tx, id)
	if err != nil {
		return err
	}
	text := map[v1.EventType]string{
		v1.EventApprovalNeeded:   "Plan %[1]s waits for approval: slipway describe plan %[1]s",
		v1.EventRolloutEmergency: "Plan %[1]s is rolling out as an emergency: slipway describe plan %[1]s",
		v1.EventRolloutHalted:    "Rollout %[1]s has halted: slipway rollout status %[1]s",
		v1.EventRolloutCompleted: "Rollout %[1]s is complete: slipway rollout status %[1]s",
	}[kind]
	event := v1.Event{
		ID: rand.Text(), Type: kind, Timestamp: tx.Now.UTC(), Text: fmt.Sprintf(text, id),
		Data: v1.EventData{
			Server: a.Server.String(), Workspace: tx.Workspace, Plan: id, Author: origin.Author, Intent: origin.Intent, Wave: wave, Reason: reason,
		},
	}
	body, err := json.Marshal(event)
	if err != nil {
		return fmt.Errorf("encode the event %s: %w", kind, err)
	}
	for _, endpoint := range a.Webhooks {
		job := WebhookJob{Endpoint: tx.Key().Digest([]byte(endpoint)), ID: event.ID}
		job.Sealed = tx.Box.Seal(job.Place(), body)
		if err := tx.Enqueue(job, tx.Now); err != nil {
			return err
		}
	}
	tx.AfterCommit(func() {
		a.Log.Info(string(kind), "workspace", event.Data.Workspace, "plan", id, "author", origin.Author, "reason", reason)
	})
	return nil
}

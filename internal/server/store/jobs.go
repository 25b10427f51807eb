package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivermigrate"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A job is stored in the transaction that calls for it, so it exists if and only if its cause does.

// The queues. A webhook that hangs must not hold up a rollout.
const (
	StepQueue    = "steps"
	WebhookQueue = "webhooks"
	ChoreQueue   = "chores"
)

// PruneEvery is how often old history is pruned.
const PruneEvery = 24 * time.Hour

// mostDeliveries, with River's backoff of attempt⁴ seconds, tries for about a day.
const mostDeliveries = 14

// StepJob asks a rollout to take a step.
type StepJob struct {
	Rollout string    `json:"rollout"`
	Due     time.Time `json:"due"`
}

// Kind implements river.JobArgs.
func (StepJob) Kind() string { return "step" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (StepJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: StepQueue} }

// PruneJob prunes old history.
type PruneJob struct{}

// Kind implements river.JobArgs.
func (PruneJob) Kind() string { return "prune" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (PruneJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: ChoreQueue, MaxAttempts: 3, UniqueOpts: river.UniqueOpts{ByPeriod: PruneEvery}}
}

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
	return river.InsertOpts{Queue: WebhookQueue, MaxAttempts: mostDeliveries}
}

// Announce queues an event for an endpoint.
func (t *Tx) Announce(endpoint string, event v1.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return t.enqueue(WebhookJob{Endpoint: t.store.Key().Digest([]byte(endpoint)), ID: event.ID, Sealed: t.store.box.Seal("event "+event.ID, body)}, t.Now)
}

// Body returns the event of a webhook job, as JSON.
func (s *Store) Body(job WebhookJob) ([]byte, error) { return s.box.Open("event "+job.ID, job.Sealed) }

func (t *Tx) enqueue(job river.JobArgs, due time.Time) error {
	var options river.InsertOpts
	if due.After(t.Now) {
		options.ScheduledAt = due
	}
	_, err := t.store.inserter.InsertTx(t.ctx, t.tx.Tx, job, &options)
	return err
}

// Queue returns a River client on this database.
func (s *Store) Queue(config *river.Config) (*river.Client[*sql.Tx], error) {
	return river.NewClient(s.driver(s.queue.DB), config)
}

func (s *Store) openQueue(ctx context.Context) error {
	migrator, err := rivermigrate.New(s.driver(s.queue.DB), nil)
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	s.inserter, err = s.Queue(&river.Config{})
	return err
}

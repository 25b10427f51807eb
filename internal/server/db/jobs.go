package db

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivermigrate"
)

// Enqueue stores a River job, which exists if and only if the transaction commits.
func (t *Tx) Enqueue(job river.JobArgs, due time.Time) error {
	var options river.InsertOpts
	if due.After(t.Now) {
		options.ScheduledAt = due
	}
	_, err := t.db.jobs.InsertTx(t.ctx, t.sql.(*sqlx.Tx).Tx, job, &options)
	return Wrap(err, "queue a %s job", job.Kind())
}

// Queue returns a River client on this database.
func (d *DB) Queue(config *river.Config) (*river.Client[*sql.Tx], error) {
	return river.NewClient(d.engine.jobDriver(d.queue.DB), config)
}

func (d *DB) openQueue(ctx context.Context) error {
	migrator, err := rivermigrate.New(d.engine.jobDriver(d.queue.DB), nil)
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	d.jobs, err = d.Queue(&river.Config{})
	return Wrap(err, "open the job queue")
}

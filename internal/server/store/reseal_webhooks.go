package store

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/pressly/goose/v3"
)

// resealWebhooks is Reseal for the events that wait in River's table.
func (s *Store) resealWebhooks(ctx context.Context) (values int, err error) {
	const jobsAtOnce = 500
	for after, more := int64(0), true; more; {
		err := s.Write(ctx, Scope{}, func(t *Tx) error {
			var jobs []waitingWebhook
			err := t.list(&jobs, `
				SELECT id, args ->> 'id' AS event, args ->> 'sealed' AS sealed FROM river_job
				WHERE kind = ? AND finalized_at IS NULL AND id > ? ORDER BY id LIMIT ?`, WebhookJob{}.Kind(), after, jobsAtOnce)
			if err != nil {
				return err
			}
			more = len(jobs) == jobsAtOnce
			for _, job := range jobs {
				resealed, err := t.resealWebhook(job)
				if err != nil {
					return fmt.Errorf("event %s: %w", job.Event, err)
				}
				if resealed {
					values++
				}
				after = job.ID
			}
			return nil
		})
		if err != nil {
			return values, fmt.Errorf("encrypt the waiting webhooks again: %w", err)
		}
	}
	return values, nil
}

type waitingWebhook struct {
	ID int64
	// Sealed is base64, as JSON has it.
	Event, Sealed string
}

// resealWebhook skips an event that does not open: it can never be sent, and must not block the rotation.
func (t *Tx) resealWebhook(job waitingWebhook) (bool, error) {
	box := t.store.box
	sealed, err := base64.StdEncoding.DecodeString(job.Sealed)
	if err != nil || box.Current(sealed) {
		return false, err
	}
	body, unreadable := t.store.Body(WebhookJob{ID: job.Event, Sealed: sealed})
	if unreadable != nil {
		return false, nil
	}
	args := `jsonb_set(args, '$.sealed', ?)`
	if t.store.dialect() == goose.DialectPostgres {
		args = `jsonb_set(args, '{sealed}', to_jsonb(CAST(? AS TEXT)))`
	}
	text := base64.StdEncoding.EncodeToString(box.Seal("event "+job.Event, body))
	return t.changed(`UPDATE river_job SET args = `+args+` WHERE id = ?`, text, job.ID)
}

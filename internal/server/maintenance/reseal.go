package maintenance

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
)

// RotateKey encrypts all that is under an older key with the first, so that the others can be dropped.
func (s *Service) RotateKey(ctx context.Context) (*v1.KeyRotationResult, error) {
	values, err := s.resealWebhooks(ctx)
	if err != nil {
		return nil, err
	}
	// What proves the key at start goes last, so the older key cannot be dropped too early unnoticed.
	tables := db.Tables()
	slices.Reverse(tables)
	// A release copies what its part has sealed, so the parts go first.
	for _, table := range slices.Insert(tables, 0, db.TableNamed("plan_parts")) {
		for column := range table.Sealed {
			count, err := s.resealColumn(ctx, table, column)
			if err != nil {
				return nil, fmt.Errorf("encrypt %s.%s again: %w", table.Name, column, err)
			}
			values += count
		}
	}
	return &v1.KeyRotationResult{Values: values}, s.DB.Write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		return audit.RecordIn(tx, auth.Everywhere, "rotate key", "installation", "", audit.Changed("values", nil, values))
	})
}

func (s *Service) resealColumn(ctx context.Context, table db.Table, column string) (values int, _ error) {
	var after []any
	for {
		var rows []db.Row
		err := s.DB.WriteAlone(ctx, func(tx *db.Tx) (err error) {
			if rows, err = rowsAfter(tx, table, column, after); err != nil {
				return err
			}
			count, err := reseal(tx, table, column, rows)
			values += count
			return err
		})
		if err != nil || len(rows) < rowsPerChunk {
			return values, err
		}
		after = rows[len(rows)-1].Values[2:]
	}
}

// rowsAfter returns the place, the content and the key of a column's next values.
func rowsAfter(tx *db.Tx, table db.Table, column string, key []any) (rows []db.Row, _ error) {
	var where db.Where
	if key != nil {
		where.Add(table.KeyIs(">"), key...)
	}
	query := table.SelectSealed(column) + ` WHERE ` + where.String() + ` ORDER BY ` + table.Key + ` LIMIT ?`
	err := tx.Each(query, append(where.Args, rowsPerChunk), func(row db.Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func reseal(tx *db.Tx, table db.Table, column string, rows []db.Row) (values int, _ error) {
	var updates [][]any
	for _, row := range rows {
		place, sealed := row.Text("place"), row.Bytes("sealed")
		if sealed == nil || tx.Box.Current(sealed) {
			continue
		}
		plain, err := tx.Box.Open(place, sealed)
		if err != nil {
			return 0, err
		}
		updates = append(updates, append([]any{tx.Box.Seal(place, plain)}, row.Values[2:]...))
	}
	return len(updates), tx.ExecEach(`UPDATE `+table.Name+` SET `+column+` = ? WHERE `+table.KeyIs("="), updates)
}

type waitingWebhook struct {
	ID int64
	// Sealed is base64, as JSON has it.
	Event, Sealed string
}

// resealWebhooks is for the events that wait in River's table.
func (s *Service) resealWebhooks(ctx context.Context) (values int, _ error) {
	for after := int64(0); ; {
		var jobs []waitingWebhook
		err := s.DB.WriteAlone(ctx, func(tx *db.Tx) error {
			err := tx.Select(&jobs, `
				SELECT id, args ->> 'id' AS event, args ->> 'sealed' AS sealed FROM river_job
				WHERE kind = ? AND finalized_at IS NULL AND id > ? ORDER BY id LIMIT ?`, events.WebhookJob{}.Kind(), after, rowsPerChunk)
			if err != nil {
				return err
			}
			for _, job := range jobs {
				resealed, err := job.reseal(tx)
				if err != nil {
					return fmt.Errorf("event %s: %w", job.Event, err)
				}
				if resealed {
					values++
				}
			}
			return nil
		})
		if err != nil || len(jobs) < rowsPerChunk {
			return values, db.Wrap(err, "encrypt the waiting webhooks again")
		}
		after = jobs[len(jobs)-1].ID
	}
}

// reseal skips an event that does not open: it can never be sent, and must not block the rotation.
func (w waitingWebhook) reseal(tx *db.Tx) (bool, error) {
	sealed, err := base64.StdEncoding.DecodeString(w.Sealed)
	if err != nil || tx.Box.Current(sealed) {
		return false, err
	}
	place := events.WebhookJob{ID: w.Event}.Place()
	body, unreadable := tx.Box.Open(place, sealed)
	if unreadable != nil {
		return false, nil
	}
	args := `jsonb_set(args, '$.sealed', ?)`
	if tx.IsPostgres() {
		args = `jsonb_set(args, '{sealed}', to_jsonb(CAST(? AS TEXT)))`
	}
	return tx.Changed(`UPDATE river_job SET args = `+args+` WHERE id = ?`, base64.StdEncoding.EncodeToString(tx.Box.Seal(place, body)), w.ID)
}

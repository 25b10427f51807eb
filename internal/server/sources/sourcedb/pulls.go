package sourcedb

import (
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// keepClosed is how long a closed pull request is remembered. A merge that is planned later than that waits for approval.
const keepClosed = 30 * 24 * time.Hour

// Pull is what a source knows of a pull request, without its plan.
type Pull struct {
	v1.PullRequest
	// Inputs is the digest of all that its comment was made from.
	Inputs string `json:"inputs,omitempty"`
	// Commented tells that it has a comment, which must be kept up to date.
	Commented bool `json:"commented,omitempty"`
	// Asked is the commit for which a maintainer has asked for a plan, and Command the last comment that no longer counts.
	Asked   string `json:"asked,omitempty"`
	Command int64  `json:"command,omitempty"`
	// Reviewed is the fingerprint of the first plan that was shown for the commit ReviewedHead.
	Reviewed     map[string]string `json:"reviewed,omitempty"`
	ReviewedHead string            `json:"reviewedHead,omitempty"`
	// Merged tells that its merge has been seen, whatever a list that lags says.
	Merged bool `json:"merged,omitempty"`
}

func pullPlace(what, source string, number int) string {
	return fmt.Sprintf("%s %s %d", what, source, number)
}

// OpenPulls returns a source's open pull requests, by number.
func OpenPulls(tx *db.Tx, source string) ([]*Pull, error) {
	return pulls(tx, source, `closed_at IS NULL`)
}

// GetPull returns one that may be closed, or nil.
func GetPull(tx *db.Tx, source string, number int) (*Pull, error) {
	return db.Optional(db.First(pulls(tx, source, `number = ?`, number)))
}

func pulls(tx *db.Tx, source, condition string, args ...any) ([]*Pull, error) {
	var rows []struct {
		Number int
		Pull   db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT number, sealed_pull AS pull FROM pull_requests WHERE source = ? AND workspace = @workspace AND `+condition+` ORDER BY number`,
		append([]any{source}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read the pull requests of source %s: %w", source, err)
	}
	found := make([]*Pull, len(rows))
	for i, row := range rows {
		if err := tx.Unseal(pullPlace("pull", source, row.Number), row.Pull, &found[i]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// PlanOfPull returns the plan in a pull request's comment, or nil.
func PlanOfPull(tx *db.Tx, source string, number int) (plan *v1.Plan, _ error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_plan FROM pull_requests WHERE source = ? AND number = ? AND workspace = @workspace`, source, number)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the plan of pull request %d: %w", number, err)
	}
	err = tx.Unseal(pullPlace("pull plan", source, number), sealed, &plan)
	return plan, err
}

// SavePull stores a pull request as open, and keeps its plan.
func SavePull(tx *db.Tx, source string, pull *Pull) error {
	tx.Notify(string(v1.KindSource), source)
	err := tx.Exec(`
		INSERT INTO pull_requests (source, number, sealed_pull, workspace) VALUES (?, ?, ?, @workspace)
		ON CONFLICT (source, number, workspace) DO UPDATE SET sealed_pull = excluded.sealed_pull, closed_at = NULL`,
		source, pull.Number, tx.Seal(pullPlace("pull", source, pull.Number), pull))
	return db.Wrap(err, "store pull request %d", pull.Number)
}

// SavePlanOfPull replaces the plan of one that is stored. It may be nil.
func SavePlanOfPull(tx *db.Tx, source string, number int, plan *v1.Plan) error {
	err := tx.Exec(`UPDATE pull_requests SET sealed_plan = ? WHERE source = ? AND number = ? AND workspace = @workspace`,
		tx.Seal(pullPlace("pull plan", source, number), plan), source, number)
	return db.Wrap(err, "store the plan of pull request %d", number)
}

// ClosePull drops the plan of one that is no longer open, and forgets those that were closed long ago.
func ClosePull(tx *db.Tx, source string, pull *Pull) error {
	pull.Inputs = "" // It may be opened again.
	if err := SavePull(tx, source, pull); err != nil {
		return err
	}
	err := tx.Exec(`UPDATE pull_requests SET closed_at = @now, sealed_plan = NULL WHERE source = ? AND number = ? AND workspace = @workspace`,
		source, pull.Number)
	if err != nil {
		return fmt.Errorf("close pull request %d: %w", pull.Number, err)
	}
	err = tx.Exec(`DELETE FROM pull_requests WHERE source = ? AND closed_at < ? AND workspace = @workspace`, source, db.At(tx.Now.Add(-keepClosed)))
	return db.Wrap(err, "forget old pull requests")
}

// DeletePulls forgets all of a source's pull requests.
func DeletePulls(tx *db.Tx, source string) error {
	err := tx.Exec(`DELETE FROM pull_requests WHERE source = ? AND workspace = @workspace`, source)
	return db.Wrap(err, "delete the pull requests of source %s", source)
}

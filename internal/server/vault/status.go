package vault

import (
	"cmp"
	"context"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Status tells how the references of the caller's workspace are doing. It does not call Vault.
func (s *Service) Status(ctx context.Context) (*v1.VaultStatus, error) {
	return db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) (*v1.VaultStatus, error) {
		allowed, err := access.VaultPaths(tx)
		if err != nil {
			return nil, err
		}
		secrets, err := readSecrets(tx, `TRUE`)
		if err != nil {
			return nil, err
		}
		status := &v1.VaultStatus{Configured: s.Client != nil, AllowedPaths: append([]string{}, allowed...), Items: []v1.VaultReference{}}
		for _, secret := range secrets {
			if err := secret.refreshPlans(tx); err != nil {
				return nil, err
			}
			for key := range secret.Keys {
				status.Items = append(status.Items, secret.show(key))
			}
		}
		slices.SortFunc(status.Items, func(a, b v1.VaultReference) int { return strings.Compare(a.Reference, b.Reference) })
		return status, nil
	})
}

func (s *secret) show(key string) v1.VaultReference {
	state := s.Keys[key]
	shown := v1.VaultReference{
		Reference: vaultref.Reference{Path: s.path, Key: key}.String(), State: v1.VaultCurrent,
		Units: state.Units, Behind: state.Behind, Error: cmp.Or(state.Error, state.Obstacle), ChangedAt: state.ChangedAt,
	}
	isStopped := false
	for _, p := range s.plansFor(key) {
		if p.Outcome != completed && p.Outcome != claimed && p.Withdrawn == "" {
			shown.Plans = append(shown.Plans, p.ID)
			isStopped = isStopped || p.Outcome == halted || p.Outcome == stopped
		}
	}
	switch {
	case shown.Error != "":
		shown.State = v1.VaultFailed
	case isStopped:
		shown.State = v1.VaultStopped
	case state.Behind > 0 || shown.Plans != nil:
		shown.State = v1.VaultUpdating
	}
	return shown
}

// Retry has the next poll plan a reference's value again, after its plan was stopped or a unit could not take it.
func (s *Service) Retry(ctx context.Context, request v1.VaultRetry) error {
	return s.db.Write(ctx, auth.ControlRollouts, func(tx *db.Tx) error {
		ref, err := vaultref.Parse(request.Reference)
		if err != nil {
			return refusal.Invalid("%v", err)
		}
		secret, err := readSecret(tx, ref.Path)
		if err != nil {
			return err
		}
		if secret.Keys[ref.Key] == nil {
			return refusal.NotFound("no cluster uses %s; see slipway get vault", ref)
		}
		if err := secret.refreshPlans(tx); err != nil {
			return err
		}
		retried := len(secret.Blocked) > 0
		clear(secret.Blocked)
		for _, p := range secret.plansFor(ref.Key) {
			if p.Outcome == halted || p.Outcome == stopped {
				p.Withdrawn, retried = tx.Caller.Name+" has asked for a new plan", true
			}
		}
		if !retried {
			return refusal.Conflict("no plan for %s has been stopped, and no cluster is blocked; see slipway get vault", ref)
		}
		if err := secret.save(tx); err != nil {
			return err
		}
		return audit.RecordIn(tx, tx.Workspace, "retry", "vault", ref.String())
	})
}

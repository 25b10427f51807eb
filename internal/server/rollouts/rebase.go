package rollouts

import (
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// A hotfix, a rotation or a renewal goes ahead of a cluster's open plan. Its part holds what that
// plan's part is to become, and one transaction releases the one and replaces the other.

// reserveAhead reserves the claims of a part that is not its cluster's open one, or says why it cannot.
func reserveAhead(tx *db.Tx, item Item) (obstacle string, _ error) {
	part, open := item.Part, item.Current.OpenPlan
	if open != "" && !part.Keeping(open) { // The cluster has raised it, and will again.
		if _, err := pending.TakeOutOf(tx, open, []string{part.Unit}, "plan "+part.Plan+" took its place"); err != nil {
			return "", err
		}
	}
	obstacle, err := claims.Replace(tx, part.Unit, part.Claims)
	if err != nil || obstacle == "" || !part.Keeping(open) {
		return obstacle, err
	}
	waiting, _, err := plandb.PartWithSpec(tx, open, part.Unit)
	if err != nil {
		return "", err
	}
	_, err = claims.Replace(tx, part.Unit, waiting.Claims) // It had them a moment ago.
	return obstacle, err
}

// rebase puts a part that has just been released into the one that waits.
func rebase(tx *db.Tx, released plandb.SealedPart) error {
	kept, name := released.Keeps, released.Unit
	waiting, spec, err := plandb.PartWithSpec(tx, kept.Plan, name)
	if err != nil {
		return err
	}
	current, err := clusterdb.GetByID(tx, released.UnitID)
	if err != nil {
		return err
	}
	obstacle, err := claims.Replace(tx, name, kept.Claims)
	if err != nil {
		return err
	}
	if obstacle != "" {
		_, err := pending.TakeOutOf(tx, kept.Plan, []string{name}, obstacle)
		return err
	}
	waiting.Unrebased = &plandb.Kept{Plan: released.Plan, Spec: spec, Claims: waiting.Claims, Revision: waiting.Revision}
	if own := waiting.Ownership; own != nil && released.Ownership != nil && released.Ownership.Source == own.Source {
		own.Settings = specdiff.OfCluster(tx.Key(), kept.Spec)
	}
	if kept.Spec.Records != spec.Records {
		waiting.RecordsDigest = kept.RecordsDigest
	}
	waiting.Base, waiting.Revision, waiting.Claims = current.ReleaseID, kept.Revision, kept.Claims
	if err := plandb.SaveParts(tx, plandb.SealPart(tx.Codec, waiting, current.Spec, kept.Spec)); err != nil {
		return err
	}
	return rolloutdb.SetRevision(tx, kept.Plan, current.ID, kept.Revision)
}

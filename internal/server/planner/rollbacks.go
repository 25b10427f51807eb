package planner

import (
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// A rollback that a policy has made is nobody's edit, so the commit with the fix need not overwrite it by hand.

// readRolledBack returns the documents of a snapshot that are as a recent rollback of a source's plan has left them.
func readRolledBack(tx *db.Tx, base *snapshot, source string) (sets.Set[v1.DocumentRef], error) {
	const recent = 50
	rollbacks, err := plandb.Newest(tx, plans.RollbackAuthor, recent)
	if err != nil {
		return nil, err
	}
	ids, restored := sets.New[string](), sets.New[v1.DocumentRef]()
	for _, rollback := range rollbacks {
		undone, err := plandb.OriginOf(tx, rollback.Undoes)
		if err != nil {
			return nil, err
		}
		if undone.Source != source {
			continue
		}
		ids.Insert(rollback.ID)
		change, err := addondb.ChangeOf(tx, rollback.ID, rollback.Addon)
		if err != nil {
			return nil, err
		}
		if change != nil && document.Same(change.After, base.addon(change.Name)) {
			restored.Insert(addonRef(change.Name))
		}
	}

	for name, c := range base.clusters {
		if ids.Has(c.ReleaseID.Plan) {
			restored.Insert(clusterRef(name))
		}
	}
	for name, catalog := range base.catalogs {
		if catalog != nil && ids.Has(catalog.Plan) {
			restored.Insert(catalogRef(name))
		}
	}
	return restored, nil
}

func (c *continuation) rolledBack(ref v1.DocumentRef) bool { return c != nil && c.restored.Has(ref) }

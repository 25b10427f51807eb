package fleet

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Files that go back on a change which still waits find nothing to do, but must keep it from being carried out.

// readOvertaken finds the waiting plans of a source that prune or edit what its documents now speak of again.
func (s *snapshot) readOvertaken(tx *store.Tx, request v1.Change, set *document.Set) error {
	named := map[v1.DocumentRef]bool{}
	for _, name := range request.Destroy {
		named[v1.DocumentRef{Kind: v1.KindCluster, Name: name}] = true
	}
	for _, doc := range set.Clusters {
		named[v1.DocumentRef{Kind: v1.KindCluster, Name: doc.Metadata.Name}] = true
	}
	for _, doc := range set.Templates {
		named[v1.DocumentRef{Kind: v1.KindTemplate, Name: doc.Metadata.Name}] = true
	}
	for _, doc := range set.Catalogs {
		named[v1.DocumentRef{Kind: v1.KindCatalog, Name: doc.Metadata.Name}] = true
	}
	for _, doc := range set.StoredDocuments() {
		named[v1.RefOf(doc)] = true
	}
	waiting, err := tx.WaitingPlans()
	for _, p := range waiting {
		touched := slices.Concat(p.Pruned, p.Saved())
		for _, name := range p.Catalogs {
			touched = append(touched, v1.DocumentRef{Kind: v1.KindCatalog, Name: name})
		}
		for _, name := range p.Destroys {
			touched = append(touched, v1.DocumentRef{Kind: v1.KindCluster, Name: name})
		}
		if request.Resources != nil { // The older plan would mark them with an edition that is past.
			touched = append(touched, p.Adopted...)
		}
		if p.Source == request.Source && p.Cause == causeApply && slices.ContainsFunc(touched, func(ref v1.DocumentRef) bool { return named[ref] }) {
			s.overtaken = append(s.overtaken, p.ID)
		}
	}
	return err
}

// addCancellations notes what the plan takes out of older ones without changing it.
func (d *draft) addCancellations() {
	clusters := map[string][]string{}
	for _, part := range d.Settled {
		c, waiting := d.base.clusters[part.Spec.Name], d.base.pending[part.Spec.Name]
		switch {
		case !hasWaitingChange(c) || d.ahead.leavesOut(c.Spec.Name):
		case d.intent.Cause == causeUpgrade && waiting != nil && waiting.Template == c.Spec.Template: // An upgrade speaks of nothing else.
		default:
			clusters[c.OpenPlan] = append(clusters[c.OpenPlan], c.Spec.Name)
		}
	}
	for _, id := range d.base.overtaken {
		clusters[id] = nil
	}
	for _, id := range slices.Sorted(maps.Keys(clusters)) {
		d.Cancels = append(d.Cancels, v1.Cancellation{Plan: id, Clusters: clusters[id]})
	}
}

// cancel ends the older plans that a plan overtakes whole, and returns the clusters to take out of the others.
func (c *change) cancel(p *loaded) (clusters []string, err error) {
	open, err := c.OpenParts()
	for _, cancellation := range p.Cancels {
		for _, name := range cancellation.Clusters {
			if open[name] == cancellation.Plan {
				clusters = append(clusters, name)
			}
		}
		if cancellation.Clusters != nil || err != nil {
			continue
		}
		var older *v1.Plan
		if older, err = c.Plan(cancellation.Plan); err == nil && older.State == v1.PlanWaiting {
			c.notes, err = append(c.notes, "plan "+older.ID+" is now superseded"), c.end(older, v1.PlanSuperseded)
		}
	}
	return clusters, err
}

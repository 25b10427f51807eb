package planner

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// CatchUp gives the clusters that a plan of an add-on has missed what has been released for their labels since; in all workspaces.
// It takes a limited number at a time. Replicas may call it at once, since the plan of the slower one is stale.
func (s *Service) CatchUp(ctx context.Context) error {
	const maxClusters = 200
	due, failures := db.Query(ctx, s.DB, auth.GlobalAdmin, func(tx *db.Tx) ([]addondb.Check, error) { return addondb.DueChecks(tx, maxClusters) })
	byWorkspace := map[string][]addondb.Check{}
	for _, check := range due {
		byWorkspace[check.Workspace] = append(byWorkspace[check.Workspace], check)
	}
	for workspace, checks := range byWorkspace {
		err := s.catchUp(auth.AsServer(ctx, workspace), checks)
		failures = errors.Join(failures, db.Wrap(err, "bring add-ons up to date in workspace %s", workspace))
	}
	return failures
}

// catchUp does not try a cluster again that is blocked. It returns the errors of those.
func (s *Service) catchUp(ctx context.Context, checks []addondb.Check) error {
	if err := s.Plans.Settle(ctx); err != nil {
		return err
	}
	intent := v1.Intent{Cause: plandb.CauseCatchUp, Message: "gives clusters what has been released for their labels"}
	g, err := s.draftWith(ctx, intent, unlimitedSlot(), func(g *drafting) error {
		r := &resolver{request: &v1.Change{}, base: g.base, target: &target{documents: &document.Set{}}}
		if err := g.base.read(ctx, func(tx *db.Tx) error { return r.resolveCatchUp(tx, checks) }); err != nil {
			return err
		}
		return g.planTarget(ctx, r.target)
	})
	if err != nil {
		return err
	}
	defer g.close()

	var failures error
	for _, d := range g.shown() {
		if err := g.base.read(ctx, d.askBeyondAuthor); err != nil {
			return err
		}
		err := s.startOwn(ctx, d, nil)
		if errors.Is(err, refusal.ErrStale) { // The next sweep looks again.
			return nil
		}
		failures = errors.Join(failures, err, d.blockedError())
	}
	ended := s.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return addondb.EndChecks(tx, checks) })
	return errors.Join(failures, ended)
}

// askBeyondAuthor has a plan of the server's wait for approval if the author of the add-on's last change could not have made it.
func (d *draft) askBeyondAuthor(tx *db.Tx) error {
	last, err := addondb.LastChange(tx, d.Addon)
	if last != nil && len(last.Namespaces) > 0 && !sets.New(last.Namespaces...).IsSuperset(d.Namespaces) {
		d.ApprovalReason = cmp.Or(d.ApprovalReason, "it changes objects outside the namespaces of whoever has last changed add-on "+d.Addon)
	}
	return err
}

// resolveCatchUp leaves out the add-ons for which a plan waits. That was made later than the cluster's labels, or gives it those.
func (r *resolver) resolveCatchUp(tx *db.Tx, checks []addondb.Check) error {
	ids := make([]string, len(checks))
	for i, check := range checks {
		ids[i] = check.ID
	}
	clusters, err := clusterdb.WithIDs(tx, ids...)
	if err != nil {
		return err
	}
	r.base.add(clusters...)
	r.addons.CatchUp = map[string]bool{}
	if err := r.readAddons(tx); err != nil {
		return err
	}

	addons := sets.New[string]()
	for _, doc := range document.Only[*v1.AddonDocument](r.base.Documents) {
		addons.Insert(doc.Metadata.Name)
	}
	for _, unit := range r.base.clusters { // A cluster may still have one that has been deleted.
		addons.Insert(unit.Addon)
	}
	addons.Delete("")

	for _, c := range clusters {
		for addon := range addons {
			name := v1.UnitName(c.Name, addon)
			unit := r.base.clusters[name]
			r.addons.CatchUp[name] = !c.Infrastructure.Deleting() && (unit == nil || unit.OpenPlan == "" || unit.HasOwnPlan())
		}
	}
	return r.base.readRivals(tx, r.documents, nil)
}

package planner

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// lookAhead goes through the checks and choices of starting the plan, with no writes. So a plan shows, and refuses, what a start would.
func (d *draft) lookAhead(ctx context.Context) error {
	return d.base.db.Read(ctx, auth.Read, func(tx *db.Tx) error {
		terms, err := rollouts.TermsFor(tx, d.intent, slices.Concat(d.whole.SaveDocuments, d.SaveDocuments))
		if err != nil {
			return err
		}
		if slices.Contains(d.Policies, terms.PolicyName) && d.base.hasPolicy(terms.PolicyName) && slices.ContainsFunc(d.Parts, d.changesStored) {
			d.warn("this plan edits the rollout policy %s, and goes by the edited one itself", terms.PolicyName)
		}
		d.outlook.Keeps = d.ahead.plans(d.Addon)
		if d.Empty() && len(d.Blocked) == 0 && d.outlook.Keeps != nil {
			kept := d.outlook.Keeps[0]
			return refusal.Conflict("all that this would change in %s waits in plan %s of %s, and an emergency does not carry that; approve or end that plan",
				problem.Names("cluster", kept.Clusters), kept.Plan, kept.Author)
		}
		return d.describeStart(tx, terms)
	})
}

func (d *draft) changesStored(part plan.Part) bool { return d.base.clusters[part.Spec.Name] != nil }

func (s *snapshot) hasPolicy(name string) bool {
	return plan.FindDocument(v1.DocumentRef{Kind: v1.KindPolicy, Name: name}, s.Documents) != nil
}

// describeStart tells which plans it would replace, and in which waves its clusters would go.
func (d *draft) describeStart(tx *db.Tx, terms rolloutdb.Terms) error {
	content, specs := d.content, map[string]*render.Spec{}
	proposal := rollouts.Proposal{Plan: d.header(), Content: &content, Terms: terms, Clusters: map[string]*clusterdb.Row{}}
	for _, part := range d.parts("") {
		proposal.Parts = append(proposal.Parts, part.Part)
		specs[part.Unit] = part.Spec
		if d.placeholders != nil { // Older plans have real secrets, which a guess must not be compared with.
			specs[part.Unit] = cmp.Or(part.Before, &render.Spec{Name: part.Unit, Addon: part.Spec.Addon})
		}
		if stored := d.base.clusters[part.Unit]; stored != nil {
			proposal.Clusters[part.Unit] = &stored.Row
		}
	}
	nextSpec := func(cluster string) (*render.Spec, error) { return specs[cluster], nil }
	overlaps, err := plans.FindOverlaps(tx, proposal.Plan, proposal.Parts, proposal.Clusters, nextSpec)
	if err != nil {
		return err
	}
	d.outlook.Replaces, content.Carried = overlaps.Replaced, overlaps.Carried
	placement, err := rollouts.Place(tx, proposal)
	if err != nil {
		return err
	}
	return placement.Describe(&d.outlook)
}

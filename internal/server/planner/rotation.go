package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// rotation is the baseline of a plan that changes generated values, or those from Vault, and nothing else.
// A new render also has the
// edits of records and profiles that the cluster has not been given yet, so only the values' effect is taken from it.
type rotation struct{ *snapshot }

// newRotation leaves the prepared clusters the claims that they hold.
func newRotation(ctx context.Context, base *snapshot, prepared *render.Fleet) (rotation, error) {
	held, err := db.Query(ctx, base.db, auth.Read, func(tx *db.Tx) (map[string][]inventory.Claim, error) {
		return claims.Held(tx, slices.Collect(maps.Keys(base.clusters))...)
	})
	for _, c := range prepared.Clusters {
		c.Claims = held[c.Spec.Name]
		base.keepKubernetes(c.Spec.Name)
	}
	return rotation{base}, err
}

// keepKubernetes has a cluster's charts rendered for the version that they were, whatever its agent has reported since.
func (s *snapshot) keepKubernetes(name string) {
	reported := s.Reported[name]
	if reported.Kubernetes == "" { // No agent has called, or it is an add-on, which keeps its version anyway.
		return
	}
	reported.Kubernetes = s.Clusters[name].RenderedFor
	s.Reported[name] = reported
}

// Compare implements plan.Baseline. It narrows the next revision and the cluster's spec in place.
func (r rotation) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (*revision.Revision, string, error) {
	released, err := r.released(ctx, c.Spec.Name)
	if err != nil {
		return nil, "", fmt.Errorf("read the released revision: %w", err)
	}
	block := func(why any) error {
		const message = "its values cannot be rotated apart from a change that it has not been given yet (%v); apply the cluster first"
		return c.Spec.Attribute(v1.Problems{v1.NewProblem(v1.Position{}, "", message, why)})
	}
	unchanged, base := c.RenderUnchanged(ctx)
	if base == nil {
		return nil, "", block("it does not render as it is")
	}
	if !document.Same(unchanged.Generated, c.Prior.Generated) {
		return nil, "", block("that makes generated values too")
	}
	merged, err := released.Merge(base, next)
	if err != nil {
		return nil, "", block(err)
	}
	spec := *c.Prior
	spec.Generated, spec.Usage, spec.Approval = c.Spec.Generated, c.Spec.Usage, c.Spec.Approval
	spec.TakeVault(c.Prior, &c.Spec)
	spec.Observed = c.Spec.ObservedAfterRotation(c.Prior, unchanged)
	if unchanged.Machines == spec.Machines {
		spec.Machines = c.Spec.Machines
	} else if unchanged.Machines != c.Spec.Machines {
		return nil, "", block("both change its machines")
	}
	c.Spec, c.Advice = spec, nil
	*next = *merged
	return r.snapshot.Compare(ctx, c, next)
}

// guardWideRotations has a plan wait that replaces a chart's passwords along with its certificates, or a CA along with one.
func (d *draft) guardWideRotations(rotate map[string][]string) {
	for _, part := range d.Parts {
		keys := rotate[part.Spec.Name]
		if len(keys) == 0 {
			continue
		}
		for _, value := range d.base.Clusters[part.Spec.Name].Values() {
			if value.ReplacesCA && slices.Contains(keys, value.Key) {
				d.ApprovalReason = "it replaces the CA of " + value.Key + " too, since the chart has not kept that CA's key"
			}
		}
		if i := slices.IndexFunc(keys, part.Spec.MixesCertificates); i >= 0 {
			d.ApprovalReason = "it replaces all values of " + keys[i] + ", its passwords too"
			d.warn("to rotate one value of %s, name it; slipway describe cluster %s lists them", keys[i], part.Spec.Name)
			return
		}
	}
}

package agent

import (
	"context"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
)

// firstStatusTimeout is how long an object waits for its first status, before the agent checks whether its kind gets any.
const firstStatusTimeout = 2 * time.Minute

// healthCheck works out the health of an object at the end of its sync.
type healthCheck struct{ *objectSync }

// update records the health in the item. The reason becomes the message of an object that is applied.
func (c healthCheck) update(ctx context.Context) {
	it := c.it
	applied := it.result == v1.ResultApplied
	var reason string
	switch {
	case applied && c.job().isGone():
		it.health, reason = c.job().pastHealth(it.unit.release.Cluster)
	case applied && it.missing: // It was created once, and need not stay.
		it.health = v1.HealthHealthy
	case it.missing:
		it.health = v1.HealthUnknown
	default:
		it.health, reason = c.ofLive(ctx)
	}
	if !applied {
		return
	}
	it.message = kube.Redact(it.Object, reason)
	if it.group.Mode == v1.ModeOnce && !c.job().runsOnce() {
		it.Done = it.health == v1.HealthHealthy
	}
}

func (c healthCheck) ofLive(ctx context.Context) (v1.Health, string) {
	evidence, err := c.evidence(ctx)
	if err != nil {
		c.it.retryBy(c.now.Add(maxReconnectDelay))
		return v1.HealthProgressing, "its health is not known: " + err.Error()
	}
	state, reason := c.it.unit.judge.Of(c.live, evidence)
	if c.it.Statusless && reason == "" {
		reason = "no controller gives its kind a status"
	}
	return state, reason
}

// evidence asks the cluster about an object whose own status does not decide its health.
func (c healthCheck) evidence(ctx context.Context) (evidence health.Evidence, err error) {
	it := c.it
	it.Statusless = it.Statusless && health.LacksStatus(c.live)
	switch {
	case kube.IsPendingClaim(c.live):
		// Its class may be created after it, and no watch reports that.
		age := c.now.Sub(c.live.GetCreationTimestamp().Time)
		it.retryBy(c.now.Add(min(max(age, time.Second), resyncInterval)))
		evidence.BindsOnUse, err = c.Cluster.BindsOnUse(ctx, c.live)
	case isCustom(it.ObjectID) && health.LacksStatus(c.live) && !it.Statusless:
		evidence.ExpectsStatus, err = c.expectsStatus(ctx)
	}
	return evidence, err
}

// expectsStatus reports whether an object with no status is still going to get one.
//
// Many CRDs declare conditions that nothing ever writes. So the wait ends once the
// group's workloads have been healthy for a while, if no object of the kind has a status.
func (c healthCheck) expectsStatus(ctx context.Context) (bool, error) {
	it := c.it
	declared, err := c.statusKinds.Declared(ctx, it.target)
	if err != nil || !declared {
		return false, err
	}
	since := c.live.GetCreationTimestamp().Time
	if c.lastUnhealthy[it.group.Name].After(since) {
		since = c.lastUnhealthy[it.group.Name]
	}
	deadline := since.Add(firstStatusTimeout)
	if c.now.Before(deadline) {
		it.retryBy(deadline)
		return true, nil
	}
	written, err := c.statusKinds.Written(ctx, it.target)
	if err != nil {
		return false, err
	}
	it.Statusless = !written
	return written, nil
}

// noteUnhealthyWorkloads notes which groups have a workload that is not healthy. It may be the operator of their custom resources.
func (p *pass) noteUnhealthyWorkloads(belowTier int) {
	for _, it := range p.items {
		if it.Tier < belowTier && isWorkload(it.ObjectID) && it.health != v1.HealthHealthy {
			p.lastUnhealthy[it.group.Name] = p.now
		}
	}
}

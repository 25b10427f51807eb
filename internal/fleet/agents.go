package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Poll returns the cluster's release once it differs from the one that the
// agent knows, or nil if the wait ends first. It is also the agent's heartbeat.
func (f *Fleet) Poll(ctx context.Context, token string, poll wire.Poll) (*wire.Release, error) {
	agent, err := f.Authenticate(ctx, token, auth.Agent)
	if err != nil {
		return nil, err
	}
	if err := f.write(ctx, func(c *change) error { return c.greet(agent, poll) }); err != nil {
		return nil, err
	}
	woken := f.news.next(agent.Cluster) // Before reading, so that no release falls in between.
	look := func(tx *store.Tx) (*wire.Release, error) {
		if _, err := authenticate(tx, token, auth.Agent); err != nil { // It may have been revoked during the wait.
			return nil, err
		}
		return releaseFor(tx, agent, poll)
	}
	if release, err := query(ctx, f, look); release != nil || err != nil {
		return release, err
	}
	select {
	case <-woken:
		return query(ctx, f, look) // If that finds nothing, the agent calls again, which is how a rollout learns that it is alive.
	case <-time.After(time.Duration(poll.Wait) * time.Second):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// greet binds a cluster to the Kubernetes cluster that its agent first calls from.
func (c *change) greet(agent auth.Caller, poll wire.Poll) error {
	stored, err := c.ClusterByID(agent.Cluster)
	if err != nil {
		return err
	}
	switch deleted, err := c.Archived(poll.Cluster); {
	case err != nil:
		return err
	case poll.Cluster != "" && poll.Cluster != stored.ID && !deleted:
		return refuse(ErrConflict, "this token is for cluster %s (%s), but the agent has been serving another (%s); "+
			"give it that cluster's token, or delete the Secret slipway-system/slipway-agent-state and restart the agent",
			stored.Spec.Name, stored.ID, poll.Cluster)
	case stored.Site != "" && stored.Site != poll.Site:
		return refuse(ErrConflict, "this token is for cluster %[1]s, whose agent runs in another Kubernetes cluster; if %[1]s was rebuilt, run slipway cluster token %[1]s --rebind",
			stored.Spec.Name)
	}
	watched := []rollout.Stage{rollout.Released}
	if stored.Offline(c.Now) != "" {
		watched = append(watched, rollout.Pending)
	}
	if err := errors.Join(c.Seen(stored.ID, poll.Site), c.alert(stored.ID, watched...)); err != nil {
		return err
	}
	return c.askToReplace(stored) // The plan that it last asked with may have expired.
}

func releaseFor(tx *store.Tx, agent auth.Caller, poll wire.Poll) (*wire.Release, error) {
	c, err := tx.ClusterByID(agent.Cluster)
	var dryRun string
	if err == nil && poll.DryRuns {
		dryRun, err = tx.NextDryRun(c.ID, poll.DryRun)
	}
	if err != nil || c.Stamp == poll.Stamp && c.Paused == poll.Paused && dryRun == "" {
		return nil, err
	}
	r, err := revision.Unpack(c.Revision, tx.Blob)
	if err != nil {
		return nil, err
	}
	release := &wire.Release{
		Stamp: c.Stamp, Cluster: c.Spec.Name, UUID: c.ID, Revision: c.Revision,
		Groups: r.Groups, Health: r.Health, Grants: unconfirmed(c), Paused: c.Paused, DryRun: dryRun,
	}
	if poll.Cluster != c.ID { // greet has found that one deleted.
		release.Succeeds = poll.Cluster
	}
	release.Checksum = release.Sum()
	release.Continues, err = tx.HasReleased(c.ID, poll.Applied)
	return release, err
}

// Report stores an agent's report. One about an older release changes nothing
// that a report about the newest has said.
func (f *Fleet) Report(ctx context.Context, agent auth.Caller, report wire.Report) error {
	return f.write(ctx, func(c *change) error {
		stored, err := c.ClusterByID(agent.Cluster)
		if err != nil {
			return err
		}
		current := report.Release == stored.Stamp
		if !current && stored.Report.Release == stored.Stamp {
			return nil
		}
		applied := stored.AppliedRevision
		if current && report.Sync == wire.Synced {
			applied = stored.Revision
		}
		// A grant that was used up stays so, whatever later reports leave out.
		report.Confirmed = slices.DeleteFunc(slices.Clone(stored.Grants), func(grant revision.Grant) bool {
			return !slices.Contains(report.Confirmed, grant) && !slices.Contains(stored.Report.Confirmed, grant)
		})
		if err := c.SaveReport(stored.ID, applied, report); err != nil {
			return err
		}
		if report.Paused != stored.Report.Paused {
			stored.Since = time.Time{}
			if err := errors.Join(c.SetPausedWithin(stored.ID, report.Paused), c.alert(stored.ID, rollout.Pending, rollout.Released)); err != nil {
				return err
			}
		}
		if stored.Report = report; !current {
			return nil
		}
		return errors.Join(c.noteSigns(stored), c.askToReplace(stored))
	})
}

// noteSigns tells rollouts what a report about the newest release means for them.
func (c *change) noteSigns(stored *store.Cluster) error {
	report := stored.Report
	synced, err := c.synced(stored)
	if err != nil {
		return err
	}
	ready, failing := synced && report.Health == health.Healthy, report.Sync == wire.Failed || report.Health == health.Degraded
	if ready == stored.Ready && failing != stored.FailingSince.IsZero() && !stored.Since.IsZero() {
		return nil
	}
	return errors.Join(c.SetSigns(stored.ID, ready, failing), c.FreeLeaving(stored.Spec.Name), c.alert(stored.ID, rollout.Released, rollout.Passed, rollout.Failed))
}

// synced passes over the differences in groups that are only reported on, which no release is meant to remove.
func (c *change) synced(stored *store.Cluster) (bool, error) {
	if stored.Report.Sync != wire.Drifted {
		return stored.Report.Sync == wire.Synced, nil
	}
	index, err := revision.Index(stored.Revision, c.Blob)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(stored.Report.Objects, func(o wire.ObjectStatus) bool {
		reportedOn := slices.ContainsFunc(index.Groups, func(g revision.Section) bool { return g.Name == o.Group && g.Mode == revision.Report })
		return o.Result != wire.Applied && o.Result != wire.Kept && (o.Result != wire.Differs || !reportedOn)
	}) && len(stored.Report.Objects) > 0, nil
}

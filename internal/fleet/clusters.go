package fleet

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Clusters returns the clusters whose labels match, by name.
func (f *Fleet) Clusters(ctx context.Context, selector labels.Selector) (clusters []wire.Cluster, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		all, err := tx.Clusters()
		for _, c := range all {
			if err == nil && selector.Matches(labels.Set(c.Spec.Labels)) {
				clusters = append(clusters, wire.Cluster{Cluster: *c.Spec.Document(), Status: status(c, tx.Now)})
			}
		}
		return err
	})
	return clusters, err
}

// Cluster returns a cluster with its values and each object's result.
func (f *Fleet) Cluster(ctx context.Context, name string) (result *wire.Cluster, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		c, err := cluster(tx, name)
		if err != nil {
			return err
		}
		result = &wire.Cluster{Cluster: *c.Spec.Document(), Status: status(c, tx.Now)}
		result.Status.Grants, result.Status.Values = unconfirmed(c), map[string]wire.Value{}
		for key, answer := range c.Spec.Answers {
			value := wire.Value{Origin: answer.Origin}
			if !answer.Secret {
				value.Value = answer.Value
			}
			result.Status.Values[key] = value
		}
		if result.Status.Source, err = tx.SourceOf(plan.Ref{Kind: plan.Cluster, Name: name}); err == nil && c.Report.Release == c.Stamp {
			result.Status.Objects, err = tx.ReportedObjects(c.ID)
		}
		return err
	})
	return result, err
}

// status believes a report only while it is about the newest release and its agent keeps calling.
func status(c *store.Cluster, now time.Time) wire.ClusterStatus {
	s := wire.ClusterStatus{
		UUID: c.ID, Release: c.Number, Revision: c.Revision, AppliedRevision: c.AppliedRevision,
		Infrastructure: "Attached", Sync: wire.Pending, Health: health.Unknown,
		Paused: c.Paused || c.Report.Paused, OpenPlan: c.OpenPlan, Facts: c.Report.Facts,
	}
	if c.SeenAt.IsZero() {
		s.Message = "no agent has called yet; start one with: slipway cluster join " + c.Spec.Name
		return s
	}
	s.LastSeen = &c.SeenAt
	switch {
	case now.Sub(c.SeenAt) > rollout.LongestSilence:
		s.Sync, s.Message = wire.NoData, "the agent has been silent since "+c.SeenAt.Format(time.RFC3339)
	case c.Report.Release != c.Stamp:
		s.Message = "the agent has not reported on this release yet"
	default:
		s.Sync, s.Health, s.Message = c.Report.Sync, c.Report.Health, c.Report.Message
	}
	if c.Report.Trouble != "" && s.Sync != wire.NoData {
		s.Message = strings.TrimPrefix(s.Message+"; it cannot fetch its release: "+c.Report.Trouble, "; ")
	}
	return s
}

// changeCluster changes one cluster, and wakes its agent and its rollouts.
func (f *Fleet) changeCluster(ctx context.Context, name string, run func(*change, *store.Cluster) error) error {
	return f.write(ctx, func(c *change) error {
		stored, err := cluster(c.Tx, name)
		if err != nil {
			return err
		}
		c.wake = append(c.wake, stored.ID)
		if err := run(c, stored); err != nil {
			return err
		}
		return c.alert(stored.ID, rollout.Pending, rollout.Released)
	})
}

// SetPaused stops or resumes enforcement. A paused agent writes nothing, and reports what differs.
func (f *Fleet) SetPaused(ctx context.Context, name string, paused bool) error {
	return f.changeCluster(ctx, name, func(c *change, stored *store.Cluster) error { return c.SetPaused(stored.ID, paused) })
}

// DeleteCluster revokes a cluster's tokens and archives it. Nothing in it is
// pruned. A cluster that is only forgotten is still running, so it keeps its records.
func (f *Fleet) DeleteCluster(ctx context.Context, name string, forget bool) error {
	return f.changeCluster(ctx, name, func(c *change, stored *store.Cluster) error { return c.deleteCluster(stored, forget) })
}

func (c *change) deleteCluster(stored *store.Cluster, forget bool) error {
	name, free := stored.Spec.Name, c.FreeClaims
	if forget {
		free = c.ForgetClaims
	}
	if stored.OpenPlan != "" {
		if err := c.takeOut([]string{name}, "the cluster was deleted"); err != nil {
			return err
		}
	}
	c.wake = append(c.wake, stored.ID)
	return errors.Join(free(name), c.RevokeTokens(agentOf(stored)), c.ArchiveCluster(stored.ID),
		c.Unmark(plan.Ref{Kind: plan.Cluster, Name: name}), c.alert(stored.ID, rollout.Released, rollout.Failed))
}

package fleet

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Clusters returns a page of the clusters that a search finds. Pages go by the last cluster of the one before, so none is skipped when others come and go.
func (f *Fleet) Clusters(ctx context.Context, search v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.List[v1.Cluster], error) {
		selector, err := labels.Parse(search.Selector)
		if err != nil {
			return nil, refuse(ErrInvalid, "invalid selector: %v", err)
		}
		var after *store.Place
		if text, err := base64.RawURLEncoding.DecodeString(search.Continue); search.Continue != "" && (err != nil || json.Unmarshal(text, &after) != nil) {
			return nil, badContinue()
		}
		found, next, total, err := tx.SearchClusters(search, selector, after, cmp.Or(search.Limit, math.MaxInt32-1))
		if errors.Is(err, store.ErrSearch) {
			return nil, refuse(ErrInvalid, "%v", err)
		}
		list := &v1.List[v1.Cluster]{Items: make([]v1.Cluster, len(found)), Total: total}
		for i, c := range found {
			list.Items[i] = v1.Cluster{ClusterDocument: f.visibleCluster(*c.Spec.Document()), Status: status(c, tx.Now)}
		}
		if next != nil {
			text, _ := json.Marshal(next) // It holds only strings.
			list.Continue = base64.RawURLEncoding.EncodeToString(text)
		}
		return list, err
	})
}

// Overview returns all clusters whose labels match, in short.
func (f *Fleet) Overview(ctx context.Context, selector labels.Selector) ([]v1.ClusterSummary, error) {
	glances, err := query(ctx, f, auth.Read, func(tx *store.Tx) ([]v1.ClusterSummary, error) { return tx.Overview(selector) })
	if errors.Is(err, store.ErrSearch) {
		return nil, refuse(ErrInvalid, "%v", err)
	}
	return glances, err
}

// ClusterIDs returns each cluster's UUID, by name.
func (f *Fleet) ClusterIDs(ctx context.Context) (map[string]string, error) {
	return query(ctx, f, auth.Read, (*store.Tx).ClusterIDs)
}

// ClustersEver returns the clusters with their values, the deleted ones too; or only the one with a UUID, if that is given.
func (f *Fleet) ClustersEver(ctx context.Context, id string) ([]*v1.Cluster, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (shown []*v1.Cluster, err error) {
		all, err := tx.ClustersEver(id)
		for i := 0; i < len(all) && err == nil; i++ {
			shown = append(shown, withValues(all[i], tx.Now))
		}
		if err != nil {
			return nil, err
		}
		return shown, f.maskClusters(tx, shown...)
	})
}

// Cluster returns a cluster with its values and each object's result.
func (f *Fleet) Cluster(ctx context.Context, name string) (*v1.Cluster, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.Cluster, error) {
		c, err := cluster(tx, name)
		if err != nil {
			return nil, err
		}
		shown := withValues(c, tx.Now)
		shown.Status.Generated = showGenerated(c.Spec)
		mark, err := tx.MarkOf(v1.DocumentRef{Kind: v1.KindCluster, Name: name})
		if shown.Status.Source, shown.Status.Resource = mark.Source, mark.Resource.Name; err == nil && c.Report.Release == c.ReleaseID {
			shown.Status.Objects, err = tx.ReportedObjects(c.ID)
		}
		if err != nil {
			return nil, err
		}
		return shown, f.maskClusters(tx, shown)
	})
}

func withValues(c *store.Cluster, now time.Time) *v1.Cluster {
	shown := &v1.Cluster{ClusterDocument: *c.Spec.Document(), Status: status(c, now)}
	shown.Status.Grants, shown.Status.Values = unconfirmed(c), map[string]v1.EffectiveValue{}
	for key, answer := range c.Spec.Answers {
		value := v1.EffectiveValue{Origin: answer.Origin, Catalog: answer.Catalog}
		if !answer.Secret {
			value.Value = answer.Value
		}
		shown.Status.Values[key] = value
	}
	return shown
}

// cluster returns a stored cluster, or an error that tells the user what there is instead.
func cluster(tx *store.Tx, name string) (*store.Cluster, error) {
	c, err := tx.Cluster(name)
	if !errors.Is(err, store.ErrNotFound) {
		return c, err
	}
	open, err := tx.OpenParts()
	if id, waits := open[name]; waits {
		return nil, refuse(ErrNotFound, "cluster %s does not exist until its plan is approved: slipway approve %s", name, id)
	}
	return nil, cmp.Or(err, refuse(ErrNotFound, "no cluster %q; see slipway get clusters", name))
}

// Reveal returns a cluster's password or generated value. It is logged before it is shown.
func (f *Fleet) Reveal(ctx context.Context, name, key string) (secret *v1.RevealedSecret, err error) {
	err = f.write(ctx, auth.Reveal, func(c *change) error {
		stored, err := cluster(c.Tx, name)
		if err != nil {
			return err
		}
		secrets := stored.Spec.Secrets()
		if answer := stored.Spec.Answers[key]; answer.Origin == v1.OriginProfile { // Another template may have made it a password.
			secrets[key] = answer.Value
		}
		if secrets[key] == nil {
			return refuse(ErrNotFound, "cluster %s has no password or generated value %s%s", name, problem.Quote(key), problem.Suggest(key, slices.Collect(maps.Keys(secrets))))
		}
		secret = &v1.RevealedSecret{}
		secret.Value, err = json.Marshal(secrets[key])
		return errors.Join(err, c.auditIn(c.Workspace, "reveal", "cluster", name, v1.AuditChange{Field: key, Hidden: true}))
	})
	return secret, err
}

func status(c *store.Cluster, now time.Time) v1.ClusterStatus {
	s := reported(c, now)
	showMachines(&s, c, now)
	s.Message = v1.RedactURLs(s.Message)
	warnOfCertificates(&s, c, now)
	return s
}

// reported believes a report only while it is about the newest release and its agent keeps calling.
func reported(c *store.Cluster, now time.Time) v1.ClusterStatus {
	s := v1.ClusterStatus{
		UUID: c.ID, ClusterUID: c.Site, Release: c.Number, Revision: c.Revision, AppliedRevision: c.AppliedRevision,
		Sync: v1.SyncPending, Health: v1.HealthUnknown,
		Paused: c.Paused || c.Report.Paused, Held: c.Held, Deleted: c.Deleted, OpenPlan: c.OpenPlan, Facts: c.Report.Facts, Flux: c.Spec.Flux,
	}
	if c.SeenAt.IsZero() {
		s.Message = "no agent has called yet; start one with: slipway cluster join " + c.Spec.Name
		return s
	}
	s.LastSeen = &c.SeenAt
	switch {
	case now.Sub(c.SeenAt) > rollout.LongestSilence:
		s.Sync, s.Message = v1.SyncNoData, "the agent has been silent since "+c.SeenAt.Format(time.RFC3339)
	case c.Report.Disconnected != "":
		s.Sync, s.Message = v1.SyncFailed, c.Report.Disconnected
	case c.Report.Release != c.ReleaseID:
		s.Message = "the agent has not reported on this release yet"
	default:
		s.Sync, s.Health, s.Message = c.Report.Sync, c.Report.Health, c.Report.Message
		showTakeover(&s, c)
		showQuestion(&s, c)
	}
	if c.Held {
		s.Message = "it is held after a restore, and gets no release; see slipway cluster unhold"
	}
	if c.Report.PollError != "" && s.Sync != v1.SyncNoData {
		s.Message = strings.TrimPrefix(s.Message+"; it cannot fetch its release: "+c.Report.PollError, "; ")
	}
	return s
}

// changeCluster changes one cluster, and wakes its agent and its rollouts.
func (f *Fleet) changeCluster(ctx context.Context, right auth.Right, name string, run func(*change, *store.Cluster) error) error {
	return f.write(ctx, right, func(c *change) error {
		stored, err := cluster(c.Tx, name)
		if err != nil {
			return err
		}
		c.wake(stored.ID)
		if err := run(c, stored); err != nil {
			return err
		}
		return c.alert(stored.ID, v1.StagePending, v1.StageReleased)
	})
}

// SetPaused stops or resumes enforcement. A paused agent writes nothing, and reports what differs.
func (f *Fleet) SetPaused(ctx context.Context, name string, paused bool) error {
	return f.changeCluster(ctx, auth.Change, name, func(c *change, stored *store.Cluster) error {
		if stored.Paused == paused {
			return nil
		}
		return errors.Join(c.SetPaused(stored.ID, paused), c.audit("update", "cluster", name, changed("paused", !paused, paused)))
	})
}

// DeleteCluster revokes a cluster's tokens and archives it. Nothing in it is pruned. A cluster that is only
// forgotten is still running, so it keeps its records. One that Slipway has built goes once a task has reset its hosts.
func (f *Fleet) DeleteCluster(ctx context.Context, name string, forget bool, skipHosts ...string) error {
	return f.changeCluster(ctx, auth.Change, name, func(c *change, stored *store.Cluster) error {
		if err := f.May(auth.Approve); err != nil && stored.Spec.Manual() {
			return refuse(ErrForbidden, "deleting cluster %s needs approval: %v", name, err)
		}
		if !stored.Infrastructure.Deleting() {
			if err := checkUnlocked(c.Tx, v1.DocumentRef{Kind: v1.KindCluster, Name: name}); err != nil {
				return err
			}
		}
		return c.removeCluster(stored, forget, v1.TaskOptions{SkipHosts: skipHosts})
	})
}

func (c *change) removeCluster(stored *store.Cluster, forget bool, options v1.TaskOptions) error {
	if forget || stored.Infrastructure == v1.InfrastructureAttached {
		return c.deleteCluster(stored, forget)
	}
	if err := c.checkNotFrozen(stored.Spec.Name); err != nil {
		return err
	}
	_, err := c.destroy(stored, options)
	return errors.Join(err, c.audit("destroy", "cluster", stored.Spec.Name, changed("options", nil, options)))
}

func (c *change) deleteCluster(stored *store.Cluster, forget bool) error {
	if err := c.cancelTasks(stored); err != nil {
		return err
	}
	name, free := stored.Spec.Name, c.FreeClaims
	if forget {
		free = c.ForgetClaims
	}
	if err := c.takeOutFrom(c.PartsAhead, []string{name}, "the cluster was deleted"); err != nil {
		return err
	}
	if stored.OpenPlan != "" {
		if err := c.takeOutOf(stored.OpenPlan, []string{name}, "the cluster was deleted"); err != nil {
			return err
		}
	}
	c.wake(stored.ID)
	return errors.Join(free(name), c.RevokeAgents(stored.ID), c.ArchiveCluster(stored.ID), c.audit("delete", "cluster", name, changed("forget", nil, forget)),
		c.Unmark(v1.DocumentRef{Kind: v1.KindCluster, Name: name}), c.alert(stored.ID, v1.StageReleased, v1.StageFailed))
}

package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Poll returns the release of the caller's cluster once it differs from the one
// that the agent knows, or nil if the wait ends first. It is also the agent's heartbeat.
func (f *Fleet) Poll(ctx context.Context, poll v1.PollRequest) (*v1.Release, error) {
	if err := f.May(auth.Serve); err != nil {
		return nil, err
	}
	woken := f.news.next(f.by.Cluster) // Before reading, so that no release falls in between.
	pulse, err := f.pulse(ctx, poll)
	if err != nil {
		return nil, err
	}
	if f.routine(pulse, poll) {
		f.beat(pulse)
	} else if err := f.writeSmall(func(c *change) error { return c.greet(poll) }); err != nil {
		return nil, err
	}
	if release, err := f.releaseFor(ctx, pulse, poll); release != nil || err != nil {
		return release, err
	}
	select {
	case <-woken:
	case <-time.After(time.Duration(poll.Wait) * time.Second):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if pulse, err = f.pulse(ctx, poll); err != nil {
		return nil, err
	}
	return f.releaseFor(ctx, pulse, poll) // If that finds nothing, the agent calls again, which is how a rollout learns that it is alive.
}

// peek is a read for an agent, in its turn, with no snapshot.
func (f *Fleet) peek(ctx context.Context, run func(*store.Tx) error) error {
	leave, err := turn(ctx, f.serving)
	if err != nil {
		return err
	}
	defer leave()
	return f.store.Peek(ctx, f.scope(), run)
}

// pulse also finds out if the token has been revoked during a wait.
func (f *Fleet) pulse(ctx context.Context, poll v1.PollRequest) (pulse *store.Pulse, err error) {
	err = f.peek(ctx, func(tx *store.Tx) (err error) {
		pulse, err = tx.Pulse(f.by.Token, poll.DryRun)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, unknownToken()
	}
	if err == nil && !poll.DryRuns {
		pulse.DryRun = ""
	}
	return pulse, err
}

// routine reports whether a call tells nothing but that the agent is still there.
func (f *Fleet) routine(pulse *store.Pulse, poll v1.PollRequest) bool {
	mayAsk := pulse.Sync == v1.SyncFailed || pulse.Sync == v1.SyncDrifted && !pulse.Ready && !pulse.Paused
	return poll.Wait > 0 && poll.Cluster == pulse.ID && poll.ClusterUID == pulse.Site && poll.ReleaseID == pulse.ReleaseID &&
		pulse.Offline(f.Now()) == "" && !mayAsk && pulse.Lost != store.LostUnknown
}

// beats are the routine calls that have not been written yet. Losing them makes their agents look a minute older.
type beats struct {
	mutex sync.Mutex
	// clusters holds their UUIDs by the number of their release.
	clusters map[int64][]string
}

// beat has a second's routine calls written together, as of the first.
func (f *Fleet) beat(pulse *store.Pulse) {
	b := &f.beats
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.clusters == nil {
		b.clusters = map[int64][]string{}
		first := f.Now()
		time.AfterFunc(time.Second, func() { f.writeBeats(first) })
	}
	b.clusters[pulse.Number] = append(b.clusters[pulse.Number], pulse.ID)
}

func (f *Fleet) writeBeats(at time.Time) {
	f.beats.mutex.Lock()
	clusters := f.beats.clusters
	f.beats.clusters = nil
	f.beats.mutex.Unlock()
	err := f.writeSmall(func(c *change) (err error) {
		for number, ids := range clusters {
			err = errors.Join(err, c.SeenAll(ids, number, at), c.alertAll(ids, v1.StageReleased))
		}
		return err
	})
	if err != nil {
		f.Log.Warn("cannot note that agents have called", "error", err)
	}
}

// greet binds a cluster to the Kubernetes cluster that its agent first calls from.
func (c *change) greet(poll v1.PollRequest) error {
	stored, err := c.ClusterByID(c.by.Cluster)
	if err != nil {
		return err
	}
	if poll.Cluster != "" && poll.Cluster != stored.ID {
		if deleted, err := c.Archived(poll.Cluster); err != nil {
			return err
		} else if !deleted {
			return refuse(ErrConflict, "this token is for cluster %s (%s), but the agent has been serving another (%s); "+
				"give it that cluster's token, or delete the Secret slipway-system/slipway-agent-state and restart the agent",
				stored.Spec.Name, stored.ID, poll.Cluster)
		}
	}
	if stored.Site != "" && stored.Site != poll.ClusterUID {
		return refuse(ErrConflict, "this token is for cluster %[1]s, whose agent runs in another Kubernetes cluster; if %[1]s was rebuilt, run slipway cluster token %[1]s --rebind",
			stored.Spec.Name)
	}
	if err := c.checkLostReleases(stored, poll); err != nil {
		return err
	}
	if err := c.noteCall(stored, poll.ClusterUID); err != nil {
		return err
	}
	if err := c.setDisconnected(stored, ""); err != nil {
		return err
	}
	return c.askForGrants(stored) // The plan that it last asked with may have expired.
}

// noteCall notes that a cluster's agent has called from a Kubernetes cluster, and tells the rollouts that wait for that.
func (c *change) noteCall(stored *store.Cluster, site string) error {
	watched := []v1.RolloutStage{v1.StageReleased}
	if stored.Offline(c.Now) != "" {
		watched = append(watched, v1.StagePending)
		c.Notify("cluster", stored.Spec.Name)
	}
	if err := c.Seen(stored.ID, site); err != nil {
		return err
	}
	return c.alert(stored.ID, watched...)
}

// bind ties a cluster to a Kubernetes cluster ahead of its agent's first call, if one is named.
func (c *change) bind(stored *store.Cluster, site string) error {
	switch {
	case site == "" || site == stored.Site:
		return nil
	case stored.Site != "":
		return refuse(ErrConflict, "cluster %[1]s is bound to another Kubernetes cluster; if it was rebuilt, run slipway cluster token %[1]s --rebind", stored.Spec.Name)
	}
	return c.BindSite(stored.ID, site)
}

// releaseFor returns nil if there is no news for an agent.
func (f *Fleet) releaseFor(ctx context.Context, pulse *store.Pulse, poll v1.PollRequest) (release *v1.Release, err error) {
	known := pulse.ReleaseID == poll.ReleaseID && pulse.Paused == poll.Paused
	switch {
	case pulse.DryRun != "" && poll.Number > 0 && (known || pulse.Held):
		// An agent passes over a release with the stamp that it has, so this only carries the dry run.
		release = &v1.Release{ReleaseID: poll.ReleaseID, Paused: poll.Paused, UUID: pulse.ID, Revision: pulse.Revision, DryRun: pulse.DryRun}
	case known || pulse.Held:
		return nil, nil
	default:
		err = f.peek(ctx, func(tx *store.Tx) (err error) {
			release, err = newestRelease(tx, pulse.ID, poll)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	release.Checksum = release.ComputeChecksum()
	return release, nil
}

// newestRelease needs no snapshot: what its first query refers to never changes.
func newestRelease(tx *store.Tx, clusterID string, poll v1.PollRequest) (*v1.Release, error) {
	c, err := tx.ClusterByID(clusterID)
	if err != nil {
		return nil, err
	}
	r, err := tx.Revision(c.Revision)
	if err != nil {
		return nil, err
	}
	release := &v1.Release{
		ReleaseID: c.ReleaseID, Cluster: c.Spec.Name, UUID: c.ID, Revision: c.Revision,
		Groups: r.Groups, Health: r.Health, DataKinds: r.DataKinds, Grants: unconfirmed(c), Paused: c.Paused, AsksToAdopt: asksToAdopt(c),
	}
	if poll.Cluster != c.ID { // greet has found that one deleted.
		release.Succeeds = poll.Cluster
	}
	if release.Continues, err = tx.HasReleased(c.ID, poll.Applied); err != nil {
		return nil, err
	}
	if release.Continues {
		release.RolledBack, err = rolledBack(tx, c.ID, poll.Applied, r.Groups)
	}
	return release, err
}

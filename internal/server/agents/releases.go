package agents

import (
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// releaseRequest is an agent that lacks its cluster's newest release.
type releaseRequest struct {
	cluster *clusterdb.Row
	poll    *v1.PollRequest
}

// releaseFor returns nil if there is nothing new for an agent.
func (s *Service) releaseFor(state *pollState, poll *v1.PollRequest) (*v1.Release, error) {
	nothingNew := state.Held || state.ReleaseID == poll.ReleaseID && state.Paused == poll.Paused
	switch {
	case !nothingNew:
		return s.releases.Do(releaseRequest{state.Row, poll})
	case state.dryRun == "" || poll.Number == 0:
		return nil, nil
	}
	// An agent ignores a release with the ID that it has, so this only carries the dry run.
	release := &v1.Release{ReleaseID: poll.ReleaseID, Paused: poll.Paused, UUID: state.ID, Revision: state.Revision, DryRun: state.dryRun}
	release.Checksum = release.ComputeChecksum()
	return release, nil
}

// readReleases needs no snapshot: what a cluster's row refers to never changes. Objects that clusters share are read once.
func (s *Service) readReleases(requests []releaseRequest) ([]*v1.Release, error) {
	var digests []string
	var applied []clusterdb.Applied
	for _, r := range requests {
		digests = append(digests, r.cluster.Revision)
		applied = append(applied, clusterdb.Applied{ClusterID: r.cluster.ID, Plan: r.poll.Applied})
	}
	releases := make([]*v1.Release, len(requests))
	err := s.peek(func(tx *db.Tx) error {
		revisions, err := revision.UnpackAll(digests, tx.Blobs)
		if err != nil {
			return err
		}
		continues, err := clusterdb.InHistory(tx, applied)
		if err != nil {
			return err
		}
		for i, r := range requests {
			tx.Workspace = r.cluster.Workspace
			if releases[i], err = newRelease(tx, r, revisions[i], continues[applied[i]]); err != nil {
				return fmt.Errorf("read the release of cluster %s: %w", r.cluster.Name, err)
			}
		}
		return nil
	})
	return releases, err
}

func newRelease(tx *db.Tx, request releaseRequest, r *revision.Revision, continues bool) (release *v1.Release, err error) {
	c, poll := request.cluster, request.poll
	release = &v1.Release{
		ReleaseID: c.ReleaseID, Cluster: c.Name, UUID: c.ID, Revision: c.Revision, Groups: r.Groups, Health: r.Health, DataKinds: r.DataKinds,
		Paused: c.Paused, AsksToAdopt: c.AsksToAdopt(), Continues: continues,
	}
	if poll.Cluster != c.ID { // Its call has shown that one to be deleted.
		release.Succeeds = poll.Cluster
	}
	if release.Grants, err = clusterdb.UnconfirmedGrants(tx, c); err != nil {
		return nil, err
	}
	if continues {
		if release.RolledBack, err = rolledBack(tx, c, poll.Applied, r.Groups); err != nil {
			return nil, err
		}
	}
	release.Checksum = release.ComputeChecksum()
	return release, nil
}

// rolledBack returns the charts' groups for which a cluster's newest release is what helm rollback would be.
// Its agent enforces the release of the plan applied, and may have missed an undo and later releases too.
func rolledBack(tx *db.Tx, c *clusterdb.Row, applied string, newest []v1.ObjectGroup) ([]string, error) {
	if !slices.ContainsFunc(newest, func(s v1.ObjectGroup) bool { return s.HooksOf != "" }) {
		return nil, nil
	}
	history, err := clusterdb.HistorySince(tx, c.ID, applied)
	if err != nil || len(history) == 0 {
		return nil, err
	}
	var groups []string
	enforced, missed := history[0], history[1:]
	for _, release := range missed {
		back, err := goesBack(tx, release, missed)
		if err != nil {
			return nil, err
		}
		if !back {
			continue
		}
		before, err := revision.Index(enforced.Revision, tx.Blobs)
		if err != nil {
			return nil, err
		}
		undone, err := tx.Revision(release.Revision)
		if err != nil {
			return nil, err
		}
		for _, section := range newest {
			group := section.HooksOf
			installed := slices.ContainsFunc(before.Groups, func(s v1.ObjectGroup) bool { return s.Name == group })
			if installed && !slices.Contains(groups, group) && revision.SameChart(group, undone.Groups, newest) {
				groups = append(groups, group)
			}
		}
	}
	return groups, nil
}

// goesBack reports whether a release undoes a change that the agent has had. The undo of an undo goes forward again.
func goesBack(tx *db.Tx, release clusterdb.PastRelease, missed []clusterdb.PastRelease) (bool, error) {
	undone := release.Intent.Undoes
	if undone == "" || slices.ContainsFunc(missed, func(other clusterdb.PastRelease) bool { return other.ReleaseID.Plan == undone }) {
		return false, nil
	}
	origin, err := db.Optional(plandb.OriginOf(tx, undone))
	return origin.Undoes == "", err
}

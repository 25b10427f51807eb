package agents

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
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
	sameAddons := poll.Level < v1.LevelAddons || poll.AddonsVersion == state.AddonsVersion
	nothingNew := state.Held || state.ReleaseID == poll.ReleaseID && state.Paused == poll.Paused && sameAddons
	switch {
	case !nothingNew:
		return s.releases.Do(releaseRequest{state.Row, poll})
	case state.dryRun == "" || poll.Number == 0:
		return nil, nil
	}
	// An agent ignores a release with the ID that it has, so this only carries the dry run.
	release := &v1.Release{
		ReleaseID: poll.ReleaseID, AddonsVersion: poll.AddonsVersion, Paused: poll.Paused, UUID: state.ID, Revision: state.Revision, DryRun: state.dryRun,
	}
	release.Checksum = release.ComputeChecksum()
	return release, nil
}

// readReleases reads on one snapshot, since the units of a cluster and its moves must fit each other.
func (s *Service) readReleases(requests []releaseRequest) ([]*v1.Release, error) {
	releases := make([]*v1.Release, len(requests))
	err := s.db.Read(auth.AsServer(context.Background(), auth.Everywhere), auth.GlobalAdmin, func(tx *db.Tx) error {
		addons, err := readAddons(tx, requests)
		if err != nil {
			return err
		}
		var wanted []wantedRelease
		for i, r := range requests {
			releases[i] = &v1.Release{}
			wanted = append(wanted, r.wanted(releases[i], addons)...)
			if err := addons.addMoves(tx, r, releases[i]); err != nil {
				return fmt.Errorf("read the moves of cluster %s: %w", r.cluster.Name, err)
			}
		}
		return fill(tx, wanted)
	})
	return releases, err
}

// wantedRelease is that of one unit, which an agent lacks.
type wantedRelease struct {
	unit *clusterdb.Row
	// applied is the plan of the release that the agent enforces.
	applied string
	into    *v1.Release
}

// wanted begins the answer to a request, and returns the releases in it that are still to be filled in.
func (r releaseRequest) wanted(answer *v1.Release, addons *addonState) []wantedRelease {
	c, poll := addons.current(r), r.poll
	*answer = identify(c)
	answer.Paused, answer.AsksToAdopt = c.Paused, c.AsksToAdopt()
	if poll.Cluster != c.ID { // Its call has shown that one to be deleted.
		answer.Succeeds = poll.Cluster
	}
	own := wantedRelease{c, poll.Applied, answer}
	if !r.takesAddons() {
		return []wantedRelease{own}
	}

	var wanted []wantedRelease
	if c.ReleaseID != poll.ReleaseID {
		wanted = append(wanted, own)
	}
	answer.AddonsVersion = c.AddonsVersion
	applied := appliedAddons(poll)
	for _, unit := range addons.units[c.ID] {
		release := v1.AddonRelease{Name: unit.Addon}
		mayBeRepeated := c.LostReleases != clusterdb.NoneLost && unit.ReleaseID.Number == 1 // After a restore, one plan may be released twice.
		if applied[unit.Addon] != unit.ReleaseID.Plan || answer.Succeeds != "" || mayBeRepeated {
			release.Release = new(identify(unit))
			wanted = append(wanted, wantedRelease{unit, applied[unit.Addon], release.Release})
		}
		answer.Addons = append(answer.Addons, release)
	}
	return wanted
}

// identify returns a unit's newest release without its content.
func identify(unit *clusterdb.Row) v1.Release {
	release := v1.Release{ReleaseID: unit.ReleaseID, Cluster: unit.ClusterName(), UUID: unit.ClusterID(), Revision: unit.Revision}
	release.Removed = unit.Addon != "" && unit.Template.Name == ""
	release.Checksum = release.ComputeChecksum()
	return release
}

// fill gives releases their content. Objects that they share are read once.
func fill(tx *db.Tx, wanted []wantedRelease) error {
	digests, applied := make([]string, len(wanted)), make([]clusterdb.Applied, len(wanted))
	for i, w := range wanted {
		digests[i], applied[i] = w.unit.Revision, clusterdb.Applied{UnitID: w.unit.ID, Plan: w.applied}
	}
	revisions, err := revision.UnpackAll(digests, tx.Blobs)
	if err != nil {
		return err
	}
	continues, err := clusterdb.InHistory(tx, applied)
	if err != nil {
		return err
	}

	for i, w := range wanted {
		tx.Workspace = w.unit.Workspace
		if err := w.fill(tx, revisions[i], continues[applied[i]]); err != nil {
			return fmt.Errorf("read the release of cluster %s: %w", w.unit.Name, err)
		}
	}
	return nil
}

func (w wantedRelease) fill(tx *db.Tx, r *revision.Revision, continues bool) (err error) {
	release := w.into
	release.Groups, release.Health, release.DataKinds = r.Groups, r.Health, r.DataKinds
	release.DependsOn, release.Namespaces, release.Continues = r.DependsOn, r.Namespaces, continues
	if release.Grants, err = clusterdb.UnconfirmedGrants(tx, w.unit); err != nil {
		return err
	}
	if continues {
		if release.RolledBack, err = rolledBack(tx, w.unit, w.applied, r.Groups); err != nil {
			return err
		}
	}
	release.Checksum = release.ComputeChecksum()
	return nil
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

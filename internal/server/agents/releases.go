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
	case state.dryRun == "" && state.testRun == "" || poll.Number == 0:
		return nil, nil
	}
	// An agent ignores a release with the ID that it has, so this only carries what it is asked to do.
	release := &v1.Release{
		ReleaseID: poll.ReleaseID, AddonsVersion: poll.AddonsVersion, Paused: poll.Paused, UUID: state.ID, Revision: state.Revision, DryRun: state.dryRun,
		TestRun: state.testRun,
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
		var kept []v1.ObjectGroup
		for i, r := range requests {
			releases[i] = &v1.Release{}
			wanted = append(wanted, r.wanted(releases[i], addons)...)
			groups, err := addons.addMoves(tx, r, releases[i])
			if err != nil {
				return fmt.Errorf("read the moves of cluster %s: %w", r.cluster.Name, err)
			}
			kept = append(kept, groups...)
		}
		if err := revision.Load(kept, tx.Blobs); err != nil {
			return err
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
	// delta tells that the agent holds the objects of that release.
	delta bool
	into  *v1.Release
}

func (w wantedRelease) enforced() clusterdb.Applied {
	return clusterdb.Applied{UnitID: w.unit.ID, Plan: w.applied}
}

// wanted begins the answer to a request, and returns the releases in it that are still to be filled in.
func (r releaseRequest) wanted(answer *v1.Release, addons *addonState) []wantedRelease {
	c, poll := addons.current(r), r.poll
	*answer = identify(c)
	answer.Paused, answer.AsksToAdopt = c.Paused, c.AsksToAdopt()
	if poll.Cluster != c.ID { // Its call has shown that one to be deleted.
		answer.Succeeds = poll.Cluster
	}
	own := wantedRelease{c, poll.Applied, poll.Delta, answer}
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
			wanted = append(wanted, wantedRelease{unit, applied[unit.Addon], poll.Delta, release.Release})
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

// fill gives releases their content. It reads only the objects that it sends, and those that releases share once.
func fill(tx *db.Tx, wanted []wantedRelease) error {
	applied := make([]clusterdb.Applied, len(wanted))
	for i, w := range wanted {
		applied[i] = w.enforced()
	}
	enforced, err := clusterdb.AppliedRevisions(tx, applied)
	if err != nil {
		return err
	}
	var digests []string
	for _, w := range wanted {
		digests = append(digests, w.unit.Revision)
		w.into.Continues = enforced[w.enforced()] != ""
		if w.delta && w.into.Continues {
			w.into.Base = enforced[w.enforced()]
			digests = append(digests, w.into.Base)
		}
	}
	indexes, err := newIndexReader(tx, digests)
	if err != nil {
		return err
	}

	var groups []v1.ObjectGroup
	for _, w := range wanted {
		tx.Workspace = w.unit.Workspace
		if err := w.outline(tx, indexes); err != nil {
			return fmt.Errorf("read the release of cluster %s: %w", w.unit.Name, err)
		}
		groups = append(groups, w.into.Groups...)
	}
	if err := revision.Load(groups, tx.Blobs); err != nil {
		return err
	}
	for _, w := range wanted {
		w.into.Checksum = w.into.ComputeChecksum()
	}
	return nil
}

// outline gives a release all but its checksum, with a reference in place of the JSON of each object that is to be sent.
func (w wantedRelease) outline(tx *db.Tx, indexes indexReader) error {
	index, err := indexes.read(w.unit.Revision)
	if err != nil {
		return err
	}
	release := w.into
	release.Groups, release.Health, release.DataKinds = index.Groups, index.Health, index.DataKinds
	release.DependsOn, release.Namespaces = index.DependsOn, index.Namespaces
	if release.Grants, err = clusterdb.UnconfirmedGrants(tx, w.unit); err != nil {
		return err
	}
	if release.Uninstalls, err = clusterdb.Uninstalls(tx, release.Grants); err != nil {
		return err
	}
	if release.Continues {
		if release.RolledBack, err = rolledBack(tx, w.unit, w.applied, index.Groups); err != nil {
			return err
		}
	}
	if release.Base == "" {
		return nil
	}

	base, err := indexes.read(release.Base)
	if err != nil {
		return err
	}
	leaveOutHeld(release.Groups, base.Groups)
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
		undone, err := groupsWithHooks(tx, release.Revision)
		if err != nil {
			return nil, err
		}
		current, err := groupsWithHooks(tx, c.Revision)
		if err != nil {
			return nil, err
		}
		for _, section := range newest {
			group := section.HooksOf
			installed := slices.ContainsFunc(before.Groups, func(s v1.ObjectGroup) bool { return s.Name == group })
			if installed && !slices.Contains(groups, group) && revision.SameChart(group, undone, current) {
				groups = append(groups, group)
			}
		}
	}
	return groups, nil
}

// groupsWithHooks returns the groups of an index, with the JSON of the hooks, which tells when they run.
// Other objects can be compared by their references.
func groupsWithHooks(tx *db.Tx, digest string) ([]v1.ObjectGroup, error) {
	index, err := revision.Index(digest, tx.Blobs)
	if err != nil {
		return nil, err
	}
	hooks := slices.DeleteFunc(slices.Clone(index.Groups), func(s v1.ObjectGroup) bool { return s.HooksOf == "" })
	if err := revision.Load(hooks, tx.Blobs); err != nil {
		return nil, err
	}
	return index.Groups, nil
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

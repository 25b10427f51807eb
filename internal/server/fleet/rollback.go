package fleet

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// rolledBack returns the charts' groups for which a cluster's newest release is what helm rollback would be.
// Its agent enforces the release of the plan applied, and may have missed an undo and later releases too.
func rolledBack(tx *store.Tx, clusterID, applied string, newest []v1.ObjectGroup) (groups []string, _ error) {
	if !slices.ContainsFunc(newest, func(s v1.ObjectGroup) bool { return s.HooksOf != "" }) {
		return nil, nil
	}
	history, err := tx.HistorySince(clusterID, applied)
	if err != nil || len(history) == 0 {
		return nil, err
	}
	enforced, missed := history[0], history[1:]
	for _, release := range missed {
		if back, err := goesBack(tx, release, missed); err != nil {
			return nil, err
		} else if !back {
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
func goesBack(tx *store.Tx, release store.PastRelease, missed []store.PastRelease) (bool, error) {
	undone := release.Intent.Undoes
	if undone == "" || slices.ContainsFunc(missed, func(other store.PastRelease) bool { return other.Plan == undone }) {
		return false, nil
	}
	_, intent, err := tx.Origin(undone)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, fmt.Errorf("read plan %s: %w", undone, err)
	}
	return intent.Undoes == "", nil
}

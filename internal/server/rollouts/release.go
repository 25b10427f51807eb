package rollouts

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
)

// Item is a part that is about to be released.
type Item struct {
	Part plandb.SealedPart
	// Current is nil in a new cluster.
	Current *clusterdb.Row
}

// Release makes each part its unit's newest release. The parts must have reserved their claims.
// It takes the same statements for any number, and copies specs and audit entries as the plan has sealed them.
func Release(tx *db.Tx, from plandb.Origin, items []Item) error {
	if len(items) == 0 {
		return nil
	}
	epoch, err := db.Epoch(tx)
	if err != nil {
		return err
	}
	var (
		releases   []clusterdb.NewRelease
		entries    []audit.Entry
		ownerships []sourcedb.Ownership
		names, ids []string
	)
	addons := newAddonReleases(tx)
	for _, item := range items {
		release, err := newRelease(tx, from, epoch, item)
		if err != nil {
			return fmt.Errorf("release cluster %s: %w", item.Part.Unit, err)
		}
		if err := addons.add(item, &release); err != nil {
			return fmt.Errorf("release cluster %s: %w", item.Part.Unit, err)
		}
		releases = append(releases, release)
		entries = append(entries, auditEntry(tx, from, item))
		if item.Part.Ownership != nil {
			ownerships = append(ownerships, *item.Part.Ownership)
		}
		names = append(names, release.Name)
		ids = append(ids, release.UnitID)
		events.WakeAgent(tx, item.Part.ClusterID())
	}
	for _, step := range []func() error{
		func() error { return plandb.SetReleased(tx, from.ID, names) },
		func() error { return rolloutdb.Alert(tx, ids, v1.StageReleased, v1.StageFailed) },
		func() error { return clusterdb.SaveReleases(tx, releases) },
		addons.save,
		func() error { return unholdIfRestored(tx, from, items) },
		func() error { return sourcedb.Save(tx, ownerships...) },
		func() error { return queueTasks(tx, from, items) },
		func() error { return claims.Hold(tx, names...) },
		func() error { return claims.FreeLeaving(tx, names...) },
		func() error { return audit.Append(tx, entries...) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func newRelease(tx *db.Tx, from plandb.Origin, epoch int64, item Item) (clusterdb.NewRelease, error) {
	part := item.Part
	release := clusterdb.NewRelease{
		UnitID: part.UnitID, Name: part.Unit, Creates: part.Creates(), ReleaseID: v1.ReleaseID{Epoch: epoch, Number: 1, Plan: from.ID},
		Revision: part.Revision, Template: part.Template, Spec: part.Spec, Labels: part.Labels, Lookup: part.Lookup,
	}
	if current := item.Current; current != nil {
		// An agent may be ahead of a server that has lost data, and refuses what is not newer.
		release.ReleaseID.Number = max(current.ReleaseID.Number, current.Enforces) + 1
		// What was approved before a backup may have been done since, and undone.
		if from.Cause != plandb.CauseRestore {
			carried, err := carriedGrants(tx, current, part.Revision)
			if err != nil {
				return release, err
			}
			release.Grants = carried
		}
	}
	for _, grant := range part.Grants {
		grant.Since = release.ReleaseID.Number
		release.Grants = append(release.Grants, grant)
	}
	return release, nil
}

func auditEntry(tx *db.Tx, from plandb.Origin, item Item) audit.Entry {
	entry := audit.Entry{
		Workspace: tx.Workspace, Actor: tx.Caller.Name, Address: tx.Caller.Address,
		Action: "update", Kind: "cluster", Name: item.Part.Unit, Changes: item.Part.Changes,
	}
	if item.Part.Base == (v1.ReleaseID{}) {
		entry.Action = "create"
	}
	return entry.ByPlan(from.ID, from.Author)
}

// unholdIfRestored also tells the rollouts that wait to install an add-on in those clusters.
func unholdIfRestored(tx *db.Tx, from plandb.Origin, items []Item) error {
	if from.Cause != plandb.CauseRestore {
		return nil
	}
	var clusters []*clusterdb.Row
	for _, item := range items {
		if item.Current.Addon == "" {
			clusters = append(clusters, item.Current)
		}
	}
	units, err := clusterdb.UnitIDs(tx, clusters...)
	if err != nil {
		return err
	}

	if err := clusterdb.Unhold(tx, slices.Collect(maps.Keys(units))); err != nil {
		return err
	}
	return rolloutdb.Alert(tx, slices.Concat(slices.Collect(maps.Values(units))...), v1.StagePending)
}

func queueTasks(tx *db.Tx, from plandb.Origin, items []Item) error {
	for _, item := range items {
		if err := tasks.AfterRelease(tx, item.Part.Part, from.Author); err != nil {
			return err
		}
	}
	return nil
}

// carriedGrants returns the unconfirmed grants that still make sense, for an agent that skips a release. One to delete
// lapses when the object returns, and one to replace when the object changes again. So does one for what goes with that object.
// Those for the delete hooks of a chart lapse together, when any of its objects returns.
func carriedGrants(tx *db.Tx, current *clusterdb.Row, next string) ([]v1.Grant, error) {
	grants, err := clusterdb.UnconfirmedGrants(tx, current)
	if err != nil || len(grants) == 0 {
		return nil, err
	}
	before, err := objectsOf(tx, current.Revision)
	if err != nil {
		return nil, err
	}
	after, err := objectsOf(tx, next)
	if err != nil {
		return nil, err
	}
	changedPaths := sets.New[string]()
	for id := range sets.KeySet(before).Union(sets.KeySet(after)) {
		if before[id] != after[id] {
			changedPaths.Insert(id.Path())
		}
	}
	uninstalls, err := clusterdb.Uninstalls(tx, grants)
	if err != nil {
		return nil, err
	}
	uninstalls = slices.DeleteFunc(uninstalls, func(u v1.Uninstall) bool {
		return slices.ContainsFunc(u.Objects, func(id v1.ObjectID) bool { return after[id] != "" && !id.IsNamespace() })
	})
	return slices.DeleteFunc(grants, func(grant v1.Grant) bool {
		if grant.Action == v1.ActionRun || grant.Action == v1.ActionSkip {
			return !slices.ContainsFunc(uninstalls, func(u v1.Uninstall) bool { return isAbout(grant, u) })
		}
		return before[grant.Object] != after[grant.Object] || changedPaths.Has(grant.Covers)
	}), nil
}

// isAbout reports whether a grant is to run or to skip a hook of an uninstall.
func isAbout(grant v1.Grant, u v1.Uninstall) bool {
	if grant.Action == v1.ActionRun {
		return grant.Covers == u.ID
	}
	return slices.ContainsFunc(u.Hooks, func(hook v1.Object) bool { return hook.ObjectID == grant.Object })
}

func objectsOf(tx *db.Tx, digest string) (map[v1.ObjectID]string, error) {
	r, err := tx.Revision(digest)
	if err != nil {
		return nil, err
	}
	objects := map[v1.ObjectID]string{}
	for _, object := range revision.Objects(r.Groups) {
		objects[object.ObjectID] = string(object.JSON)
	}
	return objects, nil
}

package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// origin is the plan that a release comes from.
type origin struct {
	id, author string
	v1.Intent
}

// release makes a part its cluster's newest release. The cluster is nil if it is new.
func (c *change) release(from origin, part store.Part, current *store.Cluster) error {
	epoch, err := c.Epoch()
	if err != nil {
		return err
	}
	name, release := part.Spec.Name, store.Release{ReleaseID: v1.ReleaseID{Epoch: epoch, Number: 1, Plan: from.id}, Revision: part.Revision, Spec: part.Spec}
	var before *render.Spec
	if current != nil {
		before = current.Spec
		// An agent may be ahead of a server that lost data, and refuses what is not newer.
		release.Number = max(current.Number, current.Report.Enforces) + 1
		if from.Cause == causeRestore { // What was approved before the backup may have been done since, and undone.
			err = c.Unhold(current.ID)
		} else {
			release.Grants, err = c.carried(current, part)
		}
		if err := errors.Join(err, c.alert(current.ID, v1.StageReleased, v1.StageFailed)); err != nil {
			return err
		}
	}
	for _, grant := range part.Grants {
		grant.Since = release.Number
		release.Grants = append(release.Grants, grant)
	}
	if part.Mark != nil {
		err = c.SaveMark(*part.Mark)
	}
	c.wake(part.Spec.UUID())
	if err = errors.Join(err, c.SaveRelease(release)); err == nil && (before == nil || !maps.Equal(before.Labels, part.Spec.Labels)) {
		err = c.SetLabels(part.Spec.UUID(), part.Spec.Labels)
	}
	if err == nil {
		err = c.releaseToMachines(from, part, before)
	}
	return errors.Join(err, c.HoldReservations(name), c.FreeLeaving(name), c.SetPart(from.id, name, store.PartReleased, ""),
		c.auditRelease(from.id, from.author, before, part.Spec))
}

// releaseToMachines starts a task only if the release asks something of the machines.
func (c *change) releaseToMachines(from origin, part store.Part, before *render.Spec) error {
	if part.Spec.Machines == cmp.Or(before, &render.Spec{}).Machines && !part.Repairs {
		return nil
	}
	stored, err := c.ClusterByID(part.Spec.UUID())
	if err != nil {
		return err
	}
	if stored.Infrastructure.Deleting() && !part.Repairs { // That may be a new password, for the next attempt to destroy it.
		return nil
	}
	stored.Machines.Saved = part.Saved
	if stored.Infrastructure.Deleting() {
		return c.resumeDestroy(stored, from.author)
	}
	_, err = c.converge(stored, from.author, v1.TaskOptions{})
	return err
}

// unconfirmed returns the grants of a cluster's release that its agent has not used up.
func unconfirmed(c *store.Cluster) []v1.Grant {
	return slices.DeleteFunc(slices.Clone(c.Grants), func(grant v1.Grant) bool { return slices.Contains(c.Report.Confirmed, grant) })
}

// carried returns the unconfirmed grants that still make sense, for an agent that skips a release. One to delete
// lapses when the object returns, and one to replace when the object changes again. So does one for what goes with that object.
func (c *change) carried(current *store.Cluster, part store.Part) ([]v1.Grant, error) {
	grants := unconfirmed(current)
	if len(grants) == 0 {
		return nil, nil
	}
	var content [2]map[v1.ObjectID]string
	for i, digest := range []string{current.Revision, part.Revision} {
		r, err := c.Revision(digest)
		if err != nil {
			return nil, err
		}
		content[i] = map[v1.ObjectID]string{}
		for _, object := range revision.Objects(r.Groups) {
			content[i][object.ObjectID] = string(object.JSON)
		}
	}
	changedPaths := map[string]bool{}
	for _, objects := range content {
		for id := range objects {
			changedPaths[id.Path()] = changedPaths[id.Path()] || content[0][id] != content[1][id]
		}
	}
	return slices.DeleteFunc(grants, func(grant v1.Grant) bool {
		return content[0][grant.Object] != content[1][grant.Object] || changedPaths[grant.Covers]
	}), nil
}

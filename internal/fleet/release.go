package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Approve releases a waiting plan, less the parts that have gone stale.
func (f *Fleet) Approve(ctx context.Context, by auth.Caller, id string, approval wire.Approval) (*wire.Plan, error) {
	return f.advance(ctx, id, func(c *change, waiting *wire.Plan) error {
		if waiting.State == wire.PlanProposed {
			return refuse(ErrConflict, "plan %s has not been started; run slipway apply --plan %s --approve", id, id)
		}
		if waiting.State != wire.PlanWaiting {
			return ended(waiting)
		}
		p, err := c.load(id)
		if err != nil {
			return err
		}
		stale, err := c.stale(p)
		if err != nil {
			return err
		}
		if err := c.drop(p, stale); err != nil {
			return err
		}
		if err := p.grantOnly(approval.Only); err != nil {
			return err
		}
		return c.release(p, by.Name)
	})
}

// grantOnly withholds the grants for all objects but the named ones, if any are named.
func (p *loaded) grantOnly(names []string) error {
	if len(names) == 0 {
		return nil
	}
	known := map[string]bool{}
	for i, part := range p.parts {
		p.parts[i].Grants = nil
		for _, grant := range part.Grants {
			name := grant.Object.Path()
			if grant.Action != revision.Keep {
				known[name] = true
			}
			switch {
			case grant.Action == revision.Keep || slices.Contains(names, name):
				p.parts[i].Grants = append(p.parts[i].Grants, grant)
			case grant.Action == revision.Delete && !grant.Object.Protected():
				return refuse(ErrInvalid, "plan %s deletes most of cluster %s, which cannot be approved in part; name %s too, or approve it all", p.ID, part.Spec.Name, name)
			}
		}
	}
	for _, name := range names {
		if !known[name] {
			return refuse(ErrInvalid, "plan %s has no destructive step on %q%s", p.ID, name, problem.Suggest(name, slices.Collect(maps.Keys(known))))
		}
	}
	return nil
}

// release makes the plan's specs and catalogs the stored ones, all in one wave.
func (c *change) release(p *loaded, approver string) error {
	epoch, err := c.Epoch()
	if err != nil {
		return err
	}
	for _, part := range p.parts {
		if err := c.releasePart(wire.Stamp{Epoch: epoch, Number: 1, Plan: p.ID}, part); err != nil {
			return err
		}
	}
	if err := c.saveCatalogs(p); err != nil {
		return err
	}
	return c.SetPlan(p.ID, wire.PlanReleased, approver)
}

func (c *change) releasePart(stamp wire.Stamp, part store.Part) error {
	name := part.Spec.Name
	release := store.Release{Stamp: stamp, Revision: part.Revision, Spec: part.Spec}
	switch current, err := c.Cluster(name); {
	case err == nil:
		// An agent may be ahead of a server that lost data, and refuses what is not newer.
		release.Number = max(current.Number, current.Report.Enforces) + 1
		if release.Grants, err = c.carried(current, part); err != nil {
			return err
		}
	case !errors.Is(err, store.ErrNotFound):
		return err
	}
	for _, grant := range part.Grants {
		grant.Since = release.Number
		release.Grants = append(release.Grants, grant)
	}
	c.wake = append(c.wake, part.Spec.UUID())
	return errors.Join(c.SaveRelease(release), c.HoldReservations(name), c.SetPart(stamp.Plan, name, store.PartReleased, ""))
}

// unconfirmed returns the grants of a cluster's release that its agent has not used up.
func unconfirmed(c *store.Cluster) []revision.Grant {
	return slices.DeleteFunc(slices.Clone(c.Grants), func(grant revision.Grant) bool { return slices.Contains(c.Report.Confirmed, grant) })
}

// carried returns the unconfirmed grants that still make sense, for an agent
// that skips a release. One to delete lapses when the object returns, and one
// to replace when the object changes again.
func (c *change) carried(current *store.Cluster, part store.Part) ([]revision.Grant, error) {
	grants := unconfirmed(current)
	if len(grants) == 0 {
		return nil, nil
	}
	var content [2]map[revision.ID]string
	for i, digest := range []string{current.Revision, part.Revision} {
		r, err := revision.Unpack(digest, c.Blob)
		if err != nil {
			return nil, err
		}
		content[i] = map[revision.ID]string{}
		for _, object := range revision.Objects(r.Groups) {
			content[i][object.ID] = string(object.JSON)
		}
	}
	return slices.DeleteFunc(grants, func(grant revision.Grant) bool { return content[0][grant.Object] != content[1][grant.Object] }), nil
}

// saveCatalogs stores the plan's edits, if every cluster that uses an edited record has just been released with it.
func (c *change) saveCatalogs(p *loaded) error {
	if len(p.content.Catalogs) == 0 {
		return nil
	}
	for _, edit := range p.content.Catalogs {
		if err := c.SaveCatalog(edit.Contents, p.ID); err != nil {
			return err
		}
	}
	holdings, err := c.Holdings()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(users(holdings, p.Catalogs))) {
		user, err := c.Cluster(name)
		if err != nil {
			return err
		}
		if p.hasRecordsOf(user.Spec, c) {
			continue
		}
		reason := errStale
		if slices.ContainsFunc(p.Blocked, func(b plan.Blocked) bool { return b.Cluster == name }) {
			reason = ErrConflict // Planning again would block it again.
		}
		return refuse(reason, "the plan edits a record of %s that cluster %s uses, but cannot change that cluster; mend it and apply the files again",
			strings.Join(p.Catalogs, " or "), name)
	}
	return nil
}

package fleet

import (
	"fmt"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// releaseAhead releases a part that is not its cluster's open one, or says why it cannot.
func (c *change) releaseAhead(from origin, part store.Part, current *store.Cluster) (obstacle string, err error) {
	name, keeps := part.Spec.Name, current.OpenPlan == part.Keeps.Plan
	var waiting store.Part
	if keeps {
		waiting, err = c.Part(current.OpenPlan, name)
	} else if current.OpenPlan != "" { // The cluster has raised it, and will again.
		err = c.takeOutOf(current.OpenPlan, []string{name}, "plan "+from.id+" took its place")
	}
	if err != nil {
		return "", fmt.Errorf("read or end the plan that waits for cluster %s: %w", name, err)
	}
	if obstacle, err = c.reserve(name, part.Claims); err != nil {
		return "", err
	}
	if obstacle == "" {
		if err := c.release(from, part, current); err != nil {
			return "", err
		}
	}
	switch {
	case !keeps:
	case obstacle != "":
		_, err = c.reserve(name, waiting.Claims) // It had them a moment ago.
	default:
		err = c.rebase(waiting, part, from.id)
	}
	return obstacle, err
}

// rebase puts a part that a plan has just released into the one that waits.
func (c *change) rebase(waiting, released store.Part, by string) error {
	kept, name := released.Keeps, released.Spec.Name
	current, err := c.Cluster(name)
	if err != nil {
		return fmt.Errorf("read cluster %s: %w", name, err)
	}
	if obstacle, err := c.reserve(name, kept.Claims); err != nil {
		return err
	} else if obstacle != "" {
		return c.takeOutOf(kept.Plan, []string{name}, obstacle)
	}
	waiting.Unrebased = &store.Kept{Plan: by, Spec: waiting.Spec, Claims: waiting.Claims, Revision: waiting.Revision}
	if mark := waiting.Mark; mark != nil && released.Mark != nil && released.Mark.Source == mark.Source {
		mark.Settings = digests(c.key, kept.Spec.Settings())
	}
	if kept.Spec.Records != waiting.Spec.Records {
		waiting.Catalogued = kept.Catalogued
	}
	waiting.Base, waiting.Spec, waiting.Revision, waiting.Claims = current.ReleaseID, kept.Spec, kept.Revision, kept.Claims
	if err := c.SavePart(kept.Plan, waiting); err != nil {
		return fmt.Errorf("rebase plan %s for cluster %s: %w", kept.Plan, name, err)
	}
	return c.SetMemberRevision(kept.Plan, current.ID, kept.Revision)
}

// reserve sets some claims aside for a cluster, in place of all that were. If another cluster has one, it says so and leaves none.
func (c *change) reserve(cluster string, claims []inventory.Claim) (obstacle string, _ error) {
	if err := c.CancelReservations(cluster); err != nil {
		return "", fmt.Errorf("cancel the reservations of cluster %s: %w", cluster, err)
	}
	return c.reserveMore(cluster, claims)
}

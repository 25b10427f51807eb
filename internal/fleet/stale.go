package fleet

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// loaded is a plan that has not ended, with the parts that it still has.
type loaded struct {
	*wire.Plan
	content store.PlanContent
	parts   []store.Part
	// catalogs are the stored ones as they would be after the plan.
	catalogs map[string]*inventory.Catalog
}

// load reads a plan, and refuses it if a catalog that it edits has changed since.
func (c *change) load(id string) (p *loaded, err error) {
	p = &loaded{}
	if p.Plan, err = c.Plan(id); err != nil {
		return nil, err
	}
	if p.content, err = c.PlanContent(id); err != nil {
		return nil, err
	}
	if p.parts, err = c.Parts(id); err != nil {
		return nil, err
	}
	var changedBy map[string]string
	if p.catalogs, changedBy, err = catalogs(c.Tx); err != nil {
		return nil, err
	}
	for _, edit := range p.content.Catalogs {
		if changedBy[edit.Name] != edit.Base {
			return nil, refuse(errStale, "plan %s is stale: catalog %s has changed since it was made; apply the files again", id, edit.Name)
		}
		p.catalogs[edit.Name] = inventory.Open(edit.Contents)
	}
	return p, nil
}

// stale returns, by cluster, why a part no longer fits the stored state.
func (c *change) stale(p *loaded) (map[string]string, error) {
	available, _, err := templates(c.Tx)
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	for _, part := range p.parts {
		name := part.Spec.Name
		var current wire.Stamp
		if stored, err := c.Cluster(name); err == nil {
			current = stored.Stamp
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		switch {
		case current != part.Base:
			reasons[name] = "it has changed since the plan was made"
		case available[part.Spec.Template] == nil:
			reasons[name] = "template " + part.Spec.Template.String() + " has been deleted"
		case !p.hasRecordsOf(part.Spec, c):
			reasons[name] = "a record that it uses has changed since the plan was made"
		}
	}
	return reasons, nil
}

// hasRecordsOf reports whether a spec's records are, after the plan, as they were when it was rendered.
func (p *loaded) hasRecordsOf(spec *render.Spec, c *change) bool {
	return spec.Records == render.DigestRecords(spec.Answers, p.catalogs, c.key)
}

func staleError(id string, reasons map[string]string) error {
	const mostShown = 20
	lines := []string{"plan " + id + " is stale; apply the files again for a new one"}
	for _, name := range slices.Sorted(maps.Keys(reasons))[:min(len(reasons), mostShown)] {
		lines = append(lines, "cluster "+name+": "+reasons[name])
	}
	return refuse(errStale, "%s", strings.Join(lines, "\n  "))
}

// drop takes the stale parts out of a plan, unless that leaves none.
func (c *change) drop(p *loaded, stale map[string]string) error {
	if len(stale) > 0 && len(stale) == len(p.parts) {
		return staleError(p.ID, stale)
	}
	for name, reason := range stale {
		if err := c.SetPart(p.ID, name, store.PartDropped, reason); err != nil {
			return err
		}
		if p.State == wire.PlanWaiting {
			if err := c.CancelReservations(name); err != nil {
				return err
			}
		}
	}
	p.parts = slices.DeleteFunc(p.parts, func(part store.Part) bool { return stale[part.Spec.Name] != "" })
	return nil
}

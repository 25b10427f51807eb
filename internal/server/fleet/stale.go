package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// loaded is a plan that has not begun to roll out, with the parts that it still has.
type loaded struct {
	*v1.Plan
	content store.PlanContent
	parts   []store.Part
	// before are the stored catalogs, and after what the plan would make of them.
	before, after map[string]*inventory.Catalog
	terms         store.Terms
	// clusters are those of its parts that exist, once stale has read them.
	clusters map[string]*store.Cluster
}

// load reads a plan, and refuses it if a document that it edits has changed since.
func (c *change) load(id string) (*loaded, error) {
	var (
		p         loaded
		errs      [5]error
		changedBy map[string]string
		documents []v1.StoredDocument
	)
	p.Plan, errs[0] = c.Plan(id)
	p.content, errs[1] = c.PlanContent(id)
	p.parts, errs[2] = c.Parts(id)
	p.before, changedBy, errs[3] = catalogs(c.Tx)
	documents, errs[4] = c.Documents()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	const changed = "plan %s is stale: %s %s has changed since it was made; apply the files again"
	p.after = maps.Clone(p.before)
	for _, edit := range p.content.Catalogs {
		if changedBy[edit.Name] != edit.Base {
			return nil, refuse(errStale, changed, id, "catalog", edit.Name)
		}
		p.after[edit.Name] = inventory.Open(edit.Contents)
	}
	for _, edit := range p.content.Documents {
		ref := v1.RefOf(edit.Document)
		if !document.SameStored(plan.FindDocument(ref, documents), edit.Base.StoredDocument) {
			return nil, refuse(errStale, changed, id, ref.Kind, ref.Name)
		}
		documents = append(documents, edit.Document.StoredDocument)
	}
	var err error
	p.terms, err = termsFor(p.Intent, documents)
	return &p, err
}

// stale returns, by cluster, why a part no longer fits the stored state.
func (c *change) stale(p *loaded) (map[string]string, error) {
	versions, err := readLibrary(c.Tx)
	if err != nil {
		return nil, err
	}
	for _, located := range p.content.Templates { // It publishes them when it is started.
		if doc := document.StoredTemplate(located); p.State == v1.PlanProposed && versions.available[doc.Ref()] == nil {
			versions.available[doc.Ref()] = doc
		}
	}
	reasons := map[string]string{}
	p.clusters = make(map[string]*store.Cluster, len(p.parts))
	for _, part := range p.parts {
		current, err := c.Cluster(part.Spec.Name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		p.clusters[part.Spec.Name] = current
		if why := cmp.Or(c.outdated(part, current, p.after), versions.unavailable(part, current, p.Intent)); why != "" {
			reasons[part.Spec.Name] = why
		}
	}
	return reasons, nil
}

// outdated says what has changed under a part, or "". Its cluster is nil if there is none.
func (c *change) outdated(part store.Part, current *store.Cluster, catalogs map[string]*inventory.Catalog) string {
	switch {
	case cmp.Or(current, &store.Cluster{}).ReleaseID != part.Base:
		return "it has changed since the plan was made"
	case cmp.Or(part.Catalogued, part.Spec.Records) != render.DigestRecords(part.Spec.Answers, catalogs, c.key):
		return "a record that it uses has changed since the plan was made"
	}
	return ""
}

// checkExpected refuses a change that was written against another release, or in ignorance of one that waits.
func checkExpected(tx *store.Tx, releases map[string]int64) error {
	for name, expected := range releases {
		c, err := tx.Cluster(name)
		if errors.Is(err, store.ErrNotFound) {
			c, err = &store.Cluster{}, nil
		}
		switch {
		case err != nil:
			return err
		case c.Number != expected:
			return refuse(ErrConflict, "cluster %s is at release %d, not %d; read it again, and make the change anew", problem.Quote(name), c.Number, expected)
		case c.OpenPlan != "" && !ownPlan(c):
			return refuse(ErrConflict, "plan %s waits to change cluster %s, and would be lost; wait for it, or end it", c.OpenPlan, name)
		}
	}
	return nil
}

// ownPlan reports whether a cluster's open plan is one that it has raised itself, which changes no spec.
func ownPlan(c *store.Cluster) bool {
	return c.OpenPlanAuthor == agentName(c) || hasDriverPlan(c)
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
		if err := c.dropPart(p.ID, name, reason); err != nil {
			return err
		}
		p.Dropped[name] = reason
	}
	p.parts = slices.DeleteFunc(p.parts, func(part store.Part) bool { return stale[part.Spec.Name] != "" })
	return nil
}

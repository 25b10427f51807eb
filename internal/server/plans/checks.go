package plans

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// loaded is a stored plan with its content.
type loaded struct {
	*plandb.Plan
	content *plandb.Content
	// templates are those of its content, and checker knows of them and of its edits to catalogs.
	templates []*v1.TemplateDocument
	checker   *pending.Checker
}

func load(tx *db.Tx, p *plandb.Plan) (*loaded, error) {
	content, err := plandb.ContentOf(tx, p.ID)
	if err != nil {
		return nil, err
	}
	l := &loaded{Plan: p, content: content, checker: &pending.Checker{Intent: p.Intent}}
	if p.State == v1.PlanProposed || p.State == plandb.Draft || p.IsHeld { // It publishes them when it is started.
		for _, located := range content.Templates {
			doc := document.StoredTemplate(located)
			l.templates = append(l.templates, doc)
			l.checker.Unpublished = append(l.checker.Unpublished, doc.Ref())
		}
	}
	if p.State != v1.PlanRollingOut { // Otherwise they are saved.
		l.checker.Assume(content.Catalogs)
	}
	return l, nil
}

func (p *loaded) documents() []v1.StoredDocument {
	documents := make([]v1.StoredDocument, len(p.content.Documents))
	for i, edit := range p.content.Documents {
		documents[i] = edit.Document.StoredDocument
	}
	return documents
}

// checkDocuments refuses a plan if a document that it edits has changed since it was made, or if its policy is gone.
// It settles the terms of its rollout.
func (p *loaded) checkDocuments(tx *db.Tx) error {
	const changed = "plan %s is stale: %s %s has changed since it was made; apply the files again"
	for _, edit := range p.content.Catalogs {
		stored, err := librarydb.GetCatalog(tx, edit.Name)
		if err != nil {
			return err
		}
		if cmp.Or(stored, &librarydb.Catalog{}).Plan != edit.Base {
			return refusal.Stale(changed, p.ID, "catalog", edit.Name)
		}
	}
	for _, edit := range p.content.Documents {
		ref := v1.RefOf(edit.Document)
		stored, err := librarydb.Document(tx, ref)
		if err != nil {
			return err
		}
		if !document.SameStored(stored, edit.Base.StoredDocument) {
			return refusal.Stale(changed, p.ID, ref.Kind, ref.Name)
		}
	}
	if err := p.checkAddons(tx); err != nil {
		return err
	}
	var err error
	p.content.Terms, err = rollouts.TermsFor(tx, p.Intent, p.documents())
	return err
}

// checkAddons refuses a plan if an add-on that it edits has changed, or one that it installs has been deleted.
func (p *loaded) checkAddons(tx *db.Tx) error {
	const stale = "plan %s is stale: add-on %s has %s since it was made; apply the files again"
	for _, change := range p.content.Addons {
		stored, err := librarydb.Addon(tx, change.Name)
		if err != nil {
			return err
		}
		if !document.Same(stored, change.Before) {
			return refusal.Stale(stale, p.ID, change.Name, "changed")
		}
	}
	for _, name := range p.content.Installs {
		stored, err := librarydb.Addon(tx, name)
		if err != nil {
			return err
		}
		if stored == nil {
			return refusal.Stale(stale, p.ID, name, "been deleted")
		}
	}
	return nil
}

// checkPublishable refuses a plan whose versions have been taken by other content.
func (p *loaded) checkPublishable(tx *db.Tx) error {
	for _, doc := range p.templates {
		other, err := db.Optional(librarydb.Template(tx, doc.Ref()))
		if err != nil {
			return err
		}
		if other != nil && !document.Same(other.Spec, doc.Spec) {
			return refusal.Stale("plan %s is stale: template %s has been published since, with other content", p.ID, doc.Ref())
		}
	}
	return nil
}

// checkUndoable refuses an undo whose rollout has released more clusters since.
func (p *loaded) checkUndoable(tx *db.Tx) error {
	if p.Undoes == "" {
		return nil
	}
	changed, err := rolloutdb.CountChanged(tx, p.Undoes)
	if err == nil && changed != p.content.Undoing {
		return refusal.Stale("plan %s is stale: rollout %s has gone on since; undo it again", p.ID, p.Undoes)
	}
	return err
}

// checkedParts is the live parts of a plan, or a chunk of them, held against what is stored.
type checkedParts struct {
	parts []*plandb.Part
	// clusters are those of the parts that exist, and stale tells why a part no longer fits. Both are by name.
	clusters map[string]*clusterdb.Row
	stale    map[string]string
}

func (p *loaded) checkParts(tx *db.Tx, parts []*plandb.Part) (*checkedParts, error) {
	clusters, err := clusterdb.Rows(tx, plandb.Names(parts)...)
	if err != nil {
		return nil, err
	}
	findings, err := p.checker.Check(tx, parts, clusters)
	if err != nil {
		return nil, err
	}
	return &checkedParts{parts, clusters, findings.Stale()}, nil
}

// checkAllParts is not for a transaction that writes.
func (p *loaded) checkAllParts(tx *db.Tx) (*checkedParts, error) {
	parts, err := plandb.Parts(tx, p.ID)
	if err != nil {
		return nil, err
	}
	return p.checkParts(tx, parts)
}

func (c *checkedParts) allStale() bool { return len(c.stale) > 0 && len(c.stale) == len(c.parts) }

// overlaps returns what the stored parts would do to the plans that wait.
func (p *loaded) overlaps(tx *db.Tx, checked *checkedParts) (*Overlaps, error) {
	return FindOverlaps(tx, p.Plan, checked.parts, checked.clusters, func(cluster string) (*render.Spec, error) {
		_, spec, err := plandb.PartWithSpec(tx, p.ID, cluster)
		return spec, err
	})
}

func staleError(id string, reasons map[string]string) error {
	const maxShown = 20
	lines := []string{"plan " + id + " is stale; apply the files again for a new one"}
	for _, name := range slices.Sorted(maps.Keys(reasons))[:min(len(reasons), maxShown)] {
		lines = append(lines, "cluster "+name+": "+reasons[name])
	}
	return refusal.Stale("%s", strings.Join(lines, "\n  "))
}

// staleness goes through the checks of starting or approving a plan, and returns what they find, or nil.
func staleness(tx *db.Tx, id string) (*v1.Staleness, error) {
	stored, err := plandb.Get(tx, id)
	if err != nil {
		return nil, err
	}
	p, err := load(tx, stored)
	if err != nil {
		return nil, err
	}
	found := &v1.Staleness{Replan: p.content.Request != nil}
	found.Clusters, err = p.checkFresh(tx)
	if refused, ok := errors.AsType[refusal.Error](err); ok {
		found.Reason = strings.TrimPrefix(refused.Message, "plan "+id+" is stale: ")
		return found, nil
	}
	if err != nil || len(found.Clusters) == 0 {
		return nil, err
	}
	return found, nil
}

// checkFresh returns the stale parts of a plan, and refuses one that is stale as a whole.
func (p *loaded) checkFresh(tx *db.Tx) (map[string]string, error) {
	if err := p.checkDocuments(tx); err != nil {
		return nil, err
	}
	if err := p.checkPublishable(tx); err != nil {
		return nil, err
	}
	checked, err := p.checkAllParts(tx)
	switch {
	case err != nil:
		return nil, err
	case checked.allStale():
		return checked.stale, refusal.Stale("none of its clusters is as it was")
	case p.State == v1.PlanWaiting && !p.IsHeld:
		return checked.stale, nil
	}
	if err := p.checkUndoable(tx); err != nil {
		return checked.stale, err
	}
	overlaps, err := p.overlaps(tx, checked)
	if err != nil {
		return checked.stale, err
	}
	return checked.stale, overlaps.checkConfirmed(p.Plan, true)
}

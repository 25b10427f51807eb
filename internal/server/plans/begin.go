package plans

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// A plan begins when it needs no more approval. Its documents are saved at once. Each cluster keeps its records as they were until its wave.

// prepareToBegin adds to the content what the rollout needs for an undo, and drops what only a plan that waits needs.
func (p *loaded) prepareToBegin(tx *db.Tx) error {
	p.content.Request, p.content.Templates = nil, nil
	for _, changes := range p.Summary.Records {
		names := slices.Concat(changes.Changed, changes.Archived)
		if len(names) == 0 {
			continue
		}
		stored, err := librarydb.GetCatalog(tx, changes.Catalog)
		if err != nil {
			return err
		}
		before, err := stored.Records(tx, names)
		if err != nil {
			return err
		}
		after := p.editOf(changes.Catalog)
		for _, record := range before {
			edit := rolloutdb.RecordEdit{Catalog: changes.Catalog, Before: record}
			edit.After, _ = after.Record(record.Name)
			p.content.Edits = append(p.content.Edits, edit)
		}
	}
	return nil
}

// editOf returns the records that the plan saves in a catalog.
func (p *loaded) editOf(catalog string) *inventory.Catalog {
	i := slices.IndexFunc(p.content.Catalogs, func(edit librarydb.CatalogEdit) bool { return edit.Name == catalog })
	return inventory.Open(p.content.Catalogs[i].Contents)
}

func (r *run) begin(tx *db.Tx) error {
	for _, changes := range r.Summary.Records {
		if err := r.checkHolders(tx, changes); err != nil {
			return err
		}
	}
	for _, edit := range r.content.Catalogs {
		if err := librarydb.SaveCatalog(tx, edit, r.id); err != nil {
			return err
		}
	}
	r.checker.Assume(nil)
	for _, doc := range r.documents() {
		if err := librarydb.SaveDocument(tx, doc); err != nil {
			return err
		}
	}
	for _, change := range r.content.Addons {
		if err := r.beginAddon(tx, change); err != nil {
			return err
		}
	}
	if err := r.auditDocuments(tx); err != nil || r.Undoes == "" {
		return err
	}
	return r.Rollouts.MarkUndone(tx, r.Plan)
}

// beginAddon deletes an add-on's document at once too, so that no new cluster gets it.
func (r *run) beginAddon(tx *db.Tx, change addondb.Change) error {
	if change.After == nil && change.Before != nil {
		if err := r.Library.Remove(tx, v1.DocumentRef{Kind: v1.KindAddon, Name: change.Name}); err != nil {
			return err
		}
	}
	return addondb.Begin(tx, r.id, change, r.Emergency)
}

// checkHolders refuses a plan that archives a record from under a cluster, or edits one for a cluster that it has never seen.
func (p *loaded) checkHolders(tx *db.Tx, changes v1.RecordChanges) error {
	const uses = "the plan %s record %s of catalog %s that %s uses, but does not change that cluster; fix it and apply the files again"
	held, err := claims.HoldersOf(tx, changes.Catalog, changes.Archived)
	if err != nil {
		return err
	}
	if len(held) > 0 {
		return refusal.Conflict(uses, "archives", held[0].Name, held[0].Scope, held[0].Holder)
	}
	if p.Undoes != "" {
		return nil
	}
	others, err := p.holdersLeftAlone(tx, changes)
	if err != nil || len(others) == 0 {
		return err
	}
	after := p.editOf(changes.Catalog)
	for _, h := range others {
		holder, err := clusterdb.Get(tx, h.Unit)
		if err != nil {
			return err
		}
		record, _ := after.Record(h.Name)
		if !document.Same(holder.Spec.Pins[h.Scope][h.Name], record.Answers) {
			return refusal.Stale(uses, "edits", h.Name, h.Scope, h.Holder)
		}
	}
	return nil
}

// holdersLeftAlone returns the clusters that use a changed record, and that the plan has not dealt with.
func (p *loaded) holdersLeftAlone(tx *db.Tx, changes v1.RecordChanges) ([]inventory.Holding, error) {
	held, err := claims.HoldersOutside(tx, p.ID, changes.Catalog, changes.Changed)
	if err != nil {
		return nil, err
	}
	blocked := sets.New(p.content.LeftToAddons...)
	for _, b := range p.Summary.Blocked {
		blocked.Insert(b.Unit())
	}
	return slices.DeleteFunc(held, func(h inventory.Holding) bool {
		return h.Forgotten || h.Leaving || blocked.HasAny(h.Unit, h.Cluster())
	}), nil
}

// auditDocuments logs what a plan does to catalogs, policies, profiles and Secrets, as the plan has shown it.
func (p *loaded) auditDocuments(tx *db.Tx) error {
	var entries []audit.Entry
	add := func(ref v1.DocumentRef, changes []v1.AuditChange) {
		tx.Notify(string(ref.Kind), ref.Name)
		entry := audit.NewEntry(tx, "save", string(ref.Kind), ref.Name, append(changes, p.shownEdits(ref)...)...)
		entries = append(entries, entry.ByPlan(p.ID, p.Author))
	}
	for _, r := range p.Summary.Records {
		var changes []v1.AuditChange
		if len(r.Added)+len(r.Archived) > 0 {
			changes = append(changes, audit.Changed("records", r.Archived, r.Added))
		}
		add(v1.DocumentRef{Kind: v1.KindCatalog, Name: r.Catalog}, changes)
	}
	for _, edit := range p.content.Documents {
		var changes []v1.AuditChange
		policy, isPolicy := edit.Document.StoredDocument.(*v1.PolicyDocument)
		if isPolicy && edit.Base.StoredDocument == nil { // The other kinds may hold passwords.
			changes = append(changes, audit.Changed("spec", nil, policy.Spec))
		}
		add(v1.RefOf(edit.Document), changes)
	}
	return audit.Append(tx, entries...)
}

func (p *loaded) shownEdits(ref v1.DocumentRef) []v1.AuditChange {
	var changes []v1.AuditChange
	for _, edit := range p.Summary.Edits {
		prefix := ""
		if edit.Kind == "Record" && ref.Kind == v1.KindCatalog && edit.Namespace == ref.Name {
			prefix = "record " + edit.Name + ": "
		} else if edit.Name != ref.Name || edit.Kind != ref.Kind.Info().DocumentKind {
			continue
		}
		for _, field := range edit.Fields {
			changes = append(changes, v1.AuditChange{Field: prefix + field.Label, Before: field.Before, After: field.After, Hidden: field.Hidden})
		}
	}
	return changes
}

package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// AuditLog returns a page of the workspace's log, or of the installation's own, the newest first.
func (f *Fleet) AuditLog(ctx context.Context, global bool, search v1.AuditSearch, page v1.Page) (*v1.List[v1.AuditEntry], error) {
	workspace, right := f.managed(global)
	return query(ctx, f, right, func(tx *store.Tx) (*v1.List[v1.AuditEntry], error) {
		before, limit, err := bounds(page)
		if err != nil {
			return nil, err
		}
		entries, err := tx.AuditLog(workspace, search, int64(before), limit+1)
		if err == nil {
			err = f.maskAudit(tx, entries)
		}
		list := &v1.List[v1.AuditEntry]{Items: entries}
		if len(entries) > limit {
			list.Items, list.Continue = entries[:limit], strconv.FormatInt(entries[limit-1].ID, 10)
		}
		return list, err
	})
}

// audit logs what the caller has done to a thing of the workspace, and tells those who watch it.
func (c *change) audit(action, kind, name string, changes ...v1.AuditChange) error {
	return c.auditPlan("", action, kind, name, changes...)
}

// auditPlan is audit for what is done to a plan, or by one.
func (c *change) auditPlan(id, action, kind, name string, changes ...v1.AuditChange) error {
	c.Notify(kind, name)
	return c.Audit(v1.AuditEntry{Workspace: c.Workspace, Actor: c.by.Name, Address: c.by.Address, Action: action, Kind: kind, Name: name, Plan: id, Changes: changes})
}

// auditIn is audit for what only admins see, which may be the installation's.
func (c *change) auditIn(workspace, action, kind, name string, changes ...v1.AuditChange) error {
	return c.Audit(v1.AuditEntry{Workspace: workspace, Actor: c.by.Name, Address: c.by.Address, Action: action, Kind: kind, Name: name, Changes: changes})
}

func changed(field string, before, after any) v1.AuditChange {
	encode := func(value any) json.RawMessage {
		if value == nil {
			return nil
		}
		text, _ := json.Marshal(value) // It is part of a document or a request.
		return text
	}
	return v1.AuditChange{Field: field, Before: encode(before), After: encode(after)}
}

// auditRelease logs a cluster's change under the author of its plan, whoever's request or timer has released it.
func (c *change) auditRelease(id, author string, before, after *render.Spec) error {
	action := "update"
	if before == nil {
		action = "create"
	}
	return c.Audit(v1.AuditEntry{Workspace: c.Workspace, Actor: author, Address: c.addressOf(author), Action: action, Kind: "cluster", Name: after.Name, Plan: id, Changes: specChanges(c.key, before, after)})
}

// specChanges compares two specs, of which the first may be nil.
func specChanges(digests revision.Key, before, after *render.Spec) []v1.AuditChange {
	was, old := map[string]any{}, settings{}
	if before != nil {
		was, old = before.Settings(), inputs(digests, before)
	} else {
		before = &render.Spec{}
	}
	var changes []v1.AuditChange
	is := after.Settings()
	for _, place := range differing(old, inputs(digests, after)) {
		key, isValue := strings.CutPrefix(place, "values.")
		secret := isValue && (before.Answers[key].Secret || after.Answers[key].Secret)
		switch {
		case place == fluxInput:
			changes = append(changes, changed(place, before.Flux.Version, after.Flux.Version))
		case place == chartsInput:
			changes = append(changes, changed(place, before.RenderedFor, after.RenderedFor))
		// Groups and patches may hold anything. What is no setting was generated, or is a record's.
		case secret || place == "groups" || place == "patches" || was[place] == nil && is[place] == nil:
			changes = append(changes, v1.AuditChange{Field: place, Hidden: true})
		default:
			changes = append(changes, changed(place, was[place], is[place]))
		}
	}
	return changes
}

// addressOf knows only the caller's. That of a plan's author is in the entry that started the plan.
func (c *change) addressOf(actor string) string {
	if actor == c.by.Name {
		return c.by.Address
	}
	return ""
}

// auditDocuments logs what a plan does to catalogs, policies, profiles and Secrets, as the plan has shown it.
func (c *change) auditDocuments(p *loaded) (err error) {
	log := func(kind, name string, changes []v1.AuditChange) {
		for _, edit := range p.Edits {
			prefix := ""
			if edit.Kind == "Record" && kind == "catalog" && edit.Namespace == name {
				prefix = "record " + edit.Name + ": "
			} else if edit.Name != name || edit.Kind != map[string]string{"catalog": "Catalog", "policy": "RolloutPolicy", "profile": "ClusterProfile", "secret": "Secret"}[kind] {
				continue
			}
			for _, field := range edit.Fields {
				changes = append(changes, v1.AuditChange{Field: prefix + field.Label, Before: field.Before, After: field.After, Hidden: field.Hidden})
			}
		}
		c.Notify(kind, name)
		err = errors.Join(err, c.Audit(v1.AuditEntry{Workspace: c.Workspace, Actor: p.Author, Address: c.addressOf(p.Author), Action: "save", Kind: kind, Name: name, Plan: p.ID, Changes: changes}))
	}
	for _, r := range p.Records {
		var changes []v1.AuditChange
		if len(r.Added)+len(r.Archived) > 0 {
			changes = append(changes, changed("records", r.Archived, r.Added))
		}
		log("catalog", r.Catalog, changes)
	}
	for _, edit := range p.content.Documents {
		var changes []v1.AuditChange
		if policy, ok := edit.Document.StoredDocument.(*v1.PolicyDocument); ok && edit.Base.StoredDocument == nil { // The other kinds may hold passwords.
			changes = append(changes, changed("spec", nil, policy.Spec))
		}
		ref := v1.RefOf(edit.Document)
		log(string(ref.Kind), ref.Name, changes)
	}
	return err
}

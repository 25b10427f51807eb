package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/progress"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// addDocuments gives each document to the plan that it belongs in. Every plan that needs a new version publishes it.
func (p *Plan) addDocuments(fleet *render.Fleet) {
	passwords := fleet.Passwords()
	for _, doc := range fleet.Documents {
		p.saverOf(doc).AddDocument(doc, FindDocument(v1.RefOf(doc), fleet.Stored.Documents), passwords)
	}
	p.ProfileStates = fleet.Profiles.States

	for _, v := range fleet.Templates {
		ref := v.Document.Ref()
		if fleet.Stored.Templates[ref] != nil {
			continue
		}
		users := slices.DeleteFunc(p.All(), func(each *Plan) bool { return !each.versions.Has(ref) })
		if len(users) == 0 {
			users = append(users, p.Of(fleet.PublisherOf(ref)))
		}
		for _, user := range users {
			user.Publish, user.Templates = append(user.Publish, v.Document), append(user.Templates, ref.String())
		}
	}
	for _, name := range fleet.CatalogNames {
		p.AddCatalog(fleet.Stored.Catalogs[name], fleet.Catalogs[name])
	}
}

// saverOf returns the plan that saves a document. An add-on's goes with the clusters if it reaches only those that they bring it to.
func (p *Plan) saverOf(doc v1.StoredDocument) *Plan {
	written, isAddon := doc.(*v1.AddonDocument)
	if !isAddon {
		return p
	}
	saver := p.Of(written.Metadata.Name)
	follows := slices.ContainsFunc(p.AddonChanges, func(change v1.PlanAddon) bool { return change.Name == saver.Addon })
	if saver.Idle() && (follows || len(p.Blocked) > 0) {
		saver = p
	}
	saver.versions.Insert(addon.Versions(written)...)
	return saver
}

// AddCatalog adds a catalog, unless it is stored as it is. The stored one may be nil.
func (p *Plan) AddCatalog(stored, next *inventory.Catalog) {
	switch {
	case stored == nil:
		stored = inventory.Open(inventory.Contents{})
		p.addContent(v1.ObjectID{Kind: "Catalog", Name: next.Name}, next.Definition, passwordDefaults(next))
	case stored.Same(next.Contents):
		return
	default:
		p.addEdit(
			v1.ObjectID{Kind: "Catalog", Name: next.Name},
			stored.Definition,
			next.Definition,
			slices.Concat(passwordDefaults(stored), passwordDefaults(next)),
		)
	}
	changes := v1.RecordChanges{Catalog: next.Name}
	for _, record := range next.Records {
		old, existed := stored.Record(record.Name)
		if !existed {
			changes.Added = append(changes.Added, record.Name)
			if len(changes.Samples) < maxSamples {
				changes.Samples = append(changes.Samples, sample(record))
			}
		} else if !document.Same(old, record) {
			changes.Changed = append(changes.Changed, record.Name)
			p.addEdit(
				v1.ObjectID{Kind: "Record", Namespace: next.Name, Name: record.Name},
				values(old),
				values(record),
				slices.Concat(passwords(old), passwords(record)),
			)
		}
	}
	for _, record := range stored.Records {
		_, stays := next.Record(record.Name)
		if !stays {
			changes.Archived = append(changes.Archived, record.Name)
		}
	}
	p.Save = append(p.Save, next.Contents)
	p.Catalogs = append(p.Catalogs, next.Name)
	p.Records = append(p.Records, changes)
}

// AddDocument adds an add-on, a policy, a profile or a Secret, unless it is stored as it is. The stored one may be nil.
func (p *Plan) AddDocument(doc, stored v1.StoredDocument, passwords profile.Passwords) {
	if !Edits(doc, stored) {
		return
	}
	id := v1.ObjectID{Kind: doc.Head().Kind, Name: doc.Head().Metadata.Name}
	if stored != nil {
		p.addEdit(id, stored.Content(), doc.Content(), slices.Concat(hiddenIn(stored, passwords), hiddenIn(doc, passwords)))
	} else {
		p.addContent(id, doc.Content(), hiddenIn(doc, passwords))
	}
	p.SaveDocuments = append(p.SaveDocuments, doc)
	p.AddSaved(v1.RefOf(doc))
}

// Edits reports whether a document is to be saved in place of the stored one, which may be nil. A Secret that no profile could select is not.
func Edits(doc, stored v1.StoredDocument) bool {
	secret, ok := doc.(*v1.SecretDocument)
	return !document.SameStored(stored, doc) && (!ok || stored != nil || secret.Selectable())
}

func hiddenIn(doc v1.StoredDocument, passwords profile.Passwords) []string {
	switch doc := doc.(type) {
	case *v1.ProfileDocument:
		return passwords.Pointers(doc.Spec)
	case *v1.AddonDocument:
		return addon.Pointers(doc.Spec, passwords)
	case *v1.GitSourceDocument:
		return document.SourcePasswordPointers(doc.Spec)
	}
	return []string{"/stringData/*"}
}

func (p *Plan) addEdit(id v1.ObjectID, before, after any, hidden []string) {
	const most = 1000
	old, _ := json.Marshal(before) // Documents hold only what JSON can.
	now, _ := json.Marshal(after)
	fields := Fields(old, now, hidden, hidden)
	if len(fields) > 0 && len(p.Edits) < most {
		p.Edits = append(p.Edits, v1.ObjectChange{Action: v1.ActionUpdate, ObjectID: id, Fields: fields})
	}
}

// addContent shows a new document setting by setting, so that one secret does not hide the rest.
func (p *Plan) addContent(id v1.ObjectID, content any, hidden []string) {
	now := tree.From(content, v1.Position{})
	p.Additions = append(
		p.Additions,
		v1.ObjectChange{Action: v1.ActionCreate, ObjectID: id, Fields: Fields(emptied(now).AppendJSON(nil), now.AppendJSON(nil), nil, hidden)},
	)
}

// emptied returns the maps and lists of a tree, without their scalars and items.
func emptied(node *v1.Node) *v1.Node {
	empty := &v1.Node{Key: node.Key, Kind: node.Kind}
	for _, item := range node.Items {
		if node.Kind == v1.MapNode && len(item.Items) > 0 {
			empty.Items = append(empty.Items, emptied(item))
		}
	}
	return empty
}

const maxSamples = 100

func sample(record inventory.Record) map[string]string {
	texts := map[string]string{}
	for key, answer := range record.Answers {
		if !answer.Secret {
			texts[key] = strings.Join(redact.Value(answer.Texts()), ", ")
		}
	}
	return texts
}

func values(record inventory.Record) map[string]*v1.Node {
	values := map[string]*v1.Node{}
	for key, answer := range record.Answers {
		values[key] = answer.Value
	}
	return values
}

func passwords(record inventory.Record) (pointers []string) {
	for key, answer := range record.Answers {
		if answer.Secret {
			pointers = append(pointers, v1.JSONPointer("", key))
		}
	}
	return pointers
}

func passwordDefaults(c *inventory.Catalog) (pointers []string) {
	for i, field := range c.Fields {
		if field.IsSecret() && !field.Default.Absent() {
			pointers = append(pointers, fmt.Sprintf("/fields/%d/default", i))
		}
	}
	return pointers
}

// findBreakingVersions tries the newest version that the plan publishes of each template on
// the clusters that it leaves on an older one.
func (p *Plan) findBreakingVersions(ctx context.Context, fleet *render.Fleet) {
	planned := make(map[string]v1.TemplateRef, len(fleet.Clusters))
	for _, c := range fleet.Clusters {
		planned[c.Spec.Name] = c.Spec.Template
	}
	for i, doc := range p.Publish {
		to := doc.Ref()
		previous, exists := fleet.Previous(to)
		if !exists || fleet.Problems().Failed() {
			continue
		}
		breaking := v1.BreakingVersion{Template: to.String(), Changes: fleet.Breaks(previous, to)}
		if i+1 == len(p.Publish) || p.Publish[i+1].Metadata.Name != to.Name {
			moves := Moves([]Upgrade{{From: to.Name, To: to}}, fleet.Stored.Clusters)
			maps.DeleteFunc(moves, func(name string, _ v1.TemplateRef) bool {
				next, changes := planned[name]
				return changes && (next.Name != to.Name || next.Version >= to.Version) || fleet.Stored.Clusters[name].Template.Version > to.Version
			})
			breaking.WouldBlock = blockedOf(ctx, fleet.Rehearse(moves))
		}
		if len(breaking.Changes)+len(breaking.WouldBlock) > 0 {
			p.Breaking = append(p.Breaking, breaking)
		}
	}
}

func blockedOf(ctx context.Context, clusters []*render.Cluster) (blocked []v1.BlockedCluster) {
	for c, problems := range progress.MapClusters(ctx, "Tried the new version on", clusters, func(c *render.Cluster) v1.Problems {
		_, problems := c.Render(ctx)
		return problems
	}) {
		if problems.Failed() {
			blocked = append(blocked, v1.BlockedCluster{Cluster: c.Spec.Name, Errors: problems.Errors()})
		}
	}
	return blocked
}

package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// RecordChanges names what a plan does to the records of one catalog.
type RecordChanges struct {
	Catalog  string              `json:"catalog"`
	Added    []string            `json:"added,omitempty"`
	Changed  []string            `json:"changed,omitempty"`
	Archived []string            `json:"archived,omitempty"`
	Samples  []map[string]string `json:"samples,omitempty" doc:"The values of the first 100 that are added, without their passwords."`
}

// Breaking tells what stands between a new version and the clusters that are not on it.
type Breaking struct {
	Template   string    `json:"template"`
	Changes    []string  `json:"changes,omitempty" doc:"What its form demands that the version before did not."`
	WouldBlock []Blocked `json:"wouldBlock,omitempty" doc:"The clusters that could not move to it as they are. The plan does not move them."`
}

func (p *Plan) addDocuments(fleet *render.Fleet) {
	p.addWholes(fleet.Wholes, fleet.Stored.Documents, fleet.Passwords())
	p.ProfileStates = fleet.Profiles.States
	for _, v := range fleet.Templates {
		if ref := v.Document.Ref(); fleet.Stored.Templates[ref] == nil {
			p.Publish, p.Templates = append(p.Publish, v.Document), append(p.Templates, ref.String())
		}
	}
	for _, name := range fleet.CatalogNames {
		p.AddCatalog(fleet.Stored.Catalogs[name], fleet.Catalogs[name])
	}
}

// AddCatalog adds a catalog, unless it is stored as it is. The stored one may be nil.
func (p *Plan) AddCatalog(stored, next *inventory.Catalog) {
	switch {
	case stored == nil:
		stored = inventory.Open(inventory.Contents{})
		p.addContent(revision.ID{Kind: "Catalog", Name: next.Name}, next.Definition, passwordDefaults(next))
	case stored.Same(next.Contents):
		return
	default:
		p.addEdit(revision.ID{Kind: "Catalog", Name: next.Name}, stored.Definition, next.Definition, slices.Concat(passwordDefaults(stored), passwordDefaults(next)))
	}
	changes := RecordChanges{Catalog: next.Name}
	for _, record := range next.Records {
		if old, existed := stored.Record(record.Name); !existed {
			if changes.Added = append(changes.Added, record.Name); len(changes.Samples) < mostSamples {
				changes.Samples = append(changes.Samples, sample(record))
			}
		} else if !document.Same(old, record) {
			changes.Changed = append(changes.Changed, record.Name)
			p.addEdit(revision.ID{Kind: "Record", Namespace: next.Name, Name: record.Name}, values(old), values(record), slices.Concat(passwords(old), passwords(record)))
		}
	}
	for _, record := range stored.Records {
		if _, stays := next.Record(record.Name); !stays {
			changes.Archived = append(changes.Archived, record.Name)
		}
	}
	p.Save, p.Catalogs, p.Records = append(p.Save, next.Contents), append(p.Catalogs, next.Name), append(p.Records, changes)
}

// addWholes adds the policies, profiles and Secrets that are not stored as they are.
func (p *Plan) addWholes(documents, stored []document.Whole, passwords profile.Passwords) {
	for _, doc := range documents {
		ref := RefOf(doc)
		old := ref.Find(stored)
		if !Edits(doc, old) {
			continue
		}
		if old != nil {
			p.addEdit(revision.ID{Kind: doc.Head().Kind, Name: ref.Name}, old.Content(), doc.Content(), slices.Concat(hiddenIn(old, passwords), hiddenIn(doc, passwords)))
		} else {
			p.addContent(revision.ID{Kind: doc.Head().Kind, Name: ref.Name}, doc.Content(), hiddenIn(doc, passwords))
		}
		names := map[Kind]*[]string{Policy: &p.Policies, Profile: &p.Profiles, Secret: &p.Secrets}[ref.Kind]
		p.SaveWholes, *names = append(p.SaveWholes, doc), append(*names, ref.Name)
	}
}

// Edits reports whether a document is to be saved in place of the stored one, which may be nil. A Secret that no profile could select is not.
func Edits(doc, stored document.Whole) bool {
	secret, ok := doc.(*document.Secret)
	return !document.SameWhole(stored, doc) && (!ok || stored != nil || secret.Counts())
}

func hiddenIn(doc document.Whole, passwords profile.Passwords) []string {
	if p, ok := doc.(*document.Profile); ok {
		return passwords.Pointers(p.Spec)
	}
	return []string{"/stringData/*"}
}

func (p *Plan) addEdit(id revision.ID, before, after any, hidden []string) {
	const most = 1000
	old, _ := json.Marshal(before) // Documents hold only what JSON can.
	now, _ := json.Marshal(after)
	if fields := Fields(old, now, hidden, hidden); len(fields) > 0 && len(p.Edits) < most {
		p.Edits = append(p.Edits, Change{Action: revision.Update, ID: id, Fields: fields})
	}
}

// addContent shows a new document setting by setting, so that one secret does not hide the rest.
func (p *Plan) addContent(id revision.ID, content any, hidden []string) {
	now := tree.From(content, problem.Position{})
	p.Additions = append(p.Additions, Change{Action: revision.Create, ID: id, Fields: Fields(emptied(now).AppendJSON(nil), now.AppendJSON(nil), nil, hidden)})
}

// emptied returns the maps and lists of a tree, without their scalars and items.
func emptied(node *tree.Node) *tree.Node {
	empty := &tree.Node{Key: node.Key, Kind: node.Kind}
	for _, item := range node.Items {
		if node.Kind == tree.Map && len(item.Items) > 0 {
			empty.Items = append(empty.Items, emptied(item))
		}
	}
	return empty
}

const mostSamples = 100

func sample(record inventory.Record) map[string]string {
	texts := map[string]string{}
	for key, answer := range record.Answers {
		if !answer.Secret {
			texts[key] = strings.Join(redact.Value(answer.Texts()), ", ")
		}
	}
	return texts
}

func values(record inventory.Record) map[string]*tree.Node {
	values := map[string]*tree.Node{}
	for key, answer := range record.Answers {
		values[key] = answer.Value
	}
	return values
}

func passwords(record inventory.Record) (pointers []string) {
	for key, answer := range record.Answers {
		if answer.Secret {
			pointers = append(pointers, tree.Pointer("", key))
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

// foresee tries the newest version that the plan publishes of each template on
// the clusters that it leaves on an older one.
func (p *Plan) foresee(ctx context.Context, fleet *render.Fleet) {
	planned := make(map[string]document.TemplateRef, len(fleet.Clusters))
	for _, c := range fleet.Clusters {
		planned[c.Spec.Name] = c.Spec.Template
	}
	for i, doc := range p.Publish {
		to := doc.Ref()
		previous, exists := fleet.Previous(to)
		if !exists || fleet.Problems().Failed() {
			continue
		}
		breaking := Breaking{Template: to.String(), Changes: fleet.Breaks(previous, to)}
		if i+1 == len(p.Publish) || p.Publish[i+1].Metadata.Name != to.Name {
			moves := Moves([]Upgrade{{From: to.Name, To: to}}, fleet.Stored.Clusters)
			maps.DeleteFunc(moves, func(name string, _ document.TemplateRef) bool {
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

func blockedOf(ctx context.Context, clusters []*render.Cluster) (blocked []Blocked) {
	for c, problems := range parallel.Map(clusters, func(c *render.Cluster) problem.List {
		_, problems := c.Render(ctx)
		return problems
	}) {
		if problems.Failed() {
			blocked = append(blocked, Blocked{c.Spec.Name, problems.Errors()})
		}
	}
	return blocked
}

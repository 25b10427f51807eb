package fleet

import (
	"cmp"
	"errors"
	"maps"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// library is every version that has been published.
type library struct {
	available, archived map[v1.TemplateRef]*v1.TemplateDocument
	// withdrawn are among the available ones.
	withdrawn map[v1.TemplateRef]bool
}

func readLibrary(tx *store.Tx) (library, error) {
	l := library{map[v1.TemplateRef]*v1.TemplateDocument{}, map[v1.TemplateRef]*v1.TemplateDocument{}, map[v1.TemplateRef]bool{}}
	all, err := tx.Templates()
	for _, t := range all {
		if l.withdrawn[t.Ref()] = t.Withdrawn; t.Archived {
			l.archived[t.Ref()] = t.TemplateDocument
		} else {
			l.available[t.Ref()] = t.TemplateDocument
		}
	}
	return l, err
}

// all returns the archived versions too: what one has made a password stays a secret.
func (l library) all() map[v1.TemplateRef]*v1.TemplateDocument {
	all := map[v1.TemplateRef]*v1.TemplateDocument{}
	maps.Copy(all, l.available)
	maps.Copy(all, l.archived)
	return all
}

// checkArchived keeps a deleted version's number from meaning something else.
func (l library) checkArchived(set *document.Set) (problems v1.Problems) {
	for _, doc := range set.Templates {
		if old := l.archived[doc.Ref()]; old != nil && !document.Same(old.Spec, doc.Spec) {
			problems.Add(doc.At("spec", "version"), "spec.version", "template %s was published with other content and deleted; give this one a new version", doc.Ref())
		}
	}
	return problems
}

// unavailable says why a part's version cannot be released to its cluster, which may be nil; or "". An undo may return to a withdrawn one.
func (l library) unavailable(part store.Part, current *store.Cluster, intent v1.Intent) string {
	switch ref := part.Spec.Template; {
	case l.available[ref] == nil:
		return "template " + ref.String() + " has been deleted"
	case l.withdrawn[ref] && intent.Undoes == "" && (current == nil || current.Spec.Template != ref):
		return "template " + ref.String() + " has been withdrawn"
	}
	return ""
}

// importedStatuses returns what the installation that exported some versions said of them.
func importedStatuses(templates []*v1.TemplateDocument) map[string]v1.TemplateStatus {
	statuses := map[string]v1.TemplateStatus{}
	for _, doc := range templates {
		statuses[doc.Ref().String()] = v1.TemplateStatus{Author: doc.Status.TextOf("author"), Withdrawn: doc.Status.TextOf("withdrawn") == "true"}
	}
	return statuses
}

// checkPublishable refuses a plan whose versions have been taken by other content.
func (c *change) checkPublishable(p *loaded) error {
	if len(p.content.Templates) == 0 {
		return nil
	}
	l, err := readLibrary(c.Tx)
	for _, located := range p.content.Templates {
		doc := document.StoredTemplate(located)
		if other := cmp.Or(l.available[doc.Ref()], l.archived[doc.Ref()]); other != nil && !document.Same(other.Spec, doc.Spec) {
			return refuse(errStale, "plan %s is stale: template %s has been published since, with other content", p.ID, doc.Ref())
		}
	}
	return err
}

// publish stores a plan's templates. An author from another installation cannot be verified, so the importer is named too.
func (c *change) publish(p *loaded) error {
	if err := c.checkPublishable(p); err != nil {
		return err
	}
	l, err := readLibrary(c.Tx)
	for i := 0; i < len(p.content.Templates) && err == nil; i++ {
		doc := document.StoredTemplate(p.content.Templates[i])
		ref := doc.Ref()
		author, imported := c.by.Name, p.content.Imported[ref.String()]
		if imported.Author != "" && imported.Author != c.by.Name {
			author = imported.Author + " (imported by " + c.by.Name + ")"
		}
		if l.available[ref] != nil {
			continue
		}
		err = errors.Join(c.Publish(doc, author), c.auditPlan(p.ID, "publish", "template", ref.Name, changed("version", nil, ref.Version)))
		if imported.Withdrawn {
			err = errors.Join(err, c.SetWithdrawn(ref, true))
		}
	}
	return err
}

package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// source keeps Git and the form from overwriting each other, by comparing three
// things for each setting: what the source last applied, what is stored, and what it applies now.
type source struct {
	*target
	base     *snapshot
	prepared *render.Fleet
}

func (s source) key() revision.Key { return s.base.view.Key }

// guard blocks the clusters in which the change would overwrite an edit, and returns the same errors for other kinds.
func (s source) guard() v1.Problems {
	if s.source.name == "" {
		return s.guardReadOnly()
	}
	problems := s.guardPasswords()
	for _, c := range s.written() {
		if c.Prior == nil || c.Problems().Failed() {
			continue
		}
		if why := s.clusterObjection(c.Spec.Name, specdiff.OfCluster(s.key(), &c.Spec)); why != "" {
			c.Block("", "%s", why)
		}
	}
	check := func(doc v1.Document, stored, next specdiff.Settings) {
		if why := s.objection(v1.RefOf(doc), stored, next); why != "" {
			problems.Add(doc.Head().At(), "", "%s: %s", v1.RefOf(doc), why)
		}
	}
	for _, doc := range s.documents.Catalogs {
		stored, next := s.base.Catalogs[doc.Metadata.Name], s.prepared.Catalogs[doc.Metadata.Name]
		if stored != nil && !next.Problems.Failed() {
			check(doc, specdiff.OfCatalog(s.key(), stored, true), specdiff.OfCatalog(s.key(), next, true))
		}
	}
	for _, doc := range s.documents.StoredDocuments() {
		if stored := plan.FindDocument(v1.RefOf(doc), s.base.Documents); stored != nil {
			check(doc, specdiff.OfDocument(s.key(), stored), specdiff.OfDocument(s.key(), doc))
		}
	}
	return problems
}

// objection says why the source may not turn a document from one state into another, or "" if it may.
func (s source) objection(ref v1.DocumentRef, stored, next specdiff.Settings) string {
	const maxNamed = 10
	owner, owned := s.base.ownerships[ref]
	switch {
	case !owned || s.source.overwrite:
		return ""
	case owner.Source != s.source.name:
		return fmt.Sprintf("it is managed by the source %s; remove it from one of the two, "+
			"and then run slipway detach %s, or take it over with --overwrite", problem.Quote(owner.Source), ref)
	case s.source.resources != nil: // Nobody else edits it, and its operator does not send again what has been undone.
		return ""
	}
	lost := slices.DeleteFunc(specdiff.Differing(stored, next), func(place string) bool { return stored[place] == owner.Settings[place] })
	if len(lost) == 0 {
		return ""
	}
	look := "slipway get " + ref.String() + " -o yaml"
	if ref.Kind == v1.KindCluster {
		look = "slipway cluster history " + ref.Name
	}
	return fmt.Sprintf("the source %s would overwrite an edit from elsewhere, to %s; make the file agree (see %s), or pass --overwrite",
		problem.Quote(owner.Source), strings.Join(lost[:min(len(lost), maxNamed)], ", "), look)
}

// clusterObjection also guards an edit that still waits in its plan.
func (s source) clusterObjection(name string, next specdiff.Settings) string {
	why := s.objection(clusterRef(name), specdiff.OfCluster(s.key(), s.base.Clusters[name]), next)
	if why != "" || s.base.waiting[name] == nil || s.goesAhead {
		return why
	}
	why = s.objection(clusterRef(name), specdiff.OfCluster(s.key(), s.base.waiting[name]), next)
	if why == "" {
		return ""
	}
	return "plan " + s.base.clusters[name].OpenPlan + " waits to change it: " + why
}

// written returns the clusters that the documents name, as they have been worked out.
func (s source) written() []*render.Cluster {
	byName := func(doc *v1.ClusterDocument, name string) int { return strings.Compare(doc.Metadata.Name, name) }
	return slices.DeleteFunc(slices.Clone(s.prepared.Clusters), func(c *render.Cluster) bool {
		_, named := slices.BinarySearchFunc(s.documents.Clusters, c.Spec.Name, byName)
		return !named
	})
}

// guardReadOnly is guard for a change that comes from no source. It may not edit what comes from a Kubernetes resource.
func (s source) guardReadOnly() (problems v1.Problems) {
	for _, c := range s.prepared.Clusters {
		owner := s.base.ownerships[clusterRef(c.Spec.Name)]
		if owner.Resource.Name == "" || c.Prior == nil || c.Problems().Failed() {
			continue
		}
		if !maps.Equal(specdiff.OfCluster(s.key(), c.Prior), specdiff.OfCluster(s.key(), &c.Spec)) {
			c.Block("", "%s", owner.ReadOnly())
		}
	}
	check := func(doc v1.Document, changes bool) {
		if owner := s.base.ownerships[v1.RefOf(doc)]; changes && owner.Resource.Name != "" {
			problems.Add(doc.Head().At(), "", "%s: %s", owner.DocumentRef, owner.ReadOnly())
		}
	}
	for _, doc := range s.documents.Templates {
		check(doc, s.base.Templates[doc.Ref()] == nil)
	}
	for _, doc := range s.documents.Catalogs {
		stored, next := s.base.Catalogs[doc.Metadata.Name], s.prepared.Catalogs[doc.Metadata.Name]
		withRecords := specdiff.HasRecords(s.base.ownerships[v1.RefOf(doc)].Settings)
		if stored != nil && !next.Problems.Failed() {
			check(doc, !maps.Equal(specdiff.OfCatalog(s.key(), stored, withRecords), specdiff.OfCatalog(s.key(), next, withRecords)))
		}
	}
	for _, doc := range s.documents.StoredDocuments() {
		check(doc, plan.Edits(doc, plan.FindDocument(v1.RefOf(doc), s.base.Documents)))
	}
	return problems
}

// guardPasswords refuses a password that is written out in a resource, where all who can list its kind read it.
func (s source) guardPasswords() (problems v1.Problems) {
	const message = "%s: a resource takes a password only as {secretKeyRef: {name: SECRET, key: KEY}}, or as {keep: true}"
	if s.source.resources == nil {
		return nil
	}
	secretIn := func(schema *form.Schema) func(string) bool {
		return func(key string) bool { return schema.Param(key) != nil && schema.Param(key).IsSecret() }
	}
	for i, c := range s.written() {
		if c.Version == nil {
			continue
		}
		if key := plainPassword(s.documents.Clusters[i].Spec.Values, secretIn(c.Version.Schema)); key != "" {
			c.Block(key, message, key)
		}
	}
	for _, doc := range s.documents.Catalogs {
		for _, record := range doc.Spec.Records {
			if key := plainPassword(record.Values, secretIn(s.prepared.Catalogs[doc.Metadata.Name].Schema)); key != "" {
				problems.Add(record.At(), key, "record %s: "+message, record.Name, key)
			}
		}
	}
	for _, doc := range s.documents.Profiles {
		passwords := s.prepared.Passwords()
		if key := plainPassword(doc.Node.Get("spec", "values"), func(key string) bool { return passwords[key] }); key != "" {
			problems.Add(doc.At("spec", "values"), key, message, key)
		}
	}
	return problems
}

// plainPassword returns the key of the first password that some values spell out, or "".
func plainPassword(values *v1.Node, isSecret func(key string) bool) string {
	for _, value := range values.Children() {
		marked := form.IsMarked(value) || slices.ContainsFunc(value.Items, form.IsMarked)
		plain := value.Scalar() || value.Is(v1.ListNode) && slices.ContainsFunc(value.Items, (*v1.Node).Scalar)
		if marked || plain && isSecret(value.Key) {
			return value.Key
		}
	}
	return ""
}

package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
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
	*drafting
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
	s.guardSettings()

	check := func(doc v1.Document, stored, next specdiff.Settings) {
		ref := v1.RefOf(doc)
		switch why := s.objection(ref, stored, next); {
		case why == "":
		case ref.Kind == v1.KindAddon: // That holds up no other.
			s.of(ref.Name).refused = v1.Problems{v1.NewProblem(doc.Head().At(), "", "%s: %s", ref, why)}
		default:
			problems.Add(doc.Head().At(), "", "%s: %s", ref, why)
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

// guardSettings blocks the add-ons for which the change would overwrite a cluster's settings from elsewhere, such as a pin.
func (s source) guardSettings() {
	const message = "the source %s would overwrite settings for this add-on from elsewhere; " +
		"make spec.addons agree (see slipway get cluster %s -o yaml), or pass --overwrite"
	for _, c := range s.prepared.Clusters {
		owner := s.base.ownerships[clusterRef(c.Spec.Cluster())]
		guarded := owner.Source == s.source.name && !s.source.overwrite && s.source.resources == nil && !s.addons.Remove[c.Spec.AddonName()]
		if guarded && changesSettings(c) && c.Prior != nil && c.Prior.Addon.Edited {
			c.Block("spec.addons", message, problem.Quote(s.source.name), c.Spec.Cluster())
		}
	}
}

// changesSettings reports whether a unit is an add-on for which its cluster gets other settings.
func changesSettings(c *render.Cluster) bool {
	return c.Spec.Addon != nil && !document.Same(cmp.Or(c.Prior, render.AbsentAddon(c.Spec.Name)).Addon.Settings, c.Spec.Addon.Settings)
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
	case s.continued.rolledBack(ref) && !maps.Equal(next, owner.Settings): // It tries something else than what has failed.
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
		return !named || c.Spec.Addon != nil
	})
}

// guardReadOnly is guard for a change that comes from no source. It may not edit what comes from a Kubernetes resource.
func (s source) guardReadOnly() (problems v1.Problems) {
	for _, c := range s.prepared.Clusters {
		owner := s.base.ownerships[clusterRef(c.Spec.Cluster())]
		if owner.Resource.Name == "" || c.Problems().Failed() {
			continue
		}
		edited := changesSettings(c) && !s.addons.Remove[c.Spec.AddonName()]
		if c.Spec.Addon == nil && c.Prior != nil {
			edited = !maps.Equal(specdiff.OfCluster(s.key(), c.Prior), specdiff.OfCluster(s.key(), &c.Spec))
		}
		if edited {
			c.Block("", "%s", owner.ReadOnly())
		}
	}
	for name := range s.addons.Remove {
		if owner := s.base.ownerships[addonRef(name)]; owner.Resource.Name != "" {
			problems.Add(v1.Position{}, "", "%s: %s", owner.DocumentRef, owner.ReadOnly())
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
	const message = "%s: a resource takes a password only as {secretKeyRef: {name: SECRET, key: KEY}}, {fromVault: PATH#KEY} or {keep: true}"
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
	passwords := s.prepared.Passwords()
	for _, values := range formlessValues(s.documents) {
		if key := plainPassword(values, func(key string) bool { return passwords[key] }); key != "" {
			problems.Add(values.At, key, message, key)
		}
	}
	return problems
}

// formlessValues returns, as they were written, the maps of values that serve more than one version of a form.
func formlessValues(documents *document.Set) (all []*v1.Node) {
	var owners []*v1.Node
	for _, doc := range documents.Profiles {
		owners = append(owners, doc.Node.Get("spec"))
	}
	for _, doc := range documents.Addons {
		owners = append(append(owners, doc.Node.Get("spec")), doc.Node.Get("spec", "overrides").Children()...)
	}
	for _, doc := range documents.Clusters {
		owners = append(owners, doc.Node.Get("spec", "addons").Children()...)
	}
	for _, owner := range owners {
		all = append(all, owner.Get("values"))
	}
	return all
}

// plainPassword returns the key of the first password that some values spell out, or "".
func plainPassword(values *v1.Node, isSecret func(key string) bool) string {
	for _, value := range values.Children() {
		marked := slices.ContainsFunc(form.References(value), form.IsMarked)
		plain := value.Scalar() || value.Is(v1.ListNode) && slices.ContainsFunc(value.Items, (*v1.Node).Scalar)
		if marked || plain && isSecret(value.Key) {
			return value.Key
		}
	}
	return ""
}

package fleet

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// source keeps Git and the form from overwriting each other, by comparing three
// things for each setting: what the source last applied, what is stored, and what it applies now.
type source struct {
	*snapshot
	request  v1.Change
	set      *document.Set
	prepared *render.Fleet
}

// settings holds a digest of each thing that can be set in a document.
type settings = map[string]string

func digests(key revision.Key, values map[string]any) settings {
	const length = 16
	digests := make(settings, len(values))
	for place, value := range values {
		text, _ := json.Marshal(value) // Documents hold only what JSON can.
		digests[place] = key.Digest(text)[:length]
	}
	return digests
}

func catalogSettings(key revision.Key, c *inventory.Catalog, withRecords bool) settings {
	values := map[string]any{"labels": c.Labels, "title": c.Title, "fields": c.Fields}
	for i := 0; withRecords && i < len(c.Records); i++ {
		values["record "+c.Records[i].Name] = c.Records[i].Answers.Revealed()
	}
	return digests(key, values)
}

// hasRecords reports whether the source of a catalog has written any.
func hasRecords(mark store.Mark) bool {
	return len(mark.Settings) > len(catalogSettings(nil, &inventory.Catalog{}, false))
}

func wholeSettings(key revision.Key, doc v1.StoredDocument) settings {
	return digests(key, map[string]any{"labels": doc.Head().Metadata.Labels, "spec": tree.From(doc.Content(), v1.Position{}).Sorted()})
}

// differing returns the settings in which two documents differ.
func differing(a, b settings) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(place string) bool { return a[place] == b[place] })
}

// objection says why the source may not turn a document from one state into another, or "" if it may.
func (s source) objection(ref v1.DocumentRef, stored, next settings) string {
	mark, marked := s.marks[ref]
	if !marked || s.request.Overwrite {
		return ""
	}
	if mark.Source != s.request.Source {
		return fmt.Sprintf("it is managed by the source %s; remove it from one of the two, and then run slipway detach %s, or take it over with --overwrite", problem.Quote(mark.Source), ref)
	}
	if s.request.Resources != nil { // Nobody else edits it, and its operator does not send again what has been undone.
		return ""
	}
	lost := slices.DeleteFunc(differing(stored, next), func(place string) bool { return stored[place] == mark.Settings[place] })
	if len(lost) == 0 {
		return ""
	}
	look := "slipway get " + ref.String() + " -o yaml"
	if ref.Kind == v1.KindCluster {
		look = "slipway cluster history " + ref.Name
	}
	const mostNamed = 10
	return fmt.Sprintf("the source %s would overwrite an edit from elsewhere, to %s; make the file agree (see %s), or pass --overwrite",
		problem.Quote(mark.Source), strings.Join(lost[:min(len(lost), mostNamed)], ", "), look)
}

// clusterObjection also guards an edit that still waits in its plan.
func (s source) clusterObjection(name string, next settings) string {
	ref := v1.DocumentRef{Kind: v1.KindCluster, Name: name}
	stored := digests(s.key(), s.Clusters[name].Settings())
	if why := s.objection(ref, stored, next); why != "" || s.pending[name] == nil || goesAhead(s.request) {
		return why
	}
	if why := s.objection(ref, digests(s.key(), s.pending[name].Settings()), next); why != "" {
		return "plan " + s.clusters[name].OpenPlan + " waits to change it: " + why
	}
	return ""
}

// written returns the clusters that the documents name, as they have been worked out.
func (s source) written() []*render.Cluster {
	return slices.DeleteFunc(slices.Clone(s.prepared.Clusters), func(c *render.Cluster) bool {
		_, named := slices.BinarySearchFunc(s.set.Clusters, c.Spec.Name, func(doc *v1.ClusterDocument, name string) int { return strings.Compare(doc.Metadata.Name, name) })
		return !named
	})
}

// guard blocks the clusters in which the source would overwrite an edit, and returns the same errors for other kinds.
func (s source) guard() (problems v1.Problems) {
	if s.request.Source == "" {
		return s.guardLocks()
	}
	problems = s.guardPasswords()
	for _, c := range s.written() {
		if c.Prior != nil && !c.Problems().Failed() {
			if why := s.clusterObjection(c.Spec.Name, digests(s.key(), c.Spec.Settings())); why != "" {
				c.Block("", "%s", why)
			}
		}
	}
	object := func(doc v1.Header, kind v1.Kind, stored, next settings) {
		ref := v1.DocumentRef{Kind: kind, Name: doc.Metadata.Name}
		if why := s.objection(ref, stored, next); why != "" {
			problems.Add(doc.At(), "", "%s: %s", ref, why)
		}
	}
	for _, doc := range s.set.Catalogs {
		if stored, next := s.Catalogs[doc.Metadata.Name], s.prepared.Catalogs[doc.Metadata.Name]; stored != nil && !next.Problems.Failed() {
			object(doc.Header, v1.KindCatalog, catalogSettings(s.key(), stored, true), catalogSettings(s.key(), next, true))
		}
	}
	for _, doc := range s.set.StoredDocuments() {
		if stored := plan.FindDocument(v1.RefOf(doc), s.Documents); stored != nil {
			object(*doc.Head(), v1.RefOf(doc).Kind, wholeSettings(s.key(), stored), wholeSettings(s.key(), doc))
		}
	}
	return problems
}

// mark adds to a plan the marks that it leaves, and what it prunes.
func (s source) mark(d *draft) {
	if s.request.Source == "" {
		s.warnOfSources(d)
		return
	}
	present := map[v1.DocumentRef]bool{}
	add := func(kind v1.Kind, name string, now settings, changes bool) {
		mark := store.Mark{DocumentRef: v1.DocumentRef{Kind: kind, Name: name}, Source: s.request.Source, Settings: now}
		mark.Resource = s.request.Resources[mark.String()]
		old, repeated := s.marks[mark.DocumentRef], present[mark.DocumentRef]
		present[mark.DocumentRef] = true
		if repeated || old.Source == mark.Source && old.Resource == mark.Resource && maps.Equal(old.Settings, now) {
			return
		}
		d.content.Marks = append(d.content.Marks, mark)
		if !changes {
			d.Adopted = append(d.Adopted, mark.DocumentRef)
		}
	}
	for _, doc := range s.set.Templates {
		// Versions cannot change, so sources may share a template. It is the first one's to prune.
		if name := doc.Metadata.Name; s.request.Overwrite || slices.Contains([]string{"", s.request.Source}, s.marks[v1.DocumentRef{Kind: v1.KindTemplate, Name: name}].Source) {
			add(v1.KindTemplate, name, nil, slices.Contains(d.Publish, doc))
		}
	}
	for _, doc := range s.set.Catalogs {
		name := doc.Metadata.Name
		add(v1.KindCatalog, name, catalogSettings(s.key(), s.prepared.Catalogs[name], doc.Spec.Records != nil), slices.Contains(d.Catalogs, name))
	}
	for _, doc := range s.set.StoredDocuments() {
		if ref, saved := v1.RefOf(doc), slices.Contains(d.SaveDocuments, doc); saved || plan.FindDocument(ref, s.Documents) != nil {
			add(ref.Kind, ref.Name, wholeSettings(s.key(), doc), saved)
		}
	}
	d.marks = map[string]*store.Mark{}
	for _, c := range s.written() {
		ref := v1.DocumentRef{Kind: v1.KindCluster, Name: c.Spec.Name}
		d.marks[ref.Name] = &store.Mark{DocumentRef: ref, Source: s.request.Source, Resource: s.request.Resources[ref.String()], Settings: digests(s.key(), c.Spec.Settings())}
	}
	for _, part := range d.Settled {
		if mark := d.marks[part.Spec.Name]; mark != nil {
			add(v1.KindCluster, mark.Name, mark.Settings, false)
		}
	}
	if s.request.Prune {
		s.prune(d, func(ref v1.DocumentRef) bool {
			return present[ref] || ref.Kind == v1.KindCluster && d.marks[ref.Name] != nil
		})
	}
}

// warnOfSources tells whoever edits a source's cluster from elsewhere what comes of that.
func (s source) warnOfSources(d *draft) {
	edited, stalling := map[string][]string{}, []string{}
	for _, part := range d.Parts {
		name := part.Spec.Name
		if mark, marked := s.marks[v1.DocumentRef{Kind: v1.KindCluster, Name: name}]; marked && !maps.Equal(mark.Settings, digests(s.key(), part.Spec.Settings())) {
			if mark.Resource.Name != "" {
				stalling = append(stalling, name)
			} else {
				edited[mark.Source] = append(edited[mark.Source], name)
			}
		}
	}
	if len(stalling) > 0 {
		d.Warnings.Warn(v1.Position{}, "", "after this, the Kubernetes resources of %s show as stalled until they are edited", problem.Names("cluster", stalling))
	}
	warn := func(source, what string) {
		d.Warnings.Warn(v1.Position{}, "", "the source %s manages %s; its next apply is blocked until its files agree with this change", problem.Quote(source), what)
	}
	for _, source := range slices.Sorted(maps.Keys(edited)) {
		warn(source, problem.Names("cluster", edited[source]))
	}
	for _, name := range d.Catalogs {
		if mark := s.marks[v1.DocumentRef{Kind: v1.KindCatalog, Name: name}]; hasRecords(mark) {
			warn(mark.Source, "the records of "+mark.String())
		}
	}
	for _, ref := range d.Saved() {
		if mark, marked := s.marks[ref]; marked {
			warn(mark.Source, mark.String())
		}
	}
}

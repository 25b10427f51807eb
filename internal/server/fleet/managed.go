package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// A document that comes from a Kubernetes resource has no other editor, since its operator would have to undo every edit.

func readOnly(mark store.Mark) string {
	return fmt.Sprintf("it comes from %s, by the source %s; change it there", mark.Resource.Name, problem.Quote(mark.Source))
}

// checkUnlocked refuses to delete such a document.
func checkUnlocked(tx *store.Tx, ref v1.DocumentRef) error {
	mark, err := tx.MarkOf(ref)
	if mark.Resource.Name != "" {
		return refuse(ErrConflict, "%s: %s", ref, readOnly(mark))
	}
	return err
}

// guardLocks is guard for a change that comes from no source.
func (s source) guardLocks() (problems v1.Problems) {
	for _, c := range s.prepared.Clusters {
		mark := s.marks[v1.DocumentRef{Kind: v1.KindCluster, Name: c.Spec.Name}]
		if mark.Resource.Name != "" && c.Prior != nil && !c.Problems().Failed() && !maps.Equal(digests(s.key(), c.Prior.Settings()), digests(s.key(), c.Spec.Settings())) {
			c.Block("", "%s", readOnly(mark))
		}
	}
	object := func(at v1.Position, ref v1.DocumentRef, changes bool) {
		if mark := s.marks[ref]; changes && mark.Resource.Name != "" {
			problems.Add(at, "", "%s: %s", ref, readOnly(mark))
		}
	}
	for _, doc := range s.set.Templates {
		object(doc.At(), v1.DocumentRef{Kind: v1.KindTemplate, Name: doc.Metadata.Name}, s.Templates[doc.Ref()] == nil)
	}
	for _, doc := range s.set.Catalogs {
		ref := v1.DocumentRef{Kind: v1.KindCatalog, Name: doc.Metadata.Name}
		if stored, next, all := s.Catalogs[ref.Name], s.prepared.Catalogs[ref.Name], hasRecords(s.marks[ref]); stored != nil && !next.Problems.Failed() {
			object(doc.At(), ref, !maps.Equal(catalogSettings(s.key(), stored, all), catalogSettings(s.key(), next, all)))
		}
	}
	for _, doc := range s.set.StoredDocuments() {
		object(doc.Head().At(), v1.RefOf(doc), plan.Edits(doc, plan.FindDocument(v1.RefOf(doc), s.Documents)))
	}
	return problems
}

// guardPasswords refuses a password that is written out in a resource, where all who can list its kind read it.
func (s source) guardPasswords() (problems v1.Problems) {
	if s.request.Resources == nil {
		return nil
	}
	const message = "%s: a resource takes a password only as {secretKeyRef: {name: SECRET, key: KEY}}, or as {keep: true}"
	of := func(schema *form.Schema) func(string) bool {
		return func(key string) bool { return schema.Param(key) != nil && schema.Param(key).IsSecret() }
	}
	plain := func(values *v1.Node, secret func(key string) bool) string {
		for _, value := range values.Children() {
			if form.IsMarked(value) || slices.ContainsFunc(value.Items, form.IsMarked) {
				return value.Key
			}
			if secret(value.Key) && (value.Scalar() || value.Is(v1.ListNode) && slices.ContainsFunc(value.Items, (*v1.Node).Scalar)) {
				return value.Key
			}
		}
		return ""
	}
	for i, c := range s.written() {
		if c.Version == nil {
			continue
		}
		if key := plain(s.set.Clusters[i].Spec.Values, of(c.Version.Schema)); key != "" {
			c.Block(key, message, key)
		}
	}
	for _, doc := range s.set.Catalogs {
		for _, record := range doc.Spec.Records {
			if key := plain(record.Values, of(s.prepared.Catalogs[doc.Metadata.Name].Schema)); key != "" {
				problems.Add(record.At(), key, "record %s: "+message, record.Name, key)
			}
		}
	}
	for _, doc := range s.set.Profiles {
		passwords := s.prepared.Passwords()
		if key := plain(doc.Node.Get("spec", "values"), func(key string) bool { return passwords[key] }); key != "" {
			problems.Add(doc.At("spec", "values"), key, message, key)
		}
	}
	return problems
}

// destroy adds to a plan the clusters that the source wants destroyed.
func (s source) destroy(d *draft) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.request.Destroy))) {
		ref := v1.DocumentRef{Kind: v1.KindCluster, Name: name}
		mark := s.marks[ref]
		if mark.Source != s.request.Source || s.clusters[name] == nil {
			return refuse(ErrConflict, "the source %s does not manage a cluster %s", problem.Quote(s.request.Source), problem.Quote(name))
		}
		mark.Resource = s.request.Resources[ref.String()]
		d.Destroys, d.content.Marks = append(d.Destroys, name), append(d.content.Marks, mark)
		d.content.Pruned = append(d.content.Pruned, store.Pruned{DocumentRef: ref, Base: s.clusters[name].ReleaseID, Destroy: true})
	}
	return nil
}

// plannedMark is a mark that waits in a plan.
type plannedMark struct {
	store.Mark
	plan string
	// part tells that it goes with a cluster's part, which can leave the plan on its own.
	part bool
}

func plannedMarks(tx *store.Tx) (marks []plannedMark, err error) {
	open, err := tx.OpenParts()
	for name, id := range open {
		part, err := tx.Part(id, name)
		if err != nil {
			return nil, err
		}
		if part.Mark != nil {
			marks = append(marks, plannedMark{*part.Mark, id, true})
		}
	}
	waiting, unread := tx.WaitingPlans()
	for _, p := range waiting {
		content, err := tx.PlanContent(p.ID)
		if err != nil {
			return nil, err
		}
		for _, mark := range content.Marks {
			marks = append(marks, plannedMark{mark, p.ID, false})
		}
	}
	return marks, cmp.Or(err, unread)
}

// Managed returns the documents that sources manage, by kind and name.
func (f *Fleet) Managed(ctx context.Context, search v1.ManagedSearch) ([]v1.ManagedDocument, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) ([]v1.ManagedDocument, error) {
		marks, err := tx.SearchMarks(search)
		found := map[v1.DocumentRef]v1.ManagedDocument{}
		for ref, mark := range marks {
			found[ref] = v1.ManagedDocument{DocumentRef: ref, Source: mark.Source, Resource: mark.Resource, OpenRecords: ref.Kind == v1.KindCatalog && !hasRecords(mark)}
		}
		if err == nil && search.Source != "" {
			err = errors.Join(f.noteEdits(tx, marks, found), notePlans(tx, search, found))
		}
		return slices.SortedFunc(maps.Values(found), func(a, b v1.ManagedDocument) int { return strings.Compare(a.String(), b.String()) }), err
	})
}

// noteEdits looks at what an undo can take back.
func (f *Fleet) noteEdits(tx *store.Tx, marks map[v1.DocumentRef]store.Mark, found map[v1.DocumentRef]v1.ManagedDocument) error {
	note := func(ref v1.DocumentRef, stored func() settings) {
		if m, marked := found[ref]; marked {
			m.Edited = !maps.Equal(marks[ref].Settings, stored())
			found[ref] = m
		}
	}
	clusters, err := tx.Clusters()
	for _, c := range clusters {
		note(v1.DocumentRef{Kind: v1.KindCluster, Name: c.Spec.Name}, func() settings { return digests(f.store.Key(), c.Spec.Settings()) })
	}
	withRecords, _, unread := someCatalogs(tx, func(name string) bool { return hasRecords(marks[v1.DocumentRef{Kind: v1.KindCatalog, Name: name}]) })
	for name, c := range withRecords {
		note(v1.DocumentRef{Kind: v1.KindCatalog, Name: name}, func() settings { return catalogSettings(f.store.Key(), c, true) })
	}
	return cmp.Or(err, unread)
}

func notePlans(tx *store.Tx, search v1.ManagedSearch, found map[v1.DocumentRef]v1.ManagedDocument) error {
	planned, err := plannedMarks(tx)
	for _, p := range planned {
		if p.Source != search.Source || cmp.Or(search.Kind, string(p.Kind)) != string(p.Kind) || cmp.Or(search.Name, p.Name) != p.Name {
			continue
		}
		m := found[p.DocumentRef]
		m.DocumentRef, m.Source, m.Resource.Name, m.Plan, m.PlannedHash = p.DocumentRef, p.Source, cmp.Or(m.Resource.Name, p.Resource.Name), p.plan, p.Resource.ContentHash
		found[p.DocumentRef] = m
	}
	return err
}

// Detach leaves a document as it is, to nobody, and cancels what its source has planned for it. If a source is given, others are left alone.
func (f *Fleet) Detach(ctx context.Context, ref v1.DocumentRef, source string) error {
	right := auth.Change
	if ref.Kind != v1.KindCluster {
		right = rightToWrite(ref.Kind)
	}
	return f.write(ctx, right, func(c *change) error {
		mark, err := c.MarkOf(ref)
		planned, unread := plannedMarks(c.Tx)
		source := cmp.Or(source, mark.Source)
		planned = slices.DeleteFunc(planned, func(p plannedMark) bool { return p.DocumentRef != ref || p.Source != source })
		switch err = cmp.Or(err, unread); {
		case err != nil:
			return err
		case source != "" && mark.Source == source:
			err = c.Unmark(ref)
		case len(planned) == 0:
			return refuse(ErrNotFound, "no source manages a %s %s", ref.Kind, problem.Quote(ref.Name))
		}
		for _, p := range planned {
			err = errors.Join(err, c.withdraw(p))
		}
		return errors.Join(err, c.audit("detach", string(ref.Kind), ref.Name, changed("source", source, nil)))
	})
}

func (c *change) withdraw(p plannedMark) error {
	if p.part {
		return c.takeOut([]string{p.Name}, "it was detached from its source")
	}
	waiting, err := c.Plan(p.plan)
	if err != nil || waiting.State != v1.PlanWaiting {
		return err
	}
	return c.end(waiting, v1.PlanSuperseded)
}

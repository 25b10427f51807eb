// Package sources tells which source manages which document, and detaches a document from its source.
package sources

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// Service is safe for concurrent use.
type Service struct{ DB *db.DB }

// List returns the documents that sources manage, by kind and name.
func (s *Service) List(ctx context.Context, search v1.ManagedSearch) ([]v1.ManagedDocument, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.ManagedDocument, error) {
		owned, err := sourcedb.Search(tx, search)
		if err != nil {
			return nil, err
		}
		found := map[v1.DocumentRef]v1.ManagedDocument{}
		for ref, o := range owned {
			openRecords := ref.Kind == v1.KindCatalog && !specdiff.HasRecords(o.Settings)
			found[ref] = v1.ManagedDocument{DocumentRef: ref, Source: o.Source, Resource: o.Resource, OpenRecords: openRecords}
		}
		if err := noteFiles(tx, found); err != nil {
			return nil, err
		}
		if search.Source != "" {
			if err := noteEdits(tx, owned, found); err != nil {
				return nil, err
			}
			if err := notePlans(tx, search, found); err != nil {
				return nil, err
			}
		}
		return slices.SortedFunc(maps.Values(found), func(a, b v1.ManagedDocument) int { return strings.Compare(a.String(), b.String()) }), nil
	})
}

// noteEdits looks at what an undo can take back: clusters, add-ons and records.
func noteEdits(tx *db.Tx, owned sourcedb.Ownerships, found map[v1.DocumentRef]v1.ManagedDocument) error {
	note := func(ref v1.DocumentRef, stored specdiff.Settings) {
		m := found[ref]
		m.Edited = !maps.Equal(owned[ref].Settings, stored)
		found[ref] = m
	}
	var names []string
	for ref, o := range owned {
		if ref.Kind == v1.KindCluster {
			names = append(names, ref.Name)
		}
		if ref.Kind != v1.KindCatalog || !specdiff.HasRecords(o.Settings) {
			continue
		}
		stored, err := librarydb.GetCatalog(tx, ref.Name)
		if err != nil {
			return err
		}
		if stored == nil {
			continue
		}
		catalog, err := stored.WithAllRecords(tx)
		if err != nil {
			return err
		}
		note(ref, specdiff.OfCatalog(tx.Key(), catalog, true))
	}
	addons, err := librarydb.Addons(tx)
	if err != nil {
		return err
	}
	for _, doc := range addons {
		if _, isOwned := owned[v1.RefOf(doc)]; isOwned {
			note(v1.RefOf(doc), specdiff.OfDocument(tx.Key(), doc))
		}
	}
	clusters, err := clusterdb.Named(tx, names...)
	for _, c := range clusters {
		note(v1.DocumentRef{Kind: v1.KindCluster, Name: c.Name}, specdiff.OfCluster(tx.Key(), c.Spec))
	}
	return err
}

func notePlans(tx *db.Tx, search v1.ManagedSearch, found map[v1.DocumentRef]v1.ManagedDocument) error {
	parts, err := plandb.OpenParts(tx)
	if err != nil {
		return err
	}
	held, err := plandb.HeldParts(tx)
	if err != nil {
		return err
	}
	inPlans, err := plannedInContent(tx)
	if err != nil {
		return err
	}
	for _, p := range slices.Concat(plannedInParts(parts), plannedInParts(held), inPlans) {
		if p.Source != search.Source || cmp.Or(search.Kind, string(p.Kind)) != string(p.Kind) || cmp.Or(search.Name, p.Name) != p.Name {
			continue
		}
		m := found[p.DocumentRef]
		m.DocumentRef, m.Source = p.DocumentRef, p.Source
		m.Resource.Name = cmp.Or(m.Resource.Name, p.Resource.Name)
		m.Plan, m.PlannedHash = p.plan, p.Resource.ContentHash
		found[p.DocumentRef] = m
	}
	return nil
}

// planned is an ownership that waits in a plan.
type planned struct {
	sourcedb.Ownership
	plan string
}

func plannedInParts(parts []*plandb.Part) []planned {
	var all []planned
	for _, part := range parts {
		if part.Ownership != nil {
			all = append(all, planned{*part.Ownership, part.Plan})
		}
	}
	return all
}

// plannedInContent returns those of the plans that wait for approval or are being started.
func plannedInContent(tx *db.Tx) ([]planned, error) {
	ids, err := plandb.StartedWithContent(tx)
	if err != nil {
		return nil, err
	}
	var all []planned
	for _, id := range ids {
		content, err := plandb.ContentOf(tx, id)
		if err != nil {
			return nil, err
		}
		for _, o := range content.Ownerships {
			all = append(all, planned{o, id})
		}
	}
	return all, nil
}

// Detach leaves a document as it is, to no source, and cancels what its source has planned for it. If a source is given, others are left alone.
func (s *Service) Detach(ctx context.Context, ref v1.DocumentRef, source string) error {
	return s.DB.Write(ctx, library.RightToWrite(ref.Kind), func(tx *db.Tx) error {
		owner, err := sourcedb.Get(tx, ref)
		if err != nil {
			return err
		}
		source := cmp.Or(source, owner.Source)
		cancelled, err := cancelPlanned(tx, ref, source)
		if err != nil {
			return err
		}
		switch {
		case source != "" && owner.Source == source:
			if err := sourcedb.Delete(tx, ref); err != nil {
				return err
			}
		case !cancelled:
			return refusal.NotFound("no source manages a %s %s", ref.Kind, problem.Quote(ref.Name))
		}
		return audit.Record(tx, "detach", string(ref.Kind), ref.Name, audit.Changed("source", source, nil))
	})
}

// cancelPlanned ends a source's plans for a document, and reports whether there were any. A cluster's part can leave its plan on its own.
func cancelPlanned(tx *db.Tx, ref v1.DocumentRef, source string) (bool, error) {
	isOther := func(p planned) bool { return p.DocumentRef != ref || p.Source != source }
	inPlans, err := plannedInContent(tx)
	if err != nil {
		return false, err
	}
	inPlans = slices.DeleteFunc(inPlans, isOther)
	for _, p := range inPlans {
		ended, err := pending.End(tx, p.plan, v1.PlanWaiting, v1.PlanSuperseded)
		if err != nil {
			return false, err
		}
		if !ended { // It would make the document its source's again.
			return false, refusal.Conflict("plan %s of source %s is being started; try again in a moment", p.plan, source)
		}
	}
	if ref.Kind != v1.KindCluster {
		return len(inPlans) > 0, nil
	}
	const reason = "it was detached from its source"
	held, err := plandb.HeldParts(tx)
	if err != nil {
		return false, err
	}
	inHeld := slices.DeleteFunc(plannedInParts(held), isOther)
	for _, p := range inHeld {
		if _, err := pending.TakeOutOf(tx, p.plan, []string{ref.Name}, reason); err != nil {
			return false, err
		}
	}
	open, err := plandb.OpenPlans(tx, ref.Name)
	if err != nil {
		return false, err
	}
	parts, err := plandb.PartsOf(tx, open[ref.Name], ref.Name)
	if err != nil || len(slices.DeleteFunc(plannedInParts(parts), isOther)) == 0 {
		return len(inPlans)+len(inHeld) > 0, err
	}
	_, err = pending.TakeOut(tx, "", []string{ref.Name}, reason)
	return true, err
}

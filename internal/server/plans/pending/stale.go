package pending

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// Checker tells whether the parts of a plan still fit what is stored.
type Checker struct {
	Intent v1.Intent
	// Unpublished are the versions that the plan is yet to publish.
	Unpublished []v1.TemplateRef
	// edits are the changes to catalogs that it is yet to save, by catalog.
	edits map[string]*editedRecords
}

type editedRecords struct {
	saved    *inventory.Catalog
	archived sets.Set[string]
}

// Assume has the checker look at catalogs as they will be after some edits.
func (c *Checker) Assume(edits []librarydb.CatalogEdit) {
	c.edits = map[string]*editedRecords{}
	for _, edit := range edits {
		c.edits[edit.Name] = &editedRecords{inventory.Open(edit.Contents), sets.New(edit.Archived...)}
	}
}

// Findings say, by unit, why a part cannot be released.
type Findings struct {
	// Outdated tells what has changed under a part, and Unavailable why its version cannot be had.
	Outdated, Unavailable map[string]string
}

// Stale returns one reason for each such part.
func (f Findings) Stale() map[string]string {
	stale := maps.Clone(f.Unavailable)
	maps.Copy(stale, f.Outdated)
	return stale
}

// Check looks at some parts, and reads only the versions and records that those use. The clusters are by name.
func (c *Checker) Check(tx *db.Tx, parts []*plandb.Part, clusters map[string]*clusterdb.Row) (Findings, error) {
	findings := Findings{Outdated: map[string]string{}, Unavailable: map[string]string{}}
	if len(parts) == 0 {
		return findings, nil
	}
	templates := sets.New[string]()
	for _, part := range parts {
		templates.Insert(part.Template.Name)
	}
	versions, err := librarydb.ListVersions(tx, templates.UnsortedList()...)
	if err != nil {
		return findings, err
	}
	catalogs, err := c.chosenRecords(tx, parts)
	if err != nil {
		return findings, err
	}
	madeBefore, err := madeBefore(tx, parts)
	if err != nil {
		return findings, err
	}
	for _, part := range parts {
		current := cmp.Or(clusters[part.Unit], &clusterdb.Row{})
		switch {
		case current.ReleaseID != part.Base:
			findings.Outdated[part.Unit] = "it has changed since the plan was made"
		case madeBefore.Has(part.UnitID):
			findings.Outdated[part.Unit] = "this plan had made it before a backup was restored"
		case part.Addon() != "" && !part.FollowsCluster && current.ID != part.UnitID:
			findings.Outdated[part.Unit] = "it has been deleted since the plan was made"
		case part.RecordsDigest != render.DigestRecords(part.Chosen, catalogs, tx.Key()):
			findings.Outdated[part.Unit] = "a record that it uses has changed since the plan was made"
		}
		if why := c.unavailable(versions, part.Template, current); why != "" {
			findings.Unavailable[part.Unit] = why
		}
	}
	return findings, findings.checkAddons(tx, parts, clusters)
}

// madeBefore returns the IDs of the clusters that some parts create, and that are known already.
func madeBefore(tx *db.Tx, parts []*plandb.Part) (sets.Set[string], error) {
	var ids []string
	for _, part := range parts {
		if part.Creates() {
			ids = append(ids, part.UnitID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	known, err := clusterdb.Known(tx, ids)
	return sets.New(known...), err
}

// unavailable lets an undo return to a withdrawn version.
func (c *Checker) unavailable(versions librarydb.Versions, ref v1.TemplateRef, current *clusterdb.Row) string {
	switch {
	case ref.Name == "":
	case !versions.Has(ref) && slices.Contains(c.Unpublished, ref):
	case !versions.Has(ref):
		return "template " + ref.String() + " has been deleted"
	case versions.Find(ref).Withdrawn && c.Intent.Undoes == "" && current.Template != ref:
		return "template " + ref.String() + " has been withdrawn"
	}
	return ""
}

// chosenRecords returns catalogs with just the records that some parts choose.
func (c *Checker) chosenRecords(tx *db.Tx, parts []*plandb.Part) (map[string]*inventory.Catalog, error) {
	chosen := map[string][]string{}
	for _, part := range parts {
		for _, answer := range part.Chosen {
			chosen[answer.Catalog] = append(chosen[answer.Catalog], answer.Texts()...)
		}
	}
	catalogs := map[string]*inventory.Catalog{}
	for name, wanted := range chosen {
		stored, err := librarydb.GetCatalog(tx, name)
		if err != nil {
			return nil, err
		}
		var records []inventory.Record
		if stored != nil {
			if records, err = stored.Records(tx, wanted); err != nil {
				return nil, err
			}
		}
		if edit := c.edits[name]; edit != nil {
			records = edit.apply(records, wanted)
		} else if stored == nil {
			continue
		}
		catalogs[name] = inventory.Open(inventory.Contents{Definition: inventory.Definition{Name: name}, Records: records})
	}
	return catalogs, nil
}

// apply returns what becomes of some stored records, with the wanted ones that are new.
func (e *editedRecords) apply(stored []inventory.Record, wanted []string) []inventory.Record {
	records := slices.DeleteFunc(stored, func(r inventory.Record) bool { return e.archived.Has(r.Name) || e.saved.Has(r.Name) })
	for _, name := range wanted {
		if record, saved := e.saved.Record(name); saved {
			records = append(records, record)
		}
	}
	return records
}

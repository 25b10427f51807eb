package plandb

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// PartState tells how far a part has come. A unit has at most one open part.
type PartState string

// The states of a part. One that is proposed or open is live, and the others have lost their content.
const (
	PartProposed PartState = "proposed"
	PartOpen     PartState = "open"
	PartReleased PartState = "released"
	PartDropped  PartState = "dropped"
)

// At rest no part is live, so PostgreSQL takes an index of live parts for empty, and would scan all of any that a
// query can use. Each of these conditions leaves it one: that by plan, or that by unit.
const (
	isLive      = `state || '' IN ('proposed', 'open')`
	isLiveAmong = `plan || '' = ? AND unit IN (@list) AND workspace = @workspace AND state IN ('proposed', 'open')`
)

// Part is one unit's share of a plan. Its spec is stored beside it, and most work does without that.
type Part struct {
	Plan   string    `json:"-"`
	Unit   string    `json:"-"`
	UnitID string    `json:"-"`
	State  PartState `json:"-"`

	// Base is the release that it was planned against, and zero for a new unit.
	Base v1.ReleaseID `json:"base"`
	// Revision is the digest of what was rendered. That is what is released, never a second render.
	Revision string            `json:"revision"`
	Claims   []inventory.Claim `json:"claims,omitempty"`
	Grants   []v1.Grant        `json:"grants,omitempty"`
	// RemovesMachines, Repairs and Saved are as in plan.Part.
	RemovesMachines bool   `json:"removesMachines,omitempty"`
	Repairs         bool   `json:"mends,omitempty"`
	Saved           string `json:"saved,omitempty"`
	// RecordsDigest names its records as their catalogs had them. Its spec may keep older ones.
	RecordsDigest string `json:"catalogued,omitempty"`
	// Ownership is set if a source has written the spec.
	Ownership *sourcedb.Ownership `json:"mark,omitempty"`
	// Keeps is set if the part goes ahead of the unit's open one. It then stays proposed until it is released.
	Keeps *Kept `json:"keeps,omitempty"`
	// Unrebased is what the part was before a plan last went ahead of it, for the undo of that plan.
	Unrebased *Kept `json:"unrebased,omitempty"`
	// FollowsCluster and Handover are as in plan.Part.
	FollowsCluster bool `json:"followsCluster,omitempty"`
	plan.Handover
	SpecFacts
}

// SpecFacts is what checking and releasing a part need to know of its spec. SealPart works it out.
type SpecFacts struct {
	// Template is zero for an add-on that the cluster is not to have.
	Template v1.TemplateRef `json:"template"`
	// Chosen are the answers that choose records.
	Chosen form.Answers `json:"chosen,omitempty"`
	// Labels are nil unless they change.
	Labels          map[string]string `json:"labels"`
	ChangesMachines bool              `json:"changesMachines,omitempty"`
	// InstalledFor are the cluster's labels, if the part installs an add-on. ChangesSettings tells that the cluster's own for it change.
	InstalledFor    map[string]string `json:"installedFor,omitzero"`
	ChangesSettings bool              `json:"changesSettings,omitempty"`
	clusterdb.Lookup
}

// Kept is a unit's open part as it is after, or was before, another went ahead of it. Plan names the other of the two.
type Kept struct {
	Plan          string            `json:"plan"`
	Spec          *render.Spec      `json:"spec"`
	Claims        []inventory.Claim `json:"claims,omitempty"`
	Revision      string            `json:"revision"`
	RecordsDigest string            `json:"catalogued,omitempty"`
}

// Creates reports whether the part makes a cluster.
func (p *Part) Creates() bool { return p.Base == v1.ReleaseID{} && p.Addon() == "" }

// Addon returns "" for a cluster's own template.
func (p *Part) Addon() string {
	_, addon := v1.SplitUnit(p.Unit)
	return addon
}

// Cluster returns the name of the unit's cluster.
func (p *Part) Cluster() string {
	name, _ := v1.SplitUnit(p.Unit)
	return name
}

// ClusterID returns the ID of the unit's cluster.
func (p *Part) ClusterID() string {
	id, _ := v1.SplitUnit(p.UnitID)
	return id
}

// Keeping reports whether the part goes ahead of a plan.
func (p *Part) Keeping(plan string) bool { return p.Keeps != nil && p.Keeps.Plan == plan }

// Revisions returns the digests of those that the part may release or return to.
func (p *Part) Revisions() []string {
	digests := []string{p.Revision}
	for _, kept := range []*Kept{p.Keeps, p.Unrebased} {
		if kept != nil {
			digests = append(digests, kept.Revision)
		}
	}
	return digests
}

func (p *Part) place() string { return "part " + p.Plan + " " + p.Unit }

// NewPart returns a plan's part for a unit, which is nil if it is new.
func NewPart(id string, planned plan.Part, current *clusterdb.Cluster) *Part {
	part := &Part{
		Plan: id, Unit: planned.Spec.Name, UnitID: planned.Spec.UnitID(), State: PartProposed,
		Revision: planned.Revision, Claims: planned.Claims, Grants: planned.Grants,
		RemovesMachines: planned.RemovesMachines, Repairs: planned.Repairs, Saved: planned.Saved,
		FollowsCluster: planned.FollowsCluster, Handover: planned.Handover, SpecFacts: SpecFacts{Template: templateOf(planned.Spec)},
	}
	if current != nil {
		part.Base = current.ReleaseID
	}
	return part
}

func templateOf(spec *render.Spec) v1.TemplateRef {
	if !spec.Installed() {
		return v1.TemplateRef{}
	}
	return spec.Template
}

// SealedPart is a part with what its release stores, ready to be copied there.
type SealedPart struct {
	*Part
	Spec    db.Sealed
	Changes audit.SealedChanges
}

// SealPart does the slow part of storing and of releasing a part. The spec before is nil for a new unit.
func SealPart(codec *db.Codec, part *Part, before, spec *render.Spec) SealedPart {
	part.SpecFacts = SpecFacts{
		Template: templateOf(spec), Chosen: maps.Clone(spec.Answers), Lookup: clusterdb.LookupOf(spec),
		ChangesMachines: spec.Machines != cmp.Or(before, &render.Spec{}).Machines,
	}
	maps.DeleteFunc(part.Chosen, func(_ string, answer form.Answer) bool { return answer.Catalog == "" })
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	switch {
	case spec.Addon != nil:
		part.ChangesSettings = !document.Same(cmp.Or(before, render.AbsentAddon(spec.Name)).Addon.Settings, spec.Addon.Settings)
		if spec.Installed() && !before.Installed() {
			part.InstalledFor = labels
		}
	case before == nil || !maps.Equal(before.Labels, spec.Labels):
		part.Labels = labels
	}
	return SealedPart{
		Part:    part,
		Spec:    codec.Seal(clusterdb.SpecPlace(part.UnitID), spec),
		Changes: audit.Seal(codec, part.Plan+" "+part.UnitID, specdiff.Changes(codec.Key(), before, spec)),
	}
}

// SaveParts creates parts as proposed, or replaces the content of those that exist.
func SaveParts(tx *db.Tx, parts ...SealedPart) error {
	rows := make([][]any, len(parts))
	for i, p := range parts {
		rows[i] = []any{p.Plan, p.Unit, p.UnitID, p.Flux, p.Changes.Fields, tx.Seal(p.place(), p.Part), p.Changes.Content, p.Spec}
	}
	err := tx.ExecEach(`
		INSERT INTO plan_parts (plan, unit, unit_id, flux_version, changed_fields, sealed_content, sealed_changes, sealed_spec, state, workspace)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'proposed', @workspace) ON CONFLICT (plan, unit) DO UPDATE
		SET unit_id = excluded.unit_id, flux_version = excluded.flux_version, changed_fields = excluded.changed_fields,
			sealed_content = excluded.sealed_content, sealed_changes = excluded.sealed_changes, sealed_spec = excluded.sealed_spec`, rows)
	return db.Wrap(err, "store the parts of a plan")
}

// UpdateParts stores changes to some parts that leave their specs alone.
func UpdateParts(tx *db.Tx, parts ...*Part) error {
	rows := make([][]any, len(parts))
	for i, p := range parts {
		rows[i] = []any{tx.Seal(p.place(), p), p.Plan, p.Unit}
	}
	return db.Wrap(tx.ExecEach(`UPDATE plan_parts SET sealed_content = ? WHERE plan = ? AND unit = ?`, rows), "store the parts of a plan")
}

const partColumns = `plan, unit, unit_id AS id, state, sealed_content AS content`

// scannedPart receives partColumns.
type scannedPart struct {
	Plan, Unit, ID string
	State          PartState
	Content        db.Sealed
}

func (s *scannedPart) part(tx *db.Tx) (*Part, error) {
	p := &Part{Plan: s.Plan, Unit: s.Unit, UnitID: s.ID, State: s.State}
	return p, tx.Unseal(p.place(), s.Content, p)
}

func parts(tx *db.Tx, clause string, args ...any) ([]*Part, error) {
	var rows []scannedPart
	if err := tx.Select(&rows, `SELECT `+partColumns+` FROM plan_parts WHERE `+clause, args...); err != nil {
		return nil, fmt.Errorf("read the parts of a plan: %w", err)
	}
	found := make([]*Part, len(rows))
	for i := range rows {
		part, err := rows[i].part(tx)
		if err != nil {
			return nil, err
		}
		found[i] = part
	}
	return found, nil
}

// Parts returns a plan's live parts, in name order. The database's own order depends on its locale.
func Parts(tx *db.Tx, id string) ([]*Part, error) {
	found, err := parts(tx, `plan = ? AND `+isLive, id)
	slices.SortFunc(found, func(a, b *Part) int { return cmp.Compare(a.Unit, b.Unit) })
	return found, err
}

// PartsAfter returns the next chunk of a plan's live parts, in the database's order.
func PartsAfter(tx *db.Tx, id, unit string) ([]*Part, error) {
	return parts(tx, `plan = ? AND unit > ? AND `+isLive+` ORDER BY unit LIMIT ?`, id, unit, tx.ChunkSize)
}

// PartsOf returns a plan's live parts for some units.
func PartsOf(tx *db.Tx, id string, units ...string) ([]*Part, error) {
	return parts(tx, isLiveAmong, id, units)
}

// OpenParts returns those of all plans in the workspace.
func OpenParts(tx *db.Tx) ([]*Part, error) {
	return parts(tx, `workspace = @workspace AND state = 'open'`)
}

// HeldParts returns the live parts of the workspace's held plans. None of them is open.
func HeldParts(tx *db.Tx) ([]*Part, error) {
	return parts(tx, `plan IN (SELECT id FROM plans WHERE workspace = @workspace AND state = ?) AND `+isLive, Held)
}

// LivePlans returns the plans of all workspaces that have live parts.
func LivePlans(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT DISTINCT plan FROM plan_parts WHERE `+isLive)
	return ids, db.Wrap(err, "find the plans that wait")
}

// PlanWithFlux returns a plan that may still give a unit a release of Flux, or db.ErrNotFound.
func PlanWithFlux(tx *db.Tx, version string) (string, error) {
	var id string
	err := tx.Get(&id, `SELECT plan FROM plan_parts WHERE workspace = @workspace AND flux_version = ? AND `+isLive+` ORDER BY plan LIMIT 1`, version)
	return id, db.Wrap(err, "look for a plan with Flux %s", version)
}

// SealedParts returns, by unit, a plan's live parts for some units, with what their releases store.
func SealedParts(tx *db.Tx, id string, units ...string) (map[string]SealedPart, error) {
	var rows []struct {
		scannedPart
		Fields        string
		Spec, Changes db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT `+partColumns+`, changed_fields AS fields, sealed_spec AS spec, sealed_changes AS changes FROM plan_parts
		WHERE `+isLiveAmong, id, units)
	if err != nil {
		return nil, fmt.Errorf("read the parts of plan %s: %w", id, err)
	}
	found := make(map[string]SealedPart, len(rows))
	for _, row := range rows {
		part, err := row.part(tx)
		if err != nil {
			return nil, err
		}
		found[row.Unit] = SealedPart{part, row.Spec, audit.SealedChanges{Name: id + " " + row.ID, Fields: row.Fields, Content: row.Changes}}
	}
	return found, nil
}

// OpenSpec decrypts the part's spec.
func (p SealedPart) OpenSpec(tx *db.Tx) (*render.Spec, error) {
	spec := &render.Spec{}
	return spec, tx.Unseal(clusterdb.SpecPlace(p.UnitID), p.Spec, spec)
}

// PartWithSpec returns one live part. It refuses as stale if that has ended since its unit was read.
func PartWithSpec(tx *db.Tx, id, unit string) (*Part, *render.Spec, error) {
	found, err := SealedParts(tx, id, unit)
	if err != nil {
		return nil, nil, err
	}
	sealed, live := found[unit]
	if !live {
		return nil, nil, NoLongerWaits(id, unit)
	}
	spec, err := sealed.OpenSpec(tx)
	return sealed.Part, spec, err
}

// NoLongerWaits refuses a change that has counted on a part which has ended since.
func NoLongerWaits(id, unit string) error {
	return refusal.Stale("plan %s no longer waits to change cluster %s; try again", id, unit)
}

// Names returns the units of some parts.
func Names(parts []*Part) []string {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Unit
	}
	return names
}

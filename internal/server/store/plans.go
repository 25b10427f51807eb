package store

import (
	"cmp"
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// PlanContent is what a plan brings besides its parts.
type PlanContent struct {
	Templates []v1.LocatedNode `json:"templates,omitempty"`
	// Imported holds, by template version, what another installation said of it.
	Imported  map[string]v1.TemplateStatus `json:"imported,omitempty"`
	Documents []DocumentEdit               `json:"documents,omitempty"`
	// Marks are for all but the clusters that change, which are marked as they are released.
	Marks    []Mark        `json:"marks,omitempty"`
	Pruned   []Pruned      `json:"pruned,omitempty"`
	Catalogs []CatalogEdit `json:"catalogs,omitempty"`
	// Needs are the rights that starting it takes.
	Needs []auth.Right `json:"needs,omitempty"`
	// Undoing counts the clusters that the rollout which it undoes had released.
	Undoing int `json:"undoing,omitempty"`
	// Named are the clusters that its documents speak of, but that it does not change.
	Named []string `json:"named,omitempty"`
	// Behind tells why some more of its source's clusters are not as that has them.
	Behind map[string]string `json:"behind,omitempty"`
	// Carried are the rollouts whose change it carries on, and PausedBy one of them that was paused.
	Carried  []string `json:"carried,omitempty"`
	PausedBy string   `json:"pausedBy,omitempty"`
	// Request is what it was made from, if it may have to be made again.
	Request *v1.Change `json:"request,omitempty"`
}

// DocumentEdit is a new policy, profile or Secret.
type DocumentEdit struct {
	Document document.AnyStored `json:"document"`
	// Base is the stored one when the plan was made, if there was one.
	Base document.AnyStored `json:"base"`
}

// Pruned is a document to delete, if it is as it was when the plan was made.
type Pruned struct {
	v1.DocumentRef
	// Base is a cluster's release.
	Base v1.ReleaseID `json:"base,omitzero"`
	// Destroy tells that the cluster is not only forgotten.
	Destroy bool `json:"destroy,omitempty"`
}

// CatalogEdit is a catalog's new contents.
type CatalogEdit struct {
	inventory.Contents
	// Base is the plan that had last changed the catalog when this one was made.
	Base string `json:"base,omitempty"`
}

// Part is one cluster's share of a stored plan.
type Part struct {
	plan.Part
	// Base is the release that it was planned against, and zero for a new cluster.
	Base v1.ReleaseID `json:"base"`
	// Catalogued is the digest of its records as their catalogs had them. Its spec may keep older ones.
	Catalogued string `json:"catalogued,omitempty"`
	// Mark is set if a source has written the spec.
	Mark *Mark `json:"mark,omitempty"`
	// Keeps is set if the part goes ahead of the cluster's open one. It then stays proposed until it is released.
	Keeps *Kept `json:"keeps,omitempty"`
	// Unrebased is what the part was before a plan last went ahead of it, for the undo of that plan.
	Unrebased *Kept `json:"unrebased,omitempty"`
}

// Kept is a cluster's open part as it is after, or was before, another went ahead of it. Plan names the other of the two.
type Kept struct {
	Plan       string            `json:"plan"`
	Spec       *render.Spec      `json:"spec"`
	Claims     []inventory.Claim `json:"claims,omitempty"`
	Revision   string            `json:"revision"`
	Catalogued string            `json:"catalogued,omitempty"`
}

// PartState tells how far a part has come. A cluster has at most one open part.
type PartState string

// The states of a part.
const (
	PartProposed PartState = "proposed"
	PartOpen     PartState = "open"
	PartReleased PartState = "released"
	PartDropped  PartState = "dropped"
)

// SavePlan stores a proposed plan.
func (t *Tx) SavePlan(p *v1.Plan, life time.Duration, content PlanContent, parts []Part) error {
	id := p.ID
	err := t.exec(`
		INSERT INTO plans (id, state, author, sealed_summary, sealed_intent, sealed_content, created_at, expires_at, workspace)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, @workspace)`,
		id, v1.PlanProposed, p.Author, t.seal("summary "+id, v1.Plan{PlanSummary: p.PlanSummary, Outlook: p.Outlook}), t.seal("intent "+id, p.Intent),
		t.seal("plan "+id, content), t.now(), t.Now.Add(life).UnixMilli())
	for i := 0; i < len(parts) && err == nil; i++ {
		name := parts[i].Spec.Name
		err = t.exec(`INSERT INTO plan_parts (plan, cluster, state, sealed_content, workspace) VALUES (?, ?, ?, ?, @workspace)`,
			id, name, PartProposed, t.seal("part "+id+" "+name, parts[i]))
	}
	return err
}

// Plans returns the plans that wait or roll out, then the others, the newest first; without what became of their clusters.
func (t *Tx) Plans(search v1.PlanSearch, offset, limit int) ([]*v1.Plan, error) {
	var where conditions
	where.add(search.State != "", `state = ?`, search.State)
	where.add(search.Author != "", `author = ?`, search.Author)
	return t.plans(where.String()+` ORDER BY state IN (?, ?) DESC, created_at DESC, id LIMIT ? OFFSET ?`,
		append(where.args, v1.PlanWaiting, v1.PlanRollingOut, limit, offset)...)
}

// WaitingPlans returns those that wait for approval.
func (t *Tx) WaitingPlans() ([]*v1.Plan, error) {
	return t.plans(`state = ?`, v1.PlanWaiting)
}

// Origin returns who made a plan, and why.
func (t *Tx) Origin(id string) (author string, intent v1.Intent, err error) {
	var row struct {
		Author string
		Intent []byte
	}
	if err = t.get(&row, `SELECT author, sealed_intent AS intent FROM plans WHERE id = ?`, id); err == nil {
		err = t.unseal("intent "+id, row.Intent, &intent)
	}
	return row.Author, intent, err
}

// SetIntent replaces a plan's intent.
func (t *Tx) SetIntent(id string, intent v1.Intent) error {
	return t.exec(`UPDATE plans SET sealed_intent = ? WHERE id = ?`, t.seal("intent "+id, intent), id)
}

// Plan returns a plan with what became of its clusters.
func (t *Tx) Plan(id string) (*v1.Plan, error) {
	p, err := one(t.plans(`id = ?`, id))
	if err != nil {
		return nil, err
	}
	var parts []struct {
		Cluster, Reason string
		State           PartState
	}
	err = t.list(&parts, `SELECT cluster, state, reason FROM plan_parts WHERE plan = ? ORDER BY cluster`, id)
	p.Dropped = map[string]string{}
	for _, part := range parts {
		if part.State == PartReleased {
			p.Released = append(p.Released, part.Cluster)
		} else if part.Reason != "" {
			p.Dropped[part.Cluster] = part.Reason
		}
	}
	return p, err
}

func (t *Tx) plans(clause string, args ...any) ([]*v1.Plan, error) {
	var rows []struct {
		ID, Author, Starter, Approver string
		State                         v1.PlanState
		Summary, Intent, Rejection    []byte
		Created, Expires              moment
	}
	err := t.list(&rows, `
		SELECT id, state, author, starter, approver, sealed_summary AS summary, sealed_intent AS intent, sealed_rejection AS rejection,
			created_at AS created, expires_at AS expires FROM plans
		WHERE workspace = @workspace AND `+clause, args...)
	plans := make([]*v1.Plan, len(rows))
	for i, row := range rows {
		p := &v1.Plan{}
		plans[i], err = p, errors.Join(err, t.unseal("summary "+row.ID, row.Summary, p), t.unseal("intent "+row.ID, row.Intent, &p.Intent))
		err = errors.Join(err, t.unseal("rejection "+row.ID, row.Rejection, &p.Rejection))
		p.State, p.Author, p.Starter, p.Approver, p.CreatedAt = row.State, row.Author, row.Starter, row.Approver, row.Created.Time
		if row.State == v1.PlanProposed || row.State == v1.PlanWaiting {
			p.ExpiresAt = row.Expires.Time
		}
	}
	return plans, err
}

// PlanContent returns the content of a plan that has not ended.
func (t *Tx) PlanContent(id string) (content PlanContent, err error) {
	var column []byte
	if err = t.get(&column, `SELECT sealed_content FROM plans WHERE id = ?`, id); err == nil {
		err = t.unseal("plan "+id, column, &content)
	}
	return content, err
}

// SavePlanContent replaces that.
func (t *Tx) SavePlanContent(id string, content PlanContent) error {
	return t.exec(`UPDATE plans SET sealed_content = ? WHERE id = ?`, t.seal("plan "+id, content), id)
}

// Parts returns a plan's parts that are proposed or open, by cluster.
func (t *Tx) Parts(id string) ([]Part, error) {
	var rows []struct {
		Cluster string
		Content []byte
	}
	err := t.list(&rows, `SELECT cluster, sealed_content AS content FROM plan_parts WHERE plan = ? AND sealed_content IS NOT NULL`, id)
	parts := make([]Part, len(rows))
	for i, row := range rows {
		err = errors.Join(err, t.unseal("part "+id+" "+row.Cluster, row.Content, &parts[i]))
	}
	if err == nil { // Not by the database, whose order of names depends on its locale.
		slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	}
	return parts, err
}

// HasParts reports whether a plan has any of those.
func (t *Tx) HasParts(id string) (found bool, err error) {
	err = t.get(&found, `SELECT EXISTS (SELECT 1 FROM plan_parts WHERE plan = ? AND sealed_content IS NOT NULL)`, id)
	return found, err
}

// Part returns one part that is proposed or open.
func (t *Tx) Part(id, cluster string) (part Part, err error) {
	var column []byte
	if err = t.get(&column, `SELECT sealed_content FROM plan_parts WHERE plan = ? AND cluster = ? AND sealed_content IS NOT NULL`, id, cluster); err == nil {
		err = t.unseal("part "+id+" "+cluster, column, &part)
	}
	return part, err
}

// OpenParts returns, by cluster, the plan that waits to change it.
func (t *Tx) OpenParts() (map[string]string, error) {
	var rows []struct{ Cluster, Plan string }
	err := t.list(&rows, `SELECT cluster, plan FROM plan_parts WHERE workspace = @workspace AND state = 'open'`)
	open := make(map[string]string, len(rows))
	for _, row := range rows {
		open[row.Cluster] = row.Plan
	}
	return open, err
}

// PartsAhead returns, by cluster, the started plan whose part waits to go ahead of the open one.
func (t *Tx) PartsAhead() (map[string]string, error) {
	var rows []struct{ Cluster, Plan string }
	err := t.list(&rows, `
		SELECT p.cluster, p.plan FROM plans JOIN plan_parts p ON p.plan = plans.id
		WHERE plans.workspace = @workspace AND plans.state IN (?, ?) AND p.state = ?`, v1.PlanWaiting, v1.PlanRollingOut, PartProposed)
	ahead := make(map[string]string, len(rows))
	for _, row := range rows {
		ahead[row.Cluster] = row.Plan
	}
	return ahead, err
}

// DropPart takes a cluster out of a plan, and reports whether its part was the open one.
func (t *Tx) DropPart(id, cluster, reason string) (wasOpen bool, err error) {
	wasOpen, err = t.changed(`UPDATE plan_parts SET state = ?, reason = ?, sealed_content = NULL WHERE plan = ? AND cluster = ? AND state = ?`,
		PartDropped, reason, id, cluster, PartOpen)
	if wasOpen || err != nil {
		return wasOpen, err
	}
	return false, t.SetPart(id, cluster, PartDropped, reason)
}

// SetPart moves a part on. One that has ended loses its content.
func (t *Tx) SetPart(id, cluster string, state PartState, reason string) error {
	return t.exec(`UPDATE plan_parts SET state = ?, reason = ?, sealed_content = CASE WHEN ? THEN sealed_content END WHERE plan = ? AND cluster = ?`,
		state, reason, state == PartOpen, id, cluster)
}

// SavePart replaces the content of a part.
func (t *Tx) SavePart(id string, part Part) error {
	name := part.Spec.Name
	return t.exec(`UPDATE plan_parts SET sealed_content = ? WHERE plan = ? AND cluster = ?`, t.seal("part "+id+" "+name, part), id, name)
}

// MovePlan moves a plan on, if it is in the state that it is to come from. Only one that waits keeps its content.
func (t *Tx) MovePlan(id string, from, to v1.PlanState) (moved bool, err error) {
	t.Notify("plan", id)
	return t.changed(`UPDATE plans SET state = ?, sealed_content = CASE WHEN ? THEN sealed_content END WHERE id = ? AND state = ?`, to, to == v1.PlanWaiting, id, from)
}

// SetStarter notes who has started a plan.
func (t *Tx) SetStarter(id, starter string) error {
	return t.exec(`UPDATE plans SET starter = ? WHERE id = ?`, starter, id)
}

// SetApprover notes who has approved a plan.
func (t *Tx) SetApprover(id, approver string) error {
	return t.exec(`UPDATE plans SET approver = ? WHERE id = ?`, approver, id)
}

// SetRejection notes who has discarded a plan, and why.
func (t *Tx) SetRejection(id string, rejection v1.Rejection) error {
	return t.exec(`UPDATE plans SET sealed_rejection = ? WHERE id = ?`, t.seal("rejection "+id, rejection), id)
}

// OverduePlans returns the unreleased plans whose time is up.
func (t *Tx) OverduePlans() (ids []string, err error) {
	err = t.list(&ids, `SELECT id FROM plans WHERE workspace = @workspace AND state IN (?, ?) AND expires_at <= ?`, v1.PlanProposed, v1.PlanWaiting, t.now())
	return ids, err
}

package store

import (
	"errors"
	"time"

	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/tree"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// PlanContent is what a plan brings besides its parts.
type PlanContent struct {
	Templates []tree.Located `json:"templates,omitempty"`
	Catalogs  []CatalogEdit  `json:"catalogs,omitempty"`
	// Settled names the clusters that it found to be as they should. Starting it takes them out of older plans too.
	Settled []string `json:"settled,omitempty"`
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
	Base wire.Stamp `json:"base"`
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
func (t *Tx) SavePlan(summary plan.Summary, author string, life time.Duration, content PlanContent, parts []Part) error {
	id := summary.ID
	err := t.exec(`INSERT INTO plans (id, state, author, sealed_summary, sealed_content, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		id, wire.PlanProposed, author, t.seal("summary "+id, summary), t.seal("plan "+id, content), t.now(), t.Now.Add(life).UnixMilli())
	for i := 0; i < len(parts) && err == nil; i++ {
		name := parts[i].Spec.Name
		err = t.exec(`INSERT INTO plan_parts (plan, cluster, state, sealed_content) VALUES (?, ?, ?, ?)`, id, name, PartProposed, t.seal("part "+id+" "+name, parts[i]))
	}
	return err
}

// Plans returns the newest plans, without what became of their clusters.
func (t *Tx) Plans(limit int) ([]*wire.Plan, error) {
	return t.plans(`ORDER BY state = ? DESC, created_at DESC, id LIMIT ?`, wire.PlanWaiting, limit)
}

// Plan returns a plan with what became of its clusters.
func (t *Tx) Plan(id string) (*wire.Plan, error) {
	p, err := one(t.plans(`WHERE id = ?`, id))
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

func (t *Tx) plans(clause string, args ...any) ([]*wire.Plan, error) {
	var rows []struct {
		ID, Author, Approver string
		State                wire.PlanState
		Summary              []byte
		Created, Expires     int64
	}
	err := t.list(&rows, `SELECT id, state, author, approver, sealed_summary AS summary, created_at AS created, expires_at AS expires FROM plans `+clause, args...)
	plans := make([]*wire.Plan, len(rows))
	for i, row := range rows {
		plans[i] = &wire.Plan{State: row.State, Author: row.Author, Approver: row.Approver, CreatedAt: at(row.Created)}
		if row.State == wire.PlanProposed || row.State == wire.PlanWaiting {
			plans[i].ExpiresAt = at(row.Expires)
		}
		err = errors.Join(err, t.unseal("summary "+row.ID, row.Summary, &plans[i].Summary))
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

// Parts returns a plan's parts that are proposed or open, by cluster.
func (t *Tx) Parts(id string) ([]Part, error) {
	var rows []struct {
		Cluster string
		Content []byte
	}
	err := t.list(&rows, `SELECT cluster, sealed_content AS content FROM plan_parts WHERE plan = ? AND sealed_content IS NOT NULL ORDER BY cluster`, id)
	parts := make([]Part, len(rows))
	for i, row := range rows {
		err = errors.Join(err, t.unseal("part "+id+" "+row.Cluster, row.Content, &parts[i]))
	}
	return parts, err
}

// OpenParts returns, by cluster, the plan that waits to change it.
func (t *Tx) OpenParts() (map[string]string, error) {
	var rows []struct{ Cluster, Plan string }
	err := t.list(&rows, `SELECT cluster, plan FROM plan_parts WHERE state = 'open'`)
	open := make(map[string]string, len(rows))
	for _, row := range rows {
		open[row.Cluster] = row.Plan
	}
	return open, err
}

// SetPart moves a part on. One that has ended loses its content.
func (t *Tx) SetPart(id, cluster string, state PartState, reason string) error {
	return t.exec(`UPDATE plan_parts SET state = ?, reason = ?, sealed_content = CASE WHEN ? THEN sealed_content END WHERE plan = ? AND cluster = ?`,
		state, reason, state == PartOpen, id, cluster)
}

// SetPlan moves a plan on. One that has ended loses its content.
func (t *Tx) SetPlan(id string, state wire.PlanState, approver string) error {
	return t.exec(`UPDATE plans SET state = ?, approver = ?, sealed_content = CASE WHEN ? THEN sealed_content END WHERE id = ?`,
		state, approver, state == wire.PlanWaiting, id)
}

// OverduePlans returns the unreleased plans whose time is up.
func (t *Tx) OverduePlans() (ids []string, err error) {
	err = t.list(&ids, `SELECT id FROM plans WHERE state IN (?, ?) AND expires_at <= ?`, wire.PlanProposed, wire.PlanWaiting, t.now())
	return ids, err
}

package fleet

import (
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// begin carries out a plan that needs no more approval. Its documents are saved
// and its new clusters created at once; the clusters that exist go by its policy.
func (c *change) begin(p *loaded, approver string) error {
	if _, err := c.MovePlan(p.ID, p.State, v1.PlanRollingOut); err != nil {
		return err
	}
	for _, do := range []func(*loaded) error{c.saveCatalogs, c.saveDocuments, c.auditDocuments, c.saveMarks, c.createClusters, c.prune, c.markUndone} {
		if err := do(p); err != nil {
			return err
		}
	}
	e, err := enrol(c.Tx, p)
	if err := errors.Join(err, c.SetApprover(p.ID, approver)); err != nil {
		return err
	}
	members := slices.Collect(maps.Values(e.members))
	if len(members) == 0 {
		_, err := c.MovePlan(p.ID, v1.PlanRollingOut, v1.PlanReleased)
		return err
	}
	r := &store.Rollout{ID: p.ID, Terms: p.terms}
	r.State = v1.RolloutStateProgressing
	if p.content.PausedBy != "" {
		r.State, r.Reason = v1.RolloutStatePaused, "paused, as it carries on the paused rollout "+p.content.PausedBy
	}
	if approver != "" {
		// Whoever approves the plan has seen that the first wave which it changes goes next.
		pending := slices.DeleteFunc(slices.Clone(members), func(m *store.Member) bool { return m.Stage != v1.StagePending })
		r.Approved = 1 + slices.MinFunc(pending, func(a, b *store.Member) int { return a.Wave - b.Wave }).Wave
	}
	err = c.CreateRollout(r)
	for i := 0; i < len(members) && err == nil; i++ {
		err = c.AddMember(r.ID, members[i])
	}
	if err == nil && p.Emergency {
		err = c.announce(v1.EventRolloutEmergency, p.ID, "", "it goes to all its clusters at once")
	}
	if err != nil {
		return err
	}
	s := &stepper{change: c, Rollout: r, begun: p}
	for _, m := range members {
		if m.Stage == v1.StageReleased {
			if err := s.excuseWatched(m); err != nil {
				return err
			}
		}
	}
	if err := s.readMembers(); err != nil {
		return err
	}
	return s.step()
}

func (c *change) saveDocuments(p *loaded) (err error) {
	for _, edit := range p.content.Documents {
		err = errors.Join(err, c.SaveDocument(edit.Document.StoredDocument))
	}
	return err
}

func (c *change) saveMarks(p *loaded) (err error) {
	for _, mark := range p.content.Marks {
		err = errors.Join(err, c.SaveMark(mark))
	}
	return err
}

// createClusters waits for no wave: a new cluster has no agent that could report, until it exists.
func (c *change) createClusters(p *loaded) (err error) {
	for i := 0; i < len(p.parts) && err == nil; i++ {
		if p.parts[i].Base == (v1.ReleaseID{}) {
			err = c.release(origin{p.ID, p.Author, p.Intent}, p.parts[i], nil)
		}
	}
	return err
}

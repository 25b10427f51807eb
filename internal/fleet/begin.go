package fleet

import (
	"errors"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// begin carries out a plan that needs no more approval. Its documents are saved
// and its new clusters created at once; the clusters that exist go by its policy.
func (c *change) begin(p *loaded, approver string) error {
	if _, err := c.MovePlan(p.ID, p.State, wire.PlanRollingOut); err != nil {
		return err
	}
	for _, do := range []func(*loaded) error{c.saveCatalogs, c.savePolicies, c.saveMarks, c.createClusters, c.prune, c.markUndone} {
		if err := do(p); err != nil {
			return err
		}
	}
	policy := policyOf(p.terms)
	members, err := c.enrol(p, policy)
	if err := errors.Join(err, c.SetApprover(p.ID, approver)); err != nil {
		return err
	}
	if len(members) == 0 {
		_, err := c.MovePlan(p.ID, wire.PlanRollingOut, wire.PlanReleased)
		return err
	}
	r := &store.Rollout{ID: p.ID, Terms: p.terms}
	if r.State = rollout.Progressing; approver != "" {
		// Whoever approves the plan has seen that its first wave goes next.
		r.Approved = 1 + slices.MinFunc(members, func(a, b *store.Member) int { return a.Wave - b.Wave }).Wave
		c.log(r, auth.Caller{Name: approver}, "approved the plan")
	}
	err = c.CreateRollout(r)
	for i := 0; i < len(members) && err == nil; i++ {
		err = c.AddMember(r.ID, members[i])
	}
	if err == nil && p.Emergency {
		err = c.announce(wire.RolloutEmergency, p.ID, "", "it goes to all its clusters at once")
	}
	if err != nil {
		return err
	}
	s, err := c.stepper(r)
	if err != nil {
		return err
	}
	s.begun = p
	return s.step()
}

func (c *change) savePolicies(p *loaded) (err error) {
	for _, edit := range p.content.Policies {
		err = errors.Join(err, c.SavePolicy(edit.Document))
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
		if p.parts[i].Base == (wire.Stamp{}) {
			err = c.release(p.ID, p.parts[i], nil)
		}
	}
	return err
}

// enrol returns the members of a plan's rollout, if it changes a cluster that
// exists. A cluster's wave goes by the labels that it has, not those that it is to get.
func (c *change) enrol(p *loaded, policy *rollout.Policy) ([]*store.Member, error) {
	members := map[string]*store.Member{}
	add := func(name string, stage rollout.Stage, reason string) (m *store.Member, err error) {
		stored := p.clusters[name]
		if stored == nil {
			if stored, err = c.Cluster(name); err != nil {
				return nil, err
			}
		}
		m = &store.Member{ClusterID: stored.ID, Member: rollout.Member{Cluster: name, Wave: policy.WaveOf(stored.Spec.Labels), Stage: stage, Reason: reason}}
		members[name] = m
		return m, nil
	}
	for _, part := range p.parts {
		if part.Base == (wire.Stamp{}) {
			continue
		}
		m, err := add(part.Spec.Name, rollout.Pending, "")
		if err != nil {
			return nil, err
		}
		if m.Revision = part.Revision; p.clusters[m.Cluster].Spec.Template != part.Spec.Template {
			m.Move = part.Spec.Template.String()
		}
	}
	if len(members) == 0 || p.terms.Spec == nil {
		return slices.Collect(maps.Values(members)), nil
	}
	witnesses, err := c.witnesses(members)
	for name, revision := range witnesses {
		m, err := add(name, rollout.Released, "")
		if err != nil {
			return nil, err
		}
		m.Revision = revision
	}
	// A canary that has fallen out of the plan must not make its wave vanish.
	absent := maps.Clone(p.Dropped)
	for _, blocked := range p.Blocked {
		absent[blocked.Cluster] = "it is blocked"
	}
	for name, reason := range absent {
		if members[name] == nil {
			if _, err := add(name, rollout.Skipped, reason); err != nil && !errors.Is(err, store.ErrNotFound) {
				return nil, err
			}
		}
	}
	return slices.Collect(maps.Values(members)), err
}

// witnesses returns the revision, by cluster, of those that an earlier rollout
// of the same change has reached, and that have not passed. Applying the same
// files again after a halt finds nothing to change in the canary, and would go straight to production.
func (c *change) witnesses(members map[string]*store.Member) (map[string]string, error) {
	ids, err := c.Unproven()
	if err != nil {
		return nil, err
	}
	found := map[string]string{}
	for _, id := range ids {
		r, err := c.Rollout(id)
		if err != nil {
			return nil, err
		}
		earlier, err := c.Members(id)
		if err != nil {
			return nil, err
		}
		continues := slices.ContainsFunc(earlier, func(old *store.Member) bool {
			m := members[old.Cluster]
			return m != nil && !old.Changed && (m.Revision == old.Revision || m.Move != "" && m.Move == old.Move)
		})
		for _, old := range earlier {
			unproven := old.Changed && !old.Overtaken && old.Stage != rollout.Passed && old.Stage != rollout.Excused
			if continues && r.State != rollout.Completed && unproven && members[old.Cluster] == nil {
				found[old.Cluster] = old.Revision
			}
		}
	}
	return found, nil
}

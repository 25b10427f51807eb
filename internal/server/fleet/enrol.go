package fleet

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// enrolment is the members of a rollout that is about to begin.
type enrolment struct {
	*store.Tx
	plan    *loaded
	policy  *rollout.Policy
	members map[string]*store.Member
}

// enrol finds the members of a plan's rollout, and settles its terms. There are none unless it changes a cluster that exists.
func enrol(tx *store.Tx, p *loaded) (*enrolment, error) {
	e := &enrolment{tx, p, policyOf(p.terms), map[string]*store.Member{}}
	for _, part := range p.parts {
		if part.Base != (v1.ReleaseID{}) {
			e.add(p.clusters[part.Spec.Name], v1.StagePending, part.Revision, "")
		}
	}
	switch {
	case len(e.members) == 0 || !p.terms.InWaves():
		return e, nil
	case p.terms.Policy == rollout.BuiltInName:
		return e, e.placeBuiltIn()
	}
	if err := e.addWitnesses(); err != nil {
		return nil, err
	}
	return e, e.addAbsent()
}

// add places a cluster by the labels that it has, not those that it is to get.
func (e *enrolment) add(c *store.Cluster, stage v1.RolloutStage, revision, reason string) *store.Member {
	e.members[c.Spec.Name] = &store.Member{
		ClusterID: c.ID, Revision: revision,
		Member: rollout.Member{Cluster: c.Spec.Name, Wave: e.policy.WaveOf(c.Spec.Labels), Stage: stage, Reason: reason, ObservedStatus: c.ObservedStatus},
	}
	return e.members[c.Spec.Name]
}

// addAbsent keeps a wave from vanishing because its clusters have fallen out of the plan. Those that its source could not send count only before its last wave.
func (e *enrolment) addAbsent() error {
	absent, lastWave := map[string]string{}, 0
	maps.Copy(absent, e.plan.Dropped)
	for _, blocked := range e.plan.Blocked {
		absent[blocked.Cluster] = "it is blocked"
	}
	for _, m := range e.members {
		lastWave = max(lastWave, m.Wave)
	}
	all := map[string]string{}
	maps.Copy(all, e.plan.content.Behind)
	maps.Copy(all, absent)
	for name, reason := range all {
		switch c, err := e.Cluster(name); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return err
		case e.members[name] == nil && (absent[name] != "" || e.policy.WaveOf(c.Spec.Labels) < lastWave):
			e.add(c, v1.StageSkipped, "", reason)
		}
	}
	return nil
}

// addWitnesses adds the clusters of earlier waves that have the change already.
// A plan finds nothing to do in such a canary, and would go straight to production.
func (e *enrolment) addWitnesses() error {
	lastWave := 0
	for _, m := range e.members {
		lastWave = max(lastWave, m.Wave)
	}
	if lastWave == 0 {
		return nil
	}
	trials, err := openTrials(e.Tx, "", e.plan.ID)
	if err != nil {
		return err
	}
	unproven := func(name string) bool { return slices.ContainsFunc(trials[name], trial.unproven) }
	candidates, err := e.witnesses(unproven)
	for _, c := range candidates {
		if e.policy.WaveOf(c.Spec.Labels) < lastWave && (unproven(c.Spec.Name) || c.Unavailable(e.Now) == "") {
			e.add(c, v1.StageReleased, c.Revision, "")
		}
	}
	return err
}

// newVersions returns those that the plan moves clusters to.
func (e *enrolment) newVersions() map[v1.TemplateRef]bool {
	versions := map[v1.TemplateRef]bool{}
	for _, part := range e.plan.parts {
		if c := e.plan.clusters[part.Spec.Name]; c != nil && c.Spec.Template != part.Spec.Template {
			versions[part.Spec.Template] = true
		}
	}
	return versions
}

// witnesses returns the clusters that the plan does not change, and that may have its change: those on a
// version that it moves others to, and the unproven ones that its files name or whose rollout it carries on.
func (e *enrolment) witnesses(unproven func(cluster string) bool) (found []*store.Cluster, _ error) {
	for version := range e.newVersions() {
		clusters, err := e.ClustersOn(version)
		if err != nil {
			return nil, fmt.Errorf("read the clusters on %s: %w", version, err)
		}
		found = append(found, clusters...)
	}
	named := slices.Clone(e.plan.content.Named)
	for _, id := range e.plan.content.Carried {
		members, err := e.Members(id)
		if err != nil {
			return nil, fmt.Errorf("read the clusters of rollout %s: %w", id, err)
		}
		for _, m := range members {
			named = append(named, m.Cluster)
		}
	}
	for _, name := range named {
		if unproven(name) && e.plan.content.Behind[name] == "" {
			c, err := e.Cluster(name)
			if err != nil {
				return nil, fmt.Errorf("read cluster %s: %w", name, err)
			}
			found = append(found, c)
		}
	}
	return slices.DeleteFunc(found, func(c *store.Cluster) bool {
		return e.members[c.Spec.Name] != nil || slices.Contains(e.plan.Created, c.Spec.Name)
	}), nil
}

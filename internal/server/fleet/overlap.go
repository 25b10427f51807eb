package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// overlap is an older plan that a newer one takes clusters from.
type overlap struct {
	v1.WaitingPlan
	intent v1.Intent
	// carried is a setting of its change that the newer plan has too, in the cluster carriedTo.
	carried, carriedTo string
	// lost tells that the newer plan lacks some of its change.
	lost bool
}

// checkOverlaps looks at the waiting plans that a plan would replace, and returns them. Their changes may go on
// only as they would have: under the same policy, after the same canaries, and paused if they are.
func checkOverlaps(tx *store.Tx, key revision.Key, p *loaded) (replaced []v1.WaitingPlan, _ error) {
	overlaps, err := findOverlaps(tx, key, p)
	if err != nil {
		return nil, err
	}
	for _, o := range overlaps {
		own := o.Author == p.Author || p.Source != "" && o.intent.Source == p.Source
		o.Confirm = !own && (o.lost || p.NeedsApproval())
		replaced = append(replaced, o.WaitingPlan)
		if o.carried == "" || p.Undoes != "" {
			continue
		}
		if err := o.checkBypass(tx, p); err != nil {
			return nil, err
		}
		r, err := tx.Rollout(o.Plan)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read rollout %s: %w", o.Plan, err)
		}
		p.content.Carried = append(p.content.Carried, o.Plan)
		if r.State == v1.RolloutStatePaused && !p.Emergency {
			p.content.PausedBy = o.Plan
		}
	}
	return replaced, nil
}

func (o *overlap) checkBypass(tx *store.Tx, p *loaded) error {
	const carries = "this plan would take to cluster %s the change of %s that waits in plan %s"
	theirs := cmp.Or(o.intent.Policy, rollout.DefaultName)
	switch {
	case o.intent.Emergency:
	case p.Emergency:
		i := slices.IndexFunc(p.parts, func(part store.Part) bool { return part.Spec.Name == o.carriedTo })
		if allowed, err := escalates(tx, p.clusters[o.carriedTo], p.parts[i].Spec, p.Author); allowed || err != nil {
			return err
		}
		return refuse(ErrConflict, carries+"; leave that out, as slipway apply -f --emergency does, or end that plan first", o.carriedTo, o.carried, o.Plan)
	case cmp.Or(p.Policy, rollout.DefaultName) != theirs:
		return refuse(ErrConflict, carries+", under another policy; pass --policy %s, or end that plan first", o.carriedTo, o.carried, o.Plan, theirs)
	}
	return nil
}

// escalates reports whether an emergency only hurries its author's own change to one cluster, which has no canary and no gate before it.
func escalates(tx *store.Tx, c *store.Cluster, next *render.Spec, author string) (bool, error) {
	if c == nil {
		return false, nil
	}
	r, err := tx.Rollout(c.OpenPlan)
	if errors.Is(err, store.ErrNotFound) || c.OpenPlanAuthor != author {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("read rollout %s: %w", c.OpenPlan, err)
	}
	stages, err := tx.Stages(r.ID)
	if err != nil || len(stages) != 1 || stages[0].Clusters != 1 || policyOf(r.Terms).Waves[stages[0].Wave].Gate {
		return false, err
	}
	waiting, err := openPart(tx, c)
	if err != nil {
		return false, err
	}
	same := document.Same(waiting.Spec.Settings(), next.Settings())
	return same && waiting.Spec.Records == next.Records && waiting.Spec.Profile == next.Profile, nil
}

func findOverlaps(tx *store.Tx, key revision.Key, p *loaded) (overlaps []*overlap, err error) {
	byPlan := map[string]*overlap{}
	add := func(id string, clusters ...string) *overlap {
		if byPlan[id] == nil {
			byPlan[id] = &overlap{WaitingPlan: v1.WaitingPlan{Plan: id}}
		}
		byPlan[id].Clusters = append(byPlan[id].Clusters, clusters...)
		return byPlan[id]
	}
	for _, part := range p.parts {
		current := p.clusters[part.Spec.Name]
		if !hasWaitingChange(current) || current.OpenPlan == p.Undoes || part.Keeps != nil && part.Keeps.Plan == current.OpenPlan {
			continue
		}
		waiting, err := openPart(tx, current)
		if err != nil {
			return nil, err
		}
		add(current.OpenPlan, part.Spec.Name).compare(key, current.Spec, waiting.Spec, part.Spec)
	}
	if err := addUnlisted(tx, key, p, add); err != nil {
		return nil, err
	}
	for _, cancelled := range p.Cancels {
		add(cancelled.Plan, cancelled.Clusters...).lost = true
	}
	for _, id := range slices.Sorted(maps.Keys(byPlan)) {
		o := byPlan[id]
		if o.Author, o.intent, err = tx.Origin(id); err != nil {
			return nil, fmt.Errorf("read plan %s: %w", id, err)
		}
		slices.Sort(o.Clusters)
		if o.Author != theServer { // It renews again later.
			overlaps = append(overlaps, o)
		}
	}
	return overlaps, nil
}

// addUnlisted adds the parts that no cluster has as its open one: those that wait to go ahead, and those that would create a cluster.
func addUnlisted(tx *store.Tx, key revision.Key, p *loaded, add func(id string, clusters ...string) *overlap) error {
	ahead, err := tx.PartsAhead()
	var open map[string]string
	if err == nil && len(p.Created) > 0 {
		open, err = tx.OpenParts()
	}
	if err != nil {
		return fmt.Errorf("find the plans that wait: %w", err)
	}
	for _, part := range p.parts {
		name := part.Spec.Name
		if id := ahead[name]; id != "" && id != p.Undoes {
			add(id, name).lost = true
		}
		if id := open[name]; id != "" && p.clusters[name] == nil {
			waiting, err := tx.Part(id, name)
			if err != nil {
				return fmt.Errorf("read plan %s: %w", id, err)
			}
			add(id, name).compare(key, &render.Spec{}, waiting.Spec, part.Spec)
		}
	}
	return nil
}

func (o *overlap) compare(key revision.Key, released, waiting, next *render.Spec) {
	if o.lost && o.carried != "" {
		return
	}
	would, will := inputs(key, waiting), inputs(key, next)
	changed := differing(inputs(key, released), would)
	declared := slices.DeleteFunc(changed, func(setting string) bool { // Each plan makes these anew.
		return strings.HasPrefix(setting, "generated.") || setting == chartsInput
	})
	o.lost = o.lost || len(declared) == 0
	for _, setting := range declared {
		if will[setting] == would[setting] {
			o.carried, o.carriedTo = setting, next.Name
		} else {
			o.lost = true
		}
	}
	if o.carried == "" {
		o.carried, o.carriedTo = render.SharedPart(released, waiting, next), next.Name
	}
}

// checkConfirmed refuses to start a plan that would cancel someone else's change, unless its starter has seen that and agrees.
func checkConfirmed(p *loaded, replaced []v1.WaitingPlan, confirmed bool) error {
	for _, r := range replaced {
		if !r.Confirm {
			continue
		}
		what := "all of it"
		if r.Clusters != nil {
			what = "its change to " + problem.Names("cluster", r.Clusters)
		}
		if !slices.ContainsFunc(p.Replaces, func(shown v1.WaitingPlan) bool { return shown.Plan == r.Plan }) {
			return refuse(errStale, "plan %s is stale: plan %s of %s has come to wait since, and it would cancel %s; plan it again", p.ID, r.Plan, r.Author, what)
		}
		if !confirmed {
			return refuse(ErrConflict, "plan %s of %s is waiting, and this would cancel %s; see slipway describe plan %[1]s, and pass --replace to go ahead", r.Plan, r.Author, what)
		}
	}
	return nil
}

package plans

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// Overlaps is what a plan does to older ones that wait to change its clusters.
type Overlaps struct {
	// Replaced are those whose change it takes over or cancels.
	Replaced []v1.WaitingPlan
	// Carried are the rollouts whose change it carries on, and PausedBy one of them that is paused.
	Carried  []string
	PausedBy string
	// seen are all plans that had one of its clusters.
	seen sets.Set[string]
}

// overlap is one older plan.
type overlap struct {
	v1.WaitingPlan
	intent v1.Intent
	// carried is a setting of its change that the newer plan has too, in the cluster carriedTo.
	carried, carriedTo string
	// lost tells that the newer plan lacks some of its change.
	lost bool
}

type overlapSearch struct {
	tx       *db.Tx
	plan     *plandb.Plan
	clusters map[string]*clusterdb.Row
	nextSpec func(cluster string) (*render.Spec, error)
	byPlan   map[string]*overlap
}

// FindOverlaps looks at the waiting plans that a plan would replace. Their changes may go on only as they
// would have: under the same policy, after the same canaries, and paused if they are. It refuses any other way.
func FindOverlaps(tx *db.Tx, p *plandb.Plan, parts []*plandb.Part, clusters map[string]*clusterdb.Row, nextSpec func(string) (*render.Spec, error)) (*Overlaps, error) {
	s := &overlapSearch{tx, p, clusters, nextSpec, map[string]*overlap{}}
	seen, err := s.addParts(parts)
	if err != nil {
		return nil, err
	}
	for _, cancelled := range p.Summary.Cancels {
		s.add(cancelled.Plan, cancelled.Clusters...).lost = true
	}
	found := &Overlaps{seen: seen}
	for _, id := range slices.Sorted(maps.Keys(s.byPlan)) {
		if err := s.judge(s.byPlan[id], found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (s *overlapSearch) add(id string, clusters ...string) *overlap {
	if s.byPlan[id] == nil {
		s.byPlan[id] = &overlap{WaitingPlan: v1.WaitingPlan{Plan: id}}
	}
	s.byPlan[id].Clusters = append(s.byPlan[id].Clusters, clusters...)
	return s.byPlan[id]
}

// addParts returns all plans that have one of the parts' clusters.
func (s *overlapSearch) addParts(parts []*plandb.Part) (sets.Set[string], error) {
	open, err := plandb.OpenPlans(s.tx, plandb.Names(parts)...)
	if err != nil {
		return nil, err
	}
	ahead, err := plandb.PlansAhead(s.tx, s.plan.ID, plandb.Names(parts)...)
	if err != nil {
		return nil, err
	}
	seen := sets.New[string]()
	for _, part := range parts {
		name := part.Unit
		seen.Insert(open[name], ahead[name])
		if id := ahead[name]; id != "" && id != s.plan.Undoes {
			s.add(id, name).lost = true
		}
		id, current := open[name], s.clusters[name]
		bothCreate := id != "" && current == nil
		if bothCreate || current.HasWaitingChange() && id != s.plan.Undoes && !part.Keeping(id) {
			if err := s.compare(s.add(id, name), name); err != nil {
				return nil, err
			}
		}
	}
	return seen.Delete(""), nil
}

// compare finds out whether the newer plan has the older one's change to a cluster.
func (s *overlapSearch) compare(o *overlap, cluster string) error {
	if o.lost && o.carried != "" {
		return nil
	}
	released := &render.Spec{}
	if s.clusters[cluster] != nil {
		current, err := clusterdb.Get(s.tx, cluster)
		if err != nil {
			return err
		}
		released = current.Spec
	}
	_, waiting, err := plandb.PartWithSpec(s.tx, o.Plan, cluster)
	if err != nil {
		return err
	}
	next, err := s.nextSpec(cluster)
	if err != nil {
		return err
	}
	key := s.tx.Key()
	would, will := specdiff.Inputs(key, waiting), specdiff.Inputs(key, next)
	declared := slices.DeleteFunc(specdiff.Differing(specdiff.Inputs(key, released), would), func(setting string) bool {
		isFetched := strings.HasPrefix(setting, specdiff.VaultPrefix) || setting == specdiff.KubernetesInput
		return strings.HasPrefix(setting, "generated.") || isFetched // Each plan makes these anew.
	})
	o.lost = o.lost || len(declared) == 0
	for _, setting := range declared {
		if will[setting] == would[setting] {
			o.carried, o.carriedTo = setting, cluster
		} else {
			o.lost = true
		}
	}
	if o.carried == "" {
		o.carried, o.carriedTo = render.SharedPart(released, waiting, next), cluster
	}
	return nil
}

func (s *overlapSearch) judge(o *overlap, found *Overlaps) error {
	origin, err := plandb.OriginOf(s.tx, o.Plan)
	if err != nil || origin.Author == auth.ServerName { // That renews again later.
		return err
	}
	p := s.plan
	own := origin.Author == p.Author || p.Source != "" && origin.Source == p.Source
	o.Author, o.intent = origin.Author, origin.Intent
	o.Confirm = !own && (o.lost || p.Summary.NeedsApproval())
	slices.Sort(o.Clusters)
	found.Replaced = append(found.Replaced, o.WaitingPlan)
	if o.carried == "" || p.Undoes != "" {
		return nil
	}
	if err := s.checkBypass(o); err != nil {
		return err
	}
	r, err := db.Optional(rolloutdb.Get(s.tx, o.Plan))
	if r == nil {
		return err
	}
	found.Carried = append(found.Carried, o.Plan)
	if r.State == v1.RolloutStatePaused && !p.Emergency {
		found.PausedBy = o.Plan
	}
	return nil
}

func (s *overlapSearch) checkBypass(o *overlap) error {
	const carries = "this plan would take to cluster %s the change of %s that waits in plan %s"
	theirs := cmp.Or(o.intent.Policy, rollout.DefaultName)
	switch {
	case o.intent.Emergency:
	case s.plan.Emergency:
		next, err := s.nextSpec(o.carriedTo)
		if err != nil {
			return err
		}
		allowed, err := Escalates(s.tx, s.clusters[o.carriedTo], next, s.plan.Author)
		if allowed || err != nil {
			return err
		}
		return refusal.Conflict(carries+"; leave that out, as slipway apply -f --emergency does, or end that plan first", o.carriedTo, o.carried, o.Plan)
	case cmp.Or(s.plan.Policy, rollout.DefaultName) != theirs:
		return refusal.Conflict(carries+", under another policy; pass --policy %s, or end that plan first", o.carriedTo, o.carried, o.Plan, theirs)
	}
	return nil
}

// Escalates reports whether an emergency only speeds up its author's own change to one cluster, which has no canary and no gate before it.
func Escalates(tx *db.Tx, c *clusterdb.Row, next *render.Spec, author string) (bool, error) {
	if c == nil || c.OpenPlanAuthor != author {
		return false, nil
	}
	r, err := db.Optional(rolloutdb.Get(tx, c.OpenPlan))
	if r == nil {
		return false, err
	}
	counts, err := rolloutdb.Counts(tx, r.ID)
	if err != nil || counts.Total() != 1 {
		return false, err
	}
	for group := range counts {
		if r.Policy().Waves[group.Wave].Gate {
			return false, nil
		}
	}
	_, waiting, err := plandb.PartWithSpec(tx, c.OpenPlan, c.Name)
	if err != nil {
		return false, err
	}
	return document.Same(waiting.Settings(), next.Settings()) && waiting.Records == next.Records && waiting.Profile == next.Profile, nil
}

// checkConfirmed refuses to start a plan that would cancel someone else's change, unless its starter has seen that and agrees.
func (o *Overlaps) checkConfirmed(p *plandb.Plan, confirmed bool) error {
	for _, r := range o.Replaced {
		if !r.Confirm {
			continue
		}
		what := "all of it"
		if r.Clusters != nil {
			what = "its change to " + problem.Names("cluster", r.Clusters)
		}
		if !slices.ContainsFunc(p.Outlook.Replaces, func(shown v1.WaitingPlan) bool { return shown.Plan == r.Plan }) {
			return refusal.Stale("plan %s is stale: plan %s of %s has come to wait since, and it would cancel %s; plan it again", p.ID, r.Plan, r.Author, what)
		}
		if !confirmed {
			return refusal.Conflict("plan %s of %s is waiting, and this would cancel %s; see slipway describe plan %[1]s, and pass --replace to go ahead",
				r.Plan, r.Author, what)
		}
	}
	return nil
}

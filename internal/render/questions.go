package render

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Before anything is rendered, trial runs find out what the charts look up, and the agents of all clusters are asked together.
// An answer may lead to further lookups, so that takes some rounds.

// maxRounds bounds how often the agents are asked for one plan. maxProbes objects of a new group are looked for.
const maxRounds, maxProbes = 6, 3

// Asker has agents answer lookups. Both maps are by cluster, and it leaves out a cluster that does not answer in time.
type Asker func(context.Context, map[string][]v1.Lookup) (map[string][]v1.LookupAnswer, error)

// hint is what the trial runs have found out about a group.
type hint struct {
	lookups sets.Set[v1.Lookup]
	// installed tells that the cluster has the chart already, although the unit does not.
	installed bool
}

// AskAgents gets the answers for the fleet's lookups. Without it, they have only those that are recorded.
func (f *Fleet) AskAgents(ctx context.Context, ask Asker) error {
	asking := slices.DeleteFunc(slices.Clone(f.Clusters), func(c *Cluster) bool {
		reported := c.reported()
		return !reported.AnswersLookups || reported.Unavailable != "" || c.keepsObserved() || len(c.Charts()) == 0 || c.Problems().Failed()
	})
	for range maxRounds {
		lookups, wanted := map[string][]v1.Lookup{}, map[*Cluster]sets.Set[v1.Lookup]{}
		for c, more := range parallel.Map(asking, func(c *Cluster) sets.Set[v1.Lookup] { return c.findLookups(ctx) }) {
			if len(more) > 0 {
				wanted[c] = more
				lookups[c.Spec.Cluster()] = slices.SortedFunc(maps.Keys(more.Clone().Insert(lookups[c.Spec.Cluster()]...)), chart.CompareLookups)
			}
		}
		if len(lookups) == 0 {
			return nil
		}
		answers, err := ask(ctx, lookups)
		if err != nil {
			return fmt.Errorf("ask the agents for the charts' lookups: %w", err)
		}
		asking = slices.DeleteFunc(asking, func(c *Cluster) bool { return wanted[c] == nil || !c.takeAnswers(answers[c.Spec.Cluster()]) })
	}
	return nil
}

// takeAnswers reports whether there are any.
func (c *Cluster) takeAnswers(answers []v1.LookupAnswer) bool {
	if len(answers) == 0 {
		c.unresponsive = "its agent has not answered in time"
		return false
	}
	if c.answers == nil {
		c.answers = map[v1.Lookup]v1.LookupAnswer{}
	}
	for _, answer := range answers {
		if _, known := c.answers[answer.Lookup]; !known {
			c.answers[answer.Lookup] = answer
		}
	}
	return true
}

// findLookups returns those that the unit's charts make, and the agent has not been asked.
func (c *Cluster) findLookups(ctx context.Context) sets.Set[v1.Lookup] {
	wanted := sets.New[v1.Lookup]()
	hints := map[string]hint{}
	c.eachChart(ctx, func(trial renderer, group section, in chart.Input) {
		mentions := group.release.With(in.Values.AppendJSON(nil))
		if !mentions.Lookup && !mentions.Upgrade || ctx.Err() != nil || c.fleet.budget.Exceeded() {
			return
		}
		o := trial.newObserver(ctx, group, in, nil)
		hints[group.Name] = o.try(mentions)
		maps.Copy(wanted, o.wanted)
	})
	c.hints = hints
	return wanted
}

// try runs the chart, unless it is sure to ask what it did the last time.
func (o *observer) try(mentions chart.Mentions) hint {
	probes := o.changed && o.last.Inputs == "" && mentions.Upgrade
	if !o.refreshes || !probes && !mentions.Lookup {
		return hint{}
	}
	if !o.changed && o.factsOf(o.observe()).Key() == o.factsOf(o.last).Key() {
		return hint{}
	}
	loaded, _ := o.group.release.Load() // A release has no errors.
	run := func(in chart.Input) *chart.Output {
		out := loaded.Try(in)
		_ = o.out.Meter().Add(out.Usage) // It counts for the plan. The real render tells of a limit.
		return out
	}
	out, _ := o.settle(loaded, run)
	installed := o.hints[o.group.Name].installed
	if probes && !installed && o.findsInstalled(out) {
		installed, o.upgrade = true, true
		out, _ = o.settle(loaded, run)
	}
	return hint{lookups: out.Asked.Lookups, installed: installed}
}

// findsInstalled reports whether the cluster has some of a new group's objects, from Helm or from another unit.
// It goes by those, since Helm's own record may have been deleted for the takeover.
func (o *observer) findsInstalled(out *chart.Output) (installed bool) {
	probes := 0
	for _, object := range out.Objects {
		annotations, lookup := object.Root.Get("metadata", "annotations"), object.Lookup()
		outlivesRelease := annotations.Get("helm.sh/hook") != nil || revision.KeepMark(func(key string) string { return annotations.TextOf(key) }) != ""
		if outlivesRelease || revision.Shareable(lookup.ID()) || o.refusal(scopeOf(lookup)) != "" || probes == maxProbes {
			continue
		}
		probes++
		answer, asked := o.answers[lookup]
		if !asked {
			o.wanted.Insert(lookup)
		}
		for _, live := range answer.Objects {
			release := gjson.GetBytes(live.JSON, `metadata.annotations.meta\.helm\.sh/release-name`).String()
			installed = installed || release == o.group.Name || !live.Foreign
		}
	}
	return installed
}

// eachChart runs the unit's bodies on a copy of it, and visits each chart with its input. It renders no chart.
func (c *Cluster) eachChart(ctx context.Context, visit func(renderer, section, chart.Input)) {
	if c.Version == nil {
		return
	}
	trial := renderer{Cluster: new(*c), out: &builder{Render: engine.Render{Cancel: ctx.Done()}, data: c.data()}}
	trial.Advice = nil
	defer trial.out.Close()
	trial.out.Lease = engine.NewLease(ctx)
	defer trial.out.Lease.Shrink(0)
	defer c.fleet.budget.Charge(&trial.out.Render)

	trial.chooseKubernetes()
	for _, s := range c.Version.infrastructure {
		trial.out.execute(s) // It may change the data that later bodies read.
	}
	for _, group := range c.groupOrder().forRendering() {
		switch {
		case group.release != nil:
			if in, ok := trial.chartInput(group); ok {
				visit(trial, group, in)
			}
		case group.digest == "": // Otherwise it is no template.
			trial.out.executeAll(group)
		}
	}
}

// formerChart is a group's chart as it is without the change.
type formerChart struct {
	group  section
	values *v1.Node
}

// formerChart reports false if the unit has no such group without the change.
func (c *Cluster) formerChart(ctx context.Context, name string) (_ formerChart, had bool) {
	if c.formerCharts == nil {
		c.formerCharts = map[string]formerChart{}
		if unchanged := c.Unchanged(); unchanged != nil && !unchanged.Problems().Failed() {
			unchanged.eachChart(ctx, func(_ renderer, group section, in chart.Input) {
				c.formerCharts[group.Name] = formerChart{group, in.Values.Sorted()}
			})
		}
	}
	former, had := c.formerCharts[name]
	return former, had
}

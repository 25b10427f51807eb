package render

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// standby returns the section of a chart's test and delete hooks.
// They are not validated: most never run, so a fault in one must not keep the chart from being installed.
func (c renderer) standby(group section, hooks []chart.Object) v1.ObjectGroup {
	s := revision.NewStandby(group.Name, group.release.Name)
	for i, o := range hooks {
		named := o.Root
		if name := o.Root.Get("metadata", "name"); name != nil && name.Secret { // Many tests have a random one.
			named = o.Root.Set(tree.Text(fmt.Sprintf("(hook %d of %s)", i+1, group.Name)), "metadata", "name")
		}
		id, mistakes := identify(named, true)
		if mistakes != nil {
			c.Advice.Warn(o.Locate(o.Root.At), "chart", "in %s: %s, so the hook %s"+hookIsSkipped, group.Name, mistakes[0].Message, o.Hook())
			continue
		}
		object := v1.Object{ObjectID: id, JSON: o.JSON}
		if o.JSON == nil {
			object.JSON = o.Root.AppendJSON(nil)
			object.Secrets = c.out.secrets(o.Root, nil, nil)
		}
		s.Objects = append(s.Objects, object)
	}
	return s
}

// setAside moves the sections of test and delete hooks from a group's sections to the builder, and returns the rest.
func (b *builder) setAside(sections []v1.ObjectGroup) (rest []v1.ObjectGroup) {
	for _, s := range sections {
		if _, isStandby := revision.StandbyChart(s); isStandby {
			s.DependsOn = nil
			b.standby = append(b.standby, s)
		} else {
			rest = append(rest, s)
		}
	}
	return rest
}

// RecoverStandby finds the test and delete hooks of a released revision that was stored without them. It renders the
// stored spec again, and trusts the result for each chart that comes out as it was released. It names the groups of the others.
func (r *Rebaser) RecoverStandby(ctx context.Context, spec *Spec, released *revision.Revision) (standby []v1.ObjectGroup, unknown []string) {
	r.mutex.Lock()
	c := r.cluster(spec.Document(), spec)
	r.mutex.Unlock()
	c.rendersStored = true
	charts := c.Charts()
	if len(charts) == 0 {
		return nil, nil
	}

	again, _ := c.Render(ctx) // If it no longer renders, no chart's hooks are known.
	for _, each := range charts {
		if again != nil && again.StandbyOf(each.Group) != nil && revision.SameChart(each.Group, released.Groups, again.Groups) {
			standby = append(standby, *again.StandbyOf(each.Group))
		} else {
			unknown = append(unknown, each.Group)
		}
	}
	return slices.Clip(standby), unknown
}

// HasAgentWithoutDeleteHooks reports whether the cluster's agent is too old to run a chart's delete hooks.
func (c *Cluster) HasAgentWithoutDeleteHooks() bool { return c.reported().LacksDeleteHooks }

package render

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// groupOrder tells which of a unit's groups are released before which.
type groupOrder struct {
	groups []section
	// awaited holds the groups that each depends on, directly or not. It is empty if none is a chart.
	awaited map[string]map[string]bool
}

func (c *Cluster) groupOrder() groupOrder {
	order := groupOrder{groups: slices.Concat(c.Version.groups, c.groups)}
	if releasesOf(order.groups) == nil {
		return order
	}
	direct := map[string][]string{}
	for _, group := range order.groups {
		direct[group.Name] = group.DependsOn
	}
	order.awaited = map[string]map[string]bool{}
	for name := range direct {
		awaited := map[string]bool{}
		for next := slices.Clone(direct[name]); len(next) > 0; next = next[1:] {
			if !awaited[next[0]] {
				awaited[next[0]] = true
				next = append(next, direct[next[0]]...)
			}
		}
		order.awaited[name] = awaited
	}
	return order
}

// forRendering returns the groups as they are listed, but with each chart after all that it waits for. So it knows their CRDs.
func (o groupOrder) forRendering() []section {
	if o.awaited == nil {
		return o.groups
	}
	ordered := make([]section, 0, len(o.groups))
	for pending := slices.Clone(o.groups); len(pending) > 0; {
		isReady := func(group section) bool {
			return group.release == nil || !slices.ContainsFunc(pending, func(other section) bool { return o.awaited[group.Name][other.Name] })
		}
		i := max(0, slices.IndexFunc(pending, isReady)) // A cycle has been refused.
		ordered = append(ordered, pending[i])
		pending = slices.Delete(pending, i, i+1)
	}
	return ordered
}

// before returns the sections of the groups that have been rendered, unless those wait for one.
func (o groupOrder) before(group string, rendered map[string][]v1.ObjectGroup) (sections []v1.ObjectGroup) {
	for _, other := range o.groups {
		if !o.awaited[other.Name][group] {
			sections = append(sections, rendered[other.Name]...)
		}
	}
	return sections
}

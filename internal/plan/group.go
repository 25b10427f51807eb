package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Group is the clusters that change the same fields of the same objects.
type Group struct {
	Clusters    []string `json:"clusters"`
	Destructive bool     `json:"destructive"`
	Changes     []Change `json:"changes"`
}

type grouping struct {
	groups []Group
	index  map[string]int
}

func (g *grouping) add(cluster string, changes []Change) {
	var signature strings.Builder
	for _, change := range changes {
		fmt.Fprintf(&signature, "%s %q %t %q", change.Action, change.ID, change.Destructive, change.APIGroup+change.Note)
		for _, field := range change.Fields {
			fmt.Fprintf(&signature, "%q %t", field.Path, field.Hidden)
		}
	}
	i, known := g.index[signature.String()]
	if !known {
		if g.index == nil {
			g.index = map[string]int{}
		}
		g.index[signature.String()] = len(g.groups)
		destructive := slices.ContainsFunc(changes, func(change Change) bool { return change.Destructive })
		g.groups = append(g.groups, Group{Clusters: []string{cluster}, Destructive: destructive, Changes: changes})
		return
	}
	group := &g.groups[i]
	group.Clusters = append(group.Clusters, cluster)
	for c, change := range changes {
		for f, field := range change.Fields {
			shown := &group.Changes[c].Fields[f]
			shown.Varies = shown.Varies || !slices.Equal(shown.Before, field.Before) || !slices.Equal(shown.After, field.After)
		}
	}
}

// list returns the groups, the largest first; never nil.
func (g *grouping) list() []Group {
	groups := append([]Group{}, g.groups...)
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(b.Clusters), len(a.Clusters)) })
	return groups
}

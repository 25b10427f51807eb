package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// prune adds to a plan what the source manages and no longer has.
func (s source) prune(d *draft, present func(v1.DocumentRef) bool) {
	order := v1.StoredKinds()
	for _, ref := range slices.SortedFunc(maps.Keys(s.marks), func(a, b v1.DocumentRef) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), cmp.Compare(a.Name, b.Name))
	}) {
		if s.marks[ref].Source != s.request.Source || present(ref) {
			continue
		}
		pruned := store.Pruned{DocumentRef: ref}
		if ref.Kind == v1.KindCluster {
			pruned.Base = s.clusters[ref.Name].ReleaseID
			if why := s.clusterObjection(ref.Name, settings{}); why != "" {
				d.Blocked = append(d.Blocked, v1.BlockedCluster{Cluster: ref.Name, Errors: v1.Problems{v1.NewProblem(v1.Position{}, "", "%s", why)}.Of(ref.Name)})
				continue
			}
		}
		d.Pruned, d.content.Pruned = append(d.Pruned, ref), append(d.content.Pruned, pruned)
	}
}

// prune deletes what a plan has found gone from its source. What has changed since, or is still in use, stays, and is named.
func (c *change) prune(p *loaded) error {
	var leaving []string
	for _, pruned := range p.content.Pruned {
		if pruned.Kind == v1.KindCluster {
			if stored, err := c.Cluster(pruned.Name); err == nil && stored.ReleaseID == pruned.Base { // pruneOne meets the error again.
				leaving = append(leaving, pruned.Name)
			}
		}
	}
	if err := c.takeOut(leaving, "the cluster was deleted"); err != nil { // All at once, since it reads every open part.
		return err
	}
	for _, pruned := range p.content.Pruned {
		mark, err := c.MarkOf(pruned.DocumentRef)
		if err == nil && mark.Source == p.Source {
			err = c.pruneOne(pruned)
		}
		if _, refused := errors.AsType[refusal](err); refused {
			c.notes = append(c.notes, pruned.String()+" is not pruned: "+err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *change) pruneOne(pruned store.Pruned) error {
	switch pruned.Kind {
	case v1.KindTemplate:
		return c.deleteTemplate(pruned.Name, 0)
	case v1.KindCatalog:
		return c.deleteCatalog(pruned.Name)
	case v1.KindPolicy, v1.KindProfile, v1.KindSecret:
		return c.deleteDocument(pruned.DocumentRef)
	}
	stored, err := cluster(c.Tx, pruned.Name)
	if err != nil {
		return err
	}
	if stored.ReleaseID != pruned.Base {
		return refuse(ErrConflict, "it has changed since the plan was made")
	}
	return c.removeCluster(stored, !pruned.Destroy, v1.TaskOptions{})
}

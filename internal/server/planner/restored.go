package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// A restore loses the values that were generated after the backup, but clusters still use them, and a database
// may accept no other password. So a plan that may overwrite such a value names it, and waits for approval.
const (
	overwritesWithNew = "generated value %s is new, and replaces for good any that the cluster got after the restored backup was made"
	overwritesWithOld = "generated value %s is as the backup has it, and replaces for good any that it was rotated to since"
)

// planUnhold plans to release some held clusters, or all, again as they are stored. Only a dry run can tell what that changes.
func (d *draft) planUnhold(ctx context.Context, names []string) error {
	if err := d.need(auth.Manage); err != nil {
		return err
	}
	d.catalogs = d.base.Catalogs
	if err := d.base.read(ctx, func(tx *db.Tx) error { return d.readHeld(tx, names) }); err != nil {
		return err
	}
	for _, name := range names {
		if d.base.clusters[name] == nil {
			return refusal.NotFound("cluster %q is not held", name)
		}
	}
	return nil
}

func (d *draft) readHeld(tx *db.Tx, names []string) error {
	held, err := clusterdb.Held(tx)
	if err != nil {
		return err
	}
	wanted := sets.New(names...)
	held = slices.DeleteFunc(held, func(c *clusterdb.Cluster) bool { return names != nil && !wanted.Has(c.ClusterName()) })
	d.base.add(held...)
	claimed, err := claims.Held(tx, slices.Collect(maps.Keys(d.base.clusters))...)
	if err != nil {
		return err
	}
	for _, c := range held {
		if err := d.noteOverwritesOfUnhold(tx, c); err != nil {
			return err
		}
		d.Parts = append(d.Parts, plan.Part{Spec: c.Spec, Revision: c.Revision, Claims: claimed[c.Name]})
		if c.Addon == "" {
			d.Unheld = append(d.Unheld, c.Name)
		}
	}
	return nil
}

// noteOverwritesOfUnhold names the values that a held cluster may have otherwise than it is to get them.
func (d *draft) noteOverwritesOfUnhold(tx *db.Tx, c *clusterdb.Cluster) error {
	if c.LostReleases == clusterdb.NoneLost {
		return nil
	}
	backup, err := clusterdb.SpecInBackup(tx, &c.Row)
	if err != nil {
		return err
	}
	hadAgent := c.ClusterUID != ""
	for _, key := range templateValues(c.Spec) {
		switch {
		case !maps.Equal(c.Spec.Generated[key].Parts, backup.Generated[key].Parts):
			d.noteOverwrite(c.Name, fmt.Sprintf(overwritesWithNew, key))
		case hadAgent:
			d.noteOverwrite(c.Name, fmt.Sprintf(overwritesWithOld, key))
		}
	}
	return nil
}

// noteOverwritesOfChange names the values that a plan makes for the first time, as far as the database knows.
// A held cluster gets nothing yet, so its values are named when it is released.
func (d *draft) noteOverwritesOfChange() {
	for _, part := range d.Parts {
		stored := d.base.clusters[part.Spec.Name]
		if stored == nil || stored.Held || stored.LostReleases == clusterdb.NoneLost {
			continue
		}
		for _, key := range templateValues(part.Spec) {
			known := sets.KeySet(stored.Spec.Generated[key].Parts)
			if !known.IsSuperset(sets.KeySet(part.Spec.Generated[key].Parts)) {
				d.noteOverwrite(stored.Name, fmt.Sprintf(overwritesWithNew, key))
			}
		}
	}
}

// templateValues returns the keys of a cluster's generated values, less those that every cluster has from its start.
func templateValues(spec *render.Spec) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(spec.Generated)), func(key string) bool { return strings.HasPrefix(key, "dc_") })
}

// noteOverwrite must get all of a cluster's messages in a row. They go before other notices, as a long list is cut short.
func (d *draft) noteOverwrite(cluster, message string) {
	if len(d.Overwrites) == 0 || d.Overwrites[len(d.Overwrites)-1] != cluster {
		d.Overwrites = append(d.Overwrites, cluster)
	}
	notice := v1.Notice{Kind: v1.NoticeIrreversible, Message: message}
	i := slices.IndexFunc(d.Notices, func(n v1.PlanNotice) bool { return n.Notice == notice })
	if i < 0 {
		d.Notices = slices.Insert(d.Notices, 0, v1.PlanNotice{Notice: notice, Clusters: []string{cluster}})
		return
	}
	d.Notices[i].Clusters = append(d.Notices[i].Clusters, cluster)
}

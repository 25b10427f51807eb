package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// A restore loses the values that were generated after the backup, but clusters still use them, and a database
// may accept no other password. So a plan that may overwrite such a value names it, and waits for approval.

const (
	overwritesWithNew = "generated value %s is new, and replaces for good any that the cluster got after the restored backup was made"
	overwritesWithOld = "generated value %s is as the backup has it, and replaces for good any that it was rotated to since"
)

// checkLostReleases settles, at an agent's first call after a restore, whether it is ahead of the backup.
func (c *change) checkLostReleases(stored *store.Cluster, poll v1.PollRequest) error {
	if stored.LostReleases != store.LostUnknown {
		return nil
	}
	known, err := c.InBackup(stored.ID, poll.ReleaseID)
	if err != nil {
		return fmt.Errorf("look for the release that cluster %s has: %w", stored.Spec.Name, err)
	}
	firstAgent := poll.Number == 0 && stored.Site == ""
	if known || firstAgent {
		return c.SetLostReleases(stored.ID, store.NoneLost)
	}
	return c.SetLostReleases(stored.ID, store.SomeLost)
}

// noteOverwritesOfUnhold names the values that a held cluster may have otherwise than it is to get them.
func (d *draft) noteOverwritesOfUnhold(tx *store.Tx, c *store.Cluster) error {
	if c.LostReleases == store.NoneLost {
		return nil
	}
	backup, err := tx.SpecInBackup(c.ID)
	if err != nil {
		return fmt.Errorf("read cluster %s as the backup had it: %w", c.Spec.Name, err)
	}
	hadAgent := c.Site != ""
	for _, key := range templateValues(c.Spec) {
		switch {
		case !maps.Equal(c.Spec.Generated[key].Parts, backup.Generated[key].Parts):
			d.noteOverwrite(c.Spec.Name, fmt.Sprintf(overwritesWithNew, key))
		case hadAgent:
			d.noteOverwrite(c.Spec.Name, fmt.Sprintf(overwritesWithOld, key))
		}
	}
	return nil
}

// noteOverwritesOfChange names the values that a plan makes for the first time, as far as the database knows.
// A held cluster gets nothing yet, so its values are named when it is released.
func (d *draft) noteOverwritesOfChange() {
	for _, part := range d.Parts {
		stored := d.base.clusters[part.Spec.Name]
		if stored == nil || stored.Held || stored.LostReleases == store.NoneLost {
			continue
		}
		for _, key := range templateValues(part.Spec) {
			if hasNewPart(part.Spec.Generated[key], stored.Spec.Generated[key]) {
				d.noteOverwrite(part.Spec.Name, fmt.Sprintf(overwritesWithNew, key))
			}
		}
	}
}

func hasNewPart(value, before render.Generated) bool {
	for name := range value.Parts {
		if _, known := before.Parts[name]; !known {
			return true
		}
	}
	return false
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

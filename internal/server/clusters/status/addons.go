package status

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
)

// AddAddons adds a cluster's add-ons to its document and its status, which then speaks of the worst of its units.
// An add-on that has only its row must have no settings, and be ready or have no report.
func AddAddons(shown *v1.Cluster, c *clusterdb.Cluster, addons []*clusterdb.Cluster, now time.Time) {
	s := &shown.Status
	own := v1.UnitStatus{
		Name: c.Template.Name, Version: c.Template.Version, Sync: s.Sync, Health: s.Health,
		Release: s.Release, Plan: c.ReleaseID.Plan, OpenPlan: s.OpenPlan, Message: s.Message,
	}
	shown.Spec.Addons = AddonSettings(addons)
	for _, unit := range addons {
		if !unit.Counts() {
			continue
		}
		state := InShort(&unit.Row, now)
		if unit.Spec != nil {
			addDetails(shown, &state, unit, now)
		}
		if c.Report.Facts.AgentBelow(v1.LevelAddons) {
			state.Message = "the cluster's agent is too old for add-ons; upgrade it"
		}
		s.Addons, s.Template = append(s.Addons, state), &own
		takeWorst(s, state)
	}
}

// AddonSettings returns a cluster's spec.addons, with passwords masked; or nil.
func AddonSettings(addons []*clusterdb.Cluster) map[string]v1.AddonSettings {
	settings := map[string]v1.AddonSettings{}
	for _, unit := range addons {
		if unit.Spec != nil && !unit.Spec.Addon.Settings.IsZero() {
			settings[unit.Addon] = unit.Spec.Addon.ShownSettings()
		}
	}
	if len(settings) == 0 {
		return nil
	}
	return settings
}

// InShort returns what its row tells of an add-on.
func InShort(unit *clusterdb.Row, now time.Time) v1.UnitStatus {
	s := v1.UnitStatus{
		Name: unit.Addon, Version: unit.Template.Version, Sync: unit.Sync, Health: unit.Health,
		Release: unit.ReleaseID.Number, Plan: unit.ReleaseID.Plan, OpenPlan: unit.OpenPlan,
	}
	switch {
	case unit.SeenAt.IsZero():
		s.Sync, s.Health = v1.SyncPending, v1.HealthUnknown
	case now.Sub(unit.SeenAt) > rollout.LongestSilence:
		s.Sync, s.Health = v1.SyncNoData, v1.HealthUnknown
	}
	return s
}

func addDetails(shown *v1.Cluster, state *v1.UnitStatus, unit *clusterdb.Cluster, now time.Time) {
	state.Reason = shown.Spec.Addons[unit.Addon].Reason
	whole := Of(unit, now)
	if state.Sync != v1.SyncPending && state.Sync != v1.SyncNoData {
		state.Message = whole.Message
	}
	s := &shown.Status
	s.Unadopted, s.Unapproved = s.Unadopted+whole.Unadopted, s.Unapproved+whole.Unapproved
	s.TakeoverPlan = cmp.Or(s.TakeoverPlan, whole.TakeoverPlan)
	for _, warning := range whole.Warnings {
		s.Warnings = append(s.Warnings, "add-on "+unit.Addon+": "+warning)
	}
}

// takeWorst gives a cluster the state of an add-on that is worse off, with its message.
func takeWorst(s *v1.ClusterStatus, addon v1.UnitStatus) {
	worseSync := slices.Index(clusterdb.WorstSyncFirst(), addon.Sync) < slices.Index(clusterdb.WorstSyncFirst(), s.Sync)
	worseHealth := slices.Index(clusterdb.WorstHealthFirst(), addon.Health) < slices.Index(clusterdb.WorstHealthFirst(), s.Health)
	failing := s.Sync == v1.SyncFailed || s.Health == v1.HealthDegraded || s.Infrastructure.Failed() || s.Held
	if (worseSync || worseHealth) && !failing {
		s.Message = "add-on " + addon.Name + ": " + cmp.Or(addon.Message, "the agent has not reported on this release yet")
	}
	if worseSync {
		s.Sync = addon.Sync
	}
	if worseHealth {
		s.Health = addon.Health
	}
}

package vault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// change is what the clusters, or the units of one add-on, lack of one secret.
type change struct {
	addon       string
	keys, units sets.Set[string]
}

// changes returns those that have no plan. A key that could not be read just now changes nothing.
func (w *watch) changes() []*change {
	byAddon := map[string]*change{}
	for key, state := range w.Keys {
		if state.Error != "" {
			continue
		}
		for _, u := range w.behind(key) {
			if w.holds(u.addon, key) {
				continue
			}
			if byAddon[u.addon] == nil {
				byAddon[u.addon] = &change{addon: u.addon, keys: sets.New[string](), units: sets.New[string]()}
			}
			byAddon[u.addon].keys.Insert(key)
			byAddon[u.addon].units.Insert(u.name)
		}
	}
	return slices.SortedFunc(maps.Values(byAddon), func(a, b *change) int { return strings.Compare(a.addon, b.addon) })
}

// raise starts the plan for a change, with those of its units that can take one now. A later poll finds the others.
func (p *Poller) raise(ctx context.Context, w *watch, c *change) error {
	plan := &raisedPlan{Addon: c.addon, Keys: sets.List(c.keys), Outcome: claimed}
	ready, err := db.Query(ctx, p.db, auth.Read, func(tx *db.Tx) (map[string]string, error) {
		ready, err := w.readyUnits(tx, c)
		if err != nil || len(ready) == 0 {
			return nil, err
		}
		plan.Partial, err = w.keepWaveOrder(tx, c, ready)
		return ready, err
	})
	if err != nil || len(ready) == 0 {
		return err
	}
	plan.Units = p.db.Key().Digest(fmt.Append(nil, ready))
	// If a plan has completed and left these very units as they were, another would too.
	if slices.ContainsFunc(w.Plans, func(old *raisedPlan) bool { return old.Units == plan.Units && slices.Equal(old.Keys, plan.Keys) }) {
		return nil
	}

	update := planner.VaultUpdate{
		Values: form.VaultValues{}, Units: slices.Sorted(maps.Keys(ready)), Witnesses: w.witnesses(c),
		Message: w.reference(strings.Join(plan.Keys, ", #")) + " has changed in Vault",
	}
	for key := range c.keys {
		update.Values[w.reference(key)] = w.Keys[key].Latest
	}
	update.Claim = func(id string) error {
		plan.ID = id
		return p.db.Write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return w.claim(tx, plan) })
	}
	update.Skip = func(tx *db.Tx) (map[string]string, error) {
		_, busy, err := readBusy(tx, update.Units)
		return busy, err
	}
	blocked, err := p.Planner.StartVaultUpdate(ctx, update)
	w.noteBlocked(ready, blocked, err)
	if err != nil {
		plan.ClaimedAt = plan.ClaimedAt.Add(-claimLife) // It lapses, unless it has been stored after all.
	}
	if errors.Is(err, refusal.ErrStale) {
		return nil
	}
	return err
}

// noteBlocked takes the outcome of planning some units. A refusal of the whole plan blocks them all.
func (w *watch) noteBlocked(fingerprints, reasons map[string]string, failure error) {
	_, hasProblems := errors.AsType[v1.Problems](failure)
	isRefused := hasProblems || errors.Is(failure, refusal.ErrConflict) && !errors.Is(failure, refusal.ErrStale)
	for name, fingerprint := range fingerprints {
		reason := reasons[name]
		if reason == "" && isRefused {
			reason, _, _ = strings.Cut(failure.Error(), "\n")
		}
		if reason != "" {
			w.Blocked[name] = blockedUnit{Fingerprint: fingerprint, Reason: reason}
		}
	}
}

// claim stores that a plan is about to be raised. It looks at the older plans again, since one may have been undone meanwhile.
func (w *watch) claim(tx *db.Tx, plan *raisedPlan) error {
	if err := w.refreshPlans(tx); err != nil {
		return err
	}
	if slices.ContainsFunc(plan.Keys, func(key string) bool { return w.holds(plan.Addon, key) }) {
		return errOvertaken
	}
	plan.ClaimedAt = tx.Now.UTC()
	w.Plans = append(w.Plans, plan)
	return w.save(tx)
}

// readyUnits returns those of a change that a plan can take now, each with a fingerprint of how it stands.
func (w *watch) readyUnits(tx *db.Tx, c *change) (map[string]string, error) {
	rows, busy, err := readBusy(tx, sets.List(c.units))
	if err != nil {
		return nil, err
	}
	soaking, err := anyIsSoaking(tx, rows)
	if soaking || err != nil {
		return nil, err
	}
	absent, err := w.stillAbsent(tx, c.addon, rows)
	if err != nil {
		return nil, err
	}
	ready := map[string]string{}
	for name, row := range rows {
		fingerprint := fmt.Sprint(row.ReleaseID, row.OpenPlan, row.Unavailable(tx.Now) == "")
		if busy[name] == "" && !absent.Has(row.ID) && w.Blocked[name].Fingerprint != fingerprint {
			ready[name] = fingerprint
			delete(w.Blocked, name)
		}
	}
	return ready, nil
}

// readBusy returns some units, and by name why a plan of the server's must leave some of them alone for now.
func readBusy(tx *db.Tx, names []string) (rows map[string]*clusterdb.Row, busy map[string]string, err error) {
	if rows, err = clusterdb.Rows(tx, names...); err != nil {
		return nil, nil, err
	}
	ahead, err := plandb.PlansAhead(tx, "", names...)
	if err != nil {
		return nil, nil, err
	}
	busy = map[string]string{}
	for name, row := range rows {
		switch {
		case row.Held || row.Infrastructure.Deleting():
			busy[name] = "it is held, or is being deleted"
		case ahead[name] != "" || row.OpenPlanAuthor == auth.ServerName: // Those would be replaced, not rebased.
			busy[name] = "another plan changes it first"
		}
	}
	return rows, busy, nil
}

// anyIsSoaking reports whether a rollout in waves is judging one of some units. A new release would cut that short and
// halt the rollout. All of them wait for it, since the others would get the value before their canary.
func anyIsSoaking(tx *db.Tx, rows map[string]*clusterdb.Row) (bool, error) {
	released := map[string][]string{}
	for _, row := range rows {
		if row.Unavailable(tx.Now) == "" {
			released[row.ReleaseID.Plan] = append(released[row.ReleaseID.Plan], row.ID)
		}
	}
	unfinished, err := plandb.Unfinished(tx)
	if err != nil {
		return false, err
	}
	for _, origin := range unfinished {
		if released[origin.ID] == nil {
			continue
		}
		r, err := db.Optional(rolloutdb.Get(tx, origin.ID))
		if err != nil {
			return false, err
		}
		if r == nil || !r.InWaves() || r.State == v1.RolloutStateHalted {
			continue
		}
		members, err := rolloutdb.MembersWithIDs(tx, r.ID, released[r.ID])
		if err != nil || slices.ContainsFunc(members, func(m *rolloutdb.Member) bool { return m.Stage == v1.StageReleased }) {
			return err == nil, err
		}
	}
	return false, nil
}

// stillAbsent returns the IDs of the units that an earlier plan has skipped, and that are still offline or paused.
func (w *watch) stillAbsent(tx *db.Tx, addon string, rows map[string]*clusterdb.Row) (sets.Set[string], error) {
	var unavailable []string
	for _, row := range rows {
		if row.Unavailable(tx.Now) != "" {
			unavailable = append(unavailable, row.ID)
		}
	}
	absent := sets.New[string]()
	for _, plan := range w.Plans {
		if plan.Addon != addon || unavailable == nil {
			continue
		}
		members, err := rolloutdb.MembersWithIDs(tx, plan.ID, unavailable)
		if err != nil {
			return nil, err
		}
		for _, m := range members {
			if m.Stage == v1.StageSkipped {
				absent.Insert(m.ID)
			}
		}
	}
	return absent, nil
}

package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const (
	causeRenewal = "renewal"
	// mostRenewed bounds the clusters of one renewal, and so its transactions.
	mostRenewed = 500
	// The bounds of the wait before a renewal that has failed, or was turned down or undone, is tried again.
	shortestRetry, longestRetry = 10 * time.Minute, 24 * time.Hour
)

// RenewDue starts plans that renew the generated certificates with a third of their life left; in all workspaces.
// It takes a limited number of clusters, and reports whether more are due. Replicas may call it at the same time.
func (f *Fleet) RenewDue(ctx context.Context) (more bool, err error) {
	due, err := query(ctx, f, auth.Govern, func(tx *store.Tx) ([]store.Placed, error) { return tx.DueRenewals(mostRenewed) })
	if err != nil {
		return false, fmt.Errorf("find the certificates that are due: %w", err)
	}
	ids := map[string][]string{}
	for _, placed := range due {
		ids[placed.Workspace] = append(ids[placed.Workspace], placed.ID)
	}
	for workspace := range ids {
		if failed := f.in(workspace).renew(ctx, ids[workspace]); failed != nil {
			err = errors.Join(err, fmt.Errorf("renew certificates in workspace %s: %w", workspace, failed))
		}
	}
	return len(due) == mostRenewed, err
}

// renewalKind keeps the renewals that wait for approval in other plans than those that need not.
type renewalKind struct{ ofCAs, manual bool }

// renew starts a plan for each kind of renewal that some clusters need.
func (f *Fleet) renew(ctx context.Context, ids []string) error {
	failed := f.recordUsage(ctx, ids)
	renewals := map[renewalKind]map[string][]string{}
	err := f.write(ctx, auth.Govern, func(c *change) error {
		documents, err := c.Documents()
		if err != nil {
			return fmt.Errorf("read the rollout policies: %w", err)
		}
		policy := policyNamed(documents, rollout.DefaultName)
		needsAgent := policy != nil && policy.Spec.Offline != "release"
		ahead, err := c.PartsAhead()
		if err != nil {
			return fmt.Errorf("read the plans that wait: %w", err)
		}
		for _, id := range ids {
			stored, err := c.ClusterByID(id)
			if errors.Is(err, store.ErrNotFound) {
				continue
			} else if err != nil {
				return fmt.Errorf("read cluster %s: %w", id, err)
			}
			keys, ofCAs, err := c.takeDue(stored, ahead[stored.Spec.Name], needsAgent)
			if err != nil {
				return fmt.Errorf("schedule the renewal of cluster %s: %w", stored.Spec.Name, err)
			}
			if keys == nil {
				continue
			}
			kind := renewalKind{ofCAs, stored.Spec.Manual()}
			if renewals[kind] == nil {
				renewals[kind] = map[string][]string{}
			}
			renewals[kind][stored.Spec.Name] = keys
		}
		return nil
	})
	if err != nil {
		return err
	}
	for kind, keys := range renewals {
		failed = errors.Join(failed, f.startRenewal(ctx, keys, kind.ofCAs))
	}
	return failed
}

// takeDue returns the keys that a cluster is to renew now, and sets the time of its next attempt.
// Certificates go before CAs, so that they do not depend on an approval.
func (c *change) takeDue(stored *store.Cluster, ahead string, needsAgent bool) (keys []string, ofCAs bool, _ error) {
	spec := stored.Spec
	if err := c.ScheduleRenewal(spec); err != nil {
		return nil, false, err
	}
	if spec.LacksUsage() {
		return nil, false, c.PostponeRenewal(stored.ID, c.Now.Add(time.Hour))
	}
	keys, authorities := spec.DueCertificates(c.Now)
	if keys == nil && authorities == nil {
		return nil, false, nil
	}
	if keys == nil {
		keys, ofCAs = authorities, true
	}
	free, err := c.mayRenew(stored, ahead, ofCAs)
	if err != nil {
		return nil, false, err
	}
	// A cluster that is offline or paused would hold its wave, and the certificates of all later ones would run out.
	if !free || stored.Infrastructure.Deleting() || needsAgent && stored.Unavailable(c.Now) != "" {
		return nil, false, c.PostponeRenewal(stored.ID, c.Now.Add(shortestRetry))
	}
	wait := longestRetry
	for _, v := range spec.Certificates() {
		wait = min(wait, v.Certificate.NotAfter.Sub(c.Now)/10)
	}
	return keys, ofCAs, c.PostponeRenewal(stored.ID, c.Now.Add(max(wait, shortestRetry)))
}

// mayRenew reports whether a renewal can go ahead of the plans that wait to change a cluster, or are being tried on it.
// It waits for a plan that goes ahead already, and for another renewal. Only an unapproved one of a CA gives
// way to that of a certificate, and is asked for again afterwards.
func (c *change) mayRenew(stored *store.Cluster, ahead string, ofCAs bool) (bool, error) {
	if ahead == "" && stored.OpenPlanAuthor != theServer {
		onTrial, err := c.onTrial(stored)
		return !onTrial || expiresSoon(stored.Spec, c.Now), err
	}
	id := cmp.Or(ahead, stored.OpenPlan)
	waiting, err := c.Plan(id)
	if err != nil {
		return false, fmt.Errorf("read plan %s: %w", id, err)
	}
	return !ofCAs && waiting.Cause == causeRenewal && waiting.State == v1.PlanWaiting && waiting.ApprovalReason != "", nil
}

// onTrial reports whether a rollout in waves has given a cluster its release, and has not ended.
// A renewal would take the cluster out of that, and stand in the way of its undo.
func (c *change) onTrial(stored *store.Cluster) (bool, error) {
	r, err := c.Rollout(stored.Plan)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("read rollout %s: %w", stored.Plan, err)
	}
	return r.InWaves() && !r.State.Ended(), nil
}

// expiresSoon reports whether half the time from the first due renewal to the first expiry has gone by.
func expiresSoon(spec *render.Spec, now time.Time) bool {
	for _, v := range spec.Certificates() {
		if v.Certificate.NotAfter.Sub(now) < now.Sub(spec.NextRenewal()) {
			return true
		}
	}
	return false
}

// startRenewal plans a rotation and starts it under the default policy.
func (f *Fleet) startRenewal(ctx context.Context, keys map[string][]string, ofCAs bool) error {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(keys))...))))
	d, err := f.draft(ctx, v1.Change{Rotate: keys, StartOptions: v1.StartOptions{Message: "renews " + keyList(all)}}, unlimitedSlot())
	if err != nil {
		return fmt.Errorf("plan the renewal: %w", err)
	}
	var blocked error
	if len(d.Blocked) > 0 {
		blocked = d.Errors()
	}
	if len(d.Parts) == 0 {
		return blocked
	}
	d.intent.Cause, d.Cancels, d.outlook.Replaces, d.outlook.Freeze = causeRenewal, nil, nil, nil
	if ofCAs {
		d.ApprovalReason = "it renews a CA, and whatever trusts the old one needs the new one"
	}
	p := d.shown()
	p.ID = newPlanID()
	return errors.Join(blocked, f.write(ctx, auth.Govern, func(c *change) error {
		if err := d.save(c.Tx, p); err != nil {
			return fmt.Errorf("store the renewal: %w", err)
		}
		left, err := c.dropBusy(p.ID, d, ofCAs)
		if err != nil {
			return err
		}
		if left == 0 {
			_, err := c.MovePlan(p.ID, v1.PlanProposed, v1.PlanSuperseded)
			return err
		}
		return c.start(p.ID, v1.StartOptions{SkipBlocked: true})
	}))
}

// dropBusy takes the clusters out of a renewal that have got another plan while it was made, and counts the rest.
func (c *change) dropBusy(id string, d *draft, ofCAs bool) (left int, _ error) {
	ahead, err := c.PartsAhead()
	if err != nil {
		return 0, fmt.Errorf("read the plans that wait: %w", err)
	}
	for _, part := range d.Parts {
		name, free := part.Spec.Name, false
		stored, err := c.Cluster(name)
		if err == nil {
			free, err = c.mayRenew(stored, ahead[name], ofCAs)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return 0, fmt.Errorf("read cluster %s: %w", name, err)
		}
		renewed := free && stored.Spec.NextRenewal().After(c.Now) // Another replica was faster.
		if planned := d.base.clusters[name]; free && !renewed && stored.ReleaseID == planned.ReleaseID && stored.OpenPlan == planned.OpenPlan {
			left++
		} else if err := c.dropPart(id, name, "another plan changes it"); err != nil {
			return 0, fmt.Errorf("take cluster %s out of the renewal: %w", name, err)
		}
	}
	return left, nil
}

// recordUsage works out which values the clusters use whose specs were stored without that. It releases nothing.
func (f *Fleet) recordUsage(ctx context.Context, ids []string) error {
	env := f.environment(ctx)
	env.Generate, env.Rotate = f.generate, map[string][]string{}
	s, err := f.snapshot(ctx, func(s *snapshot, tx *store.Tx) error {
		for _, id := range ids {
			c, err := tx.ClusterByID(id)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			if err == nil && c.Spec.LacksUsage() {
				s.add(c)
				s.keepKubernetes(c.Spec.Name)
				env.Rotate[c.Spec.Name] = []string{}
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the clusters: %w", err)
	}
	for _, c := range render.Prepare(&document.Set{}, s.Stored, env).Clusters {
		spec, _ := c.RenderUnchanged(ctx)
		if spec == nil {
			err = errors.Join(err, fmt.Errorf("cluster %s no longer renders, so its certificates cannot be renewed; a plan for it shows why", c.Spec.Name))
			continue
		}
		err = errors.Join(err, f.write(ctx, auth.Govern, func(tx *change) error { return tx.SaveUsage(s.clusters[spec.Name].Release, spec.Usage) }))
	}
	return err
}

// expiredCertificate says which expired certificate a return to an earlier spec would bring back, or "".
func expiredCertificate(earlier, current *render.Spec, now time.Time) string {
	has := current.Certificates()
	for _, v := range earlier.Certificates() {
		stays := slices.ContainsFunc(has, func(other render.Value) bool { return other.Certificate.Equal(v.Certificate) })
		if !stays && !v.Certificate.NotAfter.After(now) {
			return fmt.Sprintf("its earlier certificate %s expired on %s; apply the earlier files instead", v.Key, v.Certificate.NotAfter.Format(time.DateOnly))
		}
	}
	return ""
}

// warnOfCertificates tells of the first certificate to expire among those that are due, and what its renewal waits for.
func warnOfCertificates(s *v1.ClusterStatus, c *store.Cluster, now time.Time) {
	due := slices.DeleteFunc(c.Spec.Certificates(), func(v render.Value) bool { return v.RenewAt().After(now) })
	if len(due) == 0 {
		return
	}
	first := slices.MinFunc(due, func(a, b render.Value) int { return a.Certificate.NotAfter.Compare(b.Certificate.NotAfter) })
	verb, next := "expires", fmt.Sprintf("to renew it now, or to see what blocks that: slipway cluster rotate %s %s", c.Spec.Name, first.Key)
	if !first.Certificate.NotAfter.After(now) {
		verb = "expired"
	}
	if c.OpenPlanAuthor == theServer {
		next = "its renewal waits for plan " + c.OpenPlan
	}
	s.Warnings = append(s.Warnings, fmt.Sprintf("its certificate %s %s on %s; %s", first.Key, verb, first.Certificate.NotAfter.Format(time.DateOnly), next))
}

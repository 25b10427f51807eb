// Package renewals starts the plans that renew generated certificates.
package renewals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

const (
	// maxClusters bounds the clusters of one renewal.
	maxClusters = 500
	// The bounds of the wait before a renewal that has failed, or was turned down or undone, is tried again.
	minRetry, maxRetry = 10 * time.Minute, 24 * time.Hour
)

// Service is safe for concurrent use.
type Service struct {
	DB      *db.DB
	Planner *planner.Service
}

// RenewDue starts plans that renew the generated certificates with a third of their life left; in all workspaces.
// It takes a limited number of clusters, and reports whether more are due. Replicas may call it at the same time.
func (s *Service) RenewDue(ctx context.Context) (more bool, failures error) {
	due, err := db.Query(ctx, s.DB, auth.GlobalAdmin, func(tx *db.Tx) ([]clusterdb.Placed, error) { return clusterdb.DueRenewals(tx, maxClusters) })
	if err != nil {
		return false, err
	}
	for workspace, ids := range clusterdb.ByWorkspace(due) {
		err := s.renew(auth.AsServer(ctx, workspace), ids)
		failures = errors.Join(failures, db.Wrap(err, "renew certificates in workspace %s", workspace))
	}
	return len(due) == maxClusters, failures
}

// kind keeps the renewals that wait for approval in other plans than those that need not. Each add-on has its own too.
type kind struct {
	ofCAs, manual bool
	addon         string
}

// batches holds, for each kind, the keys to renew by cluster.
type batches map[kind]map[string][]string

// renew starts a plan for each kind of renewal that some clusters need.
func (s *Service) renew(ctx context.Context, ids []string) error {
	failures := s.Planner.RecordUsage(ctx, ids)
	due := batches{}
	for chunk := range slices.Chunk(ids, s.DB.ChunkSize) {
		if err := s.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return due.take(tx, chunk) }); err != nil {
			return errors.Join(failures, err)
		}
	}
	for kind, keys := range due {
		renewal := planner.Renewal{Keys: keys, Message: "renews " + listKeys(keys), Skip: kind.skipBusy}
		if kind.ofCAs {
			renewal.ApprovalReason = "it renews a CA, and whatever trusts the old one needs the new one"
		}
		failures = errors.Join(failures, s.Planner.StartRenewal(ctx, renewal))
	}
	return failures
}

// take adds those of some clusters that are to renew now.
func (b batches) take(tx *db.Tx, ids []string) error {
	policy, err := librarydb.Policy(tx, rollout.DefaultName)
	if err != nil {
		return err
	}
	needsAgent := policy != nil && policy.Spec.Offline != "release"
	clusters, err := clusterdb.WithIDs(tx, ids...)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		keys, ofCAs, err := takeDue(tx, c, needsAgent)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
		if keys == nil {
			continue
		}
		kind := kind{ofCAs, c.Spec.Manual(), c.Addon}
		if b[kind] == nil {
			b[kind] = map[string][]string{}
		}
		b[kind][c.Name] = keys
	}
	return nil
}

// takeDue returns the keys that a cluster is to renew now, and sets the time of its next attempt.
// Certificates go before CAs, so that they do not depend on an approval.
func takeDue(tx *db.Tx, c *clusterdb.Cluster, needsAgent bool) (keys []string, ofCAs bool, _ error) {
	if err := clusterdb.ScheduleRenewal(tx, c); err != nil {
		return nil, false, err
	}
	if c.Spec.LacksUsage() {
		return nil, false, clusterdb.PostponeRenewal(tx, c.ID, tx.Now.Add(time.Hour))
	}
	keys, authorities := c.Spec.DueCertificates(tx.Now)
	if keys == nil && authorities == nil {
		return nil, false, nil
	}
	if keys == nil {
		keys, ofCAs = authorities, true
	}
	free, err := mayRenew(tx, c, ofCAs)
	if err != nil {
		return nil, false, err
	}
	// A cluster that is offline or paused would hold its wave, and the certificates of all later ones would run out.
	if !free || c.Infrastructure.Deleting() || needsAgent && c.Unavailable(tx.Now) != "" {
		return nil, false, clusterdb.PostponeRenewal(tx, c.ID, tx.Now.Add(minRetry))
	}
	wait := maxRetry
	for _, v := range c.Spec.Certificates() {
		wait = min(wait, v.Certificate.NotAfter.Sub(tx.Now)/10)
	}
	return keys, ofCAs, clusterdb.PostponeRenewal(tx, c.ID, tx.Now.Add(max(wait, minRetry)))
}

// mayRenew reports whether a renewal can go ahead of the plans that wait to change a cluster, or are being tried on it.
// It waits for a plan that goes ahead already, and for another renewal. Only an unapproved one of a CA gives
// way to that of a certificate, and is asked for again afterwards.
func mayRenew(tx *db.Tx, c *clusterdb.Cluster, ofCAs bool) (bool, error) {
	ahead, err := plandb.PlansAhead(tx, "", c.Name)
	if err != nil {
		return false, err
	}
	if ahead[c.Name] == "" && c.OpenPlanAuthor != auth.ServerName {
		// A renewal would take the cluster out of a rollout in waves, and stand in the way of its undo.
		r, err := db.Optional(rolloutdb.Get(tx, c.ReleaseID.Plan))
		onTrial := r != nil && r.InWaves() && !r.State.Ended()
		return !onTrial || expiresSoon(c.Spec, tx.Now), err
	}
	id := cmp.Or(ahead[c.Name], c.OpenPlan)
	waiting, err := plandb.Get(tx, id)
	if err != nil {
		return false, fmt.Errorf("read plan %s: %w", id, err)
	}
	if waiting.Cause == plandb.CauseVault { // That may wait for days, and its value comes in a later plan.
		return expiresSoon(c.Spec, tx.Now), nil
	}
	return !ofCAs && waiting.Cause == plandb.CauseRenewal && waiting.State == v1.PlanWaiting && waiting.Summary.ApprovalReason != "", nil
}

// expiresSoon reports whether half the time from the first due renewal to the first expiry has gone by.
func expiresSoon(spec *render.Spec, now time.Time) bool {
	return slices.ContainsFunc(spec.Certificates(), func(v render.Value) bool {
		return v.Certificate.NotAfter.Sub(now) < now.Sub(spec.NextRenewal())
	})
}

// skipBusy leaves out the clusters that have got another plan while the renewal was made.
func (k kind) skipBusy(tx *db.Tx, planned []*clusterdb.Cluster) (map[string]string, error) {
	skipped := map[string]string{}
	for _, before := range planned {
		free, err := k.stillFree(tx, before)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", before.Name, err)
		}
		if !free {
			skipped[before.Name] = "another plan changes it"
		}
	}
	return skipped, nil
}

func (k kind) stillFree(tx *db.Tx, before *clusterdb.Cluster) (bool, error) {
	c, err := db.Optional(clusterdb.GetByID(tx, before.ID))
	if c == nil || c.ReleaseID != before.ReleaseID || c.OpenPlan != before.OpenPlan {
		return false, err
	}
	if c.Spec.NextRenewal().After(tx.Now) { // Another replica was faster.
		return false, nil
	}
	return mayRenew(tx, c, k.ofCAs)
}

func listKeys(byCluster map[string][]string) string {
	const maxNamed = 3
	keys := sets.List(sets.New(slices.Concat(slices.Collect(maps.Values(byCluster))...)...))
	if len(keys) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:maxNamed], ", "), len(keys)-maxNamed)
	}
	return strings.Join(keys, ", ")
}

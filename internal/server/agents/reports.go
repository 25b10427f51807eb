package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
)

// incomingReport is a report with the slow part of storing it done.
type incomingReport struct {
	v1.Report
	digest, apisDigest string
	objects            db.Sealed
}

// Report stores the report of the caller's agent. One about an older release
// changes nothing that a report about the newest has said.
func (s *Service) Report(ctx context.Context, report v1.Report) error {
	caller := auth.CallerOf(ctx)
	if err := caller.Require(auth.ActAsAgent); err != nil {
		return err
	}
	// These two become labels of metrics, so an agent must not be able to make up new ones.
	if !slices.Contains([]v1.SyncState{v1.SyncProgressing, v1.SyncSynced, v1.SyncDrifted, v1.SyncFailed}, report.Sync) {
		report.Sync = v1.SyncPending
	}
	if !slices.Contains([]v1.Health{v1.HealthProgressing, v1.HealthHealthy, v1.HealthDegraded}, report.Health) {
		report.Health = v1.HealthUnknown
	}
	if report.Addon != "" { // These are about the whole cluster.
		report.Disconnected, report.Paused, report.APIVersions = "", false, nil
	}

	objects, err := json.Marshal(report.Objects)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	rest := report
	rest.Objects = nil
	text, err := json.Marshal(rest)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	sealed := clusterdb.SealObjects(s.db.Codec, v1.UnitName(caller.Cluster, report.Addon), objects)
	incoming := &incomingReport{Report: report, digest: s.db.Key().Digest(append(text, objects...)), objects: sealed}
	if len(report.APIVersions) > 0 {
		apis, _ := json.Marshal(report.APIVersions) // They are texts.
		incoming.apisDigest = s.db.Key().Digest(apis)
	}
	return s.write(call{caller: caller, report: incoming})
}

func (r *round) addReport(caller auth.Caller, c *clusterdb.Row, incoming *incomingReport) error {
	report, last := incoming.Report, r.reports[c.ID]
	if report.Disconnected != "" {
		r.noteCall(c)
		return r.setDisconnected(c, report.Disconnected)
	}
	current := report.Release == c.ReleaseID
	if !current && last.Report.Release == c.ReleaseID && !c.Held {
		return nil
	}
	if incoming.digest != last.ReportDigest {
		if err := r.replaceReport(c, incoming); err != nil {
			return err
		}
	}
	if report.Paused != last.Report.Paused {
		c.Since = time.Time{}
		r.alertCluster(c, v1.StagePending, v1.StageReleased)
		if err := clusterdb.SetPausedInCluster(r.tx, c, report.Paused); err != nil {
			return err
		}
	}
	if !current {
		return nil
	}
	r.noteQuestions(caller, c, report)
	return r.noteHealth(c, report, last.Report)
}

func (r *round) replaceReport(c *clusterdb.Row, incoming *incomingReport) error {
	last := r.reports[c.ID]
	next := clusterdb.StoredReport{Report: incoming.Report, ReportDigest: incoming.digest, AppliedRevision: last.AppliedRevision}
	if incoming.Release == c.ReleaseID && incoming.Sync == v1.SyncSynced {
		next.AppliedRevision = c.Revision
	}
	grants, err := clusterdb.Grants(r.tx, c)
	if err != nil {
		return err
	}
	// A grant that was used up stays so, whatever later reports leave out.
	next.Report.Confirmed = slices.DeleteFunc(grants, func(grant v1.Grant) bool {
		return !slices.Contains(incoming.Confirmed, grant) && !slices.Contains(last.Report.Confirmed, grant)
	})
	next.APIsDigest = cmp.Or(incoming.apisDigest, last.APIsDigest)
	stored := clusterdb.NewReport{Cluster: c, StoredReport: next, Objects: incoming.objects}
	if next.APIsDigest != last.APIsDigest {
		stored.APIs = incoming.APIVersions
	}
	r.newReports = append(r.newReports, stored)
	return nil
}

// setDisconnected notes why an agent cannot reach its cluster, or with "" that one can again. The last report
// stays as it is: such an agent cannot show which cluster it is for, so the right one may still be at work.
func (r *round) setDisconnected(c *clusterdb.Row, cause string) error {
	stored := r.reports[c.ID]
	if stored.Report.Disconnected == cause && (cause == "" || !c.FailingSince.IsZero()) {
		return nil
	}
	objects, err := clusterdb.ReportedObjects(r.tx, c)
	if err != nil {
		return err
	}
	text, err := json.Marshal(objects)
	if err != nil {
		return fmt.Errorf("encode the report of cluster %s: %w", c.Name, err)
	}
	stored.Report.Disconnected, stored.ReportDigest = cause, ""
	r.newReports = append(r.newReports, clusterdb.NewReport{Cluster: c, StoredReport: stored, Objects: clusterdb.SealObjects(r.tx.Codec, c.ID, text)})
	effective := stored.Report
	effective.Objects = objects
	switch {
	case cause != "":
		effective = v1.Report{Release: c.ReleaseID, Sync: v1.SyncFailed, Health: v1.HealthUnknown}
	case effective.Release != c.ReleaseID:
		effective = v1.Report{Release: c.ReleaseID, Sync: v1.SyncPending, Health: v1.HealthUnknown}
	}
	return r.noteHealth(c, effective, v1.Report{})
}

// noteHealth tells rollouts what a report about the newest release means for them, unless the last one has meant the same.
func (r *round) noteHealth(c *clusterdb.Row, report, last v1.Report) error {
	synced, err := isSynced(r.tx, c, report)
	if err != nil {
		return err
	}
	ready := synced && report.Health == v1.HealthHealthy
	failing := report.Sync == v1.SyncFailed || report.Health == v1.HealthDegraded
	if !ready {
		r.unready = append(r.unready, rollouts.UnreadyReport{Cluster: c, Report: report})
	}
	same := report.Release == last.Release && report.Sync == last.Sync && report.Health == last.Health && last.Disconnected == ""
	if same && ready == c.Ready && !c.Since.IsZero() {
		return nil
	}
	r.health = append(r.health, clusterdb.Health{UnitID: c.ID, Sync: report.Sync, Health: report.Health, Ready: ready, Failing: failing})
	if ready {
		r.nowReady = append(r.nowReady, c)
	}
	r.alert(c, v1.StageReleased, v1.StageFailed)
	if failing || !c.FailingSince.IsZero() { // Nothing else matters to a rollout that the cluster has passed.
		r.alert(c, v1.StagePassed)
	}
	return nil
}

func isSynced(tx *db.Tx, c *clusterdb.Row, report v1.Report) (bool, error) {
	if report.Sync != v1.SyncDrifted {
		return report.Sync == v1.SyncSynced, nil
	}
	index, err := revision.Index(c.Revision, tx.Blobs)
	if err != nil {
		return false, err
	}
	differs := slices.ContainsFunc(report.Objects, func(o v1.ObjectStatus) bool { return !status.AsReleased(o, index) })
	return !differs && len(report.Objects) > 0, nil
}

package fleet

import (
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Report stores the report of the caller's agent. One about an older release
// changes nothing that a report about the newest has said.
func (f *Fleet) Report(report v1.Report) error {
	// These two become labels of metrics, so an agent must not be able to make up new ones.
	if !slices.Contains([]v1.SyncState{v1.SyncProgressing, v1.SyncSynced, v1.SyncDrifted, v1.SyncFailed}, report.Sync) {
		report.Sync = v1.SyncPending
	}
	if !slices.Contains([]v1.Health{v1.HealthProgressing, v1.HealthHealthy, v1.HealthDegraded}, report.Health) {
		report.Health = v1.HealthUnknown
	}
	return f.writeSmall(func(c *change) error { return c.report(report) })
}

func (c *change) report(report v1.Report) error {
	stored, err := c.ClusterByID(c.by.Cluster)
	if err != nil {
		return err
	}
	if report.Disconnected != "" {
		if err := c.noteCall(stored, stored.Site); err != nil {
			return err
		}
		return c.setDisconnected(stored, report.Disconnected)
	}
	last, current := stored.Report, report.Release == stored.ReleaseID
	if !current && last.Release == stored.ReleaseID && !stored.Held {
		return nil
	}
	applied := stored.AppliedRevision
	if current && report.Sync == v1.SyncSynced {
		applied = stored.Revision
	}
	// A grant that was used up stays so, whatever later reports leave out.
	report.Confirmed = slices.DeleteFunc(slices.Clone(stored.Grants), func(grant v1.Grant) bool {
		return !slices.Contains(report.Confirmed, grant) && !slices.Contains(last.Confirmed, grant)
	})
	c.Notify("cluster", stored.Spec.Name)
	err = c.SaveReport(stored.ID, applied, report)
	if report.Paused != last.Paused {
		stored.Since = time.Time{}
		err = errors.Join(err, c.SetPausedWithin(stored.ID, report.Paused), c.alert(stored.ID, v1.StagePending, v1.StageReleased))
	}
	if err != nil || !current {
		return err
	}
	stored.Report = report
	return errors.Join(c.noteSigns(stored, last), c.askForGrants(stored))
}

// setDisconnected notes why an agent cannot reach its cluster, or with "" that one can again. The last report
// stays as it is: such an agent cannot show which cluster it is for, so the right one may still be at work.
func (c *change) setDisconnected(stored *store.Cluster, cause string) error {
	report := stored.Report
	if report.Disconnected == cause && (cause == "" || !stored.FailingSince.IsZero()) {
		return nil
	}
	objects, err := c.ReportedObjects(stored.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	report.Disconnected, report.Objects = cause, objects
	if err := c.SaveReport(stored.ID, stored.AppliedRevision, report); err != nil {
		return err
	}
	c.Notify("cluster", stored.Spec.Name)
	stored.Report = report
	shown := *stored
	switch {
	case cause != "":
		shown.Report = v1.Report{Release: stored.ReleaseID, Sync: v1.SyncFailed, Health: v1.HealthUnknown}
	case report.Release != stored.ReleaseID:
		shown.Report = v1.Report{Release: stored.ReleaseID, Sync: v1.SyncPending, Health: v1.HealthUnknown}
	}
	return c.noteSigns(&shown, v1.Report{})
}

// noteSigns tells rollouts what a report about the newest release means for them.
func (c *change) noteSigns(stored *store.Cluster, last v1.Report) error {
	report := stored.Report
	synced, err := c.synced(stored)
	if err != nil {
		return err
	}
	ready, failing := synced && report.Health == v1.HealthHealthy, report.Sync == v1.SyncFailed || report.Health == v1.HealthDegraded
	if !ready {
		if err := c.noteExcusedSigns(stored); err != nil {
			return err
		}
	}
	same := report.Release == last.Release && report.Sync == last.Sync && report.Health == last.Health && last.Disconnected == ""
	if same && ready == stored.Ready && !stored.Since.IsZero() {
		return nil
	}
	if err = c.SetSigns(stored.ID, report, ready, failing); err == nil && ready {
		stored.Ready = true
		err = errors.Join(c.FreeLeaving(stored.Spec.Name), c.askForPlatform(stored))
	}
	return errors.Join(err, c.alert(stored.ID, v1.StageReleased, v1.StagePassed, v1.StageFailed))
}

// synced passes over the differences in groups that are only reported on, which no release is meant to remove.
func (c *change) synced(stored *store.Cluster) (bool, error) {
	if stored.Report.Sync != v1.SyncDrifted {
		return stored.Report.Sync == v1.SyncSynced, nil
	}
	index, err := revision.Index(stored.Revision, c.Blobs)
	if err != nil {
		return false, err
	}
	differs := slices.ContainsFunc(stored.Report.Objects, func(o v1.ObjectStatus) bool { return !asReleased(o, index) })
	return !differs && len(stored.Report.Objects) > 0, nil
}

func asReleased(o v1.ObjectStatus, index *revision.Revision) bool {
	reportedOn := slices.ContainsFunc(index.Groups, func(g v1.ObjectGroup) bool { return g.Name == o.Group && g.Mode == v1.ModeReport })
	return o.Result == v1.ResultApplied || o.Result == v1.ResultKept || o.Result == v1.ResultDiffers && reportedOn
}

package fleet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/redact"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// excuse notes which objects of a cluster were failing before a rollout, and are changed by it in no cluster.
// It comes before the cluster's release, and reports whether there are any.
func (s *stepper) excuse(current *store.Cluster) (bool, error) {
	if current.Ready || current.SeenAt.IsZero() {
		return false, nil
	}
	if s.reach == nil {
		p, err := s.Plan(s.ID)
		if err != nil {
			return false, fmt.Errorf("read plan %s: %w", s.ID, err)
		}
		s.reach = reachOf(p)
	}
	objects, err := s.failingBefore(current)
	if err != nil {
		return false, fmt.Errorf("find what fails in cluster %s: %w", current.Spec.Name, err)
	}
	objects = slices.DeleteFunc(objects, func(id revision.ID) bool { return s.reach.has(id, current.Spec.Name) })
	if len(objects) == 0 {
		return false, nil
	}
	return true, s.SaveExcuse(current.ID, store.Excuse{Rollout: s.ID, Objects: objects})
}

// failingBefore leaves out what an earlier try at the same change may have broken, such as the pods that read a changed ConfigMap.
func (s *stepper) failingBefore(current *store.Cluster) ([]revision.ID, error) {
	trials, err := openTrials(s.Tx, current.ID, s.ID)
	if err != nil {
		return nil, err
	}
	if earlier := trials[current.Spec.Name]; earlier.Rollout != nil {
		if continues, err := s.reach.continues(s.Tx, earlier.ID); err != nil {
			return nil, err
		} else if continues {
			return s.Excused(earlier.ID, current.ID)
		}
	}
	objects, err := s.ReportedObjects(current.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	var failing []revision.ID
	for _, object := range troubled(objects, nil) {
		failing = append(failing, object.ID)
	}
	return failing, nil
}

// excuseWatched does that for a cluster that the rollout does not release, and judges its last report anew.
func (s *stepper) excuseWatched(m *store.Member) error {
	current, err := s.ClusterByID(m.ClusterID)
	if err != nil {
		return fmt.Errorf("read cluster %s: %w", m.Cluster, err)
	}
	if excused, err := s.excuse(current); err != nil || !excused || current.Report.Release != current.Stamp {
		return err
	}
	if current.Report.Objects, err = s.ReportedObjects(current.ID); err != nil {
		return fmt.Errorf("read the report of cluster %s: %w", m.Cluster, err)
	}
	return s.noteExcusedSigns(current)
}

// troubled returns the objects that are not applied and healthy, but for the excused ones.
func troubled(objects []wire.ObjectStatus, excused []revision.ID) []wire.ObjectStatus {
	return slices.DeleteFunc(slices.Clone(objects), func(o wire.ObjectStatus) bool {
		return o.Result == wire.Kept || o.Result == wire.Applied && o.Health == health.Healthy || slices.Contains(excused, o.ID)
	})
}

func fails(o wire.ObjectStatus) bool {
	return o.Result == wire.Refused || o.Result == wire.NeedsReplacement || o.Health == health.Degraded
}

// noteExcusedSigns judges the report of a cluster that is not ready, for each rollout that has excused some of its objects.
func (c *change) noteExcusedSigns(stored *store.Cluster) error {
	excuses, err := c.OpenExcuses(stored.ID)
	if err != nil {
		return fmt.Errorf("read what is excused in cluster %s: %w", stored.Spec.Name, err)
	}
	report := stored.Report
	for _, excuse := range excuses {
		rest := troubled(report.Objects, excuse.Objects)
		ready, failing := len(rest) == 0, slices.ContainsFunc(rest, fails)
		if len(report.Objects) == 0 { // The agent itself is in trouble.
			ready, failing = false, report.Sync == wire.Failed || report.Health == health.Degraded
		}
		changed, err := c.SetExcusedSigns(excuse.Rollout, stored.ID, ready, failing)
		if err == nil && changed {
			err = c.ScheduleStep(excuse.Rollout, c.Now)
		}
		if err != nil {
			return fmt.Errorf("tell rollout %s of cluster %s: %w", excuse.Rollout, stored.Spec.Name, err)
		}
	}
	return nil
}

// causeOfFailure returns what a failed member says of itself. Its own message may be about an object that is excused.
func (s *stepper) causeOfFailure(m *store.Member) (string, error) {
	stored, err := s.ClusterByID(m.ClusterID)
	if err != nil {
		return "", err
	}
	message := status(stored, s.Now).Message
	if m.Excused == nil {
		return message, nil
	}
	objects, err := s.ReportedObjects(m.ClusterID)
	if err != nil {
		return "", err
	}
	if rest := troubled(objects, m.Excused); len(rest) > 0 {
		worst := rest[max(0, slices.IndexFunc(rest, fails))]
		message = worst.ID.String() + ": " + redact.URLs(worst.Message)
	}
	return message, nil
}

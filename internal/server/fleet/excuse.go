package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// shortestRecovery is how long a cluster must be ready for its excuse to end. A pod in a crash loop is ready for moments.
const shortestRecovery = 2 * time.Minute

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
	excuse, err := s.failingBefore(current)
	if err != nil {
		return false, fmt.Errorf("find what fails in cluster %s: %w", current.Spec.Name, err)
	}
	excuse.Objects = slices.DeleteFunc(excuse.Objects, func(id v1.ObjectID) bool { return s.reach.has(id, current.Spec.Name) })
	if len(excuse.Objects) == 0 {
		return false, nil
	}
	return true, s.SaveExcuse(s.ID, current.ID, excuse)
}

// failingBefore leaves out what an earlier try at the same change may have broken, such as the pods that read a changed ConfigMap.
func (s *stepper) failingBefore(current *store.Cluster) (excuse store.Excuse, _ error) {
	trials, err := openTrials(s.Tx, current.ID, s.ID)
	if err != nil {
		return excuse, err
	}
	earlier, err := s.reach.continued(s.Tx, trials[current.Spec.Name])
	if err != nil {
		return excuse, err
	}
	if earlier != nil {
		return s.Excuse(earlier.ID, current.ID)
	}
	objects, err := s.ReportedObjects(current.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return excuse, err
	}
	objects, err = s.troubled(current, objects, store.Excuse{})
	for _, object := range objects {
		excuse.Objects = append(excuse.Objects, object.ObjectID)
		if !fails(object) {
			excuse.Unready = append(excuse.Unready, object.ObjectID)
		}
	}
	return excuse, err
}

// excuseWatched does that for a cluster that the rollout does not release, and judges its last report anew.
func (s *stepper) excuseWatched(m *store.Member) error {
	current, err := s.ClusterByID(m.ClusterID)
	if err != nil {
		return fmt.Errorf("read cluster %s: %w", m.Cluster, err)
	}
	if excused, err := s.excuse(current); err != nil || !excused || current.Report.Release != current.ReleaseID {
		return err
	}
	if current.Report.Objects, err = s.ReportedObjects(current.ID); err != nil {
		return fmt.Errorf("read the report of cluster %s: %w", m.Cluster, err)
	}
	return s.noteExcusedSigns(current)
}

// troubled returns those of a cluster's objects that are not applied and healthy, but for the excused ones.
func (c *change) troubled(stored *store.Cluster, objects []v1.ObjectStatus, excuse store.Excuse) ([]v1.ObjectStatus, error) {
	index, err := revision.Index(stored.Revision, c.Blobs)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o v1.ObjectStatus) bool {
		excused := slices.Contains(excuse.Objects, o.ObjectID) && (!fails(o) || !slices.Contains(excuse.Unready, o.ObjectID))
		return excused || o.Result == v1.ResultKept || asReleased(o, index) && o.Health == v1.HealthHealthy
	}), nil
}

func fails(o v1.ObjectStatus) bool {
	return o.Result == v1.ResultFailed || o.Result == v1.ResultNeedsReplacement || o.Health == v1.HealthDegraded
}

// noteExcusedSigns judges the report of a cluster that is not ready, for each rollout that has excused some of its objects.
func (c *change) noteExcusedSigns(stored *store.Cluster) error {
	excuses, err := c.OpenExcuses(stored.ID)
	if err != nil {
		return fmt.Errorf("read what is excused in cluster %s: %w", stored.Spec.Name, err)
	}
	report := stored.Report
	for id, excuse := range excuses {
		if stored.Ready && c.Now.Sub(stored.Since) >= shortestRecovery {
			excuse = store.Excuse{}
			if err := c.SaveExcuse(id, stored.ID, excuse); err != nil {
				return fmt.Errorf("end the excuse of cluster %s: %w", stored.Spec.Name, err)
			}
		}
		rest, err := c.troubled(stored, report.Objects, excuse)
		if err != nil {
			return fmt.Errorf("judge the objects of cluster %s: %w", stored.Spec.Name, err)
		}
		ready, failing := len(rest) == 0, slices.ContainsFunc(rest, fails)
		if len(report.Objects) == 0 { // The agent itself is in trouble.
			ready, failing = false, report.Sync == v1.SyncFailed || report.Health == v1.HealthDegraded
		}
		changed, err := c.SetExcusedSigns(id, stored.ID, ready, failing)
		if err == nil && changed {
			err = c.ScheduleStep(id, c.Now)
		}
		if err != nil {
			return fmt.Errorf("tell rollout %s of cluster %s: %w", id, stored.Spec.Name, err)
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
	if m.Excuse.Objects == nil {
		return message, nil
	}
	objects, err := s.ReportedObjects(m.ClusterID)
	if err != nil {
		return "", err
	}
	rest, err := s.troubled(stored, objects, m.Excuse)
	if len(rest) > 0 {
		worst := rest[max(0, slices.IndexFunc(rest, fails))]
		message = worst.ObjectID.String() + ": " + v1.RedactURLs(worst.Message)
	}
	return message, err
}

package rollouts

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// minRecovery is how long a cluster must be ready for its excuse to end. A pod in a crash loop is ready for moments.
const minRecovery = 2 * time.Minute

// excuse notes which objects of a cluster were failing before a rollout, and are changed by it in no cluster.
// It comes before the cluster's release, and reports whether there are any.
func (s *stepper) excuse(c *clusterdb.Row) (bool, error) {
	if c.Ready || c.SeenAt.IsZero() {
		return false, nil
	}
	if s.reach == nil {
		p, err := plandb.Get(s.tx, s.ID)
		if err != nil {
			return false, err
		}
		s.reach = reachOf(p)
	}
	return saveExcuse(s.tx, s.ID, s.reach, c)
}

func saveExcuse(tx *db.Tx, id string, reach *reach, c *clusterdb.Row) (bool, error) {
	excuse, err := failingBefore(tx, id, reach, c)
	if err != nil {
		return false, fmt.Errorf("find what fails in cluster %s: %w", c.Name, err)
	}
	excuse.Objects = slices.DeleteFunc(excuse.Objects, func(object v1.ObjectID) bool { return reach.has(object, c.ClusterName()) })
	if len(excuse.Objects) == 0 {
		return false, nil
	}
	return true, rolloutdb.SaveExcuse(tx, id, c.ID, excuse)
}

// failingBefore leaves out what an earlier try at the same change may have broken, such as the pods that read a changed ConfigMap.
func failingBefore(tx *db.Tx, id string, reach *reach, c *clusterdb.Row) (excuse rolloutdb.Excuse, _ error) {
	trials, err := openTrials(tx, c.ID, id)
	if err != nil {
		return excuse, err
	}
	earlier, err := reach.continued(tx, trials[c.Name])
	if err != nil {
		return excuse, err
	}
	if earlier != nil {
		return rolloutdb.ExcuseOf(tx, earlier.ID, c.ID)
	}
	objects, err := clusterdb.ReportedObjects(tx, c)
	if err != nil {
		return excuse, err
	}
	objects, err = unhealthy(tx, c, objects, rolloutdb.Excuse{})
	for _, object := range objects {
		excuse.Objects = append(excuse.Objects, object.ObjectID)
		if !fails(object) {
			excuse.Unready = append(excuse.Unready, object.ObjectID)
		}
	}
	return excuse, err
}

// excuseWatched does that for a cluster that a rollout does not release, and judges its last report anew.
func excuseWatched(tx *db.Tx, id string, reach *reach, c *clusterdb.Row) error {
	if c.Ready || c.SeenAt.IsZero() {
		return nil
	}
	excused, err := saveExcuse(tx, id, reach, c)
	if err != nil || !excused {
		return err
	}
	reports, err := clusterdb.Reports(tx, []string{c.ID})
	report := reports[c.ID].Report
	if err != nil || report.Release != c.ReleaseID {
		return err
	}
	if report.Objects, err = clusterdb.ReportedObjects(tx, c); err != nil {
		return err
	}
	return JudgeExcused(tx, []UnreadyReport{{c, report}})
}

// unhealthy returns those of a cluster's objects that are not applied and healthy, but for the excused ones.
func unhealthy(tx *db.Tx, c *clusterdb.Row, objects []v1.ObjectStatus, excuse rolloutdb.Excuse) ([]v1.ObjectStatus, error) {
	index, err := revision.Index(c.Revision, tx.Blobs)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o v1.ObjectStatus) bool {
		excused := slices.Contains(excuse.Objects, o.ObjectID) && (!fails(o) || !slices.Contains(excuse.Unready, o.ObjectID))
		return excused || o.Result == v1.ResultKept || status.AsReleased(o, index) && o.Health == v1.HealthHealthy
	}), nil
}

func fails(o v1.ObjectStatus) bool {
	return o.Result == v1.ResultFailed || o.Result == v1.ResultNeedsReplacement || o.Health == v1.HealthDegraded
}

// UnreadyReport is a report that a cluster is not ready, with the cluster as it was before that.
type UnreadyReport struct {
	Cluster *clusterdb.Row
	Report  v1.Report
}

// JudgeExcused judges some reports for each rollout that has excused objects of their clusters.
func JudgeExcused(tx *db.Tx, reports []UnreadyReport) error {
	if len(reports) == 0 {
		return nil
	}
	byCluster := map[string]UnreadyReport{}
	for _, r := range reports {
		byCluster[r.Cluster.ID] = r
	}
	excuses, err := rolloutdb.OpenExcuses(tx, slices.Collect(maps.Keys(byCluster)))
	if err != nil {
		return err
	}
	for _, excuse := range excuses {
		r := byCluster[excuse.ClusterID]
		if err := judgeExcused(tx, excuse, r.Cluster, r.Report); err != nil {
			return fmt.Errorf("judge cluster %s for rollout %s: %w", r.Cluster.Name, excuse.Rollout, err)
		}
	}
	return nil
}

func judgeExcused(tx *db.Tx, e rolloutdb.MemberExcuse, c *clusterdb.Row, report v1.Report) error {
	if c.Ready && tx.Now.Sub(c.Since) >= minRecovery {
		e.Excuse = rolloutdb.Excuse{}
		if err := rolloutdb.SaveExcuse(tx, e.Rollout, c.ID, e.Excuse); err != nil {
			return err
		}
	}
	if len(report.Objects) == 0 { // The agent itself is in trouble.
		return rolloutdb.SaveExcusedHealth(tx, e.Rollout, c.ID, false, report.Sync == v1.SyncFailed || report.Health == v1.HealthDegraded)
	}
	rest, err := unhealthy(tx, c, report.Objects, e.Excuse)
	if err != nil {
		return err
	}
	return rolloutdb.SaveExcusedHealth(tx, e.Rollout, c.ID, len(rest) == 0, slices.ContainsFunc(rest, fails))
}

// explainFailure adds to a member's reason what the cluster says of itself. Its own message may be about an object that is excused.
func (s *stepper) explainFailure(m *rolloutdb.Member) error {
	c, err := clusterdb.GetByID(s.tx, m.ID)
	if err != nil {
		return fmt.Errorf("read why cluster %s has failed: %w", m.Cluster, err)
	}
	cause := status.Of(c, s.tx.Now).Message
	if m.Excuse.Objects != nil {
		objects, err := clusterdb.ReportedObjects(s.tx, &c.Row)
		if err != nil {
			return err
		}
		rest, err := unhealthy(s.tx, &c.Row, objects, m.Excuse)
		if err != nil {
			return err
		}
		if len(rest) > 0 {
			worst := rest[max(0, slices.IndexFunc(rest, fails))]
			cause = worst.ObjectID.String() + ": " + v1.RedactURLs(worst.Message)
		}
	}
	if cause != "" {
		m.Reason += ": " + cause
	}
	return nil
}

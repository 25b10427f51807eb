package pending

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// Question is a plan that a cluster needs for itself. It releases the cluster as it is, with something more.
type Question struct {
	// Subject is what a rejection holds for, as long as the cluster keeps its release.
	Subject any
	Author  string
	Cause   string
	Summary v1.PlanSummary
	// Part has only what the release adds: grants, or work for a driver.
	Part plan.Part
}

// Raise stores a question as the cluster's open plan, which waits for approval. The cluster must have none.
// It does nothing if the question has been rejected, or while another plan waits to go ahead.
func Raise(tx *db.Tx, announcer *events.Announcer, c *clusterdb.Cluster, q Question) error {
	ahead, err := plandb.PlansAhead(tx, "", c.Name)
	if err != nil || len(ahead) > 0 {
		return err
	}
	id, err := QuestionID(tx, &c.Row, q.Subject)
	if err != nil || id == "" {
		return err
	}
	q.Summary.Blocked = []v1.BlockedCluster{}
	for i := range q.Summary.Groups {
		q.Summary.Groups[i].Addon = c.Addon
	}
	p := &plandb.Plan{Origin: plandb.Origin{ID: id, Author: q.Author, Intent: v1.Intent{Addon: c.Addon, Cause: q.Cause}}, Summary: q.Summary}
	p.Namespaces = namespacesOf(q.Summary)
	if err := plandb.Create(tx, plandb.SealPlan(tx.Codec, p, &plandb.Content{})); err != nil {
		return err
	}
	if err := openUnchanged(tx, id, c, q.Part); err != nil {
		return err
	}
	c.OpenPlan, c.OpenPlanAuthor = id, q.Author
	if _, err := plandb.Move(tx, id, plandb.Draft, v1.PlanWaiting); err != nil {
		return err
	}
	if err := RecordStart(tx, id, p.Intent); err != nil {
		return err
	}
	return announcer.Announce(tx, v1.EventApprovalNeeded, id, "", plan.WhyItWaits(&q.Summary))
}

// openUnchanged gives a plan an open part with the spec, the revision and the claims that a cluster has.
func openUnchanged(tx *db.Tx, id string, c *clusterdb.Cluster, planned plan.Part) error {
	held, err := claims.Held(tx, c.Name)
	if err != nil {
		return err
	}
	planned.Spec, planned.Revision, planned.Claims = c.Spec, c.Revision, held[c.Name]
	sealed := plandb.SealPart(tx.Codec, plandb.NewPart(id, planned, c), c.Spec, c.Spec)
	catalogs, err := new(Checker).chosenRecords(tx, []*plandb.Part{sealed.Part})
	if err != nil {
		return err
	}
	sealed.RecordsDigest = render.DigestRecords(sealed.Chosen, catalogs, tx.Key())
	if err := plandb.SaveParts(tx, sealed); err != nil {
		return err
	}
	if _, err := claims.Reserve(tx, claims.Request{Unit: c.Name, Claims: planned.Claims}); err != nil {
		return err
	}
	return plandb.SetOpen(tx, id, c.Name)
}

// QuestionID returns the next of a series of IDs that belongs to one subject and one release. If a plan
// of the series is the cluster's open one, it returns that; and if one was rejected, "".
func QuestionID(tx *db.Tx, c *clusterdb.Row, subject any) (string, error) {
	for attempt := 0; ; attempt++ {
		id := tx.Key().Digest(fmt.Appendf(nil, "%s %v %v %d", c.ID, c.ReleaseID, subject, attempt))[:plan.IDLength]
		earlier, err := plandb.OriginOf(tx, id)
		if errors.Is(err, db.ErrNotFound) || id == c.OpenPlan {
			return id, nil
		}
		if err != nil || earlier.State == v1.PlanDiscarded {
			return "", err
		}
	}
}

// RecordStart notes that the caller starts a plan. Those that get round the usual waves are easy to find in the audit log.
func RecordStart(tx *db.Tx, id string, intent v1.Intent) error {
	if err := plandb.SetStarted(tx, id, tx.Caller.Name, intent); err != nil {
		return err
	}
	action := "start"
	switch {
	case intent.Emergency:
		action = "emergency"
	case intent.Policy != "":
		action = "start with policy"
	}
	return audit.RecordForPlan(tx, id, action, "plan", id, audit.Changed("intent", nil, intent))
}

func namespacesOf(summary v1.PlanSummary) []string {
	namespaces := sets.New[string]()
	for _, group := range summary.Groups {
		for _, change := range group.Changes {
			namespaces.Insert(revision.NamespaceOf(change.ObjectID))
		}
	}
	return sets.List(namespaces)
}

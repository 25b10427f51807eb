package agents

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// call is a poll that is not routine, or a report.
type call struct {
	caller auth.Caller
	poll   *v1.PollRequest
	report *incomingReport
	// stuckAddons are as in the poll's state.
	stuckAddons []string
}

// unitID returns that of the unit which the call is about.
func (c call) unitID() string {
	if c.report == nil {
		return c.caller.Cluster
	}
	return v1.UnitName(c.caller.Cluster, c.report.Addon)
}

// writeCalls stores the calls of one workspace's agents, and returns the refusal of each, or nil.
func (s *Service) writeCalls(workspace string, calls []call) ([]error, error) {
	refusals := make([]error, len(calls))
	err := s.db.Write(auth.AsServer(context.Background(), workspace), auth.GlobalAdmin, func(tx *db.Tx) error {
		for _, indexes := range rounds(calls) {
			r, err := s.newRound(tx, calls, indexes)
			if err != nil {
				return err
			}
			for _, i := range indexes {
				if refusals[i], err = r.add(calls[i]); err != nil {
					return err
				}
			}
			if err := r.save(); err != nil {
				return err
			}
		}
		return nil
	})
	return refusals, err
}

// rounds splits calls so that no unit is twice in one round, and each unit's stay in order.
func rounds(calls []call) [][]int {
	var indexes [][]int
	seen := map[string]int{}
	for i, c := range calls {
		round := seen[c.unitID()]
		seen[c.unitID()]++
		if round == len(indexes) {
			indexes = append(indexes, nil)
		}
		indexes[round] = append(indexes[round], i)
	}
	return indexes
}

// round collects what the calls of different clusters change, and stores that with one statement for each kind of change.
type round struct {
	service  *Service
	tx       *db.Tx
	clusters map[string]*clusterdb.Row
	reports  map[string]clusterdb.StoredReport

	called     []*clusterdb.Row
	newReports []clusterdb.NewReport
	unready    []rollouts.UnreadyReport
	health     []clusterdb.Health
	nowReady   []*clusterdb.Row
	// askers are the agents whose reports may raise a plan, or end one.
	askers []asker
	// alerts holds, by stage, the units that rollouts are to judge again, and clusterAlerts the clusters of which they are to judge all.
	alerts        map[v1.RolloutStage][]string
	clusterAlerts map[v1.RolloutStage][]*clusterdb.Row
}

func (s *Service) newRound(tx *db.Tx, calls []call, indexes []int) (r *round, err error) {
	ids := make([]string, len(indexes))
	for i, index := range indexes {
		ids[i] = calls[index].unitID()
	}
	r = &round{service: s, tx: tx, alerts: map[v1.RolloutStage][]string{}, clusterAlerts: map[v1.RolloutStage][]*clusterdb.Row{}}
	if r.clusters, err = clusterdb.RowsByID(tx, ids); err != nil {
		return nil, err
	}
	r.reports, err = clusterdb.Reports(tx, ids)
	return r, err
}

// add takes one call. A refused one has changed nothing.
func (r *round) add(c call) (refused, err error) {
	cluster := r.clusters[c.unitID()]
	if c.unitID() != c.caller.Cluster && (cluster == nil || cluster.ReleaseID.Number == 0) { // A restore has lost the add-on.
		return nil, nil
	}
	if cluster == nil {
		return access.EndedToken(), nil
	}
	if c.report != nil {
		return nil, r.addReport(c.caller, cluster, c.report)
	}
	if refused, err := checkIdentity(r.tx, cluster, c.poll); refused != nil || err != nil {
		return refused, err
	}
	if err := r.addPoll(c.caller, cluster, c.poll); err != nil {
		return nil, err
	}
	return nil, r.noteAddonQuestions(c.caller, c.stuckAddons)
}

func (r *round) alert(c *clusterdb.Row, stages ...v1.RolloutStage) {
	for _, stage := range stages {
		r.alerts[stage] = append(r.alerts[stage], c.ID)
	}
}

func (r *round) alertCluster(c *clusterdb.Row, stages ...v1.RolloutStage) {
	for _, stage := range stages {
		r.clusterAlerts[stage] = append(r.clusterAlerts[stage], c)
	}
}

func (r *round) saveAlerts() error {
	for stage, clusters := range r.clusterAlerts {
		units, err := clusterdb.UnitIDs(r.tx, clusters...)
		if err != nil {
			return err
		}
		for _, ids := range units {
			r.alerts[stage] = append(r.alerts[stage], ids...)
		}
	}
	for stage, ids := range r.alerts {
		if err := rolloutdb.Alert(r.tx, ids, stage); err != nil {
			return err
		}
	}
	return nil
}

// checkIdentity refuses a token that is being used in the wrong Kubernetes cluster.
func checkIdentity(tx *db.Tx, c *clusterdb.Row, poll *v1.PollRequest) (refused, _ error) {
	if poll.Cluster != "" && poll.Cluster != c.ID {
		deleted, err := clusterdb.IsArchived(tx, poll.Cluster)
		if err != nil {
			return nil, err
		}
		if !deleted {
			return refusal.Conflict("this token is for cluster %s (%s), but the agent has been serving another (%s); "+
				"give it that cluster's token, or delete the Secret slipway-system/slipway-agent-state and restart the agent",
				c.Name, c.ID, poll.Cluster), nil
		}
	}
	if c.ClusterUID != "" && c.ClusterUID != poll.ClusterUID {
		return refusal.Conflict("this token is for cluster %[1]s, whose agent runs in another Kubernetes cluster; "+
			"if %[1]s was rebuilt, run slipway cluster token %[1]s --rebind", c.Name), nil
	}
	return nil, nil
}

// addPoll binds a cluster to the Kubernetes cluster that its agent first calls from.
func (r *round) addPoll(caller auth.Caller, c *clusterdb.Row, poll *v1.PollRequest) error {
	if err := noteLostReleases(r.tx, c, poll); err != nil {
		return err
	}
	if c.ClusterUID != poll.ClusterUID {
		if err := clusterdb.Bind(r.tx, c, poll.ClusterUID); err != nil {
			return err
		}
	}
	r.noteCall(c)
	if err := r.setDisconnected(c, ""); err != nil {
		return err
	}
	r.noteQuestions(caller, c, r.reports[c.ID].Report) // The plan that it last asked with may have expired.
	return nil
}

// noteLostReleases settles, at an agent's first call after a restore, whether it is ahead of the backup.
func noteLostReleases(tx *db.Tx, c *clusterdb.Row, poll *v1.PollRequest) error {
	if c.LostReleases != clusterdb.LostUnknown {
		return nil
	}
	known, err := clusterdb.InBackup(tx, c.ID, poll.ReleaseID)
	if err != nil {
		return err
	}
	for addon, plan := range appliedAddons(poll) {
		found, err := clusterdb.PlanInBackup(tx, v1.UnitName(c.ID, addon), plan)
		if err != nil {
			return err
		}
		known = known && found
	}
	firstAgent := poll.Number == 0 && c.ClusterUID == ""
	if known || firstAgent {
		return clusterdb.SetLostReleases(tx, c.ID, clusterdb.NoneLost)
	}
	return clusterdb.SetLostReleases(tx, c.ID, clusterdb.SomeLost)
}

func (r *round) noteCall(c *clusterdb.Row) {
	r.called = append(r.called, c)
	r.alertCluster(c, v1.StageReleased)
	if c.Offline(r.tx.Now) != "" {
		r.alertCluster(c, v1.StagePending)
		r.tx.Notify("cluster", c.Name)
	}
}

func (r *round) save() error {
	if err := clusterdb.SaveCalls(r.tx, r.called...); err != nil {
		return err
	}
	if err := clusterdb.SaveReports(r.tx, r.newReports...); err != nil {
		return err
	}
	if err := rollouts.JudgeExcused(r.tx, r.unready); err != nil {
		return err
	}
	if err := clusterdb.SaveHealth(r.tx, r.health...); err != nil {
		return err
	}
	if err := r.saveReady(); err != nil {
		return err
	}
	if err := r.saveAlerts(); err != nil {
		return err
	}
	for _, agent := range r.askers {
		if err := r.service.askForGrants(r.tx, agent); err != nil {
			return fmt.Errorf("raise a plan for the %s: %w", agent.Name, err)
		}
	}
	return nil
}

// saveReady does what has waited for some clusters to be ready.
func (r *round) saveReady() error {
	if len(r.nowReady) == 0 {
		return nil
	}
	names := make([]string, len(r.nowReady))
	for i, c := range r.nowReady {
		names[i] = c.Name
	}
	if err := claims.FreeLeaving(r.tx, names...); err != nil || r.service.tasks.Management == nil {
		return err
	}
	clusters, err := clusterdb.Named(r.tx, names...)
	if err != nil {
		return err
	}
	for _, c := range slices.DeleteFunc(clusters, func(c *clusterdb.Cluster) bool { return c.Addon != "" }) {
		if err := r.service.tasks.QueuePlatform(r.tx, c); err != nil {
			return err
		}
	}
	return nil
}

package charttests

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// defaultTimeout is Helm's, in seconds.
const defaultTimeout = 300

// testedUnit is a unit with its released revision.
type testedUnit struct {
	*clusterdb.Row
	released *revision.Revision
}

// draft is a run that is being put together.
type draft struct {
	request v1.ChartTestRequest
	run     v1.ChartTestRun
	tests   v1.ChartTests
	// groups are all that hold a chart, whether or not they were asked for.
	groups []string
}

// Start asks a cluster's agent to run the tests of the charts that have been released to it. A cluster has one run at a time.
func (s *Service) Start(ctx context.Context, cluster string, request v1.ChartTestRequest) (*v1.ChartTestRun, error) {
	ctx = auth.WithCaller(ctx, auth.CallerOf(ctx).For(request.Addon))
	units, err := db.Query(ctx, s.DB, auth.Change, func(tx *db.Tx) ([]testedUnit, error) { return readUnits(tx, cluster, request.Addon) })
	if err != nil {
		return nil, err
	}
	d := &draft{request: request, tests: v1.ChartTests{Timeout: cmp.Or(request.Timeout, defaultTimeout)}}
	for _, unit := range units {
		if err := s.addUnit(ctx, d, unit); err != nil {
			return nil, err
		}
	}
	if len(d.run.Tests) == 0 {
		return nil, d.nothingToRun(cluster)
	}
	for _, test := range d.run.Tests {
		if err := requireToRun(auth.CallerOf(ctx), test.Addon, test.ObjectID); err != nil {
			return nil, err
		}
	}
	return db.Update(ctx, s.DB, auth.Change, func(tx *db.Tx) (*v1.ChartTestRun, error) { return &d.run, d.store(tx, cluster) })
}

// requireToRun refuses a caller who may not run a test. That makes a pod, so it takes the right to change the cluster there.
func requireToRun(caller auth.Caller, addon string, test v1.ObjectID) error {
	caller = caller.For(addon)
	if err := caller.Require(auth.Change); err != nil {
		return err
	}
	return caller.RequireNamespaces([]string{revision.NamespaceOf(test)}, auth.Change)
}

// readUnits returns one add-on of a cluster, or with "" all of its units.
func readUnits(tx *db.Tx, cluster, addon string) ([]testedUnit, error) {
	c, err := clusterdb.Require(tx, cluster)
	if err != nil {
		return nil, err
	}
	addons, err := clusterdb.AddonRows(tx, &c.Row)
	if err != nil {
		return nil, err
	}
	var units []testedUnit
	for _, row := range append([]*clusterdb.Row{&c.Row}, addons...) {
		if row.ReleaseID.Number == 0 || row.Template.Name == "" || addon != "" && row.Addon != addon {
			continue
		}
		released, err := tx.Revision(row.Revision)
		if err != nil {
			return nil, err
		}
		units = append(units, testedUnit{row, released})
	}
	if units == nil {
		return nil, clusterdb.NotFound(tx, v1.UnitName(cluster, addon))
	}
	return units, checkAgent(tx, c)
}

// checkAgent refuses a cluster whose agent would not run tests now.
func checkAgent(tx *db.Tx, c *clusterdb.Cluster) error {
	offline := c.Offline(tx.Now)
	switch {
	case offline != "":
		return refusal.Conflict("cluster %s is %s; its agent runs the tests", c.Name, offline)
	case c.Report.Facts.AgentBelow(v1.LevelCharts):
		return refusal.Conflict("the agent of cluster %s is too old to run tests; upgrade it", c.Name)
	case c.Held:
		return refusal.Conflict("cluster %s is held after a restore; see slipway cluster unhold", c.Name)
	case c.Paused || c.Report.Paused:
		return refusal.Conflict("cluster %s is paused, so its agent makes no pods; resume it first", c.Name)
	}
	return nil
}

func (s *Service) addUnit(ctx context.Context, d *draft, unit testedUnit) error {
	standby := unit.released.Standby
	if standby == nil {
		recovered, unknown, err := s.RecoverStandby(ctx, unit.Name)
		if err != nil {
			return fmt.Errorf("find the tests of %s: %w", unit.Name, err)
		}
		standby = recovered
		for _, group := range slices.DeleteFunc(unknown, d.leavesOut) {
			const note = "the tests of group %s of %s are not known until its next release: this one has not recorded them, and no longer renders the same"
			d.run.Notes = append(d.run.Notes, fmt.Sprintf(note, group, revision.OwnerName(unit.Addon)))
		}
	}
	for _, section := range standby {
		if err := d.addChart(unit, section); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) leavesOut(group string) bool {
	return d.request.Group != "" && d.request.Group != group
}

func (d *draft) addChart(unit testedUnit, standby v1.ObjectGroup) error {
	group, released := standby.HooksOf, unit.released
	d.groups = append(d.groups, group)
	isReportedOn := slices.ContainsFunc(released.Groups, func(s v1.ObjectGroup) bool { return s.Name == group && s.Mode == v1.ModeReport })
	hooks := revision.Filter(standby.Objects, revision.IsTest)
	if len(hooks) == 0 || isReportedOn || d.leavesOut(group) {
		return nil
	}
	if unit.Sync == v1.SyncPending {
		return refusal.Conflict("the agent has not reported on the newest release of %s yet; see slipway wait cluster %[1]s", unit.Name)
	}

	chart := v1.TestedChart{Hooks: hooks, Namespaces: released.Namespaces, DataKinds: released.DataKinds}
	for _, object := range revision.Objects(append(slices.Clip(released.Groups), standby)) {
		if len(object.Hidden()) > 0 {
			chart.Secrets = append(chart.Secrets, object)
		}
	}
	d.tests.Charts = append(d.tests.Charts, chart)
	for _, hook := range hooks {
		pending := v1.TestOutcome{State: v1.TestPending}
		d.run.Tests = append(d.run.Tests, v1.ChartTestResult{Addon: unit.Addon, Group: group, ObjectID: hook.ObjectID, TestOutcome: pending})
	}
	return nil
}

// nothingToRun is an error, so that a pipeline does not take it for a success.
func (d *draft) nothingToRun(cluster string) error {
	where, group := "cluster "+v1.UnitName(cluster, d.request.Addon), d.request.Group
	switch {
	case d.run.Notes != nil:
		return refusal.Conflict("%s", d.run.Notes[0])
	case group == "":
		return refusal.Invalid("no chart of %s has tests that Slipway can run", where)
	case slices.Contains(d.groups, group):
		return refusal.Invalid("the chart of group %s has no tests that Slipway can run in %s", group, where)
	}
	return refusal.NotFound("%s has no chart in a group %s%s", where, problem.Quote(group), problem.Suggest(group, d.groups))
}

func (d *draft) store(tx *db.Tx, cluster string) error {
	c, err := clusterdb.Require(tx, cluster)
	if err != nil {
		return err
	}
	earlier, err := readRuns(tx, c.ID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(earlier, func(run v1.ChartTestRun) bool { return !run.State.Ended() }); i >= 0 {
		return refusal.Conflict("cluster %s is running the tests that %s has started; try again when they have ended", cluster, earlier[i].Author)
	}

	d.run.ID = uuid.Must(uuid.NewV7()).String()
	d.run.Author = tx.Caller.Name
	d.run.CreatedAt = tx.Now.UTC()
	d.run.State = v1.TestPending
	if err := insertRun(tx, c.ID, &d.run, d.tests, earlier); err != nil {
		return err
	}
	events.WakeAgent(tx, c.ID)
	var names []string
	for _, test := range d.run.Tests {
		names = append(names, test.Path())
	}
	return audit.Record(tx, "test", "cluster", v1.UnitName(cluster, d.request.Addon), audit.Changed("tests", nil, names))
}

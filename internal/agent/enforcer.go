package agent

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// enforcer holds a release against the cluster. One goroutine drives it.
type enforcer struct {
	Config
	watcher *kube.Watcher
	memory  memory
	site    string

	// release is the last one accepted. It has no groups if loaded is false: then only the server has them.
	release    v1.Release
	loaded     bool
	acceptedAt time.Time
	// offered is the last release that the server sent, and refusal why that is not the one in force.
	offered v1.ReleaseID
	refusal string
	spent   []v1.Grant
	judge   health.Judge

	// items are the release's objects in the order of applying; leftovers are the inventory's others.
	items, leftovers []*item
	hookSections     []*hooks
	// withheld holds the groups in which an object waits for the approval of its takeover.
	withheld map[string]bool
	// starting holds, for each group, when one of its workloads was last seen not to be healthy.
	starting    map[string]time.Time
	statusKinds statusKinds
	// rehearsal and census keep what they read of the cluster, and last for one pass.
	rehearsal *kube.Rehearsal
	census    *kube.Census
	// censusNumber counts the passes that have pruned.
	censusNumber int
	// nextCensus is when to look again at the leftovers that are kept for their dependents' sake, and censuses how often that was done.
	nextCensus time.Time
	censuses   int
	// again asks for another pass at once.
	again bool
	// pausedHere tells that the agent itself is annotated as paused.
	pausedHere bool
	// superseded is set by the link as soon as it has a newer release or a pause, so that a pass under way stops.
	superseded atomic.Bool
	// unsaved is why the state could not be saved in this pass.
	unsaved error
	facts   v1.Facts
	// trouble is why the last pass could not run, and troubles how many in a row could not.
	trouble             string
	troubles            int
	nextFull, nextProbe time.Time
}

func newEnforcer(config Config) *enforcer {
	return &enforcer{
		Config: config, watcher: config.Cluster.NewWatcher(), memory: memory{core: config.Cluster.Core, namespace: config.ownNamespace()},
		starting: map[string]time.Time{},
	}
}

// load takes up where the last agent in this cluster left off.
func (e *enforcer) load(ctx context.Context) (err error) {
	if e.site, err = e.Cluster.Site(ctx); err != nil {
		return fmt.Errorf("reach the cluster's API server: %w", err)
	}
	s, err := e.memory.load(ctx)
	if s == nil {
		return err
	}
	e.release, e.acceptedAt, e.spent = s.Release, s.AcceptedAt, s.Spent
	e.items, e.leftovers = nil, nil
	for _, known := range s.Inventory {
		e.leftovers = append(e.leftovers, &item{entry: *known})
	}
	e.hookSections = nil
	for name, run := range s.Hooks {
		e.hookSections = append(e.hookSections, &hooks{ObjectGroup: &v1.ObjectGroup{Name: name}, run: run})
	}
	if e.loaded = e.memory.stored != ""; e.loaded {
		e.offered, e.refusal = s.Release.ReleaseID, ""
		e.arrange(formerRelease{groups: s.Release.Groups}, true)
		e.compileHealth()
	}
	return nil
}

func (e *enforcer) save(ctx context.Context) error {
	s := state{Release: e.release, AcceptedAt: e.acceptedAt, Spent: e.spent, Hooks: e.hookRuns()}
	for _, it := range slices.Concat(e.items, e.leftovers) {
		if it.recorded() {
			s.Inventory = append(s.Inventory, &it.entry)
		}
	}
	return e.memory.save(ctx, s)
}

// poll returns what to ask the server next.
func (e *enforcer) poll() v1.PollRequest {
	return v1.PollRequest{ReleaseID: e.offered, Paused: e.release.Paused, Cluster: e.release.UUID, ClusterUID: e.site, Applied: e.release.Plan}
}

// receive takes a whole release from the server, and accepts it unless that would be a step back.
func (e *enforcer) receive(release *v1.Release) {
	e.offered, e.refusal = release.ReleaseID, ""
	if release.Paused != e.release.Paused {
		e.release.Paused = release.Paused
		e.pauseChanged()
	}
	e.superseded.Store(false)
	if release.Succeeds != "" && release.Succeeds == e.release.UUID {
		e.release, e.spent = v1.Release{}, nil
	}
	switch same := release.ReleaseID == e.release.ReleaseID; {
	case e.release.UUID != "" && release.UUID != e.release.UUID:
		e.refusal = fmt.Sprintf("the release is for cluster %s (%s), but this is %s (%s)", release.Cluster, release.UUID, e.release.Cluster, e.release.UUID)
	case same && e.loaded:
	case !same && !release.After(e.release.ReleaseID):
		e.refusal = fmt.Sprintf("the server offers release %d, but the agent has release %d, which stays in force: the server has lost data; "+
			"the next change to this cluster will be accepted, and will prune nothing", release.Number, e.release.Number)
	default:
		e.Log.Info("new release", "cluster", release.Cluster, "release", release.Number, "revision", short(release.Revision))
		e.forgiveHooks()
		e.accept(release)
	}
	if e.refusal != "" {
		e.Log.Error("release refused", "reason", e.refusal)
	}
}

func (e *enforcer) accept(release *v1.Release) {
	if !slices.Equal(release.Health, e.release.Health) {
		e.recheckAll()
	}
	former := formerRelease{groups: e.release.Groups, dataKinds: e.release.DataKinds, acceptedAt: e.acceptedAt}
	rolledBack := slices.Clone(release.RolledBack)
	for _, group := range e.release.RolledBack { // Its hooks may not have begun, and the server tells of an undo only once.
		if !slices.Contains(rolledBack, group) && revision.SameChart(group, former.groups, release.Groups) {
			rolledBack = append(rolledBack, group)
		}
	}
	e.release, e.loaded, e.acceptedAt = *release, true, time.Now().UTC().Truncate(time.Second)
	e.release.RolledBack = rolledBack
	e.nextCensus, e.censuses = time.Time{}, 0
	e.nextProbe = time.Time{} // An annotation that was set just before the release must hold it back.
	e.spent = slices.DeleteFunc(slices.Clone(release.Grants), func(grant v1.Grant) bool {
		// A server that has lost data may have forgotten that an older grant was used.
		doubtful := !release.Continues && grant.Since < release.Number
		return !doubtful && !slices.Contains(e.spent, grant)
	})
	e.arrange(former, release.Continues)
	e.compileHealth()
}

// compileHealth takes up the release's rules.
func (e *enforcer) compileHealth() {
	var err error
	if e.judge, err = health.NewJudge(e.release.Health); err != nil {
		e.Log.Error("the release's health rules do not compile; the built-in ones judge instead", "error", err)
	}
}

func (e *enforcer) paused() bool { return e.release.Paused || e.pausedHere }

// pauseChanged lets what has failed run again, and has every object looked at.
func (e *enforcer) pauseChanged() {
	e.forgiveHooks()
	e.forgiveJobs()
	e.recheckAll()
}

func (e *enforcer) recheckAll() {
	for _, it := range slices.Concat(e.items, e.leftovers) {
		it.due, it.found.fresh = true, false
	}
}

package agent

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// reconciler makes the cluster match a release. One goroutine drives it, in passes.
type reconciler struct {
	Config
	inventory
	watcher     *kube.Watcher
	store       stateStore
	statusKinds *kube.StatusKinds
	clusterUID  string
	facts       v1.Facts

	// release is the last one accepted. If loaded is false it has no groups, and only the server has them.
	release    v1.Release
	loaded     bool
	acceptedAt time.Time
	grants     grants
	judge      health.Judge
	// offered is the last release that the server sent, and refusal says why that was not accepted.
	offered v1.ReleaseID
	refusal string
	// superseded is set by the connection as soon as it has a newer release or a pause, so that a running pass stops.
	superseded atomic.Bool
	// pausedByAnnotation means that the agent itself has PausedAnnotation.
	pausedByAnnotation bool

	// awaitingTakeover holds the groups in which an object waits for the approval of its takeover.
	awaitingTakeover map[string]bool
	// lastUnhealthy holds, for each group, when one of its workloads was last seen not to be healthy.
	lastUnhealthy map[string]time.Time
	// pruneRound counts the passes that have had leftovers.
	pruneRound int

	// saveErr is why the state could not be saved in the last pass.
	saveErr error
	// passFailure is why the last pass could not finish.
	passFailure string
	passBackoff wait.Backoff

	// requeue asks for another pass at once.
	requeue               bool
	nextResync, nextProbe time.Time
	// nextDependentsCheck is when to inspect the leftovers again that are kept because of their dependents.
	nextDependentsCheck time.Time
	dependentsBackoff   wait.Backoff
}

// newReconciler returns one with no release. The caller must close its watcher.
func newReconciler(config Config) *reconciler {
	return &reconciler{
		Config:            config,
		watcher:           kube.NewWatcher(config.Cluster),
		store:             stateStore{core: config.Cluster.Core, namespace: config.ownNamespace()},
		statusKinds:       kube.NewStatusKinds(config.Cluster),
		lastUnhealthy:     map[string]time.Time{},
		passBackoff:       newBackoff(maxReconnectDelay),
		dependentsBackoff: newDependentsBackoff(),
	}
}

// load continues from the state that the last agent in this cluster has saved.
func (r *reconciler) load(ctx context.Context) error {
	uid, err := r.Cluster.ClusterUID(ctx)
	if err != nil {
		return fmt.Errorf("reach the cluster's API server: %w", err)
	}
	r.clusterUID = uid
	saved, err := r.store.load(ctx)
	if saved == nil {
		return err
	}
	r.release = saved.Release
	r.acceptedAt = saved.AcceptedAt
	r.grants = grants{all: saved.Release.Grants, spent: saved.Spent}
	r.inventory = restoreInventory(saved)
	r.loaded = r.store.hasRelease()
	if !r.loaded {
		return nil
	}
	r.offered = saved.Release.ReleaseID
	r.refusal = ""
	r.rebuildInventory(previousRelease{groups: saved.Release.Groups}, true)
	r.compileHealth()
	return nil
}

// reload takes the saved inventory in place of the reconciler's own. What it has heard from the server stays valid.
func (r *reconciler) reload(ctx context.Context) error {
	release, offered, refusal := r.release, r.offered, r.refusal
	err := r.load(ctx)
	if err == nil && (release.After(r.release.ReleaseID) || !r.loaded) {
		r.accept(&release)
	}
	r.release.Paused = release.Paused
	r.offered = offered
	r.refusal = refusal
	return err
}

// save writes the state to the cluster, if it has changed.
func (r *reconciler) save(ctx context.Context) error {
	return r.store.save(ctx, state{
		Release:    r.release,
		AcceptedAt: r.acceptedAt,
		Spent:      r.grants.spent,
		Inventory:  r.entries(),
		Hooks:      r.hookRuns(),
	})
}

// poll returns what to ask the server next.
func (r *reconciler) poll() v1.PollRequest {
	return v1.PollRequest{
		ReleaseID:  r.offered,
		Paused:     r.release.Paused,
		Cluster:    r.release.UUID,
		ClusterUID: r.clusterUID,
		Applied:    r.release.Plan,
	}
}

// receive takes a release from the server. It refuses one that is older than its own, or is for another cluster.
func (r *reconciler) receive(release *v1.Release) {
	r.offered = release.ReleaseID
	r.refusal = ""
	if release.Paused != r.release.Paused {
		r.release.Paused = release.Paused
		r.pauseChanged()
	}
	r.superseded.Store(false)
	if release.Succeeds != "" && release.Succeeds == r.release.UUID {
		r.release = v1.Release{}
		r.grants = grants{}
	}
	same := release.ReleaseID == r.release.ReleaseID
	switch {
	case r.release.UUID != "" && release.UUID != r.release.UUID:
		r.refusal = fmt.Sprintf("the release is for cluster %s (%s), but this is %s (%s)",
			release.Cluster, release.UUID, r.release.Cluster, r.release.UUID)
	case same && r.loaded:
	case !same && !release.After(r.release.ReleaseID):
		r.refusal = fmt.Sprintf("the server offers release %d, but the agent has release %d, which stays in force: "+
			"the server has lost data; the next change to this cluster will be accepted, and will prune nothing",
			release.Number, r.release.Number)
	default:
		r.Log.Info("new release", "cluster", release.Cluster, "release", release.Number, "revision", shortHash(release.Revision))
		r.resetFailedHooks()
		r.accept(release)
	}
	if r.refusal != "" {
		r.Log.Error("release refused", "reason", r.refusal)
	}
}

// accept makes a release the one to apply.
func (r *reconciler) accept(release *v1.Release) {
	if !slices.Equal(release.Health, r.release.Health) {
		r.recheckAll()
	}
	previous := previousRelease{groups: r.release.Groups, dataKinds: r.release.DataKinds, acceptedAt: r.acceptedAt}
	rolledBack := rolledBackGroups(&r.release, release)
	r.release = *release
	r.release.RolledBack = rolledBack
	r.loaded = true
	r.acceptedAt = time.Now().UTC().Truncate(time.Second)
	r.grants = r.grants.next(release)
	r.nextDependentsCheck = time.Time{}
	r.dependentsBackoff = newDependentsBackoff()
	r.nextProbe = time.Time{} // A pause annotation that was set just before the release must apply to it.
	r.rebuildInventory(previous, release.Continues)
	r.compileHealth()
}

// rolledBackGroups returns the groups whose change is an undo. The server says that only once,
// and the hooks may not have begun, so a group stays among them until its chart changes again.
func rolledBackGroups(previous, next *v1.Release) []string {
	groups := slices.Clone(next.RolledBack)
	for _, group := range previous.RolledBack {
		if !slices.Contains(groups, group) && revision.SameChart(group, previous.Groups, next.Groups) {
			groups = append(groups, group)
		}
	}
	return groups
}

func (r *reconciler) compileHealth() {
	judge, err := health.NewJudge(r.release.Health)
	if err != nil {
		r.Log.Error("the release's health rules do not compile; the built-in ones are used instead", "error", err)
	}
	r.judge = judge
}

// read returns an item's live object, or nil. It starts to watch the object first, so that it misses no change.
func (r *reconciler) read(ctx context.Context, it *item, version ...string) (*unstructured.Unstructured, error) {
	target, err := r.Cluster.Locate(it.ObjectID, version...)
	it.target = target
	if err != nil {
		return nil, err
	}
	err = r.watcher.Watch(ctx, target)
	if apierrors.IsNotFound(err) { // Its CRD has been deleted.
		r.Cluster.ResetKinds()
		return nil, kube.ErrUnknownKind
	}
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", target.GroupResource(), err)
	}
	return r.Cluster.Get(ctx, target)
}

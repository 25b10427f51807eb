package agent

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// reconciler makes the cluster match a release. One goroutine drives it, in passes.
type reconciler struct {
	Config
	releases
	inventory
	watcher     *kube.Watcher
	store       stateStore
	statusKinds *kube.StatusKinds
	clusterUID  string
	facts       v1.Facts
	// apis are those that the cluster serves. nextDiscovery is when to list them again, if it is set.
	apis          []string
	nextDiscovery time.Time

	// loaded means that the agent has the objects of its releases. Otherwise only the server has them.
	loaded bool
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
		releases:          newReleases(),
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
	r.releases = restoreReleases(saved, r.Log)
	r.inventory = restoreInventory(saved)
	r.loaded = saved.isWhole()
	if r.loaded {
		r.template.offered = saved.Release.ReleaseID
		r.groups = r.sections() // So that none of them counts as new.
		r.rebuildInventory()
	}
	return nil
}

// reload takes the saved inventory in place of the reconciler's own. What it has heard from the server stays valid.
func (r *reconciler) reload(ctx context.Context) error {
	heard := r.releases
	if err := r.load(ctx); err != nil {
		return err
	}
	r.catchUp(heard, r.Log)
	r.follow()
	return nil
}

// save writes the state to the cluster, if it has changed.
func (r *reconciler) save(ctx context.Context) error {
	next := r.state()
	next.Inventory = r.entries()
	next.Hooks = r.hookRuns()
	next.Uninstalls = r.savedUninstalls()
	return r.store.save(ctx, next)
}

// poll returns what to ask the server next.
func (r *reconciler) poll() v1.PollRequest {
	own := r.template
	return v1.PollRequest{
		ReleaseID:     own.offered,
		Paused:        own.release.Paused,
		Cluster:       own.release.UUID,
		ClusterUID:    r.clusterUID,
		Applied:       own.release.Plan,
		Level:         v1.AgentLevel,
		AddonsVersion: r.addonsVersion,
		AppliedAddons: r.appliedAddons(),
	}
}

// receive takes an answer of the server, which may have a new release for any of the units.
func (r *reconciler) receive(answer *v1.Release) {
	if answer.Paused != r.template.release.Paused {
		r.template.release.Paused = answer.Paused
		r.pauseChanged()
	}
	r.superseded.Store(false)

	accepted, moved := r.take(answer, r.Log)
	r.resetFailedHooks(accepted...)
	if r.template.hasGroups && (len(accepted) > 0 || moved || !r.loaded) {
		r.follow()
	}
}

// follow has the next pass work on the releases as they are now. It forgets an add-on whose objects nobody has.
func (r *reconciler) follow() {
	maps.DeleteFunc(r.addons, func(_ string, u *unit) bool { return !u.hasGroups })
	r.loaded = true
	r.nextDependentsCheck = time.Time{}
	r.dependentsBackoff = newDependentsBackoff()
	r.nextProbe = time.Time{} // A pause annotation that was set just before the release must apply to it.
	r.rebuildInventory()
}

// read returns an item's live object, or nil. It starts to watch the object first, so that it misses no change.
func (r *reconciler) read(ctx context.Context, it *item, version ...string) (*unstructured.Unstructured, error) {
	target, err := r.Cluster.Locate(it.ObjectID, version...)
	it.target = target
	if err != nil {
		return nil, err
	}
	if it.group != nil && !it.group.kept {
		if err := checkScope(it.ObjectID, target, it.group.namespaces); err != nil {
			return nil, err
		}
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

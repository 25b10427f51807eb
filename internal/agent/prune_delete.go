package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

const (
	// maxAwaited bounds the dependents that one leftover tracks until they are finalized.
	maxAwaited = 200
	// maxAwaitDelay is the longest wait between two checks of those.
	maxAwaitDelay = 15 * time.Second
	// garbageCollectorTimeout is how long the garbage collector has to begin with a dependent.
	// One that it leaves alone for longer has found another owner.
	garbageCollectorTimeout = 5 * time.Minute
	// obstaclesTimeout is how long Kubernetes has to report what blocks the deletion of a Namespace or a claim.
	obstaclesTimeout = 15 * time.Second
)

// delete deletes a leftover. Of a Namespace it first deletes only what a controller must finalize.
func (p *pruner) delete(ctx context.Context, it *item) error {
	if err := p.saveAwaited(ctx, it); err != nil {
		return err
	}
	if err := p.sendDelete(ctx, it); err != nil {
		it.Leaving.Awaits = nil
		return err
	}
	live, err := p.Cluster.Get(ctx, it.target)
	if err != nil {
		return fmt.Errorf("read it after its deletion: %w", err)
	}
	if !p.isStillLeftover(it, live) {
		live = nil
	}
	if live != nil && !isTerminating(live) { // It has only been emptied, and its own deletion needs a new inspection.
		it.deletion.state = terminating
		it.due = true
		p.requeue = true
		return nil
	}
	return p.trackDeletion(ctx, it, live)
}

// saveAwaited saves what the deletion will wait for, since nothing leads to a dependent once its owner is gone.
func (p *pruner) saveAwaited(ctx context.Context, it *item) error {
	it.Leaving.DeletedAt = p.now
	it.setAwaited(it.deletion.toFinalize)
	if it.Leaving.Awaits == nil {
		return nil
	}
	if err := p.save(ctx); err != nil {
		it.Leaving.Awaits = nil
		return fmt.Errorf("save the agent's state before it is deleted: %w", err)
	}
	return nil
}

// setAwaited notes as many of the objects that must be finalized as there is room for.
func (e *entry) setAwaited(objects []*kube.Metadata) {
	e.Leaving.Awaits = nil
	e.Leaving.AwaitsMore = false
	for _, object := range objects {
		switch {
		case object.UID == e.UID:
		case len(e.Leaving.Awaits) == maxAwaited:
			e.Leaving.AwaitsMore = true
		default:
			e.Leaving.Awaits = append(e.Leaving.Awaits, awaitedObject{ID: object.ObjectID, Target: object.Target, UID: object.UID})
		}
	}
}

func (p *pruner) sendDelete(ctx context.Context, it *item) error {
	if it.deletion.contents != nil {
		for _, object := range it.deletion.contents {
			if err := p.Cluster.Delete(ctx, object.Target, object.UID); err != nil {
				return fmt.Errorf("delete %s: %w", object.ObjectID, err)
			}
		}
		it.Leaving.Emptied = true
		p.Log.Info("emptied, to be pruned", "object", it.ObjectID.String())
		return nil
	}
	if err := p.Cluster.Delete(ctx, it.target, it.UID); err != nil {
		return err
	}
	it.forgetApply()
	p.Log.Info("pruned", "object", it.ObjectID.String())
	return nil
}

// trackDeletion records what a deletion still waits for. Once that is nothing,
// the leftover leaves the inventory. live is nil if the leftover itself is gone.
func (p *pruner) trackDeletion(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	it.deletion = deletion{}
	undeleted := live != nil && !isTerminating(live)
	if isTerminating(live) {
		it.Leaving.DeletedAt = live.GetDeletionTimestamp().UTC()
	}
	waitsFor, err := p.firstAwaited(ctx, it, undeleted)
	if err != nil {
		return err
	}
	mayHoldMore := live != nil && phase(it.ObjectID) == phaseDefinitions && it.Prunable
	if waitsFor == "" && (mayHoldMore || it.Leaving.AwaitsMore) {
		waitsFor, err = p.awaitRemaining(ctx, it, undeleted)
		if err != nil {
			return err
		}
	}
	switch {
	case waitsFor != "":
		it.deletion.state = terminating
		it.retry(p.now, v1.ResultDeleting, waitsFor)
		it.retryBy(p.now.Add(maxAwaitDelay))
	case undeleted: // A Namespace has been emptied, or the agent was stopped before it could delete.
		return p.inspect(ctx, it)
	case live == nil || !it.Prunable:
		it.UID = ""
	default:
		return p.explainTerminating(ctx, it, live)
	}
	return nil
}

// firstAwaited forgets the awaited objects that have been finalized. It returns a message about the first that has not, or "".
func (p *pruner) firstAwaited(ctx context.Context, it *item, ownerUndeleted bool) (string, error) {
	for len(it.Leaving.Awaits) > 0 {
		first := it.Leaving.Awaits[0]
		live, err := p.Cluster.Get(ctx, first.Target)
		switch {
		case err != nil:
			return "", fmt.Errorf("read %s, which is deleted with it: %w", first.ID, err)
		case live == nil || live.GetUID() != first.UID || len(controllerFinalizers(live.GetFinalizers())) == 0:
		case isTerminating(live):
			return "waits for " + first.ID.String() + ", which is " + describeTerminating(live.GetFinalizers()), nil
		case !ownerUndeleted && p.now.Sub(it.Leaving.DeletedAt) < garbageCollectorTimeout:
			return "waits for " + first.ID.String() + " to be deleted with it", nil
		}
		it.Leaving.Awaits = it.Leaving.Awaits[1:]
	}
	it.Leaving.Awaits = nil
	return "", nil
}

// awaitRemaining looks for dependents that must be finalized and were not noted, and then does as firstAwaited.
// While the leftover itself is not deleted, only those count that have been deleted ahead of it.
func (p *pruner) awaitRemaining(ctx context.Context, it *item, undeleted bool) (string, error) {
	dependents, err := p.dependents(ctx, &kube.Metadata{ObjectID: it.ObjectID, Target: it.target, UID: it.UID})
	if err != nil {
		return "", err
	}
	it.setAwaited(slices.DeleteFunc(dependents, func(object *kube.Metadata) bool {
		return !needsController(object) || undeleted && !object.Terminating
	}))
	return p.firstAwaited(ctx, it, undeleted)
}

// explainTerminating records why a deleted leftover is not gone yet. Its watch brings the next pass.
func (p *pruner) explainTerminating(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	self := it.metadata(live)
	it.deletion.state = terminating
	it.seenVersion = live.GetResourceVersion()
	if needsController(self) {
		it.deletion.toFinalize = []*kube.Metadata{self}
	}
	obstacles := kube.DeletionObstacles(live)
	isClaim := it.Is("", "PersistentVolumeClaim")
	if isClaim {
		pod, err := p.Cluster.PodUsing(ctx, it.target)
		if err != nil {
			return err
		}
		if pod != "" {
			obstacles = append(obstacles, "pod "+pod+" still uses it")
		}
	}
	message := "it is " + describeTerminating(self.Finalizers)
	for _, obstacle := range obstacles {
		message += "; " + obstacle
	}
	it.setResult(v1.ResultDeleting, message)
	if (isClaim || it.IsNamespace()) && obstacles == nil && len(controllerFinalizers(self.Finalizers)) == 0 {
		deadline := live.GetDeletionTimestamp().Add(obstaclesTimeout)
		it.deletion.unobstructed = !p.now.Before(deadline)
		if !it.deletion.unobstructed {
			it.retryAt = deadline
		}
	}
	return nil
}

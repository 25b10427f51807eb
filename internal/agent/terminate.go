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
	// mostAwaited bounds the objects that one leftover follows until they are finalized.
	mostAwaited = 200
	// longestAwaitPoll is the ceiling that the looks at one of those slow to.
	longestAwaitPoll = 15 * time.Second
	// collectorPatience is how long the garbage collector has to begin with a dependent. One that it leaves has found another owner.
	collectorPatience = 5 * time.Minute
	// obstaclesWithin is how long Kubernetes has to tell what keeps a Namespace or a claim from going.
	obstaclesWithin = 15 * time.Second
)

// delete deletes a leftover whose turn has come. Of a Namespace it first deletes only what a controller must finalize.
func (p *pruning) delete(ctx context.Context, it *item) error {
	if err := p.rememberAwaited(ctx, it); err != nil {
		return err
	}
	if err := p.sendDelete(ctx, it); err != nil {
		it.Leaving.Awaits = nil
		return err
	}
	live, err := p.Cluster.Get(ctx, it.target)
	if err != nil {
		return err
	}
	if p.disowns(it, live) {
		live = nil
	}
	if live != nil && !isTerminating(live) { // It has only been emptied, and its own deletion needs a new census.
		it.verdict, it.due, p.again = terminating, true, true
		return nil
	}
	return p.follow(ctx, it, live)
}

// rememberAwaited saves what the deletion will wait for, since nothing leads to a dependent once its owner is gone.
func (p *pruning) rememberAwaited(ctx context.Context, it *item) error {
	it.Leaving.DeletedAt = p.now
	it.await(it.finalized)
	if it.Leaving.Awaits == nil {
		return nil
	}
	if err := p.save(ctx); err != nil {
		it.Leaving.Awaits = nil
		return fmt.Errorf("save the agent's state before it is deleted: %w", err)
	}
	return nil
}

// await notes as many of the objects that must be finalized as there is room for.
func (it *item) await(objects []*kube.Metadata) {
	it.Leaving.Awaits, it.Leaving.AwaitsMore = nil, false
	for _, object := range objects {
		switch {
		case object.UID == it.UID:
		case len(it.Leaving.Awaits) == mostAwaited:
			it.Leaving.AwaitsMore = true
		default:
			it.Leaving.Awaits = append(it.Leaving.Awaits, awaited{ID: object.ObjectID, Target: object.Target, UID: object.UID})
		}
	}
}

// awaitRest finds the dependents that are still to be finalized, when those that were noted are not all.
// While the leftover itself stands, only those that have been deleted ahead of it count.
func (p *pruning) awaitRest(ctx context.Context, it *item, standing bool) error {
	dependents, err := p.dependents(ctx, &kube.Metadata{ObjectID: it.ObjectID, Target: it.target, UID: it.UID})
	if err != nil {
		return err
	}
	it.await(slices.DeleteFunc(dependents, func(object *kube.Metadata) bool { return !needsController(object) || standing && !object.Terminating }))
	return nil
}

func (p *pruning) sendDelete(ctx context.Context, it *item) error {
	if it.contents != nil {
		for _, object := range it.contents {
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

// follow says what a deletion still waits for. Once that is nothing, the leftover leaves the inventory. live is nil if it is gone.
func (p *pruning) follow(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	it.removal = removal{}
	standing := live != nil && !isTerminating(live)
	if isTerminating(live) {
		it.Leaving.DeletedAt = live.GetDeletionTimestamp().UTC()
	}
	waitsFor, err := p.firstAwaited(ctx, it, standing)
	if mayHoldMore := live != nil && phase(it.ObjectID) == definitions && it.Prunable; err == nil && waitsFor == "" && (mayHoldMore || it.Leaving.AwaitsMore) {
		if err := p.awaitRest(ctx, it, standing); err != nil {
			return err
		}
		waitsFor, err = p.firstAwaited(ctx, it, standing)
	}
	switch {
	case err != nil:
		return err
	case waitsFor != "":
		it.verdict = terminating
		it.retry(p.now, v1.ResultDeleting, waitsFor)
		it.retryAt = p.now.Add(backoff(it.attempts, longestAwaitPoll))
	case standing: // A Namespace has been emptied, or the agent was stopped before it could delete.
		return p.inspect(ctx, it)
	case live == nil || !it.Prunable:
		it.UID = ""
	default:
		return p.explainTerminating(ctx, it, live)
	}
	return nil
}

// firstAwaited forgets the awaited objects that have been finalized, and tells of the first that has not.
func (p *pruning) firstAwaited(ctx context.Context, it *item, ownerStands bool) (string, error) {
	for len(it.Leaving.Awaits) > 0 {
		first := it.Leaving.Awaits[0]
		live, err := p.Cluster.Get(ctx, first.Target)
		switch {
		case err != nil:
			return "", fmt.Errorf("read %s, which goes with it: %w", first.ID, err)
		case live == nil || live.GetUID() != first.UID || len(controllerFinalizers(live.GetFinalizers())) == 0:
		case isTerminating(live):
			return "waits for " + first.ID.String() + ", which is " + terminatingWith(live.GetFinalizers()), nil
		case !ownerStands && p.now.Sub(it.Leaving.DeletedAt) < collectorPatience:
			return "waits for " + first.ID.String() + " to be deleted with it", nil
		}
		it.Leaving.Awaits = it.Leaving.Awaits[1:]
	}
	it.Leaving.Awaits = nil
	return "", nil
}

// explainTerminating says what keeps a deleted leftover itself from going. Its watch brings the next look.
func (p *pruning) explainTerminating(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	self := it.metadata(live)
	it.verdict, it.seenVersion = terminating, live.GetResourceVersion()
	if needsController(self) {
		it.finalized = []*kube.Metadata{self}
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
	message := "it is " + terminatingWith(self.Finalizers)
	for _, obstacle := range obstacles {
		message += "; " + obstacle
	}
	it.settle(v1.ResultDeleting, message)
	if (isClaim || it.IsNamespace()) && obstacles == nil && len(controllerFinalizers(self.Finalizers)) == 0 {
		deadline := live.GetDeletionTimestamp().Add(obstaclesWithin)
		it.unobstructed = !p.now.Before(deadline)
		if !it.unobstructed {
			it.retryAt = deadline
		}
	}
	return nil
}

package planner

import (
	"context"
	"errors"
	"math"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Limits on one plan or preview. The times are for work that no render counts, and leave out waiting.
const (
	maxPlanTime = 10 * time.Minute
	// timePerCluster is added to maxPlanTime. A cluster with ten public charts takes about a third of it.
	timePerCluster = 10 * time.Second
	maxPreviewTime = time.Minute
	// maxPlanBytes bounds the new objects of a plan.
	maxPlanBytes = 512 << 20
	// sharedRenderBytes is what large renders may use together before they go on one at a time.
	sharedRenderBytes = 256 << 20
)

// lane bounds how many plans are made at once, and so the cores and memory that templates can take.
type lane struct {
	planning *fairQueue
	// replanning is the queue of those that lost a race, which only plans of one workspace can run.
	replanning *fairQueue
	// builds is the queue of kustomizations, in which a workspace has one turn at a time.
	builds *fairQueue
	memory *engine.Memory
}

// newLane returns one in which no workspace can take the last slot.
func newLane(slots int) lane {
	return lane{
		planning: newFairQueue(slots, slots-1), replanning: newFairQueue(math.MaxInt, 1), builds: newFairQueue(2, 1),
		memory: engine.NewMemory(sharedRenderBytes),
	}
}

// laneFor keeps emergencies and undos apart from all other plans. Only a caller that could start one counts as having one.
func (s *Service) laneFor(caller auth.Caller, request *v1.Change) lane {
	urgent := request.Undo != "" && caller.May(auth.ControlRollouts) || request.Emergency && caller.May(auth.DeclareEmergency)
	if urgent && request.Then != v1.ThenCheck {
		return s.urgent
	}
	return s.ordinary
}

// slot is a place in a lane, held for a limited time.
type slot struct {
	// release gives up the place and stops the clock. end also ends the slot's context.
	release, end func()
	// extend gives it more time.
	extend func(time.Duration)
}

// unlimitedSlot is for the server's own plans, which wait in no lane.
func unlimitedSlot() slot {
	return slot{release: func() {}, end: func() {}, extend: func(time.Duration) {}}
}

// enter waits for a place. The context that it returns ends when the place has been held too long.
func (l lane) enter(ctx context.Context, limit time.Duration) (context.Context, slot, error) {
	leave, err := l.planning.acquire(ctx, auth.CallerOf(ctx).Workspace)
	if err != nil {
		return nil, slot{}, err
	}
	ctx = kustomizer.WithQueue(ctx, func(ctx context.Context) (func(), error) { return l.builds.acquire(ctx, auth.CallerOf(ctx).Workspace) })
	ctx, cancel := context.WithCancelCause(engine.WithMemory(ctx, l.memory))
	started := time.Now()
	timer := time.AfterFunc(limit, func() {
		cancel(refusal.Invalid("planning exceeds the limit of %.0f seconds; change fewer clusters at a time", time.Since(started).Seconds()))
	})
	extend := func(more time.Duration) {
		if timer.Stop() {
			timer.Reset(limit + more - time.Since(started))
		}
	}
	release := func() {
		timer.Stop()
		leave()
	}
	end := func() {
		release()
		cancel(nil)
	}
	return ctx, slot{release: release, end: end, extend: extend}, nil
}

// overtime returns the refusal of a slot that was held too long, or nil.
func overtime(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, refusal.ErrInvalid) {
		return cause
	}
	return nil
}

// checkPlanSize refuses a plan whose new objects exceed the limit.
func checkPlanSize(bytes int64) error {
	if bytes > maxPlanBytes {
		return refusal.Invalid("the plan exceeds the limit of %d MiB of new objects; change fewer clusters at a time", maxPlanBytes>>20)
	}
	return nil
}

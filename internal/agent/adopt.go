package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// mostDiffBytes bounds the values that a report shows of one takeover.
const mostDiffBytes = 32 << 10

// finding is what the agent has found in the place of an object that it has never applied.
type finding struct {
	// fresh tells that nothing has changed there since, and failed that it could not be looked at.
	fresh, failed bool
	exists        bool
	// takeover is set if the object is another's, and version names the state of it that was tried.
	takeover *v1.Takeover
	version  string
}

// survey looks for the objects that were there before Slipway. It goes ahead
// of all stages, so that one plan asks for all takeovers, and no hook runs before that.
func (e *enforcer) survey(ctx context.Context, now time.Time) error {
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for _, it := range e.items {
		if e.superseded.Load() {
			break
		}
		matters := e.release.AsksToAdopt || slices.ContainsFunc(e.hookSections, func(h *hooks) bool { return h.HooksOf == it.group.Name })
		due := !it.found.fresh || it.found.failed && !now.Before(it.retryAt)
		if matters && due && it.Fingerprint == "" && it.group.Mode != v1.ModeReport && !e.paused() {
			workers.Go(func() error {
				(&look{enforcer: e, it: it, now: now}).survey(ctx)
				return nil
			})
		}
	}
	_ = workers.Wait() // Each item keeps its own error.
	if e.superseded.Load() {
		return errSuperseded
	}
	withheld := map[string]bool{}
	for _, it := range e.items {
		withheld[it.group.Name] = withheld[it.group.Name] || e.withholds(it)
	}
	for _, it := range e.items {
		it.due = it.due || withheld[it.group.Name] != e.withheld[it.group.Name]
	}
	e.withheld = withheld
	return ctx.Err()
}

func (l *look) survey(ctx context.Context) {
	it := l.it
	err := l.load(ctx)
	if err == nil {
		err = l.assess(ctx)
	}
	it.found.fresh, it.found.failed, it.due = true, err != nil && !errors.Is(err, kube.ErrUnknownKind), true
	if it.found.failed {
		it.fail(l.now, err)
	}
	if it.found.exists = l.live != nil; it.found.exists {
		it.seenVersion = l.live.GetResourceVersion()
	}
}

// assess works out what taking the live object over would change, if it is another's. Whatever
// takes the place of an object that the agent has applied is drift, and is not asked about.
func (l *look) assess(ctx context.Context) error {
	it := l.it
	if !l.release.AsksToAdopt || it.Fingerprint != "" || it.group.Mode != v1.ModeSync && it.group.HooksOf == "" || l.isOwn(it.ObjectID) ||
		!kube.Foreign(l.live) || l.live.GetDeletionTimestamp() != nil {
		it.found.takeover, it.found.version = nil, ""
		return nil
	}
	l.remember()
	if it.TakenOver = true; it.found.version == l.live.GetResourceVersion() {
		return nil
	}
	err := l.rereading(ctx, func() (err error) {
		it.found.takeover, err = rehearse(ctx, l.rehearsal, it.Object, it.target, l.desired, l.live)
		return err
	})
	if it.found.version = ""; err == nil {
		it.found.version = l.live.GetResourceVersion()
	}
	return err
}

// rereading repeats a step that loses a race with another writer, such as a controller that updates the status.
func (l *look) rereading(ctx context.Context, step func() error) error {
	const mostTries = 5
	for try := 1; ; try++ {
		err := step()
		if !apierrors.IsConflict(err) || try == mostTries || l.live == nil {
			return err
		}
		live, unread := l.Cluster.Get(ctx, l.it.target)
		if live == nil || live.GetUID() != l.live.GetUID() {
			return errors.Join(err, unread)
		}
		if err := l.see(live); err != nil {
			return err
		}
	}
}

// rehearse tells what a takeover would change. One that the cluster refuses is still
// to be asked for: a CRD of the same release may mend that, or else a replacement.
func rehearse(ctx context.Context, r *kube.Rehearsal, object v1.Object, t kube.Target, desired, live *unstructured.Unstructured) (*v1.Takeover, error) {
	takeover := &v1.Takeover{From: kube.ManagedBy(live)}
	before, after, err := r.TakeOver(ctx, t, desired, live)
	switch _, unfit := errors.AsType[kube.UnfitError](err); {
	case unfit && len(object.Hidden()) > 0:
		takeover.Refusal = "it does not fit the schema of its kind"
	case unfit || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err):
		takeover.Refusal = kube.Explain(object, false, err)
	case err != nil:
		return nil, err
	}
	fields := liveFields(before, after, object.Hidden())
	takeover.Fields, takeover.Omitted = fit(fields)
	takeover.Restarts = object.APIGroup == "apps" && object.Kind != "ReplicaSet" && takeover.Refusal == "" &&
		slices.ContainsFunc(fields, func(field v1.FieldChange) bool { return strings.HasPrefix(field.Path, "/spec/template/") })
	shown, err := json.Marshal(fields)
	takeover.Digest = short(revision.Key(live.GetUID()).Digest(shown))
	return takeover, err
}

// fit bounds what is shown of some differences. It leaves out a field's values before it leaves out the field.
func fit(fields []v1.FieldChange) (shown []v1.FieldChange, omitted int) {
	room := mostDiffBytes
	size := func(f v1.FieldChange) int { return len(f.Path) + len(f.Label) + len(f.Before) + len(f.After) }
	for _, field := range fields {
		if size(field) > room {
			field = v1.FieldChange{Path: field.Path, Label: field.Label, Hidden: true}
		}
		if size(field) > room {
			omitted++
			continue
		}
		shown, room = append(shown, field), room-size(field)
	}
	return shown, omitted
}

// withholds reports whether an object is to be left alone because no approval covers its takeover as that is now.
func (e *enforcer) withholds(it *item) bool {
	takeover := it.found.takeover
	return takeover != nil && takeover.Changes() && !e.hasGrant(func(grant v1.Grant) bool {
		return grant.Action == v1.ActionAdopt && grant.Object == it.ObjectID && grant.Covers == takeover.Digest
	})
}

// leavesAlone settles an object that is not to be written yet. One that would not change waits for the rest of its
// group, so that turning the plan down leaves all of that to the old tool. So does a new webhook, which the old pods may not serve.
func (e *enforcer) leavesAlone(it *item) bool {
	switch takeover := it.found.takeover; {
	case e.withholds(it):
		it.settle(v1.ResultUnadopted, "it is managed by "+takeover.From+", and would change")
	case takeover != nil && !takeover.Changes() && e.withheld[it.group.Name]:
		it.settle(v1.ResultApplied, "it is as released, and is left to "+takeover.From+" while others of its group are")
	case takeover == nil && it.Fingerprint == "" && phase(it.ObjectID) == webhooks && e.withheld[it.group.Name]:
		it.settle(v1.ResultWaiting, "waits for the objects of its group to be taken over")
	default:
		return false
	}
	return true
}

// claim readies the owners of a live object for an apply of new content. It fails with a conflict if that has changed since it was assessed.
func (l *look) claim(ctx context.Context) error {
	switch takeover := l.it.found.takeover; {
	case takeover != nil:
		inherited, err := l.Cluster.Inherit(ctx, l.it.target, l.live, takeover.Changes())
		if err != nil {
			return err
		}
		l.live, l.it.found.takeover = inherited, nil
		l.Log.Info("taken over", "object", l.it.ObjectID.String(), "from", takeover.From)
	case l.live != nil && l.live.GetUID() == l.it.UID && l.it.Fingerprint != "":
		return l.evict(ctx) // The old tool may have run again since.
	}
	return nil
}

// evict ends others' claims on the fields that the agent sets in an object that it has taken over.
func (l *look) evict(ctx context.Context) error {
	if !l.it.TakenOver {
		return nil
	}
	return l.rereading(ctx, func() error {
		live, err := l.Cluster.Evict(ctx, l.it.target, l.live)
		if err == nil {
			l.live = live
		}
		return err
	})
}

package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// maxDiffBytes bounds the values that a report shows of one takeover.
const maxDiffBytes = 32 << 10

// existingObject is what the agent has found in the place of an object that it has never applied.
type existingObject struct {
	// checked means that nothing has changed there since the agent looked, and failed that it could not look.
	checked, failed bool
	found           bool
	// takeover is set if the object is another tool's. It was worked out from the resource version assessedVersion.
	takeover        *v1.Takeover
	assessedVersion string
}

// findExisting looks for the objects that were there before Slipway. It comes before
// all stages, so that one plan asks for all takeovers, and no hook runs before that.
func (p *pass) findExisting(ctx context.Context) error {
	var workers errgroup.Group
	workers.SetLimit(maxWorkers)
	for _, it := range p.items {
		if p.superseded.Load() {
			break
		}
		if p.needsExistenceCheck(it) {
			workers.Go(func() error {
				p.checkExistence(ctx, it)
				return nil
			})
		}
	}
	_ = workers.Wait() // Each item keeps its own error.
	if p.superseded.Load() {
		return errSuperseded
	}
	awaiting := map[string]bool{}
	for _, it := range p.items {
		if it.needsTakeoverApproval() {
			awaiting[it.group.Name] = true
		}
	}
	for _, it := range p.items {
		if awaiting[it.group.Name] != p.awaitingTakeover[it.group.Name] {
			it.due = true
		}
	}
	p.awaitingTakeover = awaiting
	return ctx.Err()
}

func (p *pass) needsExistenceCheck(it *item) bool {
	if !it.neverApplied() || it.group.Mode == v1.ModeReport || p.paused() {
		return false
	}
	// A chart's hooks depend on whether its objects exist, even in a cluster where a takeover needs no approval.
	hasHooks := slices.ContainsFunc(p.hookSections, func(h *hookSection) bool { return h.HooksOf == it.group.Name })
	due := !it.existing.checked || it.existing.failed && !p.now.Before(it.retryAt)
	return due && (p.template.release.AsksToAdopt || hasHooks)
}

func (p *pass) checkExistence(ctx context.Context, it *item) {
	s := &objectSync{pass: p, it: it}
	err := s.readLive(ctx)
	if err == nil {
		err = s.assessTakeover(ctx)
	}
	it.due = true
	it.existing.checked = true
	it.existing.failed = err != nil && !errors.Is(err, kube.ErrUnknownKind)
	it.existing.found = s.live != nil
	if it.existing.failed {
		it.fail(p.now, err)
	}
	if it.existing.found {
		it.seenVersion = s.live.GetResourceVersion()
	}
}

// assessTakeover works out what taking over the live object would change, if that is another tool's.
// Whatever replaces an object that the agent has applied is drift, and needs no approval.
func (s *objectSync) assessTakeover(ctx context.Context) error {
	it := s.it
	isWritten := it.group.Mode == v1.ModeSync || it.group.HooksOf != ""
	isForeign := it.neverApplied() && !s.isOwn(it.ObjectID) && kube.IsForeign(s.live) && !isTerminating(s.live)
	if !s.template.release.AsksToAdopt || !isWritten || !isForeign {
		it.existing.takeover = nil
		it.existing.assessedVersion = ""
		return nil
	}
	it.recordUnmanaged(s.live)
	it.TakenOver = true
	if it.existing.assessedVersion == s.live.GetResourceVersion() {
		return nil
	}
	it.existing.assessedVersion = ""
	err := s.retryOnConflict(ctx, func() (err error) {
		it.existing.takeover, err = previewTakeover(ctx, s.dryRunner, it.Object, it.target, s.desired, s.live)
		return err
	})
	if err != nil {
		return err
	}
	it.existing.assessedVersion = s.live.GetResourceVersion()
	return nil
}

// previewTakeover returns what a takeover would change. One that the cluster refuses is still put up
// for approval: a CRD of the same release may make it valid, or else a replacement can follow.
func previewTakeover(
	ctx context.Context, runner *kube.DryRunner, object v1.Object, t kube.Target, desired, live *unstructured.Unstructured,
) (*v1.Takeover, error) {
	takeover := &v1.Takeover{From: kube.ManagedBy(live)}
	before, after, err := runner.TakeOver(ctx, t, desired, live)
	_, isSchemaError := errors.AsType[kube.SchemaError](err)
	switch {
	case isSchemaError && len(object.Hidden()) > 0:
		takeover.Refusal = "it does not fit the schema of its kind"
	case isSchemaError || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err):
		takeover.Refusal = kube.Explain(object, false, err)
	case err != nil:
		return nil, err
	}
	fields := diffLive(before, after, object.Hidden())
	takeover.Fields, takeover.Omitted = truncateDiff(fields)
	changesPods := slices.ContainsFunc(fields, func(field v1.FieldChange) bool { return strings.HasPrefix(field.Path, "/spec/template/") })
	takeover.Restarts = changesPods && object.APIGroup == "apps" && object.Kind != "ReplicaSet" && takeover.Refusal == ""
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, fmt.Errorf("encode the differences: %w", err)
	}
	takeover.Digest = shortHash(revision.Key(live.GetUID()).Digest(encoded))
	return takeover, nil
}

// truncateDiff bounds the size of some differences. It leaves out a field's values before it leaves out the field.
func truncateDiff(fields []v1.FieldChange) (shown []v1.FieldChange, omitted int) {
	room := maxDiffBytes
	size := func(f v1.FieldChange) int { return len(f.Path) + len(f.Label) + len(f.Before) + len(f.After) }
	for _, field := range fields {
		if size(field) > room {
			field = v1.FieldChange{Path: field.Path, Label: field.Label, Hidden: true}
		}
		if size(field) > room {
			omitted++
			continue
		}
		shown = append(shown, field)
		room -= size(field)
	}
	return shown, omitted
}

// needsTakeoverApproval reports whether a takeover would change an object in a way that no approval covers.
func (it *item) needsTakeoverApproval() bool {
	takeover := it.existing.takeover
	return takeover != nil && takeover.Changes() && !it.unit.grants.allowsTakeover(it.ObjectID, takeover.Digest)
}

// holdForTakeover reports whether an object must not be written yet, and if so records why.
//
// An object that would not change waits for the rest of its group, so that rejecting the plan leaves
// the whole group to the old tool. So does a new webhook, which the old pods may not serve.
func (r *reconciler) holdForTakeover(it *item) bool {
	takeover := it.existing.takeover
	groupWaits := r.awaitingTakeover[it.group.Name]
	switch {
	case it.needsTakeoverApproval():
		it.setResult(v1.ResultUnadopted, "it is managed by "+takeover.From+", and would change")
	case groupWaits && takeover != nil && !takeover.Changes():
		it.setResult(v1.ResultApplied, "it is as released, and is left to "+takeover.From+" while others of its group are")
	case groupWaits && takeover == nil && it.neverApplied() && phase(it.ObjectID) == phaseWebhooks:
		it.setResult(v1.ResultWaiting, "waits for the objects of its group to be taken over")
	default:
		return false
	}
	return true
}

// takeOwnership prepares the field owners of a live object for an apply of new content.
// It fails with a conflict if the object has changed since its takeover was assessed.
func (s *objectSync) takeOwnership(ctx context.Context) error {
	it := s.it
	takeover := it.existing.takeover
	if takeover == nil {
		if s.live != nil && s.live.GetUID() == it.UID && !it.neverApplied() {
			return s.removeCoOwners(ctx) // The old tool may have run again since.
		}
		return nil
	}
	taken, err := s.Cluster.Ownership(it.target).TakeFromInstallers(ctx, s.live, takeover.Changes())
	if err != nil {
		return fmt.Errorf("take over its fields: %w", err)
	}
	s.live = taken
	it.existing.takeover = nil
	s.Log.Info("taken over", "object", it.ObjectID.String(), "from", takeover.From)
	return nil
}

// removeCoOwners makes the agent the only owner of the fields that it sets, in an object that it has taken over.
func (s *objectSync) removeCoOwners(ctx context.Context) error {
	if !s.it.TakenOver {
		return nil
	}
	return s.retryOnConflict(ctx, func() error {
		live, err := s.Cluster.Ownership(s.it.target).RemoveCoOwners(ctx, s.live)
		if err != nil {
			return fmt.Errorf("remove the other owners of its fields: %w", err)
		}
		s.live = live
		return nil
	})
}

package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// maxDryRunWorkers leaves the reconciler its share of the API server.
const maxDryRunWorkers = 4

// answerDryRuns does the dry runs that the server asks for, one after another. It shares no state with the reconciler.
func (c *connection) answerDryRuns(ctx context.Context) error {
	for {
		select {
		case id := <-c.dryRuns:
			if err := c.answerDryRun(ctx, id); err != nil && ctx.Err() == nil {
				c.Log.Warn("cannot answer a dry run", "error", err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *connection) answerDryRun(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := c.Server.Agent().DryRun(ctx, id)
	if err != nil {
		return fmt.Errorf("fetch it: %w", err)
	}
	var result v1.DryRunResult
	if request.Lookups != nil {
		result.Answers = answerLookups(ctx, c.Config, request.Lookups, *c.held.Load())
	} else {
		result = dryRun(ctx, c.Config, request)
	}
	if err := c.Server.Agent().AnswerDryRun(ctx, id, result); err != nil {
		return fmt.Errorf("send the result: %w", err)
	}
	return nil
}

// dryRun returns what applying a revision would do to the live objects. It changes nothing.
func dryRun(ctx context.Context, config Config, request *v1.DryRun) v1.DryRunResult {
	config.Cluster.MarkKindsStale()
	runs := dryRunObjects(ctx, config, request)
	var result v1.DryRunResult
	for _, run := range runs {
		redefinesGroup := func(other *objectDryRun) bool {
			return other.IsCRD() && other.change.Action == v1.ActionUpdate && strings.HasSuffix(other.Name, "."+run.APIGroup)
		}
		switch {
		case run.refusal != "" && slices.ContainsFunc(runs, redefinesGroup):
			run.setChange(v1.ActionUpdate, "not tried: a CRD of its API group changes first")
			result.Changes = append(result.Changes, run.change)
		case run.refusal != "":
			result.Refusals = append(result.Refusals, run.refusal)
		case run.change.Action != "":
			result.Changes = append(result.Changes, run.change)
		}
	}
	for _, change := range plan.Diff(&revision.Revision{Groups: request.Former}, &revision.Revision{Groups: request.Groups}) {
		if change.Action == v1.ActionDelete && mayExist(ctx, config.Cluster, change.ObjectID) {
			result.Changes = append(result.Changes, change)
		}
	}
	return result
}

// dryRunObjects tries each object of a revision, except for hooks: no dry run shows what those do.
func dryRunObjects(ctx context.Context, config Config, request *v1.DryRun) []*objectDryRun {
	released := map[v1.ObjectID]v1.Object{}
	for _, object := range revision.Objects(request.Former) {
		released[object.ObjectID] = object
	}
	takeovers := kube.NewDryRunner(config.Cluster)
	var runs []*objectDryRun
	var workers errgroup.Group
	workers.SetLimit(maxDryRunWorkers)
	for group, object := range revision.Objects(request.Groups) {
		if group.HooksOf != "" {
			continue
		}
		run := &objectDryRun{Object: object, cluster: config.Cluster, mode: group.Mode, namespaces: request.Namespaces, released: released[object.ObjectID]}
		if request.AsksToAdopt && !config.isOwn(object.ObjectID) {
			run.takeovers = takeovers
		}
		runs = append(runs, run)
		workers.Go(func() error {
			if err := run.try(ctx); err != nil {
				run.refusal = fmt.Sprintf("%s: %s", run.ObjectID, kube.Explain(run.Object, len(run.released.Hidden()) > 0, err))
			}
			return nil
		})
	}
	_ = workers.Wait() // Each run keeps its own error.
	return runs
}

// mayExist reports true if it cannot tell, so that a plan rather shows a deletion too many.
func mayExist(ctx context.Context, cluster *kube.Client, id v1.ObjectID) bool {
	target, err := cluster.Locate(id)
	if err != nil {
		return !errors.Is(err, kube.ErrUnknownKind)
	}
	live, err := cluster.Get(ctx, target)
	return live != nil || err != nil
}

// objectDryRun is the dry run of one object.
type objectDryRun struct {
	v1.Object
	cluster *kube.Client
	mode    v1.GroupMode
	// namespaces are as in a release.
	namespaces []string
	// released is the object in the current release, if it is there.
	released v1.Object
	// takeovers is nil unless taking the object from another tool would require an approval.
	takeovers *kube.DryRunner

	// change has no action if nothing would change.
	change  v1.ObjectChange
	refusal string
}

func (d *objectDryRun) setChange(action v1.Action, note string, fields ...v1.FieldChange) {
	d.change = v1.ObjectChange{
		Action:      action,
		ObjectID:    d.ObjectID,
		Destructive: action == v1.ActionReplace,
		Note:        note,
		Fields:      append([]v1.FieldChange{}, fields...),
	}
}

// try sets the change, or returns why the cluster would refuse the object.
func (d *objectDryRun) try(ctx context.Context) error {
	if d.mode == v1.ModeReport || d.mode == v1.ModeOnce && d.released.JSON != nil {
		return nil
	}
	target, err := d.cluster.Locate(d.ObjectID, versionOf(d.Object))
	if errors.Is(err, kube.ErrUnknownKind) {
		d.setChange(v1.ActionCreate, "not tried: the cluster does not serve its kind and version yet")
		return nil
	}
	if err != nil {
		return err
	}
	if err := checkScope(d.ObjectID, target, d.namespaces); err != nil {
		return err
	}
	desired, err := kube.Decode(d.Object, target)
	if err != nil {
		return err
	}
	live, err := d.cluster.Get(ctx, target)
	if err != nil {
		return err
	}
	if live != nil && d.mode == v1.ModeOnce {
		return nil
	}
	kube.OmitUnmanagedFields(desired, live, d.Ignore)
	if d.takeovers != nil && kube.IsForeign(live) {
		return d.tryTakeover(ctx, target, desired, live)
	}
	return d.tryApply(ctx, target, desired, live)
}

func (d *objectDryRun) tryApply(ctx context.Context, target kube.Target, desired, live *unstructured.Unstructured) error {
	before, after, err := d.cluster.DryRun(ctx, target, desired, live)
	switch {
	case kube.IsMissingNamespace(err):
		d.setChange(v1.ActionCreate, "not tried: its namespace is not there yet")
	case live != nil && d.cluster.ReplacementWouldSucceed(ctx, target, desired, err):
		d.setChange(v1.ActionReplace, "it cannot be updated")
	case err != nil:
		return err
	case live == nil:
		d.setChange(v1.ActionCreate, "")
	default:
		fields := diffLive(before, after, slices.Concat(d.Hidden(), d.released.Hidden()))
		if len(fields) > 0 {
			d.setChange(v1.ActionUpdate, "", fields...)
		}
	}
	return nil
}

func (d *objectDryRun) tryTakeover(ctx context.Context, target kube.Target, desired, live *unstructured.Unstructured) error {
	object := d.Object
	object.Secrets = slices.Concat(d.Secrets, d.released.Secrets)
	takeover, err := previewTakeover(ctx, d.takeovers, object, target, desired, live)
	if err != nil {
		return err
	}
	if takeover.Changes() {
		d.change = plan.TakeoverChange(takeover, d.ObjectID)
	}
	return nil
}

// diffLive compares two states of a live object. It shows no value at all of an object that holds
// or has held a secret, since controllers and webhooks may have moved or copied that anywhere.
func diffLive(before, after map[string]any, hidden []string) []v1.FieldChange {
	old, _ := json.Marshal(before) // Both were read from JSON.
	applied, _ := json.Marshal(after)
	fields := plan.Fields(old, applied, hidden, hidden)
	if len(hidden) > 0 {
		for i, field := range fields {
			fields[i] = v1.FieldChange{Path: field.Path, Hidden: true}
		}
	}
	return fields
}

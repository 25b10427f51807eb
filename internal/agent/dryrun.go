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
	"github.com/slipway-fleet/slipway/internal/plan"
)

// mostDryRunsAtOnce leaves the enforcer its share of the API server.
const mostDryRunsAtOnce = 4

// answer does the dry runs that the server asks for, one after another. It shares nothing with the enforcer.
func (l *link) answer(ctx context.Context) error {
	for {
		select {
		case id := <-l.dryRuns:
			if err := l.answerOne(ctx, id); err != nil && ctx.Err() == nil {
				l.Log.Warn("cannot answer a dry run", "error", err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *link) answerOne(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	question, err := l.Server.Agent().DryRun(ctx, id)
	if err != nil {
		return err
	}
	return l.Server.Agent().AnswerDryRun(ctx, id, dryRun(ctx, l.Config, question))
}

// trial is the dry run of one object.
type trial struct {
	v1.Object
	mode v1.GroupMode
	// former is the object as it is released now, if it is.
	former v1.Object
	// rehearsal is nil unless another tool's objects are taken over by a plan of their own.
	rehearsal *kube.Rehearsal

	change  v1.ObjectChange
	refusal string
}

// dryRun tells what applying a revision would do to the live objects. It changes nothing.
func dryRun(ctx context.Context, config Config, question *v1.DryRun) (result v1.DryRunResult) {
	cluster := config.Cluster
	cluster.DoubtKinds()
	former := map[v1.ObjectID]v1.Object{}
	for _, object := range revision.Objects(question.Former) {
		former[object.ObjectID] = object
	}
	var rehearsal *kube.Rehearsal
	if question.AsksToAdopt {
		rehearsal = cluster.NewRehearsal()
	}
	var trials []*trial
	var running errgroup.Group
	running.SetLimit(mostDryRunsAtOnce)
	for group, object := range revision.Objects(question.Groups) {
		if group.HooksOf != "" { // What a hook does, no dry run shows.
			continue
		}
		t := &trial{Object: object, mode: group.Mode, former: former[object.ObjectID]}
		if !config.isOwn(object.ObjectID) {
			t.rehearsal = rehearsal
		}
		trials = append(trials, t)
		running.Go(func() error {
			if err := t.run(ctx, cluster); err != nil {
				t.refusal = fmt.Sprintf("%s: %s", t.ObjectID, kube.Explain(t.Object, len(t.former.Hidden()) > 0, err))
			}
			return nil
		})
	}
	_ = running.Wait() // Each trial keeps its own error.
	for _, t := range trials {
		redefines := func(other *trial) bool {
			return other.IsCRD() && other.change.Action == v1.ActionUpdate && strings.HasSuffix(other.Name, "."+t.APIGroup)
		}
		switch {
		case t.refusal != "" && slices.ContainsFunc(trials, redefines):
			result.Changes = append(result.Changes, v1.ObjectChange{Action: v1.ActionUpdate, ObjectID: t.ObjectID, Fields: []v1.FieldChange{}, Note: "not tried: a CRD of its API group changes first"})
		case t.refusal != "":
			result.Refusals = append(result.Refusals, t.refusal)
		case t.change.Action != "":
			result.Changes = append(result.Changes, t.change)
		}
	}
	for _, change := range plan.Diff(&revision.Revision{Groups: question.Former}, &revision.Revision{Groups: question.Groups}) {
		if change.Action == v1.ActionDelete && exists(ctx, cluster, change.ObjectID) {
			result.Changes = append(result.Changes, change)
		}
	}
	return result
}

// exists errs on the side of showing a deletion.
func exists(ctx context.Context, cluster *kube.Client, id v1.ObjectID) bool {
	target, err := cluster.Locate(id)
	if err != nil {
		return !errors.Is(err, kube.ErrUnknownKind)
	}
	live, err := cluster.Get(ctx, target)
	return live != nil || err != nil
}

func (t *trial) run(ctx context.Context, cluster *kube.Client) error {
	found := func(action v1.Action, note string, fields ...v1.FieldChange) error {
		t.change = v1.ObjectChange{Action: action, ObjectID: t.ObjectID, Destructive: action == v1.ActionReplace, Note: note, Fields: append([]v1.FieldChange{}, fields...)}
		return nil
	}
	if t.mode == v1.ModeReport || t.mode == v1.ModeOnce && t.former.JSON != nil {
		return nil
	}
	target, err := cluster.Locate(t.ObjectID, versionOf(t.Object))
	if errors.Is(err, kube.ErrUnknownKind) {
		return found(v1.ActionCreate, "not tried: the cluster does not serve its kind and version yet")
	} else if err != nil {
		return err
	}
	desired, err := kube.Decode(t.Object, target)
	if err != nil {
		return err
	}
	live, err := cluster.Get(ctx, target)
	if err != nil || live != nil && t.mode == v1.ModeOnce {
		return err
	}
	kube.YieldFields(desired, live, t.Ignore)
	if t.rehearsal != nil && kube.Foreign(live) {
		return t.takeOver(ctx, target, desired, live)
	}
	before, after, err := cluster.DryRun(ctx, target, desired, live)
	switch {
	case kube.MissingNamespace(err):
		return found(v1.ActionCreate, "not tried: its namespace is not there yet")
	case apierrors.IsInvalid(err) && live != nil && cluster.OnlyReplacing(ctx, target, desired, err):
		return found(v1.ActionReplace, "it cannot be updated")
	case err != nil:
		return err
	case live == nil:
		return found(v1.ActionCreate, "")
	}
	if fields := liveFields(before, after, slices.Concat(t.Hidden(), t.former.Hidden())); len(fields) > 0 {
		return found(v1.ActionUpdate, "", fields...)
	}
	return nil
}

func (t *trial) takeOver(ctx context.Context, target kube.Target, desired, live *unstructured.Unstructured) error {
	object := t.Object
	object.Secrets = slices.Concat(t.Secrets, t.former.Secrets)
	takeover, err := rehearse(ctx, t.rehearsal, object, target, desired, live)
	if err == nil && takeover.Changes() {
		t.change = plan.TakeoverChange(takeover, t.ObjectID)
	}
	return err
}

// liveFields shows no value of an object that holds or has held a secret: in a
// live object, controllers and webhooks may have moved or copied that anywhere.
func liveFields(before, after map[string]any, hidden []string) []v1.FieldChange {
	old, _ := json.Marshal(before) // Both were read from JSON.
	applied, _ := json.Marshal(after)
	fields := plan.Fields(old, applied, hidden, hidden)
	for i := 0; i < len(fields) && len(hidden) > 0; i++ {
		fields[i] = v1.FieldChange{Path: fields[i].Path, Hidden: true}
	}
	return fields
}

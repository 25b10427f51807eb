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
	question, err := l.Server.DryRun(ctx, id)
	if err != nil {
		return err
	}
	return l.Server.AnswerDryRun(ctx, id, dryRun(ctx, l.Config, question))
}

// trial is the dry run of one object.
type trial struct {
	revision.Object
	mode revision.Mode
	// former is the object as it is released now, if it is.
	former revision.Object
	// rehearsal is nil unless another tool's objects are taken over by a plan of their own.
	rehearsal *kube.Rehearsal

	change  plan.Change
	refusal string
}

// dryRun tells what applying a revision would do to the live objects. It changes nothing.
func dryRun(ctx context.Context, config Config, question *v1.DryRun) (result v1.DryRunResult) {
	cluster := config.Cluster
	cluster.DoubtKinds()
	former := map[revision.ID]revision.Object{}
	for _, object := range revision.Objects(question.Former) {
		former[object.ID] = object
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
		t := &trial{Object: object, mode: group.Mode, former: former[object.ID]}
		if !config.isOwn(object.ID) {
			t.rehearsal = rehearsal
		}
		trials = append(trials, t)
		running.Go(func() error {
			if err := t.run(ctx, cluster); err != nil {
				t.refusal = fmt.Sprintf("%s: %s", t.ID, kube.Explain(t.Object, len(t.former.Hidden()) > 0, err))
			}
			return nil
		})
	}
	_ = running.Wait() // Each trial keeps its own error.
	for _, t := range trials {
		redefines := func(other *trial) bool {
			return other.IsCRD() && other.change.Action == revision.Update && strings.HasSuffix(other.Name, "."+t.APIGroup)
		}
		switch {
		case t.refusal != "" && slices.ContainsFunc(trials, redefines):
			result.Changes = append(result.Changes, plan.Change{Action: revision.Update, ID: t.ID, Fields: []plan.Field{}, Note: "not tried: a CRD of its API group changes first"})
		case t.refusal != "":
			result.Refusals = append(result.Refusals, t.refusal)
		case t.change.Action != "":
			result.Changes = append(result.Changes, t.change)
		}
	}
	for _, change := range plan.Diff(&revision.Revision{Groups: question.Former}, &revision.Revision{Groups: question.Groups}) {
		if change.Action == revision.Delete && exists(ctx, cluster, change.ID) {
			result.Changes = append(result.Changes, change)
		}
	}
	return result
}

// exists errs on the side of showing a deletion.
func exists(ctx context.Context, cluster *kube.Client, id revision.ID) bool {
	target, err := cluster.Locate(id)
	if err != nil {
		return !errors.Is(err, kube.ErrUnknownKind)
	}
	live, err := cluster.Get(ctx, target)
	return live != nil || err != nil
}

func (t *trial) run(ctx context.Context, cluster *kube.Client) error {
	found := func(action revision.Action, note string, fields ...plan.Field) error {
		t.change = plan.Change{Action: action, ID: t.ID, Destructive: action == revision.Replace, Note: note, Fields: append([]plan.Field{}, fields...)}
		return nil
	}
	if t.mode == revision.Report || t.mode == revision.Once && t.former.JSON != nil {
		return nil
	}
	target, err := cluster.Locate(t.ID, versionOf(t.Object))
	if errors.Is(err, kube.ErrUnknownKind) {
		return found(revision.Create, "not tried: the cluster does not serve its kind and version yet")
	} else if err != nil {
		return err
	}
	desired, err := kube.Decode(t.Object, target)
	if err != nil {
		return err
	}
	live, err := cluster.Get(ctx, target)
	if err != nil || live != nil && t.mode == revision.Once {
		return err
	}
	kube.YieldFields(desired, live, t.Ignore)
	if t.rehearsal != nil && kube.Foreign(live) {
		return t.takeOver(ctx, target, desired, live)
	}
	before, after, err := cluster.DryRun(ctx, target, desired, live)
	switch {
	case kube.MissingNamespace(err):
		return found(revision.Create, "not tried: its namespace is not there yet")
	case apierrors.IsInvalid(err) && live != nil && cluster.OnlyReplacing(ctx, target, desired, err):
		return found(revision.Replace, "it cannot be updated")
	case err != nil:
		return err
	case live == nil:
		return found(revision.Create, "")
	}
	if fields := liveFields(before, after, slices.Concat(t.Hidden(), t.former.Hidden())); len(fields) > 0 {
		return found(revision.Update, "", fields...)
	}
	return nil
}

func (t *trial) takeOver(ctx context.Context, target kube.Target, desired, live *unstructured.Unstructured) error {
	object := t.Object
	object.Secrets = slices.Concat(t.Secrets, t.former.Secrets)
	takeover, err := rehearse(ctx, t.rehearsal, object, target, desired, live)
	if err == nil && takeover.Changes() {
		t.change = takeover.Change(t.ID)
	}
	return err
}

// liveFields shows no value of an object that holds or has held a secret: in a
// live object, controllers and webhooks may have moved or copied that anywhere.
func liveFields(before, after map[string]any, hidden []string) []plan.Field {
	old, _ := json.Marshal(before) // Both were read from JSON.
	applied, _ := json.Marshal(after)
	fields := plan.Fields(old, applied, hidden, hidden)
	for i := 0; i < len(fields) && len(hidden) > 0; i++ {
		fields[i] = plan.Field{Path: fields[i].Path, Hidden: true}
	}
	return fields
}

package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// dryRun has the agents try a plan's revisions, and waits for their answers. It
// asks the clusters that do not change too, since those may have drifted.
func (f *Fleet) dryRun(ctx context.Context, d *draft, patience time.Duration) (*v1.LiveDiff, error) {
	id, live := uuid.Must(uuid.NewV7()).String(), &v1.LiveDiff{Unasked: map[string]string{}}
	parts := slices.SortedFunc(slices.Values(slices.Concat(d.Parts, d.Settled)), func(a, b plan.Part) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	parts = slices.DeleteFunc(parts, func(part plan.Part) bool {
		why := "it does not exist yet"
		if stored := d.base.clusters[part.Spec.Name]; stored != nil {
			why = stored.Offline(f.Now())
		}
		if why != "" {
			live.Unasked[part.Spec.Name] = why
		}
		return why != ""
	})
	err := f.write(ctx, auth.Plan, func(c *change) error {
		err := c.SaveBlobs(d.base.blobs)
		for i := 0; i < len(parts) && err == nil; i++ {
			c.wake(parts[i].Spec.UUID())
			err = c.AskDryRun(id, parts[i].Spec.UUID(), parts[i].Revision, patience)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	results, err := f.awaitDryRun(ctx, id, patience)
	var groups plan.Grouping
	for _, part := range parts {
		name := part.Spec.Name
		result, answered := results[part.Spec.UUID()]
		switch {
		case !answered:
			live.Unasked[name] = fmt.Sprintf("its agent has not answered in %s: it has stopped, is busy, or is too old for dry runs", patience)
		case len(result.Changes) > 0:
			groups.Add(result.Changes, part.Spec, d.base.Clusters[name])
		case len(result.Refusals) == 0:
			live.Unchanged++
		}
		var refusals v1.Problems
		for _, message := range result.Refusals {
			refusals.Add(v1.Position{}, "", "dry run: %s", message)
		}
		if refusals != nil {
			live.Refused = append(live.Refused, v1.BlockedCluster{Cluster: name, Errors: refusals.Of(name)})
		}
	}
	live.Groups = groups.List()
	return live, err
}

func (f *Fleet) awaitDryRun(ctx context.Context, id string, patience time.Duration) (results map[string]v1.DryRunResult, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for left := 1; left > 0 && err == nil && waiting.Err() == nil; {
		select {
		case <-time.After(100 * time.Millisecond):
			left, err = query(ctx, f, auth.Read, func(tx *store.Tx) (int, error) { return tx.UnansweredDryRuns(id) })
		case <-waiting.Done():
		}
	}
	err = errors.Join(err, f.write(context.WithoutCancel(ctx), auth.Plan, func(c *change) (err error) {
		results, err = c.TakeDryRuns(id)
		return err
	}))
	return results, err
}

// DryRun returns what an agent is asked to try.
func (f *Fleet) DryRun(ctx context.Context, id string) (*v1.DryRun, error) {
	return query(ctx, f, auth.Serve, func(tx *store.Tx) (*v1.DryRun, error) {
		digest, err := tx.DryRunRevision(id, f.by.Cluster)
		if errors.Is(err, store.ErrNotFound) {
			return nil, refuse(ErrNotFound, "nobody waits for the dry run %s", problem.Quote(id))
		}
		stored, unread := tx.ClusterByID(f.by.Cluster)
		if err := errors.Join(err, unread); err != nil {
			return nil, err
		}
		next, err := tx.Revision(digest)
		former, unread := tx.Revision(stored.Revision)
		if err := errors.Join(err, unread); err != nil {
			return nil, err
		}
		return &v1.DryRun{Groups: next.Groups, Former: former.Groups, AsksToAdopt: asksToAdopt(stored)}, nil
	})
}

// AnswerDryRun stores what an agent has found.
func (f *Fleet) AnswerDryRun(id string, result v1.DryRunResult) error {
	return f.writeSmall(func(c *change) error { return c.Tx.AnswerDryRun(id, f.by.Cluster, result) })
}

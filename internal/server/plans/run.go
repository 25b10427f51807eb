package plans

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// run does the work that follows a plan's start or approval. Any number may do so at once: each transaction
// reads how far the work has come, does the next chunk, and stores that.
type run struct {
	*Service
	id string
	// loaded is read outside the transactions, for the version of work. Both are nil until then.
	*loaded
	work     *plandb.Work
	enroller *rollouts.Enroller

	// strict tells that the start can still be refused, and refuseStale that a single stale part does that.
	strict, refuseStale bool
	// removals and notes tell the caller what happened besides.
	removals []pending.Removal
	notes    []string
}

// resumed returns a run for whatever is left to do for a plan.
func (s *Service) resumed(id string) *run { return &run{Service: s, id: id} }

// phase is one step of the work. It does one chunk, and returns how many clusters or documents that had.
// Once that is less than a full chunk, the next phase follows.
type phase struct {
	chunk func(*run, *db.Tx) (done int, finished bool, _ error)
	next  plandb.Phase
}

func phaseOf(name plandb.Phase) phase {
	return map[plandb.Phase]phase{
		plandb.Cancel:         {(*run).cancelOlder, plandb.Open},
		plandb.Open:           {(*run).openParts, plandb.Adopt},
		plandb.Check:          {(*run).checkApproved, plandb.Adopt},
		plandb.Adopt:          {(*run).saveOwnerships, plandb.CreateClusters},
		plandb.CreateClusters: {(*run).createClusters, plandb.Prune},
		plandb.Prune:          {(*run).prune, plandb.Place},
		plandb.Enroll:         {(*run).enroll, ""},
	}[name]
}

// firstChunk begins the work in the transaction that has decided on it. For most plans that is all but their rollout.
func (r *run) firstChunk(tx *db.Tx, first plandb.Phase, refuseStale bool) (err error) {
	if r.work, err = plandb.BeginWork(tx, r.id, first); err != nil {
		return err
	}
	replaced := slices.Clone(r.content.Replaces)
	for _, cancelled := range r.Summary.Cancels {
		replaced = append(replaced, cancelled.Plan)
	}
	r.work.Replaces = strings.Join(replaced, " ")
	r.strict, r.refuseStale = true, refuseStale
	defer func() { r.strict = false }()
	return r.advance(tx)
}

// advance works until the transaction has done enough, the work is finished, or the members must be placed.
func (r *run) advance(tx *db.Tx) error {
	for done := 0; done < tx.ChunkSize && r.work.Phase != plandb.Place; {
		current := phaseOf(r.work.Phase)
		count, finished, err := current.chunk(r, tx)
		if err != nil {
			return err
		}
		done += count
		if !finished {
			continue
		}
		if r.State == v1.PlanWaiting && r.work.Phase == plandb.Open || current.next == "" {
			return r.end(tx)
		}
		r.work.Phase, r.work.DoneUpTo = current.next, ""
	}
	if r.work.Phase == plandb.Place {
		left, err := plandb.HasParts(tx, r.id)
		if err != nil {
			return err
		}
		if !left {
			return r.endWithoutRollout(tx)
		}
	}
	return plandb.SaveWork(tx, r.work)
}

func (r *run) end(tx *db.Tx) error {
	r.work = nil
	if err := plandb.EndWork(tx, r.id); err != nil || r.State == v1.PlanWaiting {
		return err
	}
	if err := plandb.SaveContent(tx, r.id, db.Sealed{}); err != nil {
		return err
	}
	return rolloutdb.KeepDue(tx, r.id)
}

func (r *run) endWithoutRollout(tx *db.Tx) error {
	r.work = nil
	lost, err := plandb.HasLostAll(tx, r.id)
	if err != nil {
		return err
	}
	outcome := v1.PlanReleased
	if lost {
		outcome = v1.PlanSuperseded
	}
	if _, err := plandb.Move(tx, r.id, v1.PlanRollingOut, outcome); err != nil {
		return err
	}
	return plandb.EndWork(tx, r.id)
}

// drive does all that is left, in the name of whoever has caused it. That one's rights have been checked.
func (r *run) drive(ctx context.Context) error {
	return r.driveWhile(ctx, func(*plandb.Work) bool { return true })
}

func (r *run) driveWhile(ctx context.Context, goOn func(*plandb.Work) bool) error {
	workspace := auth.CallerOf(ctx).Workspace
	if r.loaded == nil {
		if err := r.reload(auth.AsServer(ctx, workspace)); err != nil {
			return err
		}
	}
	for r.work != nil && goOn(r.work) {
		actor := auth.System(r.work.Actor, workspace)
		actor.Address = r.work.Address
		acting := auth.WithCaller(ctx, actor)
		var err error
		if r.work.Phase == plandb.Place {
			err = r.place(acting)
		} else {
			err = r.write(acting, r.advance)
		}
		if errors.Is(err, errMoved) {
			err = r.reload(acting)
		}
		if err != nil {
			return fmt.Errorf("carry out plan %s: %w", r.id, err)
		}
	}
	return nil
}

// reload leaves work nil if there is none but closing.
func (r *run) reload(ctx context.Context) error {
	return r.DB.Read(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		r.work = nil
		work, err := plandb.WorkOf(tx, r.id)
		if err != nil || work == nil || work.Phase == plandb.Close {
			return err
		}
		stored, err := plandb.Get(tx, r.id)
		if err != nil {
			return err
		}
		r.work = work
		r.loaded, err = load(tx, stored)
		return err
	})
}

// write runs one transaction of the work, from where that is now. It fails with errMoved if what is loaded no longer holds.
func (r *run) write(ctx context.Context, run func(*db.Tx) error) error {
	return r.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		work, err := plandb.WorkOf(tx, r.id)
		if err != nil {
			return err
		}
		if work == nil || work.Version != r.work.Version {
			return errMoved
		}
		r.work = work
		return run(tx)
	})
}

// finish drives a run to its end, takes the first step of the rollout, and returns the plan. The work goes on if the caller leaves.
func (s *Service) finish(ctx context.Context, r *run) (*v1.Plan, error) {
	if err := s.complete(context.WithoutCancel(ctx), r); err != nil {
		return nil, err
	}
	return s.reply(ctx, r.id, r.allNotes())
}

func (s *Service) complete(ctx context.Context, r *run) error {
	ctx = auth.WithCaller(ctx, asActor(auth.CallerOf(ctx)))
	if r.loaded != nil && r.Undoes != "" {
		if err := s.Rollouts.Advance(ctx, r.Undoes); err != nil {
			return err
		}
	}
	if err := r.drive(ctx); err != nil {
		return err
	}
	if err := s.closeEnded(ctx); err != nil {
		return err
	}
	// A newer plan that is taking this one's clusters would hold the step up.
	if err := s.Settle(ctx); err != nil {
		return err
	}
	return s.Rollouts.Advance(ctx, r.id)
}

// RefuseIfEnded passes on the result of a start or an approval, unless the plan has ended meanwhile
// with no rollout that could tell of it. A script would take that for a success.
func RefuseIfEnded(p *v1.Plan, err error) (*v1.Plan, error) {
	if err != nil || p.Rollout != nil || p.State != v1.PlanAborted && p.State != v1.PlanSuperseded {
		return p, err
	}
	how := refusal.InWords(p.State)
	if p.Rejection != nil {
		how += " by " + p.Rejection.By
	}
	return nil, refusal.Conflict("plan %[1]s was %[2]s while it was being started, and has been released to %[3]s; see slipway describe plan %[1]s",
		p.ID, how, problem.Count(len(p.Released), "cluster"))
}

// AwaitRollouts helps a plan that is being started, or with no ID all, until it has its rollout. It releases no cluster of that.
func (s *Service) AwaitRollouts(ctx context.Context, id string) error {
	starting, err := db.Query(ctx, s.DB, auth.Read, plandb.Starting)
	if err != nil {
		return err
	}
	for _, other := range starting {
		if id != "" && other != id {
			continue
		}
		if err := s.resumed(other).drive(ctx); err != nil {
			return err
		}
	}
	return nil
}

// asActor returns a caller with the server's rights, for work that it has been allowed to cause.
func asActor(caller auth.Caller) auth.Caller {
	actor := auth.System(caller.Name, caller.Workspace)
	actor.Address = caller.Address
	return actor
}

// Settle helps the plan that is taking its clusters, if there is one, until it has them. Whatever
// makes or starts a plan must come after it, so as to see every change that waits.
func (s *Service) Settle(ctx context.Context) error {
	work, err := db.Query(ctx, s.DB, auth.Read, plandb.TakingClusters)
	if work == nil {
		return err
	}
	return s.resumed(work.Plan).driveWhile(ctx, (*plandb.Work).TakesClusters)
}

// requireSettled fails with errMoved if another plan has been started since Settle.
func requireSettled(tx *db.Tx) error {
	work, err := plandb.TakingClusters(tx)
	if work != nil {
		return errMoved
	}
	return err
}

// Resume finishes the work, in all workspaces, that nobody has gone on with for a while: its server has probably died.
func (s *Service) Resume(ctx context.Context, idleFor time.Duration) error {
	idle, err := db.Query(ctx, s.DB, auth.GlobalAdmin, func(tx *db.Tx) ([]*plandb.Work, error) { return plandb.IdleWork(tx, tx.Now.Add(-idleFor)) })
	for _, work := range idle {
		err = errors.Join(err, s.complete(auth.AsServer(ctx, work.Workspace), s.resumed(work.Plan)))
	}
	return err
}

// allNotes tells of each older plan once, however many chunks have taken clusters from it.
func (r *run) allNotes() []string {
	merged := map[string]pending.Removal{}
	for _, removal := range r.removals {
		removal.Clusters = append(merged[removal.Plan].Clusters, removal.Clusters...)
		merged[removal.Plan] = removal
	}
	var notes []string
	for _, id := range slices.Sorted(maps.Keys(merged)) {
		note := fmt.Sprintf("%s taken out of plan %s", problem.Names("cluster", slices.Sorted(slices.Values(merged[id].Clusters))), id)
		if merged[id].Superseded {
			note += ", which is now superseded"
		}
		notes = append(notes, note)
	}
	return slices.Concat(r.notes, notes)
}

// nextOf returns the next chunk of a list that a phase goes through, and notes that it is done.
func nextOf[T any](work *plandb.Work, list []T, size int) (chunk []T, finished bool) {
	from, _ := strconv.Atoi(work.DoneUpTo) // It is empty at first.
	from = min(from, len(list))
	to := min(from+size, len(list))
	work.DoneUpTo = strconv.Itoa(to)
	return list[from:to], to == len(list)
}

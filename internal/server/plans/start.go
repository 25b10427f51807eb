package plans

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
)

// RollbackAuthor is the author of an undo that a rollout's policy has asked for.
const RollbackAuthor = "the rollout policy"

// StartOptions are the choices in starting a plan.
type StartOptions struct {
	v1.StartOptions
	// Skip returns, by cluster, why the starter leaves it out. It runs on the snapshot that the plan is checked on, and may be nil.
	Skip func(*db.Tx) (map[string]string, error)
	// Stored is called when a draft's memory is no longer needed, before the work that may take long. It may be nil.
	Stored func()
	expect map[string]int64
	// approved tells that the plan is held, and that its approval has been checked.
	approved bool
}

// CheckOptions refuses choices that contradict each other.
func CheckOptions(options v1.StartOptions) error {
	if options.Emergency && options.Policy != "" {
		return refusal.Invalid("an emergency follows no policy; give --emergency or --policy, not both")
	}
	return rollouts.CheckMessage(options.Message)
}

// RightsOf returns the rights that it requires to spread a plan in some way.
func RightsOf(intent v1.Intent) []auth.Right {
	var rights []auth.Right
	if intent.Emergency {
		rights = append(rights, auth.DeclareEmergency)
	}
	isUsual := intent.Policy == rollout.DefaultName && intent.Addon == "" // An add-on may name a stricter one.
	if intent.Policy != "" && !isUsual {
		rights = append(rights, auth.SetPolicy)
	}
	return rights
}

// ReplacesUnasked reports whether a request may cancel others' changes without saying so:
// that of a source that is told to overwrite, or of the operator, which owns its documents.
func ReplacesUnasked(request *v1.Change) bool {
	return request != nil && (request.Overwrite || request.Resources != nil)
}

// Start starts exactly the plan that was proposed: it publishes its templates, reserves its records,
// and begins its rollout unless it needs approval. Then it starts the plans of add-ons that were made with it.
func (s *Service) Start(ctx context.Context, id string, options v1.StartOptions) (*v1.Plan, error) {
	if err := CheckOptions(options); err != nil {
		return nil, err
	}
	if err := s.Expire(ctx); err != nil {
		return nil, err
	}
	started, err := s.startOne(ctx, id, options)
	if err != nil {
		return nil, err
	}

	for _, id := range started.Starts {
		other, refused := s.startOne(ctx, id, options)
		if refused != nil {
			if other, err = s.reply(ctx, id, nil); err != nil {
				return nil, err
			}
			other.NotStarted = refused.Error()
		}
		started.AddAddonPlan(other)
	}
	return started, nil
}

func (s *Service) startOne(ctx context.Context, id string, options v1.StartOptions) (*v1.Plan, error) {
	ctx, err := access.ForPlan(ctx, s.DB, id)
	if err != nil {
		return nil, err
	}
	var r *run
	err = untilSettled(func() error {
		repeat, err := db.Query(ctx, s.DB, auth.ControlRollouts, func(tx *db.Tx) (bool, error) { return checkStartable(tx, id, options) })
		if err != nil || repeat {
			r = s.resumed(id)
			return err
		}
		r, err = s.start(ctx, id, StartOptions{StartOptions: options})
		return err
	})
	if err != nil {
		return nil, err
	}
	return RefuseIfEnded(s.finish(ctx, r))
}

// checkStartable reports whether the request is a repeat, by a client that did not get the answer.
func checkStartable(tx *db.Tx, id string, options v1.StartOptions) (repeat bool, _ error) {
	p, err := plandb.Require(tx, id)
	if err != nil {
		return false, err
	}
	started := slices.Contains([]v1.PlanState{v1.PlanWaiting, v1.PlanRollingOut, v1.PlanReleased}, p.State)
	options.Message = ""
	switch {
	case started && withOptions(p.Intent, options) == p.Intent:
		return true, nil
	case started:
		return false, refusal.Conflict("plan %s has been started already, and its policy cannot change; apply the files again for a new one", id)
	case p.State != v1.PlanProposed:
		return false, tooLate(tx, p)
	case len(p.Summary.Blocked) > 0 && !options.SkipBlocked:
		return false, p.Summary.Errors()
	}
	return false, nil
}

// withOptions returns an intent with the choices that have been made anew.
func withOptions(intent v1.Intent, options v1.StartOptions) v1.Intent {
	if options.Emergency || options.Policy != "" {
		intent.Emergency, intent.Policy = options.Emergency, options.Policy
	}
	intent.Message = cmp.Or(options.Message, intent.Message)
	return intent
}

// start checks a plan that is proposed or a draft, commits its start, and does the first chunk of the work.
func (s *Service) start(ctx context.Context, id string, options StartOptions) (*run, error) {
	if err := s.Settle(ctx); err != nil {
		return nil, err
	}
	p, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*loaded, error) { return checkStart(tx, id, options) })
	if err != nil {
		return nil, err
	}
	if p.content.Hold != nil && !options.approved {
		return s.hold(ctx, p, options.Replace)
	}
	content := plandb.SealContent(s.DB.Codec, id, p.content)
	versions := make([]librarydb.NewVersion, len(p.templates))
	for i, doc := range p.templates {
		versions[i] = librarydb.SealVersion(s.DB.Codec, auth.CallerOf(ctx).Workspace, doc)
	}
	r := &run{Service: s, loaded: p, id: id}
	err = s.DB.Write(ctx, auth.Read, func(tx *db.Tx) error {
		if err := requireSettled(tx); err != nil {
			return err
		}
		if err := CheckExpected(tx, options.expect); err != nil {
			return err
		}
		if err := r.commitStart(tx, content, versions); err != nil {
			return err
		}
		return r.firstChunk(tx, plandb.Cancel, !options.SkipBlocked)
	})
	return r, err
}

// checkStart holds all of a plan against a snapshot, and completes its content. A stale part refuses
// the plan, unless blocked clusters are to be skipped.
func checkStart(tx *db.Tx, id string, options StartOptions) (*loaded, error) {
	if err := requireSettled(tx); err != nil {
		return nil, err
	}
	stored, err := plandb.Get(tx, id)
	if err != nil {
		return nil, fmt.Errorf("read plan %s: %w", id, err)
	}
	if stored.State != v1.PlanProposed && stored.State != plandb.Draft && (!stored.IsHeld || !options.approved) {
		return nil, errMoved
	}
	stored.Intent = withOptions(stored.Intent, options.StartOptions)
	p, err := load(tx, stored)
	if err != nil {
		return nil, err
	}
	if err := p.checkDocuments(tx); err != nil {
		return nil, err
	}
	if err := tx.Caller.Require(slices.Concat(p.content.Needs, RightsOf(p.Intent))...); err != nil {
		return nil, err
	}
	if err := tx.Caller.RequireNamespaces(p.Namespaces, p.content.Needs...); err != nil {
		return nil, err
	}
	if len(p.templates) > 0 { // Its starter may be limited to fewer than its author.
		if err := tx.Caller.RequireConfinement(p.content.ConfinedTo); err != nil {
			return nil, err
		}
	}
	if err := p.checkPublishable(tx); err != nil {
		return nil, err
	}
	if err := p.checkUndoable(tx); err != nil {
		return nil, err
	}
	if err := p.checkPartsToStart(tx, options); err != nil {
		return nil, err
	}
	if p.Summary.NeedsApproval() {
		return p, nil
	}
	return p, p.prepareToBegin(tx)
}

func (p *loaded) checkPartsToStart(tx *db.Tx, options StartOptions) error {
	checked, err := p.checkAllParts(tx)
	if err != nil {
		return err
	}
	if options.Skip != nil {
		if p.content.Skip, err = options.Skip(tx); err != nil {
			return err
		}
		checked.parts = slices.DeleteFunc(checked.parts, func(part *plandb.Part) bool { return p.content.Skip[part.Unit] != "" })
		maps.DeleteFunc(checked.stale, func(cluster, _ string) bool { return p.content.Skip[cluster] != "" })
	}
	overlaps, err := p.overlaps(tx, checked)
	if err != nil {
		return err
	}
	if err := overlaps.checkConfirmed(p.Plan, options.Replace || ReplacesUnasked(p.content.Request)); err != nil {
		return err
	}
	p.content.Replaces, p.content.Carried, p.content.PausedBy = sets.List(overlaps.seen), overlaps.Carried, overlaps.PausedBy
	var wanted []claims.Request
	for _, part := range checked.parts {
		if checked.stale[part.Unit] == "" && part.Keeps == nil {
			wanted = append(wanted, claims.Request{Unit: part.Unit, Claims: part.Claims})
		}
	}
	taken, err := claims.Obstacles(tx, wanted...)
	if err != nil {
		return err
	}
	maps.Copy(checked.stale, taken)
	if len(checked.stale) > 0 && !options.SkipBlocked || checked.allStale() {
		return staleError(p.ID, checked.stale)
	}
	return nil
}

// commitStart repeats the checks that do not grow with the plan, and does what must happen together.
func (r *run) commitStart(tx *db.Tx, content db.Sealed, versions []librarydb.NewVersion) error {
	to := v1.PlanRollingOut
	if r.Summary.NeedsApproval() {
		to = v1.PlanWaiting
	}
	if err := r.requireStillHeld(tx); err != nil {
		return err
	}
	if err := r.move(tx, to, content); err != nil {
		return err
	}
	if err := r.checkPublishable(tx); err != nil {
		return err
	}
	if r.IsHeld { // Its start has been logged and announced.
		r.IsHeld = false
		return r.publish(tx, versions)
	}
	if err := pending.RecordStart(tx, r.id, r.Intent); err != nil {
		return err
	}
	if err := r.publish(tx, versions); err != nil {
		return err
	}
	if err := r.stopUndone(tx); err != nil {
		return err
	}
	if to == v1.PlanRollingOut {
		return r.begin(tx)
	}
	return r.Announcer.Announce(tx, v1.EventApprovalNeeded, r.id, "", plan.WhyItWaits(&r.Summary))
}

// move changes the plan's state and content, if it is still as it was checked.
func (r *run) move(tx *db.Tx, to v1.PlanState, content db.Sealed) error {
	moved, err := plandb.Move(tx, r.id, r.State, to)
	if err != nil {
		return err
	}
	if !moved {
		return errMoved
	}
	r.State = to
	if err := r.checkDocuments(tx); err != nil {
		return err
	}
	return plandb.SaveContent(tx, r.id, content)
}

// publish stores the plan's templates. An author from another installation cannot be verified, so the importer is named too.
func (r *run) publish(tx *db.Tx, versions []librarydb.NewVersion) error {
	r.checker.Unpublished = nil
	for _, version := range versions {
		ref := version.Template.Ref()
		stored, err := librarydb.ListVersions(tx, ref.Name)
		if err != nil {
			return err
		}
		if stored.Has(ref) {
			continue
		}
		author, imported := tx.Caller.Name, r.content.Imported[ref.String()]
		if imported.Author != "" && imported.Author != author {
			author = imported.Author + " (imported by " + author + ")"
		}
		if err := librarydb.Publish(tx, version, author, r.content.ConfinedTo); err != nil {
			return err
		}
		if imported.Withdrawn {
			if err := librarydb.SetWithdrawn(tx, ref, true); err != nil {
				return err
			}
		}
		if err := audit.RecordForPlan(tx, r.id, "publish", "template", ref.Name, audit.Changed("version", nil, ref.Version)); err != nil {
			return err
		}
	}
	return nil
}

// stopUndone aborts the rollout that the plan undoes.
func (r *run) stopUndone(tx *db.Tx) error {
	if r.Undoes == "" {
		return nil
	}
	undone, err := rollouts.Require(tx, r.Undoes)
	if err != nil {
		return err
	}
	if tx.Caller.Name == RollbackAuthor && !undone.RollsBack {
		return refusal.Conflict("rollout %s is no longer to be rolled back", undone.ID)
	}
	if err := r.checkUndoable(tx); err != nil || undone.State.Ended() {
		return err
	}
	return r.Rollouts.AbortIn(tx, undone, "")
}

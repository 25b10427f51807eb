package planner

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// CommitOptions tell which commit a change comes from, and whether it may start by itself.
type CommitOptions struct {
	Commit v1.Commit
	// Hold is why it must wait for approval, or "". It follows the word "because".
	Hold string
	// Merged tells that it merges pull requests. Reviewed are the fingerprints of those, the oldest first; there may be none.
	Merged   bool
	Reviewed []Fingerprint
	// Again tells that someone has asked for it, so it is planned although its earlier plan was rejected or aborted.
	Again bool
}

// gitRequest is what a request from Git has beyond its change.
type gitRequest struct {
	CommitOptions
	// hold is that of the plan which is made again, or nil.
	hold *plandb.Hold
	// review is set for a pull request, and gets the result.
	review   *PullRequestPlan
	fromFork bool
	// unchanged are the files that the pull request is known to leave as they are.
	unchanged sets.Set[string]
}

// PlanCommit does what "apply --source NAME --yes" does, but leaves to the source's older plans what waits in them already.
// A commit that has been planned before stores nothing new. Blocked clusters refuse it as in Plan.
func (s *Service) PlanCommit(ctx context.Context, change v1.Change, c CommitOptions) (*v1.Plan, error) {
	if change.Source == "" {
		return nil, refusal.Invalid("a commit needs a source")
	}
	if err := s.Plans.AwaitRollouts(ctx, ""); err != nil { // The last attempt may have been cut off.
		return nil, err
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(c.Commit.Message), "\n")
	change.Message = strings.TrimSpace(strings.ToValidUTF8(subject[:min(len(subject), rollouts.MaxMessage)], ""))
	change.Then = v1.ThenStart
	return s.plan(ctx, change, &gitRequest{CommitOptions: c})
}

func (g *drafting) makeFromGit(ctx context.Context, request *v1.Change, git *gitRequest) error {
	g.git, g.requested.Commit = git, git.Commit
	want, err := g.service.resolve(ctx, request, g.base)
	if err != nil {
		return err
	}
	if g.continued, err = readContinuation(ctx, g.base, want); err != nil {
		return err
	}
	if git.review != nil {
		err = g.planReview(ctx, want)
	} else {
		err = g.planCommit(ctx, want, request.Then == v1.ThenStart)
	}
	if err != nil {
		return err
	}
	g.shown()[0].outlook.Continues = g.continued.planIDs()
	return nil
}

func (g *drafting) planCommit(ctx context.Context, want *target, starts bool) error {
	if err := g.planTarget(ctx, want); err != nil {
		return err
	}
	if !starts {
		for _, d := range g.all() {
			d.holdFor(g.git.hold)
		}
		return nil
	}

	earlier, err := db.Query(ctx, g.base.db, auth.Read, g.plansOfCommit)
	if err != nil {
		return err
	}
	hold, reviewed, err := g.judgeCommit(ctx, want, earlier)
	if err != nil {
		return err
	}
	for _, d := range g.all() {
		if err := d.startOrHold(ctx, hold, reviewed, earlier); err != nil {
			return err
		}
	}
	return nil
}

// plansOfCommit returns those that the source has made of the same commit, unless it has planned another since.
// One whose rollout has been undone counts as aborted.
func (g *drafting) plansOfCommit(tx *db.Tx) ([]plandb.Origin, error) {
	newest, err := plandb.Newest(tx, g.requester.Name, 2*len(g.whole.All())+len(g.base.Documents))
	if err != nil {
		return nil, err
	}
	if other := slices.IndexFunc(newest, func(o plandb.Origin) bool { return o.Commit.SHA != g.git.Commit.SHA }); other >= 0 {
		newest = newest[:other]
	}
	for i, origin := range newest {
		r, err := db.Optional(rolloutdb.Get(tx, origin.ID))
		if err != nil {
			return nil, err
		}
		if r != nil && r.State == v1.RolloutStateUndone {
			newest[i].State = v1.PlanAborted
		}
	}
	return newest, nil
}

// judgeCommit returns why all plans of the commit are held, or nil; and whether they are those that were reviewed.
func (g *drafting) judgeCommit(ctx context.Context, want *target, earlier []plandb.Origin) (_ *plandb.Hold, reviewed bool, _ error) {
	switch {
	case g.git.Hold != "":
		return &plandb.Hold{Reason: g.git.Hold}, false, nil
	case !g.git.Merged:
		return nil, false, nil
	}
	found, err := g.fingerprint(ctx, want)
	if err != nil || len(found) == 0 {
		return nil, false, err
	}
	partlyStarted := slices.ContainsFunc(earlier, func(o plandb.Origin) bool {
		return o.State == v1.PlanRollingOut || o.State == v1.PlanReleased || o.State == v1.PlanWaiting && !o.IsHeld
	})
	switch {
	case found.matches(g.git.Reviewed, partlyStarted):
		return nil, true, nil
	case len(g.git.Reviewed) == 0:
		return &plandb.Hold{Reason: "its pull request was merged without a plan to review", Unreviewed: true}, false, nil
	}
	return &plandb.Hold{Reason: "it differs from the plan that was reviewed in its pull request", Unreviewed: true}, false, nil
}

// startOrHold settles what becomes of one plan of a commit. A change that is held stays so, whichever commit brings it again.
func (d *draft) startOrHold(ctx context.Context, hold *plandb.Hold, reviewed bool, earlier []plandb.Origin) error {
	if d.Empty() {
		return nil
	}
	for _, origin := range earlier {
		if !d.git.Again && origin.Addon == d.Addon && (origin.State == v1.PlanDiscarded || origin.State == v1.PlanAborted) {
			d.refused = refusal.Conflict("plan %s of this commit is %s; push a new commit, or sync, to try again", origin.ID, refusal.InWords(origin.State))
			return nil
		}
	}
	changes := d.changes()
	for _, older := range d.continued.held {
		theirs := older.content.Hold
		if reviewed && theirs.Unreviewed || !shareSubject(changes, theirs.Changes) {
			continue
		}
		if hold == nil || hold.Unreviewed && !theirs.Unreviewed {
			hold = theirs
		}
		if len(d.Blocked) > 0 || !maps.Equal(changes, theirs.Changes) || hold.Unreviewed != theirs.Unreviewed {
			continue
		}
		shown, err := d.service.Plans.Get(ctx, older.ID)
		if err != nil {
			return err
		}
		if shown.State == v1.PlanWaiting && shown.Stale == nil {
			d.continued.carriers.Insert(older.ID)
			d.clear()
			return nil
		}
	}
	d.holdFor(hold)
	return nil
}

func shareSubject(a, b map[string]string) bool {
	for subject := range a {
		if b[subject] != "" {
			return true
		}
	}
	return false
}

// holdFor holds the plan, unless that is empty or the reason is nil.
func (d *draft) holdFor(reason *plandb.Hold) {
	if reason == nil || d.Empty() {
		return
	}
	d.content.Hold = &plandb.Hold{Reason: reason.Reason, Unreviewed: reason.Unreviewed, Changes: d.changes()}
	d.ApprovalReason = strings.TrimSuffix(reason.Reason+", and "+d.ApprovalReason, ", and ")
}

// clear leaves the plan with nothing to do.
func (d *draft) clear() {
	empty := plan.New()
	empty.Addon, empty.AddonPlans, empty.Warnings, empty.Unchanged = d.Addon, d.AddonPlans, d.Warnings, d.Unchanged
	*d.Plan, d.content = *empty, plandb.Content{}
}

// changes returns a digest for each thing that the plan changes. Two plans with the same ones differ only in their generated values.
func (d *draft) changes() map[string]string {
	changes, key := Fingerprint{}, d.base.view.Key
	for _, part := range d.Parts {
		changes.add(key, part.Spec.Name, inputsOf(key, part.Spec))
	}
	for _, doc := range d.SaveDocuments {
		changes.add(key, v1.RefOf(doc), doc.Head().Metadata.Labels, doc.Content())
	}
	for _, contents := range d.Save {
		changes.add(key, catalogRef(contents.Name), contents)
	}
	for _, doc := range d.Publish {
		changes.add(key, doc.Ref(), doc.Spec)
	}
	for _, ref := range d.Pruned {
		changes.add(key, ref, "pruned")
	}
	for _, ref := range d.Adopted {
		changes.add(key, ref, "adopted")
	}
	for _, cancelled := range d.Cancels {
		changes.add(key, cancelled, "cancelled")
	}
	return changes
}

// endOvertakenHolds ends the source's held plans that a commit has made anew, or has gone back on.
func (g *drafting) endOvertakenHolds(ctx context.Context, request *v1.Change) error {
	if g.git == nil || request.Then != v1.ThenStart {
		return nil
	}
	for _, older := range g.continued.held {
		d := g.of(older.Addon)
		if g.continued.carriers.Has(older.ID) || d.isStopped(request) || d.refused != nil {
			continue
		}
		if err := g.service.Plans.Supersede(ctx, older.ID); err != nil {
			return err
		}
	}
	return nil
}

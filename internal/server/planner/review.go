package planner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// PullRequestPlan is what merging a pull request would do.
type PullRequestPlan struct {
	Plan        *v1.Plan
	Fingerprint Fingerprint
	// Placeholders tells that it was rendered with placeholders for all secrets.
	Placeholders bool
}

// ReviewPullRequest plans a change as PlanCommit would, with the rights of a caller that can only plan. It stores and starts nothing.
// Whoever has opened the pull request may read the result, and any error. Both are masked as for a viewer.
// They must not be masked again: what a mask of the real secrets hides would confirm a guess.
//
// A fork's passwords may be guesses, so each shows as changed, unless its document and the file that holds it are known to be unchanged.
func (s *Service) ReviewPullRequest(ctx context.Context, change v1.Change, fromFork bool, unchangedFiles ...string) (*PullRequestPlan, error) {
	if change.Source == "" {
		return nil, refusal.Invalid("a pull request needs a source")
	}
	caller := auth.CallerOf(ctx)
	caller.PlanOnly = true
	change.Then, change.Live = v1.ThenCheck, 0
	git := &gitRequest{review: &PullRequestPlan{}, fromFork: fromFork, unchanged: sets.New(unchangedFiles...)}
	shown, err := s.plan(auth.WithCaller(ctx, caller), change, git)
	if err != nil {
		return nil, err
	}
	git.review.Plan = shown
	return git.review, nil
}

func (g *drafting) planReview(ctx context.Context, want *target) error {
	g.base.view.Caller = auth.Caller{Workspace: g.requester.Workspace, Roles: []v1.Role{v1.RoleViewer}, PlanOnly: true} // It is masked for them.
	err := g.fillReview(ctx, want)
	if problems, isProblems := errors.AsType[v1.Problems](err); isProblems {
		shown := &v1.Plan{Warnings: problems}
		g.base.mask().Plan(shown)
		return shown.Warnings
	}
	return err
}

func (g *drafting) fillReview(ctx context.Context, want *target) (err error) {
	review, trial := g.git.review, g.tryRealDocuments(ctx, want)
	review.Placeholders = g.git.fromFork || g.mayRouteSecret(want, trial)
	if !review.Placeholders {
		if err := g.planTarget(ctx, want); err != nil {
			return err
		}
		review.Fingerprint, err = g.fingerprint(ctx, want)
		return err
	}

	if review.Fingerprint, err = g.documentChanges(ctx, want, trial); err != nil {
		return err
	}
	if err := g.planWithPlaceholders(ctx, want); err != nil {
		return err
	}
	shown, anew := g.inputChanges(g.continued), Fingerprint{}
	g.addRenderedAnew(anew)
	// What the placeholders hide altogether has not been reviewed.
	maps.DeleteFunc(review.Fingerprint, func(subject, digest string) bool { return shown[subject] == "" && anew[subject] != digest })
	g.addPruned(review.Fingerprint)
	return nil
}

// tryRealDocuments works them out with their secrets, and renders nothing. Neither the result nor its problems may be shown.
func (g *drafting) tryRealDocuments(ctx context.Context, want *target) *continuation {
	copied, trial, env := *want, g.continued.anew(), g.service.environment(ctx)
	copied.documents, _ = document.Decode(want.nodes) // Preparing completes them in place.
	copied.overtaken = nil
	env.Addons = want.addons
	env.Generate = func(render.Request) (map[string]string, error) { return map[string]string{}, nil }
	trial.leaveOut(render.Prepare(copied.documents, g.base.Stored, env), &copied, g.base)
	return trial
}

// mayRouteSecret reports whether a pull request does more than fill in the forms of published templates.
func (g *drafting) mayRouteSecret(want *target, trial *continuation) bool {
	base, prepared := g.base, trial.prepared
	for _, doc := range want.documents.Templates {
		if stored := base.Template(doc.Ref()); stored == nil || !document.Same(stored.Spec, doc.Spec) {
			return true
		}
	}
	for _, doc := range want.documents.Catalogs {
		if stored := base.Catalogs[doc.Metadata.Name]; stored == nil || !document.Same(stored.Fields, doc.Spec.Fields) {
			return true
		}
	}
	for _, doc := range want.documents.StoredDocuments() {
		ref := v1.RefOf(doc)
		switch ref.Kind {
		case v1.KindPolicy:
		case v1.KindAddon:
			stored, next := base.addon(ref.Name), prepared.Addons[ref.Name]
			if stored == nil || stored.Spec.Template.Name != next.Spec.Template.Name || render.AddonSetsObject(base.Stored, stored, next) {
				return true
			}
		default:
			if plan.Edits(cmp.Or(plan.FindDocument(ref, prepared.Documents), doc), plan.FindDocument(ref, base.Documents)) {
				return true
			}
		}
	}
	secrets := render.NewPlaceholders(base.Stored, want.documents, base.view.Key)
	return slices.ContainsFunc(trial.units, g.changesText) || slices.ContainsFunc(want.nodes, secrets.NamesNewVaultPath)
}

// changesText reports whether a unit gets another template, or other text that is rendered as one.
func (g *drafting) changesText(c *render.Cluster) bool {
	key := g.base.view.Key
	switch {
	case c.SetsObject() || slices.Contains(rightsOfSpec(c.Prior, &c.Spec), auth.Publish):
		return true
	case c.Version == nil || maps.Equal(inputsOf(key, c.Prior), inputsOf(key, &c.Spec)):
		return false
	}
	trustsValues := func(group v1.Group) bool { return group.Chart != nil && group.Chart.TrustValues }
	return c.Prior.Installed() && c.Prior.Template.Name != c.Spec.Template.Name ||
		slices.ContainsFunc(slices.Concat(c.Version.Document.Spec.Groups, c.Spec.Groups), trustsValues)
}

func (g *drafting) planWithPlaceholders(ctx context.Context, want *target) error {
	uncompared, guesses := false, g.git.mayBeGuesses(want.nodes)
	g.placeholders = g.newPlaceholders(ctx, want)
	documents, problems := g.placeholders.Documents(want.nodes, func(at v1.Position, differs bool) bool {
		if !g.git.fromFork || g.git.unchanged.Has(at.File) && !guesses.Has(at) {
			return differs
		}
		uncompared = true
		return true
	})
	if uncompared {
		problems.Warn(v1.Position{}, "", "a fork's passwords are not compared with the stored ones, so they show as changed even if they are not")
	}
	want.documents, want.problems = documents, slices.Concat(want.unparsed, problems)
	g.placeholders.takeOver(g.continued.open)
	return g.planTarget(ctx, want)
}

// mayBeGuesses returns the positions of the values that a fork may have chosen, whichever file they are in:
// all that a changed document brings in, and what {fromFile: PATH} reads from a changed file or through a link.
func (r *gitRequest) mayBeGuesses(documents []*v1.Node) sets.Set[v1.Position] {
	positions := sets.New[v1.Position]()
	if !r.fromFork {
		return positions
	}
	for _, doc := range documents {
		for _, node := range doc.Walk() {
			if !r.unchanged.Has(doc.At.File) {
				positions.Insert(node.At)
			}
			name, value := node.Get("fromFile"), node.Get("value")
			if name != nil && value != nil && !r.unchanged.Has(filepath.ToSlash(folder.Beside(name.At, name.Text))) {
				positions.Insert(value.At)
			}
		}
	}
	return positions
}

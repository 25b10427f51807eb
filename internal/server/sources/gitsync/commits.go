package gitsync

import (
	"context"

	"fmt"
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/sources"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// planHead plans and starts the newest commit, and stores what has come of that. A commit that fails leaves all as it is.
func (r *run) planHead(ctx context.Context, found refs, asked request) error {
	if err := r.startOverIfMoved(ctx); err != nil {
		return err
	}
	before := r.state.Head()
	r.settle()
	commit := sourcedb.Commit{Commit: v1.Commit{SHA: found.head, URL: sources.CommitURL(r.spec, found.head)}}
	if before.SHA == commit.SHA {
		commit.Commit, commit.Posted = before.Commit, before.Posted
	} else {
		r.state.Planning = sourcedb.Failure{}
	}

	files, err := r.planCommit(ctx, &commit, found, asked)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		commit.Error, commit.Problems = r.describe(ctx, err)
	}
	r.state.Planning = r.failed(r.state.Planning, err)
	r.state.Planning.Message = "" // The commit has it, masked.
	r.state.Spec, r.state.SyncedAt = r.specDigest, r.DB.Now()
	return r.lease.write(ctx, func(tx *db.Tx) error {
		if err := r.track(tx, commit, before, asked.replan); err != nil {
			return err
		}
		if files != nil {
			if err := sourcedb.SaveFiles(tx, r.Name, files); err != nil {
				return err
			}
		}
		return sourcedb.SaveState(tx, r.Name, r.state)
	})
}

// startOverIfMoved forgets the commits and pull requests of another repository, after an edit of the source's URL.
func (r *run) startOverIfMoved(ctx context.Context) error {
	repository := sources.WebURL(r.spec)
	if r.state.Repository == repository {
		return nil
	}
	r.state, r.outcomes = sourcedb.State{Repository: repository}, nil
	return r.lease.write(ctx, func(tx *db.Tx) error { return sourcedb.DeletePulls(tx, r.Name) })
}

// track makes a commit the newest. If it was that before, it keeps the plans that still tell how it stands.
// One with errors takes on those that have not ended, since the planner has not said which of them it continues.
func (r *run) track(tx *db.Tx, commit, before sourcedb.Commit, again bool) (err error) {
	for _, id := range slices.Concat(before.Plans, before.Continues) {
		isSame := before.SHA == commit.SHA
		if !isSame && commit.Error == "" || slices.Contains(commit.Continues, id) {
			continue
		}
		o, err := outcomeOfPlan(tx, id)
		if err != nil {
			return err
		}
		isLastWord := o.status.State == v1.SourceSynced && !o.superseded && len(commit.Plans) == 0
		if !o.ended || isSame && (isLastWord || o.stopped && !again) {
			commit.Continues = append(commit.Continues, id)
		}
	}
	commit.Dropped = map[string]int{}
	for _, id := range commit.Continues {
		dropped, err := plandb.Dropped(tx, id)
		if err != nil {
			return err
		}
		commit.Dropped[id] = len(dropped)
	}
	r.state.Commits = slices.DeleteFunc(r.state.Commits, func(other sourcedb.Commit) bool { return other.SHA == commit.SHA })
	r.state.Commits = append(r.state.Commits, commit)
	r.outcomes, err = outcomesOf(tx, r.state.Commits)
	return err
}

// planCommit fills in a commit with what Git says of it, and with its plans. It returns its files once it has been planned.
func (r *run) planCommit(ctx context.Context, commit *sourcedb.Commit, found refs, asked request) (sourcedb.Files, error) {
	options := planner.CommitOptions{}
	change, warnings, err := r.readChange(ctx, func(ctx context.Context, repo *gitrepo.Repo, dir string) (err error) {
		if options, err = r.inspect(ctx, repo, commit, found); err != nil {
			return err
		}
		return repo.Checkout(ctx, commit.SHA, dir)
	})
	if err != nil {
		return nil, err
	}
	change.Overwrite, options.Again = asked.overwrite, asked.replan
	files := filesOf(change)
	plan, err := r.Planner.PlanCommit(auth.WithCaller(ctx, r.caller()), change, options)
	if err != nil {
		return nil, err
	}

	for _, each := range plan.Split() {
		if each.ID != "" && each.NotStarted == "" {
			commit.Plans = append(commit.Plans, each.ID)
		}
		commit.Continues = append(commit.Continues, each.Continues...)
	}
	commit.Continues = slices.Compact(slices.Sorted(slices.Values(commit.Continues)))
	commit.Hold, commit.Unguarded = options.Hold, options.Hold == "" && !options.Merged
	problems := slices.Concat(plan.Errors(), notStarted(plan), warnings, plan.Warnings)
	if problems.Failed() { // The plans of other add-ons have started.
		return files, problems
	}
	_, commit.Problems = r.describe(ctx, problems)
	return files, nil
}

// inspect verifies a commit, and looks at how the branch has come to it since the last that was applied.
func (r *run) inspect(ctx context.Context, repo *gitrepo.Repo, commit *sourcedb.Commit, found refs) (options planner.CommitOptions, _ error) {
	read, err := repo.Commit(ctx, commit.SHA)
	if err != nil {
		return options, err
	}
	commit.Author, commit.Message = read.Author, read.Message
	options.Commit = commit.Commit
	if len(r.spec.SigningKeys) > 0 {
		if err := repo.Verify(commit.SHA, r.spec.SigningKeys); err != nil {
			return options, err
		}
	}
	applied := v1.Commit{SHA: r.state.Base}
	if applied.SHA == "" || applied.SHA == commit.SHA {
		return options, nil
	}
	added, descends, err := repo.Since(ctx, applied.SHA, commit.SHA)
	switch {
	case err != nil:
		return options, err
	case !descends:
		options.Hold = fmt.Sprintf("commit %s does not descend from %s, which was applied, as after a force-push", commit.Short(), applied.Short())
	case found.pulls != "":
		if err := r.findReviews(ctx, added, &options); err != nil {
			return options, fmt.Errorf("ask the forge whether a pull request has brought the commit: %w", err)
		}
	}
	return options, nil
}

// filesOf returns the file of each document. That of a template is its newest version's.
func filesOf(change v1.Change) sourcedb.Files {
	files, versions := sourcedb.Files{}, map[string]int{}
	for _, located := range change.Documents {
		doc := located.Node()
		info, _ := v1.LookupKind(doc.TextOf("kind")) // Planning refuses an unknown one.
		ref := v1.DocumentRef{Kind: info.Kind, Name: doc.TextOf("metadata", "name")}.String()
		version, _ := strconv.Atoi(doc.TextOf("spec", "version")) // Only templates have one.
		if version >= versions[ref] {
			files[ref], versions[ref] = doc.At.File, version
		}
	}
	return files
}

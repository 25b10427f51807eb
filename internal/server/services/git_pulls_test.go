package services_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// open opens a pull request from a branch, and returns its number once the source has seen its commit.
func (s *tracking) open(branch string, files repoFiles) (number int, sha string) {
	sha = must(s.repo.Commit(s.ctx, branch, "Propose", files))
	number = must(s.repo.OpenPullRequest(s.ctx, branch, "Propose "+branch))
	s.awaitPull(sha)
	return number, sha
}

// awaitPull waits for Gitea, which moves a pull request's ref a moment after the push.
func (s *tracking) awaitPull(sha string) {
	s.t.Helper()
	s.eventually("the source sees commit "+sha, func() bool {
		return slices.ContainsFunc(s.polled().PullRequests, func(pull v1.PullRequest) bool { return pull.Head == sha })
	})
}

// expectComment checks that the source has one comment, with some texts.
func (s *tracking) expectComment(number int, texts ...string) string {
	s.t.Helper()
	comments := slices.DeleteFunc(must(s.repo.Comments(s.ctx, number)), func(c lab.GiteaComment) bool { return !strings.Contains(c.Body, "<!-- slipway") })
	if len(comments) != 1 {
		s.t.Fatalf("got the comments %+v, and the source is %+v", comments, s.polled())
	}
	for _, text := range texts {
		if !strings.Contains(comments[0].Body, text) {
			s.t.Fatalf("the comment lacks %q:\n%s", text, comments[0].Body)
		}
	}
	return comments[0].Body
}

func TestAPullRequestKeepsOneCommentAndItsReviewedPlanStarts(t *testing.T) {
	s := track(t, withForge)
	number, sha := s.open("topic", repoFiles{"fleet/dev1.yaml": member("dev1", "w: ```x")})
	s.expectComment(number, "It cannot be applied", "fleet/dev1.yaml:1")
	s.expectStatus(sha, "failure", "")

	sha = must(s.repo.Commit(s.ctx, "topic", "Fix", both("v: new")))
	s.awaitPull(sha)
	s.expectComment(number, "2 clusters to change", "new", sha[:12])
	s.expectStatus(sha, "success", "2 clusters to change")
	s.expectReleased("dev1", "old")
	if pull := must(s.Git.Pull(s.ctx, "fleet", number)); pull.Plan.ID != "" || len(pull.Plan.Groups) == 0 {
		t.Errorf("the pull request has the plan %+v", pull.Plan)
	}

	s.push("Say something else", repoFiles{"README.md": "More."})
	s.polled()
	merged := must(s.repo.Merge(s.ctx, number, "squash"))
	if status := s.expectSource(v1.SourceRollingOut, merged, ""); len(status.PullRequests) != 0 {
		t.Errorf("still open: %+v", status.PullRequests)
	}
	s.expectReleased("dev1", "new")
	s.finishRollout()
	s.expectSource(v1.SourceSynced, merged, "")
	s.expectStatus(merged, "success", "Rolled out")
}

func TestAMergeWaitsIfItsPlanIsNotTheReviewedOne(t *testing.T) {
	s := track(t, withForge)
	number, sha := s.open("topic", repoFiles{"fleet/a.yaml": addonOfItsOwn("v: x")})
	s.expectComment(number, "2 clusters to change")

	must(s.repo.Comment(s.ctx, number, "/slipway plan "+sha)) // It is about that plan, and no later one.

	applied := s.push("Add a cluster", repoFiles{"fleet/dev2.yaml": member("dev2", "v: old")})
	s.polled()
	must(s.Git.Sync(s.ctx, "fleet", v1.SyncOptions{}))
	s.expectComment(number, "3 clusters to change", "This plan has changed")
	merged := must(s.repo.Merge(s.ctx, number, "merge"))
	status := s.expectSource(v1.SourceWaiting, applied, "")
	s.expectStatus(merged, "pending", "waits for approval")
	must(s.approve(status.Plans[0].ID))
	s.expectSource(v1.SourceRollingOut, merged, "")
}

func TestAMergeThatWasNeverPlannedWaitsAlsoWhileTheForgeIsDown(t *testing.T) {
	s := track(t, withForge)
	good := s.polled().Commit
	must(s.repo.Commit(s.ctx, "topic", "Propose", both("v: new")))
	must(s.repo.Merge(s.ctx, must(s.repo.OpenPullRequest(s.ctx, "topic", "Propose")), "rebase"))
	s.down.Store("/api/")
	if status := s.expectSource(v1.SourceFailed, good, "ask the forge"); status.ForgeError == "" {
		t.Error("the source does not say that its statuses are out of date")
	}
	s.down.Store("none")
	s.pass(time.Minute)
	if status := s.expectSource(v1.SourceWaiting, good, ""); status.ForgeError != "" {
		t.Errorf("the source still says %s", status.ForgeError)
	}
	s.expectReleased("dev1", "old")
}

func TestAForkIsPlannedOnlyAtTheCommitThatAMaintainerNames(t *testing.T) {
	s := track(t, withForge)
	stranger := lab.SharedGiteaUser(t, "stranger")
	s.ok(s.repo.AddCollaborator(s.ctx, stranger, "read"))
	fork := must(s.repo.Fork(s.ctx, stranger))
	sha := must(fork.Commit(s.ctx, "topic", "Propose", both("v: forked")))
	number := must(s.repo.As(stranger).OpenPullRequest(s.ctx, stranger.Name+":topic", "Propose"))
	s.awaitPull(sha)
	sync := func() { must(s.Git.Sync(s.ctx, "fleet", v1.SyncOptions{})) }

	must(s.repo.As(stranger).Comment(s.ctx, number, "/slipway plan "+sha))
	must(s.repo.Comment(s.ctx, number, "/slipway plan "+strings.Repeat("0", 40)))
	sync()
	s.expectComment(number, "comes from a fork")
	s.expectStatus(sha, "pending", "maintainer")

	must(s.repo.Comment(s.ctx, number, "Looks harmless.\r\n/slipway plan "+sha[:12]+"\r\n"))
	sync()
	s.expectComment(number, "forked", "Placeholders")

	next := must(fork.Commit(s.ctx, "topic", "More", both("v: later")))
	s.awaitPull(next)
	sync()
	if comment := s.expectComment(number, "comes from a fork"); strings.Contains(comment, "later") {
		t.Errorf("the next commit was planned too:\n%s", comment)
	}
	s.refused(second(s.Git.PlanPull(s.ctx, "fleet", number, v1.PullRequestApproval{Head: sha})), "is at commit "+next)
	must(s.Git.PlanPull(s.ctx, "fleet", number, v1.PullRequestApproval{Head: next}))
	s.expectComment(number, "later")
}

func TestAPullRequestThatChangesNothingGetsOnlyAStatus(t *testing.T) {
	s := track(t, withForge)
	number, sha := s.open("docs", repoFiles{"README.md": "More."})
	s.expectStatus(sha, "success", "No changes")
	if comments := must(s.repo.Comments(s.ctx, number)); len(comments) != 0 {
		t.Errorf("got %+v", comments)
	}
}

package services_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

func TestACommitRollsOutAndItsStatusFollows(t *testing.T) {
	s := track(t, withForge)
	sha := s.push("Say new", both("v: new"))
	status := s.expectSource(v1.SourceRollingOut, sha, "")
	p := must(s.Plans.Get(s.ctx, status.Plans[0].ID))
	if p.Source != "fleet" || p.Commit.SHA != sha || !strings.Contains(p.Commit.Author, s.repo.User.Name) || !strings.HasPrefix(p.Commit.Message, "Say new") {
		t.Errorf("the plan has the intent %+v", p.Intent)
	}
	s.expectStatus(sha, "pending", "wave canary")
	s.expectReleased("prod1", "old")

	s.broken("dev1")
	s.expectSource(v1.SourceHalted, sha, "has halted")
	s.expectStatus(sha, "failure", "Halted in wave canary")

	revert := s.push("Revert", both("v: old"))
	s.polled()
	s.finishRollout()
	s.expectSource(v1.SourceSynced, revert, "")
	s.expectReleased("dev1", "old")
	s.expectStatus(revert, "success", "")
	s.expectStatus(sha, "failure", "")

	managed := must(s.Sources.List(s.ctx, v1.ManagedSearch{Kind: "cluster", Name: "dev1"}))[0]
	if managed.File != "fleet/dev1.yaml" || !strings.HasSuffix(managed.FileURL, "/main/fleet/dev1.yaml") {
		t.Errorf("the cluster is linked as %+v", managed)
	}
}

func TestAPollThatFindsNothingCostsOneRequestAndNoWrite(t *testing.T) {
	s := track(t, withForge)
	must(s.repo.Commit(s.ctx, "topic", "Propose", both("v: new")))
	must(s.repo.OpenPullRequest(s.ctx, "topic", "Propose"))
	s.eventually("the pull request is planned", func() bool { return len(s.polled().PullRequests) == 1 })

	before := s.requests.Load()
	s.ok(s.DB.WriteAlone(s.ctx, func(*db.Tx) error { // Any write would wait for this one.
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		defer cancel()
		return s.Git.Poll(ctx, "fleet")
	}))
	if n := s.requests.Load() - before; n != 1 {
		t.Errorf("the poll took %d requests", n)
	}
}

func TestWhatGoesWrongInARepositoryDeletesNothing(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	files := both("v: old")
	files["fleet/t.yaml"] = simple
	gone := repoFiles{"fleet/t.yaml": "", "fleet/dev1.yaml": "", "fleet/prod1.yaml": ""}
	for _, step := range []struct {
		files repoFiles
		why   string
	}{
		{repoFiles{"fleet/dev1.yaml": "kind: [", "fleet/prod1.yaml": ""}, "fleet/dev1.yaml:"},
		{repoFiles{"fleet/dev1.yaml": member("dev1", "w: x")}, `no parameter "w"`},
		{repoFiles{"fleet/dev1.yaml": member("dev1", "v: {fromEnv: HOME}")}, "fromEnv"},
		{repoFiles{"fleet/dev1.yaml": member("dev1", "v: old"), "fleet/p.yaml": policy("")}, "requires the role"},
		{repoFiles{"fleet/t.yaml": "", "fleet/dev1.yaml": "", "fleet/p.yaml": "", "fleet/README": "Nothing is left."}, "fleet"},
		{repoFiles{"fleet/README": ""}, "fleet"},
	} {
		sha := s.push("Break", step.files)
		if status := s.expectSource(v1.SourceFailed, good, step.why); status.Head.SHA != sha || s.plansOf(sha) != 0 {
			t.Errorf("for %q the newest commit is %s, with %d plans", step.why, status.Head.SHA, s.plansOf(sha))
		}
	}
	fixed := s.push("Fix", files)
	s.expectSource(v1.SourceSynced, fixed, "")

	s.down.Store("/")
	s.expectSource(v1.SourceFailed, fixed, "502")
	s.down.Store("none")
	s.expectSource(v1.SourceSynced, fixed, "")

	delete(gone, "fleet/t.yaml")
	s.push("Drop both", gone)
	id := s.expectSource(v1.SourceWaiting, fixed, "").Plans[0].ID
	must(s.Plans.Discard(s.ctx, id, "Not those"))
	s.pass(time.Hour)
	s.expectSource(v1.SourceFailed, fixed, "is discarded")
	if again := must(s.Git.Sync(s.ctx, "fleet", v1.SyncOptions{})).Status; again.State != v1.SourceWaiting || again.Plans[0].ID == id {
		t.Errorf("a sync has led to %+v", again)
	}
	s.expectReleased("dev1", "old")
	s.expectReleased("prod1", "old")
}

func TestAForcePushWaitsForApproval(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	must(s.repo.ForcePush(s.ctx, "main", "Rewrite", both("v: rewritten")))
	s.expectSource(v1.SourceWaiting, good, "as after a force-push")

	later := s.push("Go on", both("v: later"))
	status := s.expectSource(v1.SourceWaiting, good, "as after a force-push")
	s.expectReleased("dev1", "old")
	s.push("Break", repoFiles{"fleet/broken.yaml": "kind: ["})
	s.polled()
	must(s.approve(status.Plans[0].ID))
	s.expectSource(v1.SourceFailed, later, "broken.yaml")
	s.expectReleased("dev1", "later")
}

func TestAForcePushWaitsAlsoIfItDropsACommitThatWasAppliedInPart(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	files := both("v: new")
	files["fleet/a.yaml"] = addonOfItsOwn("")
	s.push("Say new, and add an add-on that lacks a value", files)
	s.expectSource(v1.SourceFailed, good, "add-on a")
	s.expectReleased("dev1", "new")

	must(s.repo.ForcePush(s.ctx, "main", "Rewrite", both("v: rewritten")))
	s.polled()
	s.expectReleased("dev1", "new")
}

func TestAPruneThatWaitsHidesNoForcePush(t *testing.T) {
	s := track(t, "")
	s.push("Drop prod1", repoFiles{"fleet/prod1.yaml": ""})
	s.polled()
	s.push("Say new", repoFiles{"fleet/dev1.yaml": member("dev1", "v: new")})
	s.polled()
	must(s.repo.ForcePush(s.ctx, "main", "Rewrite", repoFiles{"fleet/dev1.yaml": member("dev1", "v: rewritten")}))
	if status := s.polled(); !strings.Contains(status.Error, "as after a force-push") {
		t.Errorf("got %+v", status)
	}
}

func TestAnAbortedRolloutIsNotStartedAgainByARetryOrAnEdit(t *testing.T) {
	s := track(t, "")
	s.push("Say new", both("v: new"))
	id := s.polled().Plans[0].ID
	sha := s.push("Add an add-on that lacks a value", repoFiles{"fleet/a.yaml": addonOfItsOwn("")})
	s.polled()
	must(s.Rollouts.Abort(s.ctx, id, v1.AbortOptions{}))
	s.pass(10 * time.Minute)
	s.apply(s.document("roles: [author], interval: 2m,"))
	if status := s.polled(); s.plansOf(sha) != 0 {
		t.Errorf("it was planned again: %+v", status)
	}
}

func TestASourceTellsWhenAnotherChangeHasTakenAClusterFromItsPlan(t *testing.T) {
	s := track(t, "")
	s.push("Say new", both("v: new"))
	s.polled()
	sha := s.push("Say something else", repoFiles{"README.md": "More."})
	s.expectSource(v1.SourceRollingOut, sha, "")
	replacing := change(v1.ThenStart, member("prod1", "v: other"))
	replacing.Replace = true
	must(s.run(replacing))
	s.finishRollout()
	s.expectSource(v1.SourceFailed, sha, "sync to plan")
}

func TestACommitThatFailsIsTriedAgain(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	sha := s.push("Use version 2", repoFiles{"fleet/dev1.yaml": onVersion(2, member("dev1", "v: old"))})
	s.expectSource(v1.SourceFailed, good, "no version 2")
	s.apply(simpleV2)
	s.expectSource(v1.SourceFailed, good, "no version 2")
	s.pass(time.Minute)
	s.expectSource(v1.SourceRollingOut, sha, "")
}

func TestASourceOverwritesAnEditOnlyWhenItIsToldTo(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	must(s.try(member("dev1", "v: edited")))
	s.finishRollout()
	sha := s.push("Say new", both("v: new"))
	s.expectSource(v1.SourceFailed, good, "would overwrite an edit")

	operator := s.asCaller(auth.Caller{Name: "op", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleOperator}})
	s.refused(second(s.Git.Sync(operator, "fleet", v1.SyncOptions{Overwrite: true})), "has the role author")
	if synced := must(s.Git.Sync(s.ctx, "fleet", v1.SyncOptions{Overwrite: true})); synced.Status.Commit != sha {
		t.Fatalf("got %+v", synced.Status)
	}
	s.expectReleased("dev1", "new")
}

func TestAnUnsignedCommitIsRefusedWhereSignaturesAreDemanded(t *testing.T) {
	s := track(t, "")
	good := s.polled().Commit
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
	s.apply(s.document("roles: [author], signingKeys: [" + key + "],"))
	s.push("Say new", both("v: new"))
	s.expectSource(v1.SourceFailed, good, "not signed")
	s.expectReleased("dev1", "old")
}

func TestTwoReplicasPlanEachCommitOnce(t *testing.T) {
	s := track(t, withForge)
	other := services.New(must(s.openWith(s.keys)), s.config)
	t.Cleanup(func() { _ = other.DB.Close() })
	for _, v := range []string{"one", "two"} {
		sha := s.push("Say "+v, both("v: "+v))
		var polls sync.WaitGroup
		for _, replica := range []*services.Services{s.Services, other, s.Services, other} {
			polls.Go(func() {
				if err := replica.Git.Poll(s.ctx, "fleet"); err != nil {
					t.Error(err)
				}
			})
		}
		polls.Wait()
		if n := s.plansOf(sha); n != 1 {
			t.Errorf("commit %s has %d plans", v, n)
		}
	}
}

func TestOnlyASignedWebhookWakesASource(t *testing.T) {
	s := track(t, "interval: 24h, webhookSecret: hook-secret, ")
	ctx, stop := context.WithCancel(auth.AsServer(s.ctx, auth.Everywhere))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	before := s.requests.Load()
	running.Go(func() { s.Git.Run(ctx) })
	s.eventually("the first poll", func() bool { return s.requests.Load() > before })

	sha := s.push("Say new", both("v: new"))
	send := func(name, secret string) error {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte("{}"))
		header := http.Header{"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))}}
		return s.Git.Webhook(t.Context(), sourcedb.Placed{Workspace: auth.DefaultWorkspace, Name: name}, header, []byte("{}"))
	}
	wrong, unknown := send("fleet", "another"), send("other", "hook-secret")
	if wrong == nil || unknown == nil || wrong.Error() != unknown.Error() {
		t.Errorf("a wrong signature gets %v, and an unknown source %v", wrong, unknown)
	}
	s.ok(send("fleet", "hook-secret"))
	s.eventually("the commit is applied", func() bool { return must(s.Git.Get(s.ctx, "fleet")).Status.Commit == sha })

	s.down.Store("/")
	s.ok(send("fleet", "hook-secret"))
	s.eventually("the failure is counted", func() bool { return s.Git.Count(v1.SourceFailed) == 1 })
}

package services_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/backup"
	"github.com/slipway-fleet/slipway/internal/server/planner"
)

const soakingCanary = "waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}]"

// repository is a fleet whose documents come from commits.
type repository struct {
	*fleet
	source auth.Caller
	// files are by name. commits counts those so far.
	files   map[string]string
	commits int
}

// newRepository returns healthy clusters with the value old. An empty spec stores no policy.
func newRepository(t *testing.T, policySpec string, clusters ...string) *repository {
	t.Helper()
	r := emptyRepository(newServer(t))
	r.files["t1"] = configMaps("t", 1, "own={{ .v }}")
	if policySpec != "" {
		r.files["policy"] = policy(policySpec)
	}
	r.set("old", clusters...).push()
	r.settle(clusters...)
	return r
}

func emptyRepository(s *server) *repository {
	source := auth.Caller{Name: "source fleet", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleAdmin}}
	return &repository{fleet: &fleet{s, map[string]*addonAgent{}}, source: source, files: map[string]string{}}
}

func (r *repository) set(value string, clusters ...string) *repository {
	for _, name := range clusters {
		r.files[name] = member(name, "v: "+value)
	}
	return r
}

func (r *repository) change() v1.Change {
	var docs []string
	for _, doc := range r.files {
		docs = append(docs, doc)
	}
	slices.Sort(docs)
	request := change("", docs...)
	request.Source, request.Prune = "fleet", true
	return request
}

// sync plans the last commit.
func (r *repository) sync(options planner.CommitOptions) (*v1.Plan, error) {
	r.now = r.now.Add(time.Second)
	options.Commit = v1.Commit{SHA: fmt.Sprintf("%02d", r.commits) + strings.Repeat("a", 38), Author: "dev@example.org", Message: "Change it\n\nIt is \x1b[2Jtime."}
	return r.Planner.PlanCommit(r.asCaller(r.source), r.change(), options)
}

func (r *repository) pushWith(options planner.CommitOptions) *v1.Plan {
	r.t.Helper()
	r.commits++
	p, err := r.sync(options)
	r.ok(err)
	return p
}

func (r *repository) push() *v1.Plan {
	r.t.Helper()
	return r.pushWith(planner.CommitOptions{})
}

// continues checks that a commit has stored no plan, and is left to some older ones.
func (r *repository) continues(p *v1.Plan, older ...string) {
	r.t.Helper()
	slices.Sort(older)
	if p.ID != "" || !p.Empty() || p.AddonPlans != nil || !slices.Equal(p.Continues, older) {
		r.t.Fatalf("got %s, want no plan beside %v", asJSON(p), older)
	}
}

func (r *repository) stateOf(id string) v1.PlanState { return must(r.Plans.Get(r.ctx, id)).State }

func TestACommitShowsInItsPlanItsRolloutTheHistoryAndTheAuditLog(t *testing.T) {
	r := newRepository(t, "", "dev")
	p := r.set("new", "dev").push()
	history := must(r.Clusters.History(r.ctx, "dev"))
	commits := []v1.Commit{must(r.Plans.Get(r.ctx, p.ID)).Commit, must(r.Rollouts.Get(r.ctx, p.ID)).Commit, history[1].Commit}
	entries := must(r.Audit.Search(r.ctx, false, v1.AuditSearch{Plan: p.ID}, v1.Page{})).Items
	for _, entry := range entries {
		commits = append(commits, entry.Commit)
	}
	if p.Message != "Change it" || len(entries) < 2 || len(slices.Compact(commits)) != 1 || commits[0].Author != "dev@example.org" {
		t.Fatalf("got %q and %+v", p.Message, commits)
	}
	if text := explain.Text(p, explain.Options{}); !strings.Contains(text, "02aaaaaaaaaa by dev@example.org\n    Change it\n") || strings.Contains(text, "\x1b") {
		t.Fatal(text)
	}
}

func TestASoakKeepsItsClockThroughCommitsThatLeaveItAlone(t *testing.T) {
	r := newRepository(t, soakingCanary, "dev", "prod1", "prod2", "prod3")
	first := r.set("new", "dev", "prod1", "prod2").push()
	r.settle()
	r.pass(6 * time.Minute)

	r.continues(must(r.sync(planner.CommitOptions{})), first.ID)
	readme := r.push()
	r.continues(readme, first.ID)
	r.mentions(explain.Text(readme, explain.Options{}), first.ID)
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1, inEnv("prod"))
	r.shows(r.push().Continues, "["+first.ID+"]")
	r.files["prod2"] = strings.Replace(r.files["prod2"], "values:", "title: Second, values:", 1)
	r.mentions(r.set("new", "prod3").push().Continues, first.ID)
	r.settle()
	for _, name := range []string{"prod1", "prod2", "prod3"} {
		r.shows(r.textOf(name, "own"), "old")
	}

	r.pass(5 * time.Minute)
	r.settle()
	for _, name := range []string{"prod1", "prod2", "prod3"} {
		r.shows(r.textOf(name, "own"), "new")
	}
	r.stands(first.ID, v1.RolloutStateCompleted, "", "Passed Passed Dropped")
}

func TestAnAddonsSoakKeepsItsClockWhenAnotherAddonChanges(t *testing.T) {
	r := newRepository(t, soakingCanary, "dev", "prod")
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1)
	first := r.push()
	r.settle()
	r.pass(6 * time.Minute)
	r.continues(r.push(), first.ID)
	r.files["log1"], r.files["log"] = versioned("log", 1), addon("log", 1)
	r.shows(r.push().Continues, "["+first.ID+"]")
	r.settle()
	r.pass(5 * time.Minute)
	r.holds("prod", "dns/dns=1 own=old")
}

func TestACommitThatChangesTheCanaryHasTheOthersWaitForItsNewSoak(t *testing.T) {
	r := newRepository(t, soakingCanary, "dev", "prod")
	r.set("new", "dev", "prod").push()
	r.settle()
	r.pass(6 * time.Minute)
	r.shows(r.set("newer", "dev").push().Continues, "[]")
	r.settle()
	r.pass(6 * time.Minute)
	r.holds("prod", "own=old")
	r.pass(5 * time.Minute)
	r.holds("prod", "own=new")
}

func TestACommitTakesNoChangeAheadOfACanaryThatWaits(t *testing.T) {
	for name, waves := range map[string]string{
		"at a gate":    "waves: [{name: canary, selector: {matchLabels: {env: dev}}, approval: manual}]",
		"for approval": canaryFirst,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t, waves, "dev", "prod")
			if r.set("new", "dev"); waves == canaryFirst {
				r.files["dev"] = manual(r.files["dev"])
			}
			r.push()
			p := r.set("new", "prod").push()
			r.settle()
			r.holds("prod", "own=old")
			must(r.approve(p.ID))
			r.holds("dev", "own=new")
			r.holds("prod", "own=old")
			r.settle()
			r.holds("prod", "own=new")
		})
	}
}

func TestACommitTakesNoChangePastTheCanaryOfTheBuiltInPolicy(t *testing.T) {
	r := newRepository(t, "", "a", "b", "c", "d")
	r.set("new", "a", "b", "c").push()
	r.files["c"] = strings.Replace(r.files["c"], "values:", "title: Third, values:", 1)
	r.push()
	r.set("new", "d").push()
	for _, name := range []string{"b", "c", "d"} {
		r.holds(name, "own=old")
	}
	r.settle()
	for _, name := range []string{"b", "c", "d"} {
		r.holds(name, "own=new")
	}
}

func TestWhatWaitsForApprovalStaysInItsPlanUntilACommitGoesBackOnIt(t *testing.T) {
	r := newRepository(t, canaryFirst, "dev", "prod1", "prod2")
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1)
	r.push()
	r.settle()

	gone := r.files["prod2"]
	delete(r.files, "prod2")
	delete(r.files, "dns")
	r.files["catalog"], r.files["prod3"] = catalog("10.0.0.1"), member("prod3", "v: old")
	waiting := r.push().Split()
	r.continues(r.push(), waiting[0].ID, waiting[1].ID)
	if p := r.set("new", "dev").push(); p.State == v1.PlanWaiting || len(p.Continues) != 2 {
		t.Fatal(asJSON(p))
	}

	r.files["prod2"] = gone
	r.shows(r.push().Created, "[prod3]")
	r.shows([]any{r.stateOf(waiting[0].ID), r.stateOf(waiting[1].ID)}, "[Superseded WaitingForApproval]")
	must(r.approve(waiting[1].ID))
	r.settle()
	r.holds("prod1", "own=old")
}

func TestARevertOrAFixHealsTheCanaryWithNoManualStep(t *testing.T) {
	for _, onFailure := range []string{"halt", "rollback"} {
		for _, value := range []string{"old", "fixed"} {
			t.Run(onFailure+" and "+value, func(t *testing.T) {
				r := newRepository(t, canaryFirst+", onFailure: "+onFailure, "dev", "prod")
				bad := r.set("bad", "dev", "prod").push()
				r.fleet.sync("dev", "")
				r.pass(2 * time.Minute)
				if onFailure == "halt" {
					r.stands(bad.ID, v1.RolloutStateHalted, "", "Failed Pending")
					r.continues(r.push(), bad.ID)
				} else if p, err := r.sync(planner.CommitOptions{}); err == nil {
					t.Fatalf("the commit that was rolled back is tried again: %s", asJSON(p))
				}

				r.shows(r.set(value, "dev", "prod").push().Continues, "[]")
				r.settle()
				r.pass(time.Minute)
				r.holds("dev", "own="+value)
				r.holds("prod", "own="+value)
				r.continues(r.push())
				if state := must(r.Rollouts.Get(r.ctx, bad.ID)).State; !state.Ended() {
					t.Fatalf("the bad rollout is %s", state)
				}
			})
		}
	}
}

func TestNothingOfAHeldPlanTakesEffectBeforeItsApproval(t *testing.T) {
	r := newRepository(t, soakingCanary, "dev", "prod")
	older := r.set("new", "dev", "prod").push()
	r.set("other", "prod")
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1)
	hold := planner.CommitOptions{Hold: "the branch was rewritten"}
	held := r.pushWith(hold).Split()
	for _, p := range held {
		r.shows([]any{p.State, p.ApprovalReason}, "[WaitingForApproval the branch was rewritten]")
	}
	r.shows(len(must(r.Plans.List(r.ctx, v1.PlanSearch{State: "WaitingForApproval"})).Items), "2")
	r.stands(older.ID, v1.RolloutStateProgressing, "", "Released Pending")
	r.refused(second(r.try(member("x", ""), addon("dns", 1))), "dns")

	r.continues(must(r.sync(hold)), held[0].ID, held[1].ID)
	r.continues(r.push(), held[0].ID, held[1].ID)
	next := r.set("another", "prod").push()
	r.shows([]any{next.State, r.stateOf(held[0].ID)}, "[WaitingForApproval Superseded]")

	again := must(r.Planner.Replan(r.ctx, next.ID))
	r.shows(again.Commit == next.Commit, "true")
	r.shows(must(r.Plans.Start(r.ctx, again.ID, v1.StartOptions{})).State, "WaitingForApproval")
	r.stands(older.ID, v1.RolloutStateProgressing, "", "Released Pending")

	approver := r.asCaller(auth.Caller{Name: "approver", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleApprover}})
	for _, id := range []string{next.ID, held[1].ID} {
		r.shows(must(r.Plans.Approve(approver, id, v1.Approval{})).Approver, "approver")
	}
	r.settle()
	r.pass(11 * time.Minute)
	r.holds("prod", "dns/dns=1 own=another")
}

func TestARevertEndsAHeldPlanAndARejectedOneIsNotMadeAgain(t *testing.T) {
	r := newRepository(t, "", "dev")
	hold := planner.CommitOptions{Hold: "the branch was rewritten"}
	held := r.set("new", "dev").pushWith(hold)
	r.continues(r.set("old", "dev").pushWith(hold))
	r.shows(r.stateOf(held.ID), "Superseded")

	held = r.set("new", "dev").pushWith(hold)
	must(r.Plans.Discard(r.ctx, held.ID, "no"))
	r.refused(second(r.sync(hold)), "push a new commit")
}

func TestAFixAfterTheRollbackOfAnAddonOverwritesNoEdit(t *testing.T) {
	r := newRepository(t, canaryFirst+", onFailure: rollback", "dev", "prod")
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1)
	r.push()
	r.settle()
	r.files["dns"] = addon("dns", 1, "values: {v: bad}")
	r.push()
	r.fleet.sync("dev", "dns")
	r.pass(2 * time.Minute)
	r.holds("dev", "dns/dns=1 own=old")

	r.files["dns"] = addon("dns", 1, "values: {v: good}")
	r.push()
	r.settle()
	r.holds("prod", "dns/dns=1good own=old")
}

func TestACommitThatTakesAPendingWaveStrandsNoLaterOne(t *testing.T) {
	const waves = `waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}, {name: staging, selector: {matchLabels: {env: staging}}}]`
	for _, value := range []string{"newer", "old", "pruned"} {
		t.Run(value, func(t *testing.T) {
			r := newRepository(t, waves, "dev", "staging", "prod")
			r.set("new", "dev", "staging", "prod").push()
			r.settle()
			r.pass(6 * time.Minute)
			if value == "pruned" {
				delete(r.files, "staging")
				delete(r.agents, "staging")
				delete(r.online, "staging")
				must(r.approve(r.push().ID))
			} else {
				r.set(value, "staging").push()
			}
			r.settle()
			r.holds("prod", "own=old")

			r.pass(5 * time.Minute)
			r.settle()
			r.holds("prod", "own=new")
			if value != "pruned" {
				r.holds("staging", "own="+value)
			}
		})
	}
}

var rewritten = planner.CommitOptions{Hold: "the branch was rewritten"}

func TestAHeldPlanKeepsItsStartersConsentToReplaceAnother(t *testing.T) {
	r := newRepository(t, soakingCanary, "dev", "prod")
	r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1, "values: {v: first}")
	r.push()
	r.settle()
	r.pass(11 * time.Minute)
	r.settle()
	must(r.try(addon("dns", 1, "values: {v: theirs}")))

	r.files["dns"] = addon("dns", 1, "values: {v: ours}")
	request := r.set("new", "dev").change()
	request.Overwrite = true
	options := rewritten
	options.Commit.SHA = strings.Repeat("b", 40)
	held := r.planOf(must(r.Planner.PlanCommit(r.asCaller(r.source), request, options)), "dns")
	r.shows([]any{held.State, held.Replaces[0].Confirm}, "[WaitingForApproval true]")
	r.ok(second(r.approve(held.ID)))
	r.holds("dev", "dns/dns=1ours own=old")
}

func TestFilesThatGoBackEndAHeldPlan(t *testing.T) {
	for name, edit := range map[string]func(*repository){
		"a prune":   func(r *repository) { delete(r.files, "prod") },
		"a cluster": func(r *repository) { r.set("new", "prod") },
		"a policy":  func(r *repository) { r.files["policy"] = policy(canaryFirst) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t, allAtOnce, "dev", "prod")
			before := r.change()
			edit(r)
			held := r.pushWith(rewritten)
			must(r.run(before))
			r.refused(second(r.approve(held.ID)), "superseded")
			r.holds("prod", "own=old")
		})
	}
}

func TestADetachTakesAClusterOutOfAHeldPlan(t *testing.T) {
	r := newRepository(t, allAtOnce, "a", "b")
	held := r.set("new", "a", "b").pushWith(rewritten)
	search := v1.ManagedSearch{Source: "fleet", Kind: string(v1.KindCluster), Name: "a"}
	r.shows(must(r.Sources.List(r.ctx, search))[0].Plan, held.ID)
	r.ok(r.Sources.Detach(r.ctx, v1.DocumentRef{Kind: v1.KindCluster, Name: "a"}, ""))
	must(r.approve(held.ID))
	r.holds("a", "own=old")
	r.holds("b", "own=new")
	r.shows(len(must(r.Sources.List(r.ctx, search))), "0")

	delete(r.files, "a")
	held = r.set("newer", "b").pushWith(rewritten)
	r.ok(r.Sources.Detach(r.ctx, v1.DocumentRef{Kind: v1.KindCluster, Name: "b"}, ""))
	r.shows(r.stateOf(held.ID), "Superseded")
}

func TestAHeldPlanOutlastsThePruningOfBlobsAndStaysHeldAfterARestore(t *testing.T) {
	r := newRepository(t, allAtOnce, "a")
	held := r.set("new", "a").pushWith(rewritten)
	r.now = r.now.Add(2 * time.Hour)
	r.ok(r.Maintenance.Prune(auth.AsServer(r.ctx, auth.Everywhere), time.Hour))
	file := filepath.Join(t.TempDir(), "backup")
	r.ok(backup.Write(r.ctx, r.database, file))
	must(r.approve(held.ID))
	r.holds("a", "own=new")

	must(backup.Restore(r.ctx, file, r.database, must(seal.New(r.keys)), true))
	r.settle()
	r.unhold()
	r.settle()
	r.refused(second(r.approve(held.ID)), "stale")
	again := must(r.sync(planner.CommitOptions{}))
	r.holds("a", "own=old")
	must(r.approve(again.ID))
	r.holds("a", "own=new")
}

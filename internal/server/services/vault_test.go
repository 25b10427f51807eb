package services_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

// The cases share one Vault.
func TestPasswordsFromVault(t *testing.T) {
	t.Parallel()
	store := must(lab.StartVault(t.Context(), t.TempDir()))
	t.Cleanup(func() { <-store.Ended })
	for name, test := range map[string]func(*vaulted){
		"a document shows and keeps its reference":                (*vaulted).showsAndKeepsTheReference,
		"bad references are refused":                              (*vaulted).refusesBadReferences,
		"only allowed paths are read":                             (*vaulted).readsOnlyAllowedPaths,
		"a change rolls out masked and in waves":                  (*vaulted).rollsOutInWaves,
		"a change goes ahead of a waiting plan":                   (*vaulted).goesAheadOfAWaitingPlan,
		"a change waits for a canary that soaks":                  (*vaulted).waitsForASoak,
		"a change carries no pending edit of a record":            (*vaulted).carriesNoPendingEdit,
		"an apply neither carries a change nor takes it back":     (*vaulted).staysApartFromApplies,
		"a stopped plan is not raised again":                      (*vaulted).staysStopped,
		"a halted canary recovers when the value is put back":     (*vaulted).recoversFromAHalt,
		"a skipped cluster gets the value later":                  (*vaulted).catchesUp,
		"two secrets that change together both arrive":            (*vaulted).takesTwoSecretsInTurn,
		"a value that does not fit is not released":               (*vaulted).refusesAValueThatDoesNotFit,
		"a retry watches the canary that the value broke":         (*vaulted).watchesTheCanaryOnRetry,
		"a canary is watched after a commit has taken it":         (*vaulted).watchesTheCanaryAfterACommit,
		"the built-in policy watches that canary too":             (*vaulted).watchesTheBuiltInCanary,
		"production waits for a busy canary":                      (*vaulted).waitsForABusyCanary,
		"a value that only the canary has stays on trial":         (*vaulted).staysOnTrialAfterTheCanary,
		"a value that fits nowhere reaches no new cluster":        (*vaulted).keepsABadValueFromNewClusters,
		"a straggler does not bring the earlier value back":       (*vaulted).ignoresAStraggler,
		"a waiting plan lends no value of a forbidden path":       (*vaulted).lendsNoForbiddenValue,
		"ciphertext of SOPS is refused":                           (*vaulted).refusesCiphertext,
		"a pull request learns nothing":                           (*vaulted).tellsAPullRequestNothing,
		"an outage changes nothing":                               (*vaulted).survivesAnOutage,
		"two replicas raise one plan":                             (*vaulted).raisesOnePlanForTwoReplicas,
		"lists, records, profiles and add-ons take references":    (*vaulted).worksEverywhere,
		"the server's own passwords are cached through an outage": (*vaulted).resolvesForTheServer,
	} {
		t.Run(name, func(t *testing.T) { test(newVaulted(t, store)) })
	}
}

func inJSON(value any) string { return string(must(json.Marshal(value))) }

func appliedByGit(docs ...string) v1.Change {
	request := change(v1.ThenStart, docs...)
	request.Source = "git"
	return request
}

func (v *vaulted) showsAndKeepsTheReference() {
	v.startWith(allAtOnce, "dev")
	v.has("dev", "old s3cret-1")
	shown := must(v.Clusters.Get(v.ctx, "dev"))
	if text := inJSON(shown); !strings.Contains(text, `"pw":{"fromVault":"`+v.folder+`/shop#token"}`) || strings.Contains(text, "s3cret") {
		v.t.Fatalf("the cluster is shown as %s", text)
	}
	v.changesNothing(change(v1.ThenStart, inJSON(shown.ClusterDocument)))
	v.changesNothing(change(v1.ThenStart, member("dev", "v: old, pw: {keep: true}")))
	if got := string(must(v.Clusters.Reveal(v.ctx, "dev", "pw")).Value); got != `"s3cret-1"` {
		v.t.Fatalf("it reveals %s", got)
	}

	v.apply(member("dev", "v: old, pw: written-out"))
	v.put("shop", "token", "s3cret-2")
	v.raises(0)
	if items := must(v.Vault.Status(v.ctx)).Items; len(items) > 0 {
		v.t.Fatalf("a reference that nothing uses is still watched: %+v", items)
	}
}

func (v *vaulted) refusesBadReferences() {
	v.apply(shopTemplate, withParameter(configMaps("dns", 1, "dns={{ .pw }}"), "{key: pw, type: string, format: password}"))
	own := `{fromVault: "` + v.folder + `/shop#token", value: my-own-value}`
	for want, doc := range map[string]string{
		"pw: fromVault goes with no other key":       member("dev", "v: a, pw: "+own),
		"add-on dns: pw: fromVault goes with no":     addon("dns", 1, "overrides: [{selector: {}, values: {pw: "+own+"}}]"),
		"only for fields with format: password":      member("dev", "pw: long-enough, v: "+v.from("shop#token")),
		"may not have . or ..":                       v.shopAt("../bank#token"),
		"write MOUNT/PATH#KEY":                       v.shopAt("shop"),
		`has no key "tokne"`:                         v.shopAt("shop#tokne"),
		"there is no secret at this path":            v.shopAt("bank#token"),
		"profile p: license: fromVault: " + v.folder: profileOf("p", "license: "+v.from("bank#token")),
	} {
		v.refused(second(v.try(doc)), want)
	}
}

func (v *vaulted) shopAt(name string) string { return member("dev", "v: a, pw: "+v.from(name)) }

func (v *vaulted) readsOnlyAllowedPaths() {
	v.allow(v.folder + "/sho")
	v.refused(second(v.try(shopTemplate, v.shop("dev", "old"))), "is not allowed in workspace default")
	localAdmin := v.asCaller(auth.Caller{Name: "local", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleAdmin}})
	v.refused(second(v.Access.SaveWorkspace(localAdmin, v1.Workspace{Name: auth.DefaultWorkspace, VaultPaths: []string{"secret"}})), "global admin")
	v.refused(second(v.Access.SaveWorkspace(v.ctx, v1.Workspace{Name: "other", VaultPaths: []string{"secret/.."}})), "may not have . or ..")
	if v.reads.Load() != 0 {
		v.t.Fatal("a path that is not allowed has been read")
	}

	v.allow(v.folder + "/shop/")
	must(v.Access.SaveWorkspace(v.ctx, v1.Workspace{Name: auth.DefaultWorkspace, Title: "From a client that knows no paths"}))
	v.startWith(allAtOnce, "dev")
	must(v.Access.SaveWorkspace(v.ctx, v1.Workspace{Name: "other"}))
	other := auth.WithCaller(v.ctx, auth.System("admin", "other"))
	v.refused(second(v.Planner.Plan(other, change(v1.ThenStart, shopTemplate, v.shop("dev", "old")))), "is not allowed in workspace other")

	v.allow()
	v.reads.Store(0)
	v.put("shop", "token", "s3cret-2")
	v.raises(0)
	v.reports(v1.VaultFailed, "is not allowed")
	v.refused(second(v.try(v.shop("prod", "old"))), "is not allowed")
	v.apply(v.shop("dev", "new"))
	v.has("dev", "new s3cret-1")
	if v.reads.Load() != 0 {
		v.t.Fatal("a path that is no longer allowed has been read")
	}
}

func (v *vaulted) rollsOutInWaves() {
	v.startWith(gatedProduction, "dev", "prod")
	writes := v.writes()
	v.reads.Store(0)
	v.ok(v.VaultPoller.Poll(v.ctx))
	if v.reads.Load() != 1 || v.writes() != writes {
		v.t.Fatalf("an idle poll takes %d reads and %d writes", v.reads.Load(), v.writes()-writes)
	}

	id := v.changeTo("s3cret-2")
	v.healthy("dev")
	v.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")
	v.has("dev", "old s3cret-2", "prod", "old s3cret-1")
	v.reports(v1.VaultUpdating, "")
	seen := inJSON([]any{must(v.Plans.Get(v.ctx, id)), must(v.Vault.Status(v.ctx)), must(v.Audit.Search(v.ctx, false, v1.AuditSearch{}, v1.Page{}))})
	if strings.Contains(seen, "s3cret") || !strings.Contains(seen, "shop#token has changed in Vault") {
		v.t.Fatalf("people see %s", seen)
	}
	must(v.approve(id))
	v.healthy("prod")
	v.has("prod", "old s3cret-2")
	v.raises(0)
	v.reports(v1.VaultCurrent, "")
}

func (v *vaulted) goesAheadOfAWaitingPlan() {
	v.startWith(gatedProduction, "dev", "prod")
	waiting := v.gate(v.shop("dev", "new"), v.shop("prod", "new"))
	id := v.changeTo("s3cret-2")
	v.healthy("dev")
	v.has("dev", "new s3cret-2", "prod", "old s3cret-1")
	must(v.approve(id))
	v.healthy("prod")
	v.has("prod", "old s3cret-2")
	v.stands(waiting, v1.RolloutStateWaiting, "", "Passed Pending")
	must(v.approve(waiting))
	v.healthy("prod")
	v.has("prod", "new s3cret-2")
	v.raises(0)
}

func (v *vaulted) waitsForASoak() {
	v.startWith("waves: [{name: canary, soak: 2m, selector: {matchLabels: {env: dev}}}, {name: rest, approval: manual}]", "dev", "prod")
	soaking := must(v.try(v.shop("dev", "new"), v.shop("prod", "new"))).ID
	v.healthy("dev")
	v.put("shop", "token", "s3cret-2")
	v.raises(0)
	v.pass(3 * time.Minute)
	v.raises(1)
	v.stands(soaking, v1.RolloutStateWaiting, "", "Passed Pending")
	v.has("dev", "new s3cret-2", "prod", "old s3cret-1")
}

func (v *vaulted) carriesNoPendingEdit() {
	both := template(1, "{key: pw, type: string, format: password}, {key: h, catalog: machines}", "", "{{ .h.ip }} {{ .pw }}")
	v.apply(both, policy(gatedProduction), catalog("a"), member("prod", "h: m1, pw: "+v.from("shop#token")))
	v.healthy("prod")
	edit := must(v.try(catalog("b"))).ID
	must(v.Rollouts.Abort(v.ctx, edit, v1.AbortOptions{}))
	must(v.approve(v.changeTo("s3cret-2")))
	v.has("prod", "a s3cret-2")
}

func (v *vaulted) staysApartFromApplies() {
	v.startWith(gatedProduction, "dev", "prod")
	must(v.run(appliedByGit(v.shop("dev", "old"), v.shop("prod", "old"))))
	id := v.changeTo("s3cret-2")
	v.healthy("dev")
	v.changesNothing(appliedByGit(v.shop("dev", "old"), v.shop("prod", "old")))
	v.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")

	commit := must(v.run(appliedByGit(v.shop("dev", "new"), v.shop("prod", "new"), v.shop("prod2", "new")))).ID
	v.healthy("dev", "prod2")
	must(v.approve(commit))
	v.healthy("prod")
	v.has("dev", "new s3cret-2", "prod", "new s3cret-1", "prod2", "new s3cret-1")

	must(v.approve(v.raises(1)))
	v.healthy("prod", "prod2")
	v.has("prod", "new s3cret-2", "prod2", "new s3cret-2")
	v.changesNothing(appliedByGit(v.shop("dev", "new"), v.shop("prod", "new"), v.shop("prod2", "new")))
}

func (v *vaulted) staysStopped() {
	v.apply(shopTemplate, policy(allAtOnce))
	created := must(v.try(manual(v.shop("dev", "old"))))
	if created.State == v1.PlanWaiting {
		must(v.approve(created.ID))
	}
	v.healthy("dev")
	must(v.Plans.Discard(v.ctx, v.changeTo("s3cret-2"), "not now"))
	v.restart()
	v.raises(0)
	v.reports(v1.VaultStopped, "")

	v.ok(v.Vault.Retry(v.ctx, v1.VaultRetry{Reference: v.folder + "/shop#token"}))
	older := v.raises(1)
	id := v.changeTo("s3cret-3")
	if state := must(v.Plans.Get(v.ctx, older)).State; state != v1.PlanDiscarded {
		v.t.Fatalf("the plan for the older value is %s", state)
	}
	must(v.approve(id))
	v.healthy("dev")
	v.raises(0)
	v.has("dev", "old s3cret-3")

	undo := must(v.undo(id))
	if undo.State == v1.PlanWaiting {
		must(v.approve(undo.ID))
	}
	v.healthy("dev")
	v.raises(0)
	v.has("dev", "old s3cret-1")
	v.reports(v1.VaultStopped, "")
}

func (v *vaulted) recoversFromAHalt() {
	v.startWith(canaryFirst, "dev", "prod")
	bad := v.changeTo("s3cret-bad")
	v.broken("dev")
	v.stands(bad, v1.RolloutStateHalted, "", "Failed Pending")
	v.raises(0)
	v.reports(v1.VaultStopped, "")

	fix := v.changeTo("s3cret-1")
	v.healthy("dev")
	v.stands(bad, v1.RolloutStateAborted, "has changed again in Vault", "Failed Dropped")
	v.stands(fix, v1.RolloutStateCompleted, "", "Passed")
	v.has("dev", "old s3cret-1", "prod", "old s3cret-1")
	v.raises(0)
	v.reports(v1.VaultCurrent, "")
}

func (v *vaulted) catchesUp() {
	v.startWith(canaryFirst+", offline: skip", "dev", "prod")
	delete(v.online, "prod")
	v.pass(5 * time.Minute)
	id := v.changeTo("s3cret-2")
	v.healthy("dev")
	v.stands(id, v1.RolloutStateCompleted, "", "Passed Skipped")
	v.raises(0)
	v.healthy("prod")
	v.raises(1)
	v.has("prod", "old s3cret-2")
}

func (v *vaulted) takesTwoSecretsInTurn() {
	v.put("db", "user", "app-1", "password", "db-1")
	const password = "type: string, format: password"
	three := template(1, "{key: a, "+password+"}, {key: b, "+password+"}, {key: c, "+password+"}", "", "{{ .a }} {{ .b }} {{ .c }}")
	values := "a: " + v.from("db#user") + ", b: " + v.from("db#password") + ", c: " + v.from("shop#token")
	v.apply(three, policy(gatedProduction), member("prod", values))
	v.healthy("prod")
	v.put("db", "user", "app-2", "password", "db-2")
	v.put("shop", "token", "s3cret-2")
	must(v.approve(v.raises(1)))
	v.healthy("prod")
	v.has("prod", "app-2 db-2 s3cret-1")
	must(v.approve(v.raises(1)))
	v.has("prod", "app-2 db-2 s3cret-2")
}

func (v *vaulted) refusesAValueThatDoesNotFit() {
	fixed := strings.Replace(shopTemplate, "minLength: 6", "minLength: 6, immutable: true", 1)
	v.apply(fixed, policy(allAtOnce), member("dev", "v: old, pw: s3cret-1"))
	v.apply(v.shop("dev", "old")) // The value is the same.
	v.put("shop", "token", "s3cret-2")
	v.raises(0)
	v.reports(v1.VaultFailed, "the field is immutable")
	v.apply(v.shop("dev", "new"))
	v.has("dev", "new s3cret-1")

	v.put("tiny", "token", "abc")
	v.refused(second(v.try(member("prod", "v: a, pw: "+v.from("tiny#token")))), "tiny#token: the password is too short")
}

func (v *vaulted) survivesAnOutage() {
	v.apply(shopTemplate, policy(allAtOnce), v.shop("dev", "old"))
	v.put("bank", "token", "s3cret-b")
	v.down.Store(true)
	v.apply(v.shop("dev2", "old")) // No poll has seen the reference yet.
	v.raises(0)
	writes := v.writes()
	v.restart()
	v.raises(0)
	if v.writes() != writes {
		v.t.Fatal("each poll writes during an outage")
	}
	v.reports(v1.VaultFailed, "cannot use Vault")
	if got := v.VaultPoller.Count(v1.VaultFailed); got != 1 {
		v.t.Fatalf("the metric counts %d references that fail", got)
	}
	v.apply(v.shop("dev", "new"), v.shop("dev3", "new"))
	v.refused(second(v.try(v.shopAt("bank#token"))), "bank#token: cannot use Vault")

	v.down.Store(false)
	v.put("shop", "other", "s3cret-2")
	v.raises(0)
	v.reports(v1.VaultFailed, `no key "token"`)
	must(v.root.Delete(v.folder + "/shop"))
	v.raises(0)
	v.reports(v1.VaultFailed, "is deleted")
	v.has("dev", "new s3cret-1", "dev2", "old s3cret-1", "dev3", "new s3cret-1")

	v.put("shop", "token", "s3cret-1")
	v.raises(0)
	v.reports(v1.VaultCurrent, "")
}

func (v *vaulted) raisesOnePlanForTwoReplicas() {
	v.startWith(gatedProduction, "dev", "prod")
	replica := services.New(v.DB, v.config)
	for i, value := range []string{"s3cret-2", "s3cret-3", "s3cret-4"} {
		v.put("shop", "token", value)
		var polls sync.WaitGroup
		for _, each := range []*services.Services{v.Services, replica} {
			polls.Go(func() {
				if err := each.VaultPoller.Poll(v.ctx); err != nil {
					v.t.Error(err)
				}
			})
		}
		polls.Wait()
		v.ok(replica.VaultPoller.Poll(v.ctx))
		if got := len(v.vaultPlans()); got != i+1 {
			v.t.Fatalf("%d changes have raised %d plans", i+1, got)
		}
	}
}

func (v *vaulted) worksEverywhere() {
	const password = "type: string, format: password"
	token := v.from("shop#token")
	docs := []string{
		policy(allAtOnce),
		head + "kind: Catalog, metadata: {name: keys}, spec: {fields: [{key: key, " + password + "}], records: [{name: r, values: {key: " + token + "}}]}}",
		profileOf("p", "license: "+token+", values: {shared: "+token+"}"),
		template(1, "{key: list, minItems: 1, maxItems: 3, "+password+"}, {key: shared, "+password+"}, {key: r, catalog: keys}", "",
			"{{ range .list }}{{ . }} {{ end }}{{ .shared }} {{ .r.key }} {{ .Profile.license }}"),
		withParameter(configMaps("dns", 1, "dns={{ .a }} {{ .b }} {{ .c }}"), "{key: a, "+password+"}, {key: b, "+password+"}, {key: c, "+password+"}"),
		addon("dns", 1, "values: {a: "+token+"}", "overrides: [{selector: {}, values: {b: "+token+"}}]"),
		withSettings(profiled(member("dev", "r: r, list: [written, "+token+"]")), "dns: {values: {c: "+token+"}}"),
	}
	must(v.run(appliedByGit(docs...)))
	v.settle("dev")
	v.put("shop", "token", "two")
	v.raises(2)
	v.settle("dev")
	own, dns := inJSON(v.agents["dev"].releases[""].Groups), inJSON(v.agents["dev"].releases["dns"].Groups)
	if !strings.Contains(own, "written two two two two") || !strings.Contains(dns, "two two two") {
		v.t.Fatalf("the cluster has %s, and its add-on %s", own, dns)
	}

	v.down.Store(true)
	v.changesNothing(appliedByGit(docs...))
	shown := []string{
		inJSON(must(v.Clusters.Get(v.ctx, "dev")).ClusterDocument), inJSON(must(v.Addons.Get(v.ctx, "dns")).AddonDocument),
		inJSON(must(v.Library.Catalog(v.ctx, "keys")).CatalogDocument), inJSON(must(v.Library.Profile(v.ctx, "p")).ProfileDocument),
	}
	if all := strings.Join(shown, "\n"); strings.Count(all, `"fromVault"`) != 7 || strings.Contains(all, "written") || strings.Contains(all, `"two"`) {
		v.t.Fatalf("the documents are shown as %s", all)
	}
	v.changesNothing(change(v1.ThenStart, shown...))
}

func (v *vaulted) resolvesForTheServer() {
	gives := func(want string) {
		v.t.Helper()
		if got, err := v.Vault.Resolve(v.ctx, v.folder+"/shop#token"); got != want {
			v.t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
	gives("s3cret-1")
	v.put("shop", "token", "s3cret-2")
	gives("s3cret-1")
	v.now = v.now.Add(time.Minute)
	gives("s3cret-2")
	v.down.Store(true)
	v.now = v.now.Add(time.Minute)
	gives("s3cret-2")
	v.refused(second(v.Vault.Resolve(v.ctx, v.folder+"/bank#token")), "cannot use Vault")
	v.allow()
	v.refused(second(v.Vault.Resolve(v.ctx, v.folder+"/shop#token")), "is not allowed")
}

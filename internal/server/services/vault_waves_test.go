package services_test

import (
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// These are cases of TestPasswordsFromVault.

func (v *vaulted) watchesTheCanaryOnRetry() {
	v.startWith(canaryFirst, "dev", "prod")
	v.changeTo("s3cret-bad")
	v.broken("dev")
	v.ok(v.Vault.Retry(v.ctx, v1.VaultRetry{Reference: v.folder + "/shop#token"}))
	again := v.raises(1)
	v.pass(time.Minute)
	v.has("prod", "old s3cret-1")
	v.stands(again, v1.RolloutStateHalted, "", "Failed Pending")
}

func (v *vaulted) watchesTheCanaryAfterACommit() {
	v.startWith(canaryFirst, "dev", "prod")
	v.changeTo("s3cret-bad")
	v.breakCanaryUnder(v.shop("dev", "new"), v.shop("prod", "new"))
}

func (v *vaulted) watchesTheBuiltInCanary() {
	v.apply(shopTemplate, v.shop("dev", "new, disk: false"), v.shop("prod", "old, disk: false"))
	v.healthy("dev", "prod")
	v.raises(0)
	v.changeTo("s3cret-bad")
	v.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthProgressing}, "prod") // So dev is the commit's canary too.
	v.breakCanaryUnder(v.shop("dev", "new"), v.shop("prod", "old"))              // That changes another object than the value does.
}

// breakCanaryUnder has a commit take the clusters from the plan of a bad value, which only dev has got.
func (v *vaulted) breakCanaryUnder(docs ...string) {
	commit := must(v.run(appliedByGit(docs...))).ID
	v.broken("dev")
	v.stands(commit, v1.RolloutStateHalted, "", "Failed Pending")
	again := v.raises(1)
	v.pass(time.Minute)
	v.has("dev", "new s3cret-bad", "prod", "old s3cret-1")
	v.stands(again, v1.RolloutStateHalted, "", "Failed Pending")
}

// occupy gives dev and prod the token, and one of them a second secret, whose change then waits for approval in the plan that it returns.
func (v *vaulted) occupy(busy, free string) string {
	v.put("db", "password", "db-1")
	two := strings.Replace(shopTemplate, "{key: v, type: string}", "{key: v, type: string, format: password}", 1)
	v.apply(two, policy(canaryFirst), v.shop(free, "old"))
	if created := must(v.try(manual(v.shop(busy, v.from("db#password"))))); created.State == v1.PlanWaiting {
		must(v.approve(created.ID))
	}
	v.healthy(busy, free)
	v.raises(0)
	v.put("db", "password", "db-2")
	return v.raises(1)
}

func (v *vaulted) waitsForABusyCanary() {
	other := v.occupy("dev", "prod")
	v.put("shop", "token", "s3cret-2")
	v.raises(0)
	must(v.approve(other))
	v.healthy("dev")
	must(v.approve(v.raises(1)))
	v.has("dev", "db-2 s3cret-2", "prod", "old s3cret-1")
	v.healthy("dev")
	v.has("prod", "old s3cret-2")
}

func (v *vaulted) staysOnTrialAfterTheCanary() {
	v.occupy("prod", "dev")
	id := v.changeTo("s3cret-2")
	v.healthy("dev")
	v.stands(id, v1.RolloutStateCompleted, "", "Passed")
	v.raises(0)
	v.apply(v.shop("prod2", "old"))
	v.has("prod2", "old s3cret-1")
}

func (v *vaulted) keepsABadValueFromNewClusters() {
	v.startWith(gatedProduction, "dev", "prod")
	v.put("shop", "token", "abc")
	v.raises(0)
	v.reports(v1.VaultFailed, "too short")
	v.apply(v.shop("prod2", "old"))
	v.changeTo("s3cret-2")
	v.apply(v.shop("prod3", "old"))
	v.has("prod2", "old s3cret-1", "prod3", "old s3cret-1")
}

func (v *vaulted) ignoresAStraggler() {
	v.put("shop", "token", "s3cret-1", "user", "app-1")
	two := strings.Replace(shopTemplate, "{key: v, type: string}", "{key: v, type: string, format: password}", 1)
	user := v.from("shop#user")
	v.apply(two, policy(canaryFirst+", offline: skip"), v.shop("dev", user), v.shop("prod", user))
	v.healthy("dev", "prod")
	v.raises(0)
	delete(v.online, "prod")
	v.pass(5 * time.Minute)
	v.put("shop", "token", "s3cret-2", "user", "app-2")
	id := v.raises(1)
	v.healthy("dev")
	v.stands(id, v1.RolloutStateCompleted, "", "Passed Skipped")
	v.healthy("prod")
	late := v.raises(1)
	v.broken("prod")
	v.stands(late, v1.RolloutStateHalted, "", "Failed")
	v.raises(0)
	v.apply(v.shop("prod2", user))
	v.has("prod2", "app-2 s3cret-2")

	v.put("shop", "token", "s3cret-2", "user", "app-3") // The token has still passed.
	v.raises(1)
	v.apply(v.shop("prod3", user))
	v.has("prod3", "app-2 s3cret-2")
}

func (v *vaulted) lendsNoForbiddenValue() {
	v.apply(shopTemplate, policy(gatedProduction), member("prod", "v: old, pw: written-out"))
	v.healthy("prod")
	must(v.try(v.shop("prod", "old")))
	v.down.Store(true)
	waiting := must(v.try(v.shop("prod", "new"))).ID
	v.allow()
	v.refused(second(v.try(v.shop("prod", "newer"))), "is not allowed")
	must(v.approve(waiting))
	v.has("prod", "new s3cret-1")
}

func (v *vaulted) refusesCiphertext() {
	ciphertext := "ENC[AES256_GCM,data:AAAAAAAA,iv:" + strings.Repeat("A", 43) + "=,tag:" + strings.Repeat("A", 22) + "==,type:str]"
	v.startWith(allAtOnce, "dev")
	v.put("shop", "token", ciphertext)
	v.raises(0)
	v.reports(v1.VaultFailed, `the key "token" holds ciphertext of SOPS`)
	v.has("dev", "old s3cret-1")

	v.put("bank", "token", ciphertext)
	v.refused(second(v.try(v.shopAt("bank#token"))), "store the decrypted value")
	v.refused(second(v.Vault.Resolve(v.ctx, v.folder+"/bank#token")), "store the decrypted value")
}

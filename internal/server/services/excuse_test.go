package services_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// threeObjects has an object for each of the values a, b and c.
var threeObjects = func() string {
	var parameters, objects []string
	for _, key := range []string{"a", "b", "c"} {
		parameters = append(parameters, fmt.Sprintf("{key: %s, type: string, default: old}", key))
		objects = append(objects, fmt.Sprintf("{apiVersion: a/v1, kind: W, metadata: {name: %[1]s}, v: \"{{ .%[1]s }}\"}", key))
	}
	return fmt.Sprintf(head+"kind: Template, metadata: {name: t}, spec: {version: 1, parameters: [%s], groups: [{name: main, body: %q}]}}",
		strings.Join(parameters, ", "), strings.Join(objects, "\n---\n"))
}()

func withThreeObjects(t *testing.T, policySpec string) *server {
	t.Helper()
	s := newServer(t)
	s.apply(append(withValues("", "dev", "prod"), threeObjects, policy(policySpec))...)
	s.degraded("dev")
	s.degraded("prod")
	return s
}

// degraded is a cluster's agent reporting that only the named objects fail, for longer than the grace.
func (s *server) degraded(cluster string, names ...string) {
	report := v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy}
	for _, name := range []string{"a", "b", "c"} {
		object := v1.ObjectStatus{ObjectID: v1.ObjectID{APIGroup: "a", Kind: "W", Name: name}, Group: "main", Result: v1.ResultApplied, Health: v1.HealthHealthy}
		if slices.Contains(names, name) {
			object.Health, object.Message, report.Health = v1.HealthDegraded, name+" crashes", v1.HealthDegraded
		}
		report.Objects = append(report.Objects, object)
	}
	s.tell(report, cluster)
	s.pass(time.Minute)
}

func TestAFailureFromBeforeHaltsNoUnrelatedChange(t *testing.T) {
	s := withThreeObjects(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 5m}]")
	s.degraded("dev", "a")
	id := must(s.try(withValues("b: new", "dev", "prod")...)).ID
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateProgressing, "waits for cluster dev", "Released Pending")
	s.degraded("dev", "a")
	s.stands(id, v1.RolloutStateProgressing, "soaks until", "Released Pending")
	s.pass(5 * time.Minute)
	s.degraded("prod")
	s.stands(id, v1.RolloutStateCompleted, "2 of 2", "Passed Passed")
	if dev := must(s.Rollouts.Get(s.ctx, id)).Clusters[0]; !strings.Contains(dev.Reason, "1 object excused, as failing before: W a") {
		t.Errorf("got %+v", dev)
	}
}

func TestAFailureFromBeforeCountsIfTheRolloutChangesThatObjectAnywhere(t *testing.T) {
	s := withThreeObjects(t, canaryFirst)
	s.degraded("dev", "a")
	id := must(s.try(member("dev", "b: new"), member("prod", "a: new"))).ID
	s.degraded("dev", "a")
	s.stands(id, v1.RolloutStateHalted, "dev failed", "Failed Pending")
}

func TestNewHarmBesideAnExcusedFailureHaltsAndIsUndone(t *testing.T) {
	s := withThreeObjects(t, "onFailure: rollback, "+canaryFirst)
	s.degraded("dev", "a")
	id := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
	s.degraded("dev", "a", "c")
	s.stands(id, v1.RolloutStateUndone, "W c: c crashes", "Failed Dropped")
	undo := must(s.Rollouts.Get(s.ctx, id)).UndoneBy
	s.degraded("dev", "a")
	s.stands(undo, v1.RolloutStateCompleted, "", "Passed")
}

func TestWhatAnAbortedTryHasBrokenIsNotExcused(t *testing.T) {
	for name, again := range map[string][]string{
		"a small edit of all":        withValues("b: bad, c: edit", "dev", "prod"),
		"a small edit of production": {member("dev", "b: bad"), member("prod", "b: bad, c: edit")},
	} {
		for _, broken := range []string{"b", "a"} { // The object that it changes, and one that only depends on that.
			t.Run(name+", with "+broken+" broken", func(t *testing.T) {
				s := withThreeObjects(t, canaryFirst)
				first := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
				s.degraded("dev", broken)
				must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
				id := must(s.try(again...)).ID
				s.degraded("dev", broken)
				s.stands(id, v1.RolloutStateHalted, "dev failed", "Failed Pending")
			})
		}
	}
}

func TestAWatchedClusterIsExcusedToo(t *testing.T) {
	s := withThreeObjects(t, canaryFirst)
	s.apply(member("dev", "a: bad"))
	s.degraded("dev", "a")
	p := must(s.try(member("dev", "a: bad"), member("prod", "b: new")))
	if fmt.Sprint(p.Watched, p.Failing) != "[{canary [dev]}] [dev]" {
		t.Errorf("got %+v", p.Outlook)
	}
	s.degraded("prod")
	s.stands(p.ID, v1.RolloutStateCompleted, "", "Passed Passed")
}

func objectStatus(name string, result v1.ObjectResult, state v1.Health) v1.ObjectStatus {
	return v1.ObjectStatus{ObjectID: v1.ObjectID{APIGroup: "a", Kind: "W", Name: name}, Group: "main", Result: result, Health: state}
}

func TestAnUnrelatedChangeDoesNotClearAFailedCanary(t *testing.T) {
	for _, broken := range []string{"a", "b"} {
		for name, again := range map[string][]string{
			"the same files": {member("dev", "b: bad, c: other"), member("prod", "b: bad")},
			"a small edit":   withValues("b: bad, c: edit", "dev", "prod"),
		} {
			t.Run(name+" "+broken, func(t *testing.T) {
				s := withThreeObjects(t, canaryFirst)
				first := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
				s.degraded("dev", broken)
				must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
				must(s.try(member("dev", "b: bad, c: other"))) // An attempt to fix dev, which does not help.
				s.degraded("dev", broken)
				id := must(s.try(again...)).ID
				s.degraded("dev", broken)
				if strings.Contains(s.objectsInProd(), "bad") {
					t.Errorf("prod has the bad change while dev still fails: %s", s.standing(id))
				}
			})
		}
	}
}

func TestAnObjectThatWasOnlyStartingIsNotExcused(t *testing.T) {
	s := withThreeObjects(t, canaryFirst)
	s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthProgressing, Objects: []v1.ObjectStatus{
		objectStatus("a", v1.ResultApplied, v1.HealthProgressing), objectStatus("b", v1.ResultApplied, v1.HealthHealthy), objectStatus("c", v1.ResultApplied, v1.HealthHealthy),
	}}, "dev")
	id := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
	s.degraded("dev", "a")
	s.stands(id, v1.RolloutStateHalted, "dev failed", "Failed Pending")
}

func TestAnObjectThatHasRecoveredIsNoLongerExcused(t *testing.T) {
	s := withThreeObjects(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}]")
	s.degraded("dev", "a")
	id := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
	s.degraded("dev")
	s.pass(5 * time.Minute)
	s.degraded("dev", "a")
	s.pass(15 * time.Minute)
	s.stands(id, v1.RolloutStateHalted, "dev failed", "Failed Pending")
}

func TestDriftInAReportGroupDoesNotMatterBesideAnExcuse(t *testing.T) {
	s := newServer(t)
	s.apply(append(withValues("", "dev", "prod"), strings.Replace(threeObjects, "name: main,", "name: main, mode: report,", 1), policy(canaryFirst))...)
	s.degraded("prod")
	s.degraded("dev", "a")
	id := must(s.try(withValues("b: new", "dev", "prod")...)).ID
	s.tell(v1.Report{Sync: v1.SyncDrifted, Health: v1.HealthDegraded, Objects: []v1.ObjectStatus{
		objectStatus("a", v1.ResultApplied, v1.HealthDegraded), objectStatus("b", v1.ResultApplied, v1.HealthHealthy), objectStatus("c", v1.ResultDiffers, v1.HealthHealthy),
	}}, "dev")
	s.pass(11 * time.Minute)
	if r := must(s.Rollouts.Get(s.ctx, id)); r.Clusters[0].Stage != v1.StagePassed {
		t.Errorf("got %s", s.standing(id))
	}
}

func TestARenewalDoesNotClearAFailedCanary(t *testing.T) {
	s := newServer(t)
	withCertificate := strings.Replace(strings.Replace(threeObjects, "groups:", "generated: [{key: tls, kind: certificate, days: 3}], groups:", 1), "{{ .c }}", "{{ .c }}{{ .tls.certificate | len }}{{ .tls.certificate | sha256sum }}", 1)
	s.apply(append(withValues("", "dev", "prod"), withCertificate, policy(canaryFirst))...)
	s.degraded("dev")
	s.degraded("prod")
	first := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
	s.degraded("dev", "b")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	s.renewAfter(2 * day)
	s.degraded("dev", "b")
	s.degraded("prod")
	must(s.try(withValues("b: bad", "dev", "prod")...))
	if strings.Contains(s.objectsInProd(), `"bad"`) {
		t.Error("prod has the bad change while dev still fails")
	}
}

func TestAHotfixOfTheCanaryDoesNotClearItsFailure(t *testing.T) {
	s := withThreeObjects(t, canaryFirst)
	first := must(s.try(withValues("b: bad", "dev", "prod")...)).ID
	s.degraded("dev", "b")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	must(s.emergency(member("dev", "b: bad, c: other")))
	s.degraded("dev", "b")
	must(s.try(member("dev", "b: bad, c: other"), member("prod", "b: bad")))
	if strings.Contains(s.objectsInProd(), "bad") {
		t.Error("prod has the bad change while dev still fails")
	}
}

package services_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/test/lab"
)

const day = 24 * time.Hour

// certified prints a password, a CA of 30 days, a certificate of 3 and the value v.
var certified = template(1, "{key: v, type: string}",
	"generated: [{key: pw, kind: password}, {key: ca, kind: ca, days: 30}, {key: tls, kind: certificate, ca: ca, days: 3}],",
	"{{ .pw }}|{{ .ca.certificate }}|{{ .tls.certificate }}|{{ .v }}")

// certifiedByChart prints the first three of those from a chart.
func certifiedByChart() string {
	packed := must(lab.Pack(fstest.MapFS{
		"db/Chart.yaml": {Data: []byte("{apiVersion: v2, name: db, version: 1.0.0}")},
		"db/templates/w.yaml": {Data: []byte(`{{ $pw := randAlpha 12 }}{{ $ca := genCA "ca" 30 }}{{ $tls := genSignedCert "db" nil nil 3 $ca }}
{apiVersion: a/v1, kind: W, metadata: {name: w}, v: {{ list $pw $ca.Cert $tls.Cert | join "|" | quote }}}`)},
	}))
	return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: db, chart: {archive: %q, namespace: db}}]}}`,
		base64.StdEncoding.EncodeToString(packed))
}

// renewAfter lets time go by, with the agents that are online calling at its end, and renews what is then due.
func (s *server) renewAfter(d time.Duration) {
	s.t.Helper()
	s.now = s.now.Add(d)
	s.pass(time.Second)
	s.ok(second(s.Renewals.RenewDue(s.ctx)))
}

// watch returns a check of which parts of a cluster's output have changed since the last one.
func (s *server) watch(cluster string) func(when, want string) {
	last := s.released(cluster)
	return func(when, want string) {
		s.t.Helper()
		now := s.released(cluster)
		if got := changed(last, now); got != want {
			s.t.Fatalf("%s, cluster %s changed in the parts %q, want %q", when, cluster, got, want)
		}
		last = now
	}
}

func (s *server) newestPlan(cluster string) (id string) {
	s.ok(s.DB.Read(s.ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		id = must(clusterdb.Get(tx, cluster)).ReleaseID.Plan
		return nil
	}))
	return id
}

func TestACertificateIsRenewedInWavesWhenAThirdOfItsLifeIsLeft(t *testing.T) {
	s := newServer(t)
	s.apply(certified, policy(canaryFirst), member("dev", "v: x"), member("dev2", "v: x"), member("prod", "v: x"))
	s.healthy("dev", "prod")
	dev, prod := s.watch("dev"), s.watch("prod")
	if tls := s.status("dev").Generated[3]; tls.Key != "tls" || !tls.ExpiresAt.Equal(s.now.Add(3*day)) || tls.ExpiresAt.Sub(tls.RenewAt).Round(day) != day {
		t.Fatalf("got %+v", tls)
	}
	s.renewAfter(47 * time.Hour)
	dev("before it is due", "")
	s.renewAfter(time.Hour)
	dev("when it is due", "2")
	prod("before the canary has passed", "")
	s.healthy("dev")
	prod("after that, with one canary offline", "2")
	s.healthy("prod")
	s.stands(s.newestPlan("prod"), v1.RolloutStateCompleted, "", "Passed Passed")
	if got := fmt.Sprint(s.status("dev2").Warnings, s.status("dev").Warnings); strings.Count(got, "its certificate tls expires on") != 1 {
		t.Errorf("got the warnings %s", got)
	}
}

func TestARenewalGoesAheadOfAWaitingPlanAndLeavesItAlone(t *testing.T) {
	s := newServer(t)
	s.apply(certified, cluster("a", "v: old"))
	a := s.watch("a")
	waiting := s.expect(v1.PlanWaiting, cluster("a", "v: new, disk: false"))
	s.renewAfter(2 * day)
	a("while a plan waits", "2")
	s.renewAfter(2 * day)
	a("when it is due again", "2")
	must(s.approve(waiting.ID))
	a("after its approval", "3")
	if grants := s.release("a").Grants; len(grants) != 1 {
		t.Errorf("the approval has granted %v", grants)
	}
}

func TestARolloutAtItsGateGetsAChartsRenewedCertificate(t *testing.T) {
	s := newServer(t)
	s.apply(certifiedByChart(), policy(gatedProduction), member("dev", ""), member("prod", ""))
	s.healthy("dev", "prod")
	id := s.gate(member("dev", ""), patched(member("prod", ""), "waits"))
	prod := s.watch("prod")
	s.renewAfter(2*day + time.Hour)
	s.healthy("dev")
	renewal := s.newestPlan("dev")
	s.renewAfter(day / 2)
	must(s.approve(renewal))
	prod("after the renewal's gate", "2")
	must(s.approve(id))
	prod("after the rollout's gate", "")
	if object := string(s.release("prod").Groups[0].Objects[0].JSON); !strings.Contains(object, "waits") {
		t.Errorf("the rollout has released %s", object)
	}
	if p := must(s.try(patched(member("prod", ""), "waits"))); !p.Empty() {
		t.Errorf("the same file now plans %+v", p.PlanSummary)
	}
}

func TestARenewalCarriesNoEditThatTheClusterHasNotBeenGiven(t *testing.T) {
	s := newServer(t)
	body := "{{ .h.ip }}\"\nw: \"{{ .tls.certificate }}"
	s.apply(catalog("old"), template(1, "{key: h, catalog: machines, autoselect: true}", "generated: [{key: tls, kind: certificate, days: 3}],", body),
		policy("waves: [{name: all, approval: manual}]"), cluster("a", ""))
	s.healthy("a")
	before := s.status("a").Revision
	must(s.Rollouts.Abort(s.ctx, must(s.try(catalog("new"))).ID, v1.AbortOptions{}))
	s.renewAfter(2 * day)
	must(s.approve(s.status("a").OpenPlan))
	if s.expectReleased("a", "old"); s.status("a").Revision == before {
		t.Error("the certificate was not renewed")
	}
}

func TestTheRenewalOfACAWaitsForApprovalAndHoldsUpNoCertificate(t *testing.T) {
	s := newServer(t)
	s.apply(certified, cluster("a", "v: x"), cluster("b", "v: x"))
	must(s.approve(s.expect(v1.PlanWaiting, manual(cluster("b", "v: x"))).ID))
	a, b := s.watch("a"), s.watch("b")
	s.renewAfter(20 * day)
	a("when both are due", "2")
	b("in manual mode", "")
	s.renewAfter(time.Hour)
	if p := must(s.Plans.Get(s.ctx, s.status("a").OpenPlan)); p.State != v1.PlanWaiting || !strings.Contains(plan.WhyItWaits(&p.PlanSummary), "renews a CA") {
		t.Fatalf("got %+v", p)
	}
	s.renewAfter(2 * day)
	a("while the CA waits", "2")
	s.renewAfter(day)
	must(s.approve(s.status("a").OpenPlan))
	a("after the approval", "12")
}

func TestAnUndoBringsBackNoExpiredCertificate(t *testing.T) {
	s := newServer(t)
	s.apply(certified, cluster("a", "v: x"))
	a := s.watch("a")
	s.renewAfter(2 * day)
	a("when it is due", "2")
	proposed := must(s.Planner.Plan(s.ctx, v1.Change{Undo: s.newestPlan("a")}))
	s.now = s.now.Add(day)
	s.refused(second(s.undo(s.newestPlan("a"))), "its earlier certificate tls expired on")
	must(s.Plans.Start(s.ctx, proposed.ID, v1.StartOptions{}))
	a("after an undo that was planned in time", "")
}

func TestAChartsCertificateIsRenewedAlone(t *testing.T) {
	s := newServer(t)
	s.apply(certifiedByChart(), policy(allAtOnce), cluster("a", ""), cluster("older", ""))
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		older := must(clusterdb.Get(tx, "older"))
		older.Spec.Usage = nil
		s.ok(clusterdb.SaveUsage(tx, older, nil))
		return clusterdb.ScheduleRenewal(tx, must(clusterdb.Get(tx, "older")))
	}))
	a, older := s.watch("a"), s.watch("older")
	s.renewAfter(0)
	if status := s.status("older"); status.Release != 1 || status.Generated[2].Key != "chart:db/w/tls" || status.Generated[2].ExpiresAt.IsZero() {
		t.Fatalf("got %+v", status)
	}
	s.renewAfter(2*day + time.Hour)
	a("when it is due", "2")
	older("when it is due", "2")
	if p := must(s.run(v1.Change{Rotate: map[string][]string{"a": {"chart:db"}}})); p.State != v1.PlanWaiting {
		t.Errorf("replacing the password along with the certificates is %s", p.State)
	}
}

func TestAValueIsRotatedInTheClustersOfASelector(t *testing.T) {
	s := newServer(t)
	s.apply(certified, policy(allAtOnce), member("dev1", "v: x"), member("dev2", "v: x"), member("prod", "v: x"))
	dev1, dev2, prod := s.watch("dev1"), s.watch("dev2"), s.watch("prod")
	must(s.run(v1.Change{RotateSelected: &v1.Rotation{Selector: "env=dev", Keys: []string{"pw"}}}))
	dev1("when selected", "0")
	dev2("when selected", "0")
	prod("when not selected", "")
	s.refused(second(s.run(v1.Change{RotateSelected: &v1.Rotation{Selector: "env=dev", Keys: []string{"none"}}})), "no cluster that matches")
}

func TestARenewalLeavesACanaryInItsRolloutUntilExpiryIsNear(t *testing.T) {
	s := newServer(t)
	s.apply(certified, policy("waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 1000h}]"), member("dev", "v: x"), member("prod", "v: x"))
	s.healthy("dev", "prod")
	s.expect(v1.PlanRollingOut, member("dev", "v: y"), member("prod", "v: y"))
	s.healthy("dev")
	dev := s.watch("dev")
	s.renewAfter(49 * time.Hour)
	dev("while it soaks", "")
	s.renewAfter(12 * time.Hour)
	dev("when a sixth of its life is left", "2")
}

package services_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// expiresIn is a driver that leaves the cluster with certificates that last so long.
func (s *server) expiresIn(life time.Duration) script {
	return func(ctx context.Context, task *provision.Task) error {
		task.Machines.CertificatesExpire = s.now.Add(life)
		return task.Save(ctx, task.Machines)
	}
}

func withCertificates(t *testing.T, life time.Duration, docs ...string) *server {
	s := withMachines(t, docs...)
	must(s.Tasks.Check(s.ctx, "a"))
	s.work(s.expiresIn(life))
	return s
}

// renewsAfter lets time pass, and reports whether a renewal is queued then.
func (s *server) renewsAfter(d time.Duration) bool {
	s.now = s.now.Add(d)
	s.ok(s.Tasks.QueueRenewals(s.ctx))
	tasks := must(s.Tasks.List(s.ctx, "a"))
	last := tasks[len(tasks)-1]
	return last.Kind == v1.TaskRenew && last.State == v1.TaskQueued
}

func TestCertificatesAreRenewedWithNoApproval(t *testing.T) {
	s := withCertificates(t, 31*day, cluster("a", "h: [m1]"))
	if s.renewsAfter(time.Hour) || s.status("a").Warnings != nil {
		t.Fatalf("it is renewed or warned of early: %v", s.status("a").Warnings)
	}
	if !s.renewsAfter(day) {
		t.Fatal("it is not renewed")
	}
	s.work(breaks)
	s.expectMachines("a", v1.InfrastructureReady, true)
	if warnings := fmt.Sprint(s.status("a").Warnings); !strings.Contains(warnings, "will be tried again: the host is on fire") {
		t.Errorf("got %s", warnings)
	}
	if s.renewsAfter(time.Minute) || !s.renewsAfter(time.Hour) {
		t.Fatal("a failure is not retried after an hour")
	}
	s.work(s.expiresIn(365 * day))
	if s.renewsAfter(day) || s.status("a").Warnings != nil || s.status("a").OpenPlan != "" {
		t.Errorf("got %+v", s.status("a"))
	}
}

func TestARenewalKeepsToWindowsUnlessThatIsTooLate(t *testing.T) {
	s := withMachines(t, cluster("a", "h: [m1]"))
	opens := s.now.Add(10 * day).UTC()
	s.apply(policy(fmt.Sprintf(`waves: [{name: all, windows: [{cron: "0 %d %d %d *", duration: 2h}]}]`, opens.Hour(), opens.Day(), opens.Month())))
	must(s.Tasks.Check(s.ctx, "a"))
	s.work(s.expiresIn(20 * day))
	if s.renewsAfter(9*day) || !s.renewsAfter(day) {
		t.Fatal("it is not renewed in its window, and only then")
	}
	s.work(breaks)
	if s.renewsAfter(8*day) || !s.renewsAfter(day+time.Hour) {
		t.Fatal("it is not renewed on its last day, and only then")
	}
}

func TestAFailedChangeDoesNotKeepCertificatesFromBeingRenewed(t *testing.T) {
	s := withCertificates(t, 31*day, cluster("a", "h: [m1]"))
	s.apply(cluster("a", "h: [m1, m2]"))
	s.work(breaks)
	if task := must(s.Tasks.RenewCertificates(s.ctx, "a")); task.Kind != v1.TaskRenew {
		t.Fatalf("got %+v", task)
	}
	s.work(breaks)
	if !s.renewsAfter(2 * day) {
		t.Fatal("it is not renewed by itself")
	}
	s.work(s.expiresIn(365 * day))
	s.expectMachines("a", v1.InfrastructureChangeFailed, true)
}

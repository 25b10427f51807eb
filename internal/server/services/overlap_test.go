package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func TestAnApprovedPlanStillWatchesTheCanary(t *testing.T) {
	for _, builtIn := range []bool{false, true} {
		t.Run(fmt.Sprint("built-in ", builtIn), func(t *testing.T) {
			var s *server
			if builtIn {
				s = withoutPolicy(t, "dev", "prod")
			} else {
				s = running(t, canaryFirst, "dev", "prod")
			}
			must(s.try(withValues("v: bad", "dev", "prod")...))
			s.broken("dev")
			p := s.expect(v1.PlanWaiting, member("prod", "v: bad, disk: false"))
			must(s.approve(p.ID))
			if s.released("prod") == "bad" {
				t.Errorf("the plan showed watched=%v, and prod has the bad change", p.Watched)
			}
		})
	}
}

func TestAnApprovedPlanThatCarriesAPausedRolloutIsPaused(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	id := must(s.try(withValues("v: new", "dev", "prod")...)).ID
	must(s.Rollouts.Pause(s.ctx, id))
	s.healthy("dev")
	p := s.expect(v1.PlanWaiting, member("dev", "v: new"), member("prod", "v: new, disk: false"))
	must(s.approve(p.ID))
	if s.released("prod") == "new" {
		t.Errorf("prod has the paused change: %s", s.standing(p.ID))
	}
}

func TestAWaitingPatchDoesNotRideOnAnother(t *testing.T) {
	for _, way := range []string{"start a reviewed plan as an emergency", "emergency with replace", "another policy"} {
		t.Run(way, func(t *testing.T) {
			s := running(t, gatedProduction, "dev", "prod")
			s.apply(strings.Replace(policy(""), "name: default", "name: fast", 1))
			s.gate(patched(member("dev", "v: old"), "waits"), patched(member("prod", "v: old"), "waits"))
			doc := patched(member("prod", "v: old"), "waits", "urgent")
			request := change(v1.ThenStart, doc)
			var err error
			switch way {
			case "emergency with replace":
				request.Emergency, request.Replace = true, true
				_, err = s.run(request)
			case "another policy":
				request.Policy = "fast"
				_, err = s.run(request)
			default:
				_, err = s.Plans.Start(s.ctx, s.propose(doc), v1.StartOptions{Emergency: true})
			}
			if got := s.objectsInProd(); strings.Contains(got, "waits") {
				t.Errorf("prod has the gated patch (%v): %s", err, got)
			}
		})
	}
}

func TestAWaitingHotfixIsNotCancelledUnasked(t *testing.T) {
	for _, by := range []string{"a rotation", "an apply"} {
		t.Run(by, func(t *testing.T) {
			s := newServer(t)
			s.apply(certified, policy(gatedProduction), member("dev", "v: old"), member("prod", "v: old"))
			s.healthy("dev", "prod")
			s.gate(member("dev", "v: new"), member("prod", "v: new"))
			request := change(v1.ThenStart, member("prod", "v: new, disk: false"))
			request.Emergency = true
			hotfix := must(s.Planner.Plan(s.asCaller(auth.System("bea", admin.Workspace)), request))
			next := v1.Change{Rotate: map[string][]string{"prod": {"pw"}}}
			if by == "an apply" {
				next = change(v1.ThenStart, member("prod", "v: newer"))
			}
			p, err := s.run(next)
			if state := must(s.Plans.Get(s.ctx, hotfix.ID)).State; err == nil && state != v1.PlanWaiting {
				t.Errorf("bea's hotfix %s is %s, and the plan showed only %+v", hotfix.ID, state, p.Replaces)
			}
		})
	}
}

func TestAWaitingListItemDoesNotRideOnAnother(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "{key: v, type: string, minItems: 1, maxItems: 5}", "", "{{ range .v }}{{ . }} {{ end }}"), policy(gatedProduction), member("dev", "v: [a]"), member("prod", "v: [a]"))
	s.healthy("dev", "prod")
	s.gate(withValues("v: [a, waits]", "dev", "prod")...)
	_, err := s.emergency(member("prod", "v: [a, waits, urgent]"))
	s.refused(err, "--replace")
	request := change(v1.ThenStart, member("prod", "v: [a, waits, urgent]"))
	request.Emergency, request.Replace = true, true
	if _, err := s.run(request); strings.Contains(s.released("prod"), "waits") {
		t.Errorf("prod has %q (%v)", s.released("prod"), err)
	}
}

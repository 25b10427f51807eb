package planner

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func TestAnEmergencyDoesNotWaitForOtherPlans(t *testing.T) {
	t.Parallel()
	s, admin := New(Config{}), auth.System("admin", auth.DefaultWorkspace)
	planOnly := admin
	planOnly.PlanOnly = true
	enter := func(caller auth.Caller, emergency bool) {
		request := &v1.Change{StartOptions: v1.StartOptions{Emergency: emergency}}
		_, slot, err := s.laneFor(caller, request).enter(auth.WithCaller(t.Context(), caller), time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(slot.end)
	}
	enter(planOnly, true) // Such a token cannot claim the lane.
	enter(planOnly, true)
	enter(auth.System("admin", "other"), false)
	enter(admin, true)
	if ordinary, urgent := s.ordinary.planning.taken, s.urgent.planning.taken; ordinary != 3 || urgent != 1 {
		t.Errorf("%d ordinary and %d urgent plans are being made", ordinary, urgent)
	}
}

func TestAPlanThatKeepsItsSlotTooLongIsStopped(t *testing.T) {
	t.Parallel()
	ctx, slot, err := newLane(2).enter(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slot.end()
	<-ctx.Done()
	if err := overtime(ctx); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestAPlansNewObjectsHaveALimit(t *testing.T) {
	t.Parallel()
	within, beyond := checkPlanSize(512<<20), checkPlanSize(512<<20+1)
	if within != nil || beyond == nil || !strings.Contains(beyond.Error(), "limit of 512 MiB of new objects") {
		t.Errorf("got %v and %v", within, beyond)
	}
}

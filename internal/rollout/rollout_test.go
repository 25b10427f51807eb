package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

func compile(spec string) (*rollout.Policy, v1.Problems) {
	nodes, _ := document.Parse("p.yaml", []byte("apiVersion: slipway.dev/v1\nkind: RolloutPolicy\nmetadata: {name: p}\nspec: {"+spec+"}"))
	set, _ := document.Decode(nodes)
	policy, _ := rollout.Compile(set.Policies[0].Spec)
	return policy, rollout.Check(set.Policies)
}

// next judges all members, and takes one step.
func next(policy *rollout.Policy, progress rollout.Progress, members []*rollout.Member, now time.Time, chunkSize int) rollout.Step {
	clock, counts := rollout.Clock{Now: now}, rollout.Counts{}
	for _, m := range members {
		policy.Judge(m, &progress, clock)
		counts[m.Group]++
	}
	read := func(group rollout.Group, limit int) []*rollout.Member {
		found := slices.DeleteFunc(slices.Clone(members), func(m *rollout.Member) bool { return m.Group != group })
		return found[:min(len(found), limit)]
	}
	return policy.Next(progress, rollout.Members{Counts: counts, Read: read, ChunkSize: chunkSize}, clock)
}

func TestMistakesInAPolicy(t *testing.T) {
	for spec, want := range map[string]string{
		"timeout: 10":                            `timeout: "10" is not a duration`,
		"timeout: 0s":                            "timeout must be at least 1s",
		"maxFailed: -1":                          "maxFailed must be a whole number from 0",
		"maxFailed: 101%":                        "a share from 0% to 100%",
		"offline: ignore":                        "is not one of wait, skip",
		"waves: [{name: a, batch: 0}]":           "batch must be a whole number from 1",
		"waves: [{name: a, batch: [1]}]":         "batch must be",
		"waves: [{name: a, soak: -1m}]":          "soak must be at least 0s",
		"waves: [{name: a, sok: 1m}]":            `did you mean "soak"`,
		"waves: [{name: '<b>'}]":                 "not a valid name",
		"waves: [{name: a}, {name: b}]":          "wave b would stay empty",
		"waves: [{name: a, selector: {env: x}}]": `unknown field "env"`,
		"waves: [{name: a, selector: {matchLabels: {a: b}}}, {name: a}]":             "another wave named",
		"waves: [{name: a, selector: {matchExpressions: [{key: a, operator: In}]}}]": "wave a: selector:",
		"windows: [{cron: '0 2 * *', duration: 1h}]":                                 "cron: expected exactly 5 fields",
		"windows: [{cron: '0 2 30 2 *', duration: 1h}]":                              "never comes",
		"windows: [{cron: 'TZ=UTC', duration: 1h}]":                                  "give the zone as timeZone",
		"windows: [{cron: '0 2 * * *', duration: 1h, timeZone: Oslo}]":               "not an IANA name",
		"windows: [{cron: '0 2 * * *'}]":                                             "duration is required",
	} {
		if _, problems := compile(spec); len(problems) != 1 || !strings.HasPrefix(problems.Error(), "p.yaml:4: rollout policy p: ") || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", spec, problems, want)
		}
	}
}

func TestWindows(t *testing.T) {
	policy, _ := compile(`windows: [{cron: "0 22 * * 5", duration: 4h, timeZone: Europe/Oslo}, {cron: "0 12 1 * *", duration: 1m}]`)
	for now, opens := range map[string]string{
		"2030-01-04T20:59:59Z": "2030-01-04T21:00:00Z",
		"2030-01-04T21:00:00Z": "",
		"2030-01-05T00:59:59Z": "", // Past midnight, on a day that the cron does not name.
		"2030-01-05T01:00:00Z": "2030-01-11T21:00:00Z",
		"2030-04-01T11:00:00Z": "2030-04-01T12:00:00Z",
		"2030-04-01T12:01:00Z": "2030-04-05T20:00:00Z", // Summer time.
	} {
		at, _ := time.Parse(time.RFC3339, now)
		member := &rollout.Member{Group: rollout.Group{Stage: v1.StagePending}, ObservedStatus: rollout.ObservedStatus{SeenAt: at}}
		step := next(policy, rollout.Progress{}, []*rollout.Member{member}, at, 1)
		if (opens == "") != (len(step.Release) == 1) || opens != "" && step.Due.UTC().Format(time.RFC3339) != opens {
			t.Errorf("at %s got %+v, want %q", now, step, opens)
		}
	}
}

// TestNoOrderOfEventsGetsPastAWave holds every release of random rollouts against the promises of a policy.
func TestNoOrderOfEventsGetsPastAWave(t *testing.T) {
	ended := map[v1.RolloutState]int{}
	for seed := range uint64(500) {
		draw := rand.New(rand.NewPCG(seed, 0))
		budget, batch := draw.IntN(2), 1+draw.IntN(3)
		policy, _ := compile(fmt.Sprintf("maxFailed: %d, offline: %s, timeout: 5m, waves: [{name: a, soak: 2m, batch: %d, selector: {matchLabels: {w: a}}}, {name: b, batch: %[3]d}]",
			budget, []string{"wait", "skip"}[draw.IntN(2)], batch))
		now := time.Unix(1e9, 0)
		members := make([]*rollout.Member, 8)
		for i := range members {
			members[i] = &rollout.Member{Cluster: fmt.Sprint(i), Group: rollout.Group{Wave: i / 3 % 2, Stage: v1.StagePending}}
		}
		progress := rollout.Progress{State: v1.RolloutStateProgressing}
		for turn := 0; turn < 200 && progress.State == v1.RolloutStateProgressing; turn++ {
			now = now.Add(time.Duration(draw.IntN(40)) * time.Second)
			for _, m := range members {
				live(m, draw, now)
			}
			step := next(policy, progress, members, now, 1+int(seed%3))
			if progress = step.Progress; len(step.Release) > 0 {
				if why := forbidden(step.Release, members, budget, batch); why != "" {
					t.Fatalf("seed %d: cluster %s is released although %s", seed, step.Release[0].Cluster, why)
				}
			}
			for _, m := range step.Release {
				m.MoveTo(v1.StageReleased, "")
				m.ReleasedAt = now
			}
		}
		ended[progress.State]++
	}
	if ended[v1.RolloutStateCompleted] < 50 || ended[v1.RolloutStateHalted] < 50 {
		t.Errorf("the rollouts ended too much alike to show anything: %v", ended)
	}
}

// live lets a cluster's agent call, and report something, or not.
func live(m *rollout.Member, draw *rand.Rand, now time.Time) {
	if draw.IntN(4) > 0 {
		return
	}
	if m.SeenAt = now; m.Stage == v1.StagePending || m.Ready && draw.IntN(10) > 0 {
		return
	}
	ready := draw.IntN(10) < 7
	if ready != m.Ready || m.Since.IsZero() {
		m.Ready, m.Since = ready, now
	}
	if m.FailingSince = (time.Time{}); !ready && draw.IntN(4) == 0 {
		m.FailingSince = now
	}
}

func forbidden(release, members []*rollout.Member, budget, batch int) string {
	count := func(counts func(*rollout.Member) bool) int {
		return len(slices.DeleteFunc(slices.Clone(members), func(m *rollout.Member) bool { return !counts(m) }))
	}
	wave := release[0].Wave
	switch {
	case count(func(m *rollout.Member) bool {
		return m.Stage == v1.StageFailed || m.Stage != v1.StageSkipped && !m.FailingSince.IsZero()
	}) > budget:
		return "the budget is spent"
	case len(release)+count(func(m *rollout.Member) bool { return m.Stage == v1.StageReleased && !m.Ready }) > batch:
		return "the batch is full"
	case count(func(m *rollout.Member) bool {
		return m.Wave < wave && (m.Stage == v1.StagePending || m.Stage == v1.StageReleased)
	}) > 0:
		return "an earlier wave is not through"
	case wave > 0 && count(func(m *rollout.Member) bool {
		return m.Wave == 0 && m.Stage == v1.StagePassed && m.SeenAt.Sub(m.ReleasedAt) >= 2*time.Minute
	}) == 0:
		return "no canary has been heard from after a soak"
	}
	return ""
}

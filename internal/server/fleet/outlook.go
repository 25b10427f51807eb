package fleet

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// lookAhead goes through the checks and choices of starting the plan, with no writes. So a plan shows, and refuses, what a start would.
func (d *draft) lookAhead(ctx context.Context) (err error) {
	f := d.base.fleet
	p := &loaded{Plan: d.shown(), content: d.content, parts: d.storedParts(), clusters: d.base.clusters}
	if p.terms, err = termsFor(d.intent, slices.Concat(d.base.Documents, d.SaveDocuments)); err != nil {
		return err
	}
	if name := p.terms.Policy; slices.Contains(d.Policies, name) && policyNamed(d.base.Documents, name) != nil && len(d.Parts) > len(d.Created) {
		d.Warnings.Warn(v1.Position{}, "", "this plan edits the rollout policy %s, and goes by the edited one itself", name)
	}
	d.outlook.Keeps = d.ahead.plans()
	if d.Empty() && len(d.Blocked) == 0 && d.outlook.Keeps != nil {
		kept := d.outlook.Keeps[0]
		return refuse(ErrConflict, "all that this would change in %s waits in plan %s of %s, and an emergency does not carry that; approve or end that plan",
			problem.Names("cluster", kept.Clusters), kept.Plan, kept.Author)
	}
	return f.read(ctx, auth.Read, func(tx *store.Tx) error {
		if d.outlook.Replaces, err = checkOverlaps(tx, d.base.key(), p); err != nil {
			return err
		}
		e, err := enrol(tx, p)
		if err != nil {
			return err
		}
		e.describe(&d.outlook)
		if len(e.members) > 0 {
			d.outlook.Freeze, err = freezeFor(tx, d.intent)
		}
		return err
	})
}

// describe tells how the members would be released.
func (e *enrolment) describe(o *v1.Outlook) {
	waves := policyOf(e.plan.terms).Waves
	pending, watched := make([][]string, len(waves)), make([][]string, len(waves))
	for _, name := range slices.Sorted(maps.Keys(e.members)) {
		m := e.members[name]
		switch m.Stage {
		case v1.StagePending:
			pending[m.Wave] = append(pending[m.Wave], name)
		case v1.StageReleased:
			watched[m.Wave] = append(watched[m.Wave], name)
		default:
			continue
		}
		if !m.FailingSince.IsZero() {
			o.Failing = append(o.Failing, name)
		}
	}
	if !e.plan.terms.InWaves() {
		return
	}
	for i, wave := range waves {
		if watched[i] != nil {
			o.Watched = append(o.Watched, v1.WatchedWave{Name: wave.Name, Clusters: watched[i]})
		}
		if pending[i] != nil {
			o.Waves = append(o.Waves, showWave(wave, len(pending[i]), e.Now))
		}
	}
	if e.plan.terms.Policy == rollout.BuiltInName {
		o.Canary = pending[rollout.CanaryWave]
	}
}

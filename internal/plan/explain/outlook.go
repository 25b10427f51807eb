package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// outlook writes what the plan does to other plans, and how it would spread.
func (e *explainer) outlook(p *v1.Plan) {
	var lines []string
	for _, other := range p.Replaces {
		line := fmt.Sprintf("replace plan %s of %s", other.Plan, other.Author)
		if other.Clusters != nil {
			line += ", in " + e.names(other.Clusters)
		}
		if other.Confirm {
			lines = append(lines, "! "+line+"; that change is cancelled even if this plan is rejected, so it requires --replace")
		} else {
			lines = append(lines, "  "+line)
		}
	}
	for _, other := range p.Keeps {
		lines = append(
			lines,
			fmt.Sprintf("  keep plan %s of %s waiting for %s; none of its change goes with this one", other.Plan, other.Author, e.names(other.Clusters)),
		)
	}
	e.add("Plans that wait:", lines)
	e.add("Older plans that carry a part of this commit, and go on as they are:", p.Continues)
	e.add("Waves:", e.waves(p))
}

func (e *explainer) waves(p *v1.Plan) (lines []string) {
	f := p.Freeze
	if f != nil {
		lines = append(
			lines,
			fmt.Sprintf("! nothing is released before %s: %s has frozen the workspace (%s)", f.Until.Format(time.RFC3339), f.By, f.Reason),
		)
	}
	if p.Failing != nil {
		lines = append(lines, "! failing already: "+e.names(p.Failing)+"; only objects that this plan changes in no cluster are excused")
	}
	if p.Emergency {
		return append(lines, "none, as this is an emergency: all clusters go at once")
	}
	for _, wave := range p.Watched {
		lines = append(lines, "watched first, with the change already: "+e.names(wave.Clusters)+" of wave "+wave.Name)
	}
	waves := p.Waves
	if p.Rollout != nil && p.Rollout.Policy != "" {
		waves = p.Rollout.Waves
	}
	for i, wave := range waves {
		clusters := problem.Count(wave.Clusters, "cluster")
		if i == 0 && p.Canary != nil && slices.ContainsFunc(p.Waves, func(planned v1.RolloutWave) bool { return planned.Name == wave.Name }) {
			clusters = e.names(p.Canary)
		}
		lines = append(lines, wave.Name+": "+clusters+conditions(wave))
	}
	return lines
}

func conditions(wave v1.RolloutWave) (text string) {
	if wave.Gate {
		text += ", after approval"
	}
	if !wave.OpensAt.IsZero() {
		text += ", in a window that next opens at " + wave.OpensAt.Format(time.RFC3339)
	}
	if wave.Batch < wave.Clusters {
		text += fmt.Sprintf(", %d at a time", wave.Batch)
	}
	if wave.Soak != "" {
		text += ", then a soak of " + wave.Soak
	}
	return text
}

// staleness opens a plan that can no longer be carried out as it reads.
func (e *explainer) staleness(p *v1.Plan) {
	if p.Stale == nil {
		return
	}
	var lines []string
	if p.Stale.Reason != "" {
		lines = append(lines, p.Stale.Reason)
	}
	lines = append(lines, e.byReason(p.Stale.Clusters)...)
	if p.Stale.Replan {
		lines = append(lines, "Plan it again with: slipway plan --again "+p.ID)
	}
	e.add("This plan is stale:", lines)
}

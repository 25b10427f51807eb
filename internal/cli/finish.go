package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// finish takes a started plan, and those of add-ons that came with it, as far as the flags say. What stops one of them
// stops no other. --wait covers their clusters, and the others that are named.
func (a *applyOptions) finish(cmd *cobra.Command, server *client.Client, started *v1.Plan, named []string) error {
	var going []*v1.Plan
	var failures []error
	for _, p := range started.Split() {
		begun, err := a.begin(cmd, server, p)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		going = append(going, begun)
	}

	limited := *a
	deadline := time.Now().Add(a.timeout)
	for i, p := range going {
		var others []string
		if i == len(going)-1 && failures == nil {
			others = named
		}
		if err := limited.follow(cmd, server, p, others); err != nil {
			failures = append(failures, err)
		}
		if cmd.Flags().Changed("timeout") {
			limited.timeout = max(time.Until(deadline).Round(time.Millisecond), time.Millisecond)
		}
	}
	return worstOf(cmd, failures)
}

// worstOf returns the one outcome of several plans, and prints the errors that it does not return.
func worstOf(cmd *cobra.Command, failures []error) error {
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return failures[0]
	}
	worst := exitWaiting
	for _, err := range failures {
		printError(cmd.ErrOrStderr(), err)
		if !errors.Is(err, exitWaiting) {
			worst = exitFailed
		}
	}
	return worst
}

// notStarted returns why one of a request's plans does not go on, or nil.
func notStarted(p *v1.Plan) error {
	switch {
	case p.NotStarted != "":
		return fmt.Errorf("%s is not started: %s", planName(p), problem.Printable(p.NotStarted))
	case p.ID == "" && len(p.Blocked) > 0 && p.Addon != "":
		return fmt.Errorf("%s is not started, because it has blocked clusters; fix those, or pass --skip-blocked", planName(p))
	}
	return nil
}

func planName(p *v1.Plan) string {
	if p.Addon == "" {
		return "the plan of the clusters"
	}
	return "the plan of add-on " + p.Addon
}

// begin approves a plan if the flags say so, and tells how far it has got.
func (a *applyOptions) begin(cmd *cobra.Command, server *client.Client, p *v1.Plan) (_ *v1.Plan, err error) {
	if err := notStarted(p); err != nil {
		return nil, err
	}
	printNotes(cmd, p)
	if a.approve && p.WaitsToBegin() { // It opens no gate that was put after a canary.
		if p, err = server.Plans().Approve(cmd.Context(), p.ID, v1.Approval{}); err != nil {
			return nil, err
		}
		printNotes(cmd, p)
	}
	if p.State == v1.PlanWaiting {
		const message = "Plan %[1]s%[2]s waits for approval, because %[3]s. Release it with: slipway approve %[1]s\n"
		fmt.Fprintf(cmd.ErrOrStderr(), message, p.ID, forAddon(" of add-on ", p.Addon), plan.WhyItWaits(&p.PlanSummary))
		return nil, exitWaiting
	}

	released := "Released" + forAddon(" add-on ", p.Addon) + " to " + problem.Names("cluster", clustersOf(p.Released))
	switch {
	case resumesDestroy(p):
	case len(p.Released) > 0 && p.Rollout != nil && p.Rollout.Policy != "":
		fmt.Fprintln(cmd.OutOrStdout(), released+" so far.")
	case len(p.Released) > 0:
		fmt.Fprintln(cmd.OutOrStdout(), released+".")
	case len(p.Destroys) > 0:
		fmt.Fprintf(cmd.OutOrStdout(), "Destroying %s.\n", problem.Names("cluster", p.Destroys))
	case !p.Empty() && p.Rollout == nil:
		fmt.Fprintln(cmd.OutOrStdout(), "Saved.")
	}
	return p, nil
}

// forAddon returns some words and an add-on's name, or "" if there is no add-on.
func forAddon(words, addon string) string {
	if addon == "" {
		return ""
	}
	return words + addon
}

// clustersOf returns the clusters of some units, each once.
func clustersOf(units []string) []string {
	clusters := make([]string, len(units))
	for i, unit := range units {
		clusters[i], _ = v1.SplitUnit(unit)
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}

// resumesDestroy reports whether the task that destroys a cluster had stopped for this plan.
func resumesDestroy(p *v1.Plan) bool {
	return len(p.Destroys) == 1 && slices.Equal(p.Destroys, p.Released)
}

func printNotes(cmd *cobra.Command, p *v1.Plan) {
	for _, note := range p.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", problem.Printable(note))
	}
}

// follow waits for a plan that has begun, or else tells how to follow it.
func (a *applyOptions) follow(cmd *cobra.Command, server *client.Client, p *v1.Plan, named []string) error {
	switch {
	case resumesDestroy(p):
		return awaitDestroy(cmd, server, p.Destroys[0], a.wait)
	case a.wait:
		return a.await(cmd, server, p, named)
	case p.Rollout == nil:
		return nil
	}
	if err := verdict(cmd, p.Rollout); err != nil || p.State != v1.PlanRollingOut {
		return err
	}
	if len(clustersOf(p.Released)) == len(p.Created) {
		fmt.Fprintf(cmd.OutOrStdout(), "No cluster is changed yet: %s.\n", problem.Printable(p.Rollout.Reason))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Rolling out%s. Follow it with: slipway rollout status %s\n", forAddon(" add-on ", p.Addon), p.ID)
	return nil
}

// await follows the plan's rollout, then waits for the clusters that are not in it.
func (a *applyOptions) await(cmd *cobra.Command, server *client.Client, p *v1.Plan, named []string) error {
	started := time.Now()
	units := slices.Concat(releasedUnits(p), a.settled)
	whole := slices.DeleteFunc(slices.Concat(p.Created, named), func(name string) bool { return p.Dropped[name] != "" })
	if p.Rollout != nil {
		f := rolloutFollower{server: server, progress: cmd.ErrOrStderr(), timeout: a.timeout}
		if p.Rollout.Policy != "" { // Its own rules have said which clusters matter, and for how long.
			whole, units = p.Created, nil
			if !cmd.Flags().Changed("timeout") {
				f.timeout = defaultTimeout(p.Rollout, a.timeout)
			}
		}
		if err := f.until(cmd, p.ID); err != nil {
			return err
		}
		if f.timeout != a.timeout {
			started = time.Now()
		}
	}
	w := waitOptions{timeout: max(a.timeout-time.Since(started), 0).Round(time.Millisecond), halts: true}
	if err := w.until(cmd, server, whole, units); err != nil {
		return err
	}
	return reportUnapproved(cmd, server, p)
}

// releasedUnits spells out the add-on, which its own plan leaves unsaid.
func releasedUnits(p *v1.Plan) []string {
	units := make([]string, len(p.Released))
	for i, name := range p.Released {
		units[i] = v1.UnitName(name, p.Addon)
	}
	return units
}

// defaultTimeout returns how long to follow a rollout in waves, or zero for as long as it takes.
// Nobody has chosen the built-in policy, so it must not make a pipeline hang.
func defaultTimeout(r *v1.Rollout, perWave time.Duration) time.Duration {
	if r.Policy == rollout.BuiltInName {
		return time.Duration(len(r.Waves)) * perWave
	}
	return 0
}

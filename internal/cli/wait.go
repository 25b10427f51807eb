package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// failureGrace is how long a cluster must stay Failed to end apply --wait: the agent retries, and a webhook may just be starting.
const failureGrace = 30 * time.Second

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "cluster NAME[/ADDON]...",
		Aliases:           []string{"clusters"},
		Short:             "Wait until the newest revision of each cluster is synced and healthy",
		Example:           `  slipway wait cluster dev staging --timeout 2m`,
		Args:              arguments(1, math.MaxInt),
		ValidArgsFunction: completeNames(clusterKind()),
	}
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait")
	return parent(
		"wait",
		"Wait until clusters are synced and healthy",
		withServer(cmd, func(cmd *cobra.Command, server *client.Client, names []string) error {
			return waitOptions{timeout: *timeout}.until(cmd, server, names, nil)
		}),
	)
}

type waitOptions struct {
	timeout time.Duration
	// halts tells to give up on a lasting failure, and once all that is left waits for an approval.
	halts bool
}

// observation is a cluster's state in words, since when it has been failing, and the plan that asks for its takeover.
type observation struct {
	// alone tells that only one unit of the cluster counts: its own template, or an add-on.
	alone    bool
	state    string
	failing  time.Time
	takeover string
}

// until waits for some clusters with all their add-ons, and for some units of other clusters.
func (w waitOptions) until(cmd *cobra.Command, server *client.Client, clusters, units []string) error {
	pending := map[string]observation{}
	for _, name := range clusters {
		pending[name] = observation{}
	}
	for _, unit := range units {
		cluster, _ := v1.SplitUnit(unit)
		seen, named := pending[cluster]
		if !named || seen.alone {
			pending[unit] = observation{alone: true}
		}
	}
	deadline := time.Now().Add(w.timeout)
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		if err := w.look(cmd, server, pending); err != nil || len(pending) == 0 {
			return err
		}
		plans := takeoversOf(pending)
		if w.halts && len(plans) == len(pending) {
			return askForTakeovers(cmd, plans)
		}
		if time.Now().After(deadline) {
			lines := []string{fmt.Sprintf("%s not ready after %s", problem.Count(len(pending), "cluster"), w.timeout)}
			for _, name := range slices.Sorted(maps.Keys(pending)) {
				lines = append(lines, name+": "+pending[name].state)
			}
			return errors.New(strings.Join(lines, "\n  "))
		}
		select {
		case <-time.After(pause):
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		}
	}
}

func takeoversOf(pending map[string]observation) map[string]string {
	plans := map[string]string{}
	for name, seen := range pending {
		if seen.takeover != "" {
			plans[name] = seen.takeover
		}
	}
	return plans
}

// askForTakeovers names each cluster's plan. No --approve covers those, since nobody has seen their differences yet.
func askForTakeovers(cmd *cobra.Command, plans map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s has objects of other tools, which are left alone until their takeover is approved.\n"+
			"  See what would change: slipway describe plan %[2]s\n  Then: slipway approve %[2]s\n", name, plans[name])
	}
	return exitWaiting
}

// reportUnapproved names the clusters whose agents have held back a plan's deletions, and ask for another approval.
func reportUnapproved(cmd *cobra.Command, server *client.Client, p *v1.Plan) error {
	var deleteAction []string
	for _, group := range p.Groups {
		if slices.ContainsFunc(group.Changes, func(c v1.ObjectChange) bool { return c.Action == v1.ActionDelete }) {
			deleteAction = append(deleteAction, group.Clusters...)
		}
	}
	if deleteAction == nil {
		return nil
	}
	deleteAction = clustersOf(deleteAction)
	statuses, err := statusesOf(cmd.Context(), server, deleteAction)
	if err != nil {
		return fmt.Errorf("read what the agents have deleted: %w", err)
	}
	for _, name := range deleteAction {
		status := statuses[name]
		if status.Unapproved > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s keeps %s: %s\n", name, problem.Count(status.Unapproved, "object"), problem.Printable(status.Message))
		}
	}
	return nil
}

// look takes the clusters that are ready off the list, and tells of the others' progress.
func (w waitOptions) look(cmd *cobra.Command, server *client.Client, pending map[string]observation) error {
	statuses, err := statusesOf(cmd.Context(), server, clustersOf(slices.Collect(maps.Keys(pending))))
	refusal, ok := errors.AsType[*v1.Error](err)
	if ok && refusal.Status < http.StatusInternalServerError {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		cluster, addon := v1.SplitUnit(name)
		status, exists := statuses[cluster]
		before, installed := pending[name], true
		if before.alone || addon != "" {
			status, installed = statusOfUnit(status, addon)
		}
		now := observation{
			alone:    before.alone,
			state:    problem.Printable(strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", status.Sync, status.Health, status.Message), ": ")),
			takeover: status.TakeoverPlan,
		}
		switch {
		case err != nil: // The server may be restarting.
			now.state = err.Error()
		case !exists:
			return fmt.Errorf("no cluster %q; see slipway get clusters", cluster)
		case !installed && !before.alone:
			return fmt.Errorf("cluster %s has no add-on %q; see slipway describe cluster %[1]s", cluster, addon)
		case !installed:
			fmt.Fprintf(cmd.OutOrStdout(), "Cluster %s is without add-on %s.\n", cluster, addon)
			delete(pending, name)
			continue
		case status.Ready():
			fmt.Fprintf(cmd.OutOrStdout(), "%s is synced and healthy.\n", unitTitle(name, before.alone && status.Template != nil))
			delete(pending, name)
			continue
		case status.Infrastructure.Failed(): // Nothing comes of that until someone retries.
			return fmt.Errorf("cluster %s: %s: %s", name, status.Infrastructure, strings.ReplaceAll(status.Message, "\n", "\n  "))
		case status.Infrastructure.Busy():
			now.state = string(status.Infrastructure) + ": " + status.Message
		case status.Sync == v1.SyncFailed && w.halts:
			now.failing = cmp.Or(before.failing, time.Now())
			if time.Since(now.failing) > failureGrace {
				return fmt.Errorf("cluster %s: %s", name, now.state)
			}
		}
		pending[name] = now
		if now.state != before.state {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", name, now.state)
		}
	}
	return nil
}

// statusOfUnit narrows a cluster's status down to one add-on, or with "" to its own template. It reports whether the cluster has that.
func statusOfUnit(status v1.ClusterStatus, addon string) (_ v1.ClusterStatus, installed bool) {
	unit := status.Template
	if addon != "" {
		i := slices.IndexFunc(status.Addons, func(s v1.UnitStatus) bool { return s.Name == addon })
		if i < 0 {
			return status, false
		}
		unit = &status.Addons[i]
	}
	if unit != nil {
		status.Sync, status.Health, status.Message = unit.Sync, unit.Health, unit.Message
	}
	return status, true
}

// unitTitle opens a sentence about a unit.
func unitTitle(unit string, besideAddons bool) string {
	cluster, addon := v1.SplitUnit(unit)
	switch {
	case addon != "":
		return "Add-on " + addon + " in cluster " + cluster
	case besideAddons:
		return "The template of cluster " + cluster
	}
	return "Cluster " + cluster
}

func statusesOf(ctx context.Context, server *client.Client, names []string) (map[string]v1.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if len(names) == 1 {
		c, err := server.Clusters().Get(ctx, names[0])
		if err != nil {
			return nil, err
		}
		return map[string]v1.ClusterStatus{names[0]: c.Status}, nil
	}
	clusters, err := server.Clusters().List(ctx, "")
	statuses := map[string]v1.ClusterStatus{}
	for _, c := range clusters {
		statuses[c.Metadata.Name] = c.Status
	}
	return statuses, err
}

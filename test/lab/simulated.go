package lab

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// SimulatedAgent speaks the real protocol over a connection of its own, and has no
// cluster: it reports every object of a release as applied and healthy, at once. So it needs no object's JSON, and keeps none.
type SimulatedAgent struct {
	// Servers are tried in turn, as a load balancer would.
	Servers     []string
	Site, Token string
	// Transport is nil unless it shares its connection.
	Transport http.RoundTripper
	// Reported is called after each report that a server has accepted.
	Reported func(v1.ReleaseID)
}

// Run works until the context ends. Like the real agent, it asks without waiting and reports again after a failure.
// Unlike that, it does not back off for long, so that a fleet of them returns all at once.
func (a SimulatedAgent) Run(ctx context.Context) {
	poll := v1.PollRequest{ClusterUID: a.Site, DryRuns: true, Delta: true, Level: v1.AgentLevel}
	reports := simulatedReports{"": {Sync: v1.SyncSynced, Health: v1.HealthHealthy}}
	for turn := 0; ctx.Err() == nil; turn++ {
		server, err := client.New(client.Config{Server: a.Servers[turn%len(a.Servers)], Token: client.StaticToken(a.Token), Transport: a.Transport})
		for poll.Wait = 0; err == nil; poll.Wait = 50 {
			var answer *v1.Release
			var due []string
			if answer, err = server.Agent().Poll(ctx, poll); answer != nil {
				due = reports.take(answer)
				poll.ReleaseID, poll.Cluster, poll.Applied = answer.ReleaseID, answer.UUID, answer.Plan
				poll.AddonsVersion, poll.AppliedAddons = answer.AddonsVersion, reports.appliedAddons()
			}
			if poll.Wait == 0 {
				due = slices.Sorted(maps.Keys(reports))
			}
			for i := 0; err == nil && i < len(due); i++ {
				if err = server.Agent().Report(ctx, reports[due[i]]); err == nil {
					a.Reported(reports[due[i]].Release)
				}
			}
		}
		select {
		case <-time.After(time.Second + rand.N(time.Second)):
		case <-ctx.Done():
		}
	}
}

// simulatedReports has the newest report of each add-on, and under "" that of the cluster's template.
type simulatedReports map[string]v1.Report

// take makes a report for each new release in an answer of the server, and returns their keys.
func (r simulatedReports) take(answer *v1.Release) (changed []string) {
	for _, unit := range append([]v1.AddonRelease{{Release: answer}}, answer.Addons...) {
		if unit.Release == nil || unit.Release.ReleaseID == r[unit.Name].Release {
			continue
		}
		report := v1.Report{Addon: unit.Name, Release: unit.Release.ReleaseID, Sync: v1.SyncSynced, Health: v1.HealthHealthy}
		for group, object := range revision.Objects(unit.Release.Groups) {
			report.Objects = append(report.Objects, v1.ObjectStatus{ObjectID: object.ObjectID, Group: group.Name, Result: v1.ResultApplied, Health: v1.HealthHealthy})
		}
		r[unit.Name] = report
		changed = append(changed, unit.Name)
	}
	return changed
}

// appliedAddons is as in a poll.
func (r simulatedReports) appliedAddons() string {
	var pairs []string
	for addon, report := range r {
		if addon != "" {
			pairs = append(pairs, addon+"="+report.Release.Plan)
		}
	}
	return strings.Join(pairs, ",")
}
